"""`build` and `validate`, and the options that they share with `select` and `study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ednet_gym.cli import common, log_options
from ednet_gym.cli.common import AsJson
from ednet_gym.cli.log_options import Contents, Logs

if TYPE_CHECKING:
    from ednet_gym.logs import ReadOptions

_COURSE, _PAPER = "A Course", "The paper's model"  # panels of the help

Representation = Annotated[
    str | None,
    typer.Option(help="base (the default), mdp1 to mdp4, rich or broad.", rich_help_panel=_PAPER),
]
Features = Annotated[
    str | None, typer.Option(help="Instead, features separated by commas.", rich_help_panel=_PAPER)
]
Estimator = Annotated[
    str | None,
    typer.Option(help="pooled (the default), or the paper's counts.", rich_help_panel=_PAPER),
]
MinSupport = Annotated[
    int | None,
    typer.Option(
        help="Steps that make an action available: counts, 1 a state; pooled, 100 in all.",
        rich_help_panel=_PAPER,
    ),
]
MaxSteps = Annotated[
    int | None,
    typer.Option(
        help="Keep each student's first steps: 1,000 by default; 0 keeps all.",
        rich_help_panel=_PAPER,
    ),
]
Rewards = Annotated[
    str | None,
    typer.Option(
        help="Correct at levels 1 to 4, then wrong: 1,2,3,4,-8,-6,-4,-2 by default.",
        rich_help_panel=_PAPER,
    ),
]
Trajectories = Annotated[
    bool, typer.Option(help="Store students' steps, for the logged task. They are personal data.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace what an earlier run wrote to --out.")]


@log_options.with_reading_flags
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
        typer.Option("--review", help="Fit a Review, of how students forget. It needs timestamps."),
    ] = False,
    parts: Annotated[
        str | None,
        typer.Option(
            help="Up to ten parts for the environment, by name, separated by commas.",
            rich_help_panel=_COURSE,
        ),
    ] = None,
    onboarding: Annotated[
        bool,
        typer.Option(
            "--onboarding",
            help="For EdNet's logs: set each student's 30 opening questions apart.",
            rich_help_panel=_COURSE,
        ),
    ] = False,
    representation: Representation = None,
    features: Features = None,
    estimator: Estimator = None,
    min_support: MinSupport = None,
    max_steps: MaxSteps = None,
    rewards: Rewards = None,
    trajectories: Trajectories = True,
    contents: Contents = None,
    *,
    reading: "ReadOptions",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit a model to logs: a Course, a Review, or the paper's."""
    from ednet_gym import building as api
    from ednet_gym.logs import describe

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
    fitted = api.make_fitter(api.chosen_suite(course=course, review=review)).describe(summary)
    blocks = (describe(summary), fitted, [f"Wrote {out}"])
    common.show(as_json, summary, [common.lines(*block) for block in blocks])


@log_options.with_reading_flags
def validate(
    logs: Logs,
    contents: Contents = None,
    course: Annotated[bool, typer.Option("--course", help="Check a Course: the default.")] = False,
    review: Annotated[bool, typer.Option("--review", help="Check a Review.")] = False,
    paper: Annotated[bool, typer.Option("--paper", help="Check the paper's model.")] = False,
    onboarding: Annotated[
        bool,
        typer.Option("--onboarding", help="Set EdNet's opening questions apart, as build can."),
    ] = False,
    representation: Representation = None,
    features: Features = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the split of the students.")] = 0,
    *,
    reading: "ReadOptions",
    as_json: AsJson = False,
) -> None:
    """Fit a model to some of the students, and check it on the others."""
    from ednet_gym.building import chosen_suite, make_fitter
    from ednet_gym.logs import describe

    suite = chosen_suite("course", course=course, review=review, paper=paper)
    fitter = make_fitter(
        suite, onboarding=onboarding, representation=representation, features=features
    )
    with log_options.printed_warnings(), common.progress_display() as progress:
        steps = log_options.read_steps(logs, contents, reading, progress, fitter.needs_timestamps)
        found = fitter.validate(steps, seed, progress)
    blocks = [common.lines(*describe(steps.report)), *found.blocks]
    common.show(as_json, {**found.figures, "logs": steps.report}, blocks)
