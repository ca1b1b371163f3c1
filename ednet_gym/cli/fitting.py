"""The `build` and `validate` commands, and the options that they share with others."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ednet_gym.cli import common, log_options
from ednet_gym.cli.common import AsJson
from ednet_gym.cli.log_options import Contents, Logs

if TYPE_CHECKING:
    from ednet_gym.suites.fitting import Fitter

_COURSE, _PAPER = "A Course", "The paper's model"  # panels of the help
_WITHOUT_TRAJECTORIES = "It holds no student's id or history."
_WITH_TRAJECTORIES = "It holds every student's answers, without ids, so treat it as personal data."

Representation = Annotated[
    str | None,
    typer.Option(
        help="The features of a state: base (the default), mdp1 to mdp4, rich or broad.",
        rich_help_panel=_PAPER,
    ),
]
Features = Annotated[
    str | None,
    typer.Option(help="Your own list of features, separated by commas.", rich_help_panel=_PAPER),
]
Estimator = Annotated[
    str | None,
    typer.Option(
        help="Use pooled (the default), or counts as the paper does.", rich_help_panel=_PAPER
    ),
]
MinSupport = Annotated[
    int | None,
    typer.Option(
        help="How many logged steps make an action available. The default is 100 over all states "
        "for pooled, and 1 in the state itself for counts.",
        rich_help_panel=_PAPER,
    ),
]
MaxSteps = Annotated[
    int | None,
    typer.Option(
        help="How many of each student's first steps to fit: 1,000 by default, or 0 for all.",
        rich_help_panel=_PAPER,
    ),
]
Rewards = Annotated[
    str | None,
    typer.Option(
        help="The rewards for a correct answer at levels 1 to 4, and then for a wrong one. The "
        "default is 1,2,3,4,-8,-6,-4,-2.",
        rich_help_panel=_PAPER,
    ),
]
Trajectories = Annotated[
    bool,
    typer.Option(
        help="Also store every student's steps, which the task called logged needs. They are "
        "personal data."
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace what an earlier run wrote to --out.")]


def build(
    logs: Logs,
    out: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    course: Annotated[
        bool,
        typer.Option(
            "--course",
            help="Fit a Course, in which every part must be passed. Use it for your own class.",
            rich_help_panel=_COURSE,
        ),
    ] = False,
    review: Annotated[
        bool,
        typer.Option("--review", help="Fit a model of how students forget. It needs timestamps."),
    ] = False,
    parts: Annotated[
        str | None,
        typer.Option(
            help="Limit the environment and the tutor to at most ten parts, separated by commas.",
            rich_help_panel=_COURSE,
        ),
    ] = None,
    onboarding: Annotated[
        bool,
        typer.Option(
            "--onboarding",
            help="Treat each student's first 30 answers as EdNet's opening test.",
            rich_help_panel=_COURSE,
        ),
    ] = False,
    representation: Representation = None,
    features: Features = None,
    estimator: Estimator = None,
    min_support: MinSupport = None,
    max_steps: MaxSteps = None,
    rewards: Rewards = None,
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
    """Fit a model to logs. It is the paper's kind, unless you give --course or --review."""
    from ednet_gym import building as api
    from ednet_gym.logs import describe

    reading = log_options.read_options(
        column, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes
    )
    with log_options.printed_warnings(), common.progress_display() as progress:
        summary = api.build(
            logs,
            contents,
            out=out,
            course=course,
            review=review,
            parts=parts,
            onboarding=onboarding,
            representation=representation,
            features=features,
            estimator=estimator,
            min_support=min_support,
            max_steps=max_steps,
            rewards=rewards,
            trajectories=trajectories,
            force=force,
            progress=progress,
            **vars(reading),
        )
    suite = api.chosen_suite(course=course, review=review)
    fitter = api.make_fitter(suite)
    stored = _WITH_TRAJECTORIES if summary["trajectories"] else _WITHOUT_TRAJECTORIES
    blocks = [
        common.lines(_heading("Built", suite, fitter), *describe(summary)),
        common.lines(*fitter.describe(summary)),
        common.lines(f"Wrote {out}. {stored}"),
    ]
    common.show(as_json, summary, blocks)


def validate(
    logs: Logs,
    contents: Contents = None,
    course: Annotated[
        bool, typer.Option("--course", help="Check a Course on held-out students.")
    ] = False,
    review: Annotated[
        bool,
        typer.Option(
            "--review", help="Fit a Review to the earlier 70% of the answers, and check the rest."
        ),
    ] = False,
    paper: Annotated[
        bool, typer.Option("--paper", help="Check the paper's model. This is the default.")
    ] = False,
    onboarding: Annotated[
        bool,
        typer.Option("--onboarding", help="Treat the first 30 answers as EdNet's opening test."),
    ] = False,
    representation: Representation = None,
    features: Features = None,
    seed: Annotated[
        int,
        typer.Option(min=0, help="The seed that splits the students. A Review is split by time."),
    ] = 0,
    column: log_options.Column = None,
    encoding: log_options.Encoding = None,
    pass_mark: log_options.PassMark = None,
    skip_bad: log_options.SkipBad = False,
    dates: log_options.Dates = None,
    cells: log_options.Cells = None,
    sheet: log_options.Sheet = None,
    quizzes: log_options.Quizzes = None,
    as_json: AsJson = False,
) -> None:
    """Fit the same model as build does, and check how well it predicts unseen answers."""
    from ednet_gym.building import chosen_suite, make_fitter
    from ednet_gym.logs import describe

    reading = log_options.read_options(
        column, encoding, pass_mark, skip_bad, dates, cells, sheet, quizzes
    )
    suite = chosen_suite(course=course, review=review, paper=paper)
    fitter = make_fitter(
        suite, onboarding=onboarding, representation=representation, features=features
    )
    with log_options.printed_warnings(), common.progress_display() as progress:
        steps = log_options.read_steps(logs, contents, reading, progress, fitter.needs_timestamps)
        found = fitter.validate(steps, seed, progress)
    blocks = [
        _heading("Checked", suite, fitter),
        common.lines(*describe(steps.report)),
        *found.blocks,
    ]
    common.show(as_json, {**found.figures, "logs": steps.report}, blocks)


def _heading(verb: str, suite: str, fitter: "Fitter") -> str:
    """Say which suite was used, since a user who forgot a flag gets the default."""
    from ednet_gym.suites import DEFAULT_SUITE

    others = " Give --course or --review for another." if suite == DEFAULT_SUITE else ""
    return f"{verb} {fitter.title} (suite: {suite}).{others}"
