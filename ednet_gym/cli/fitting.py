"""`build`, `select` and `study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ednet_gym.cli import common
from ednet_gym.cli.common import AsJson
from ednet_gym.cli.describe import outline
from ednet_gym.errors import EdNetError
from ednet_gym.mdp.actions import LEVELS, RewardTable
from ednet_gym.mdp.storage import require_writable

if TYPE_CHECKING:
    from ednet_gym.fit.settings import Settings

Logs = Annotated[
    list[Path], typer.Argument(help="KT1 to KT4 files and answer tables: files, folders or zips.")
]
Contents = Annotated[
    Path, typer.Option(help="EdNet's contents folder or zip, or a table of questions.")
]
Representation = Annotated[
    str | None, typer.Option(help="base (the default), mdp1 to mdp4, rich or broad.")
]
Features = Annotated[str | None, typer.Option(help="Instead, features separated by commas.")]
Estimator = Annotated[str, typer.Option(help="pooled, or the paper's counts.")]
MinSupport = Annotated[
    int | None,
    typer.Option(
        help="Steps that make an action available: counts, 1 a state; pooled, 100 in all."
    ),
]
MaxSteps = Annotated[int, typer.Option(help="Keep each student's first steps; 0 keeps all.")]
Rewards = Annotated[
    str | None,
    typer.Option(help="Correct at levels 1 to 4, then wrong: 1,2,3,4,-8,-6,-4,-2 by default."),
]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Skip unreadable files and list them.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is at --out.")]
Folds = Annotated[int, typer.Option(help="Folds of students to hold out in turn.")]
Seed = Annotated[int, typer.Option(help="Of the split into folds.")]
MaxFeatures = Annotated[int | None, typer.Option(help="Stop at this many features in all.")]


def build(
    logs: Logs,
    contents: Contents,
    out: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    representation: Representation = None,
    features: Features = None,
    estimator: Estimator = "pooled",
    min_support: MinSupport = None,
    max_steps: MaxSteps = 1000,
    rewards: Rewards = None,
    trajectories: Annotated[
        bool,
        typer.Option(help="Store students' steps, for the logged task. They are personal data."),
    ] = True,
    skip_bad: SkipBad = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a model to logs."""
    from ednet_gym.fit.build import build_model
    from ednet_gym.fit.features import starting_features
    from ednet_gym.logs import read_steps

    chosen = _features(representation, features)
    settings = _settings(estimator, min_support, max_steps, rewards)
    _require_model_folder(out, force)
    with common.progress_display() as progress:
        steps = read_steps(logs, contents, skip_bad=skip_bad, progress=progress)
        summary = build_model(
            steps,
            chosen or starting_features(steps),
            settings,
            out,
            force=force,
            trajectories=trajectories,
            progress=progress,
        )
    common.show(as_json, summary, [common.lines(f"Wrote {out}", *outline(summary))])


def select(
    logs: Logs,
    contents: Contents,
    criterion: Annotated[
        str, typer.Option(help="held-out, or the paper's in-sample.")
    ] = "held-out",
    representation: Representation = None,
    features: Features = None,
    pool: Annotated[
        str | None, typer.Option(help="Features to try, separated by commas; default all.")
    ] = None,
    max_features: MaxFeatures = None,
    min_steps_per_state: Annotated[
        float, typer.Option(help="Refuse a candidate whose states have fewer steps on average.")
    ] = 5,
    estimator: Estimator = "pooled",
    min_support: MinSupport = None,
    max_steps: MaxSteps = 1000,
    rewards: Rewards = None,
    folds: Folds = 5,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Write the chosen model here.")] = None,
    skip_bad: SkipBad = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Choose state features greedily (GIFA), starting from a representation."""
    from ednet_gym.fit.build import build_model
    from ednet_gym.fit.selection import Search, run_selection
    from ednet_gym.logs import read_steps

    settings = _settings(estimator, min_support, max_steps, rewards)
    search = Search(
        criterion=criterion,
        start=_features(representation, features),
        pool=_features(None, pool),
        max_features=max_features,
        min_steps_per_state=min_steps_per_state,
        folds=folds,
        seed=seed,
    )
    if out:
        _require_model_folder(out, force)
    with common.progress_display() as progress:
        steps = read_steps(logs, contents, skip_bad=skip_bad, progress=progress)
        selection = run_selection(steps, search, settings, progress)
        if out:
            build_model(steps, selection.features, settings, out, force=force, progress=progress)
    read = {key: steps.report[key] for key in ("dropped", "skipped")}
    notes = common.lines(*outline(read, ""), *([f"Wrote {out}"] if out else []))
    common.show(as_json, selection.to_dict() | {"logs": read}, [str(selection), notes])


def study(
    logs: Logs,
    contents: Contents,
    out: Annotated[Path, typer.Option(help="The folder to write the report to.")],
    max_features: MaxFeatures = 7,
    min_support: Annotated[
        int | None, typer.Option(help="Steps in all that make an action available when pooled.")
    ] = None,
    max_steps: MaxSteps = 1000,
    rewards: Rewards = None,
    other_rewards: Annotated[
        str, typer.Option(help="The reward table to compare with.")
    ] = "1,1,1,1,-1,-1,-1,-1",
    folds: Folds = 5,
    seed: Seed = 0,
    skip_bad: SkipBad = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run the paper's whole study, checked on held-out students, and write a report."""
    from ednet_gym.fit.selection import Search
    from ednet_gym.logs import read_steps
    from ednet_gym.report.study import write_study
    from ednet_gym.study import run_study

    settings = _settings("pooled", min_support, max_steps, rewards)
    search = Search(max_features=max_features, folds=folds, seed=seed)
    other = _rewards(other_rewards)
    common.require_folder(out)
    for path in (out / "index.html", out / "results.json"):
        if path.exists() and not force:
            raise EdNetError(f"{path} already exists. Choose another folder, or pass --force.")
    with common.progress_display() as progress:
        steps = read_steps(logs, contents, skip_bad=skip_bad, progress=progress)
        results = run_study(steps, search, settings, other, progress)
        write_study(results, out)
    common.show(as_json, results, [common.lines(f"Wrote {out / 'index.html'}")])


def _require_model_folder(out: Path, force: bool) -> None:
    common.require_folder(out)
    require_writable(out, force)


def _features(representation: str | None, features: str | None) -> tuple[str, ...] | None:
    from ednet_gym.fit.features import feature_list

    if features is None:
        return None if representation is None else feature_list(representation.lower())
    if representation is not None:
        raise EdNetError("Give --representation or --features, not both.")
    return feature_list(features.lower().replace(",", " ").split())


def _settings(
    estimator: str, min_support: int | None, max_steps: int, rewards: str | None
) -> "Settings":
    from ednet_gym.fit.settings import Settings

    table = RewardTable() if rewards is None else _rewards(rewards)
    return Settings(estimator.lower(), min_support, max_steps, table)


def _rewards(text: str) -> RewardTable:
    try:
        numbers = tuple(float(word) for word in text.replace("−", "-").split(","))
    except ValueError:
        numbers = ()
    if len(numbers) != 2 * LEVELS:
        raise EdNetError(
            "A reward table is eight numbers separated by commas: for a correct answer at levels 1 "
            f"to 4, then for a wrong one, as in 1,2,3,4,-8,-6,-4,-2. Got {text!r}."
        )
    return RewardTable(numbers[:LEVELS], numbers[LEVELS:])
