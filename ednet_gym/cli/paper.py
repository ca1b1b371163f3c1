"""`select` and `study`, which are about the paper's kind of model."""

from pathlib import Path
from typing import Annotated

import typer

from ednet_gym.cli import common, log_options
from ednet_gym.cli.common import AsJson
from ednet_gym.cli.fitting import (
    Estimator,
    Features,
    Force,
    MaxSteps,
    MinSupport,
    Representation,
    Rewards,
    Trajectories,
)
from ednet_gym.cli.log_options import Contents, Logs

Folds = Annotated[int, typer.Option(help="How many groups of students to hold out in turn.")]
Seed = Annotated[int, typer.Option(help="The seed that splits the students into groups.")]
MaxFeatures = Annotated[int | None, typer.Option(help="Stop at this many features in all.")]


def select(
    logs: Logs,
    criterion: Annotated[
        str,
        typer.Option(
            help="Use held-out to value each policy on students that it was not fitted to, or "
            "in-sample to value it in its own model, as the paper does."
        ),
    ] = "held-out",
    representation: Representation = None,
    features: Features = None,
    pool: Annotated[
        str | None, typer.Option(help="The features to try, separated by commas. By default, all.")
    ] = None,
    max_features: MaxFeatures = None,
    min_steps_per_state: Annotated[
        float,
        typer.Option(
            help="Refuse a feature if the average state would have fewer steps than this."
        ),
    ] = 5,
    estimator: Estimator = None,
    min_support: MinSupport = None,
    max_steps: MaxSteps = None,
    rewards: Rewards = None,
    folds: Folds = 5,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Write the chosen model here.")] = None,
    trajectories: Trajectories = False,
    contents: Contents = None,
    column: log_options.Column = None,
    encoding: log_options.Encoding = None,
    pass_mark: log_options.PassMark = None,
    skip_bad: log_options.SkipBad = False,
    dates: log_options.Dates = None,
    cells: log_options.Cells = None,
    sheet: log_options.Sheet = None,
    quizzes: log_options.Quizzes = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Choose the features of a state, by adding the most useful feature in each round."""
    from ednet_gym.building import warn_of_fit
    from ednet_gym.core.model_folder import require_writable
    from ednet_gym.logs import describe
    from ednet_gym.suites.paper.fit.estimators import Settings
    from ednet_gym.suites.paper.fit.features import chosen_features
    from ednet_gym.suites.paper.fit.fitter import PaperFitter
    from ednet_gym.suites.paper.fit.selection import Search, Selector

    reading = log_options.read_options(
        column, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes
    )
    settings = Settings.from_options(estimator, min_support, max_steps, rewards)
    search = Search(
        criterion=criterion,
        start=chosen_features(representation, features),
        pool=chosen_features(None, pool),
        max_features=max_features,
        min_steps_per_state=min_steps_per_state,
        folds=folds,
        seed=seed,
    )
    if out:
        require_writable(out, force)
    with log_options.printed_warnings(), common.progress_display() as progress:
        steps = log_options.read_steps(logs, contents, reading, progress)
        selection = Selector(steps, search, settings.max_steps).select(settings, progress)
        if out:
            fitter = PaperFitter(
                None, selection.features, estimator, min_support, max_steps, rewards
            )
            built = fitter.build(
                steps, out, trajectories=trajectories, force=force, progress=progress
            )
            warn_of_fit(built)
    read = {key: steps.report[key] for key in ("dropped", "skipped", "understood")}
    blocks = [common.lines(*describe(steps.report)), str(selection)]
    if out:
        blocks.append(common.lines(f"Wrote {out}"))
    common.show(as_json, selection.to_dict() | {"logs": read}, blocks)


def study(
    logs: Logs,
    out: Annotated[Path, typer.Option(help="The folder to write the report to.")],
    max_features: MaxFeatures = 7,
    min_support: MinSupport = None,
    max_steps: MaxSteps = None,
    rewards: Rewards = None,
    other_rewards: Annotated[
        str, typer.Option(help="Eight other rewards to compare with, given as for --rewards.")
    ] = "1,1,1,1,-1,-1,-1,-1",
    folds: Folds = 5,
    seed: Seed = 0,
    contents: Contents = None,
    column: log_options.Column = None,
    encoding: log_options.Encoding = None,
    pass_mark: log_options.PassMark = None,
    skip_bad: log_options.SkipBad = False,
    dates: log_options.Dates = None,
    cells: log_options.Cells = None,
    sheet: log_options.Sheet = None,
    quizzes: log_options.Quizzes = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run the paper's whole study, checked on held-out students, and write a report."""
    from ednet_gym.logs import describe
    from ednet_gym.suites.paper.fit.estimators import Settings, reward_table
    from ednet_gym.suites.paper.fit.selection import Search
    from ednet_gym.suites.paper.study.findings import caveats, further_findings, main_findings
    from ednet_gym.suites.paper.study.report import require_room, write_study
    from ednet_gym.suites.paper.study.run import run_study

    reading = log_options.read_options(
        column, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes
    )
    settings = Settings.from_options("pooled", min_support, max_steps, rewards)
    search = Search(max_features=max_features, folds=folds, seed=seed)
    other = reward_table(other_rewards, "other_rewards")
    require_room(out, force)
    with common.progress_display() as progress:
        steps = log_options.read_steps(logs, contents, reading, progress)
        results = run_study(steps, search, settings, other, progress)
        write_study(results, out, force)
    findings = [*main_findings(results), *further_findings(results)]
    blocks = [
        [*describe(steps.report), *caveats(results)],
        *([finding.question, finding.answer] for finding in findings),
        [f"Wrote {out / 'index.html'}"],
    ]
    common.show(as_json, results, [common.lines(*block) for block in blocks])
