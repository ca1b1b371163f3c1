"""`ednet_gym.build`, which reads logs and has a suite's fitter write a model of them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from ednet_gym.core.errors import EdNetError, as_path, option
from ednet_gym.core.model_folder import require_writable
from ednet_gym.core.registry import find_suite
from ednet_gym.core.types import Progress, StrPath, no_progress
from ednet_gym.logs import LogWarning, read_steps
from ednet_gym.suites import DEFAULT_SUITE
from ednet_gym.suites.fitting import Fitter


def build(
    logs: StrPath | Sequence[StrPath],
    contents: StrPath | None = None,
    *,
    out: StrPath,
    course: bool = False,
    review: bool = False,
    parts: str | Sequence[str | int] | None = None,
    onboarding: bool = False,
    representation: str | None = None,
    features: str | Sequence[str] | None = None,
    estimator: str | None = None,
    min_support: int | None = None,
    max_steps: int | None = None,
    rewards: str | Sequence[float] | None = None,
    trajectories: bool = False,
    force: bool = False,
    progress: Progress = no_progress,
    **reading: Any,
) -> dict[str, Any]:
    """Fit a model to students' logs, and write it to a folder.

    To teach a class, pass `course=True`. To schedule reviews, pass `review=True`. With neither,
    you get the paper's kind of model, whose reward is highest for whatever students already
    answer well.

    Args:
        logs: The files, folders or zips that hold the answers, as for `read_logs`.
        contents: The catalog, which gives each question's part. You can leave it out if the logs
            have a column of parts.
        out: The folder to write the model to.
        course: Fit a Course, in which a student must pass every part before leaving.
        review: Fit a Review, which models how students forget. The logs must have timestamps.
        parts: The names of up to ten parts, to which a Course's environment and its tutor are
            limited. The other parts are still fitted.
        onboarding: Treat each student's first 30 answers as EdNet's opening test. Only a Course
            takes this.
        representation: The name of the features that make up a state of the paper's model. It is
            `"base"` by default, and may be `"mdp1"` to `"mdp4"`, `"rich"` or `"broad"`.
        features: Your own list of features for the paper's model, in place of a representation.
        estimator: How to estimate the paper's model. The default, `"pooled"`, lets rare states
            borrow from similar ones. `"counts"` uses the raw counts, as the paper does.
        min_support: How many logged steps an action of the paper's model needs to be available.
        max_steps: How many of each student's first steps the paper's model is fitted to. The
            default is 1,000, and 0 means all of them.
        rewards: The eight rewards of the paper's model. The first four are for a correct answer
            at levels 1 to 4, and the last four are for a wrong one.
        trajectories: Also store every student's steps, without ids and in a shuffled order. The
            `logged` task needs them. They are personal data, so do not share such a model.
        force: Replace the model that is already at `out`.
        progress: A function that is called now and then with the name of the present activity,
            how much of it is done, and its total.
        **reading: These are passed to `read_logs`. Examples are `columns` and `pass_mark`.

    Returns:
        A summary of what was read and fitted, as `ednet-gym build --json` prints it.

    Raises:
        EdNetError: The logs cannot be read or are too few, or an option does not apply to this
            kind of model.

    Example:
        >>> import ednet_gym, pathlib, tempfile
        >>> folder = pathlib.Path(tempfile.mkdtemp())
        >>> rows = [f"s{s},q{q},unit {q % 2},{int((s + q) % 3 > 0)}"
        ...         for s in range(10) for q in range(10 + s)]
        >>> header = "student_id,question_id,part,correct"
        >>> _ = (folder / "log.csv").write_text("\\n".join([header, *rows]))
        >>> summary = ednet_gym.build(folder / "log.csv", out=folder / "model", course=True)
        >>> summary["students"], summary["parts"]
        (10, ['unit 0', 'unit 1'])
    """
    fitter = make_fitter(
        chosen_suite(course=course, review=review),
        parts=parts,
        onboarding=onboarding,
        representation=representation,
        features=features,
        estimator=estimator,
        min_support=min_support,
        max_steps=max_steps,
        rewards=rewards,
    )
    folder = as_path("out", out)
    require_writable(folder, force)
    steps = read_steps(
        logs, contents, progress=progress, keep_timestamps=fitter.needs_timestamps, **reading
    )
    summary = fitter.build(steps, folder, trajectories=trajectories, force=force, progress=progress)
    warn_of_fit(summary)
    return summary


def chosen_suite(**flags: bool) -> str:
    """Name the suite whose flag is set, or else the default. Each flag has its suite's name."""
    chosen = [name for name, is_set in flags.items() if is_set]
    if len(chosen) > 1:
        raise EdNetError(f"Give only one of {' and '.join(map(option, chosen))}.")
    return chosen[0] if chosen else DEFAULT_SUITE


def make_fitter(suite: str, **options: Any) -> Fitter:
    """Make the suite's fitter. An option that is None or False counts as not given."""
    kind = find_suite(suite).fitter()
    given = {name: v for name, v in options.items() if v is not None and v is not False}
    taken = [field.name for field in fields(kind)]
    for name in given:
        if name not in taken:
            raise EdNetError(
                f"{option(name)} means nothing to {kind.title}. Remove it, or choose the kind of "
                "model that it belongs to."
            )
    return kind(**given)


def warn_of_fit(summary: Mapping[str, Any]) -> None:
    """Give the fit's warnings. Those about the logs were given when they were read."""
    for message in summary["warnings"]:
        warnings.warn(message, LogWarning, stacklevel=3)
