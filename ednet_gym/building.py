"""`ednet_gym.build`: from files of logs to a model folder of any suite."""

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
    trajectories: bool = True,
    force: bool = False,
    progress: Progress = no_progress,
    **reading: Any,
) -> dict[str, Any]:
    """Fit a model to students' logs, and write it to a folder.

    For a class or a course of your own, pass `course=True`. The default is the paper's kind of
    model, whose reward is highest for whatever students already answer well.

    Args:
        logs: Files, folders or zips, as for `read_logs`.
        contents: The catalog, unless the logs name each question's part.
        out: The folder to write.
        course: Fit a Course, in which a student must pass every part before leaving.
        review: Fit a Review, a model of how students forget. The logs need timestamps.
        parts: Course only. The names of up to ten parts for its environment. All are fitted.
        onboarding: Course only. Set EdNet's 30 opening questions apart.
        representation: The paper's model only, as are the next five. `"base"` (the default),
            `"mdp1"` to `"mdp4"`, `"rich"` or `"broad"`.
        features: The features of a state, instead of a representation.
        estimator: `"pooled"` (the default), or the paper's `"counts"`.
        min_support: How many logged steps make an action available.
        max_steps: How many of each student's first steps to fit: 1,000 by default, 0 for all.
        rewards: Eight numbers: for a correct answer at levels 1 to 4, then for a wrong one.
        trajectories: Store the students' steps, for the `logged` task. They are personal data,
            and nothing else in the folder is.
        force: Replace a model that is at `out`.
        progress: Called now and then with an activity, how much of it is done, and its total.
        **reading: `columns`, `pass_mark` and the other options of `read_logs`.

    Returns:
        What was read and fitted, as `ednet-gym build --json` prints it.

    Raises:
        EdNetError: The logs cannot be read or are too few, or an option does not apply.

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


def chosen_suite(default: str = DEFAULT_SUITE, **flags: bool) -> str:
    """The suite whose flag is set. Each flag has its suite's name."""
    chosen = [name for name, is_set in flags.items() if is_set]
    if len(chosen) > 1:
        raise EdNetError(f"Give only one of {' and '.join(map(option, chosen))}.")
    return chosen[0] if chosen else default


def make_fitter(suite: str, **options: Any) -> Fitter:
    """The suite's fitter, with its options checked. None and False mean that one was not given."""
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
    """Reading the logs has given its own warnings already."""
    for message in summary["warnings"]:
        warnings.warn(message, LogWarning, stacklevel=3)
