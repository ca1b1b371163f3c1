"""The estimators' board: entries that hold estimates of its candidates, and practicing for it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ednet_gym import ope
from ednet_gym._version import __version__
from ednet_gym.agents.registry import UNDECLARED, read_agent
from ednet_gym.bench.processes import AgentError, Estimator, Worker
from ednet_gym.bench.sandbox import Sandbox
from ednet_gym.core.errors import EdNetError, id_or_path, require_choice, require_whole
from ednet_gym.core.formats import pack_arrays, read_arrays
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.leaderboard import estimator_views, views
from ednet_gym.leaderboard.board import Board, Generated
from ednet_gym.leaderboard.candidates import PUBLISHED, Candidates
from ednet_gym.leaderboard.entries import (
    MAX_TEXT_BYTES,
    TOLERANCE,
    Details,
    EntryFolder,
    EstimatorEntry,
    require_size,
    validated,
)
from ednet_gym.leaderboard.measures import Estimates, EstimatorStandings, make_standings
from ednet_gym.leaderboard.standings import rounded

ESTIMATORS = "estimators"
Folder = EntryFolder[EstimatorEntry]

_TIMEOUT = 600  # seconds for one estimate
_FIRST_PRACTICE_SEED = 101  # the Course's candidates were trained on seed 100
_SAMPLED_POLICIES = slice(None, None, 4)  # what a quick recomputation covers, on the first seed


class Code(NamedTuple):
    """A file with `estimate(data, policy)`."""

    source: bytes
    path: Path
    description: str = ""
    tuning_budget: str = UNDECLARED


def find_estimator(given: str) -> Code:
    """A built-in estimator by name, as the file that a user would write; or a user's file."""
    found = id_or_path("estimator", given, ope.ESTIMATORS)
    if isinstance(found, Path):
        require_size(found, found.stat().st_size, MAX_TEXT_BYTES)
        file = read_agent(found, found.stem)  # which declares itself as an agent's does
        return Code(file.source, found, file.description, file.tuning_budget)
    estimator = ope.ESTIMATORS[found]
    summary = str(estimator.__doc__).partition("\n")[0]
    # Abstaining never pays here, and only an interval needs resamples.
    call = f"ope.{found}(data, policy, min_ess=0, resamples={200 * estimator.traits.interval})"
    source = f"from ednet_gym import ope\n\n\ndef estimate(data, policy):\n    return {call}\n"
    return Code(source.encode(), Path(f"{found}.py"), summary)


def is_built_in(name: str, source: bytes) -> bool:
    return name in ope.ESTIMATORS and source == find_estimator(name).source


def practice(
    estimators: Sequence[str], tasks: Sequence[str], n_seeds: int, progress: Progress = no_progress
) -> EstimatorStandings:
    """Judge estimators as the board does, on datasets that it does not score."""
    require_whole("seeds", n_seeds, 1)
    candidates = Candidates.open(PUBLISHED)
    tasks = list(dict.fromkeys(tasks or candidates.listed.tasks))
    for task in tasks:
        require_choice("task", task, candidates.listed.tasks)
    files = {given: find_estimator(given) for given in estimators}
    stems = [code.path.stem for code in files.values()]
    seeds, estimates = range(_FIRST_PRACTICE_SEED, _FIRST_PRACTICE_SEED + n_seeds), {}
    for given, code in files.items():
        name = code.path.stem if stems.count(code.path.stem) == 1 else given
        with _loaded(code) as estimator:
            estimates[name] = {
                t: candidates.estimates(estimator, t, seeds, progress) for t in tasks
            }
    return make_standings(candidates.listed, tasks, seeds, estimates)


class EstimatorBoard(Board[EstimatorEntry]):
    kind = EstimatorEntry

    @property
    def max_entry_bytes(self) -> int:
        return 3 * MAX_TEXT_BYTES

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates.open(self.folder / "candidates")

    def check(self, folder: Folder) -> None:
        if folder.entry.candidates != self.candidates.fingerprint:
            raise EdNetError(f"{folder.path} estimates other candidates than these. Submit again.")

    def recompute(self, folders: Sequence[Folder], progress: Progress) -> None:
        """An entry states no figure of its own, so only the exact values are left to check."""
        self.candidates.verify(progress)

    def generate(self, folders: Sequence[Folder]) -> Generated:
        standings = self.standings(folders)
        profiles = self.profiles(folders, standings)
        return Generated(
            rounded(asdict(standings)),
            estimator_views.markdown_pages(self.name, standings, profiles),
            estimator_views.board_view(standings, profiles),
        )

    def standings(self, folders: Sequence[Folder], tasks: Sequence[str] = ()) -> EstimatorStandings:
        listed = self.candidates.listed
        estimates = {folder.entry.name: self.estimates(folder) for folder in folders}
        return make_standings(listed, tasks or list(listed.tasks), listed.seeds, estimates)

    def profiles(
        self, folders: Sequence[Folder], standings: EstimatorStandings
    ) -> Mapping[str, views.Profile]:
        rows = {row.name: row for row in standings.rows}
        return {
            name: estimator_views.profile(
                self.name, folder, rows[name], is_built_in(name, folder.code)
            )
            for name, folder in ((folder.entry.name, folder) for folder in folders)
        }

    def estimates(self, folder: Folder) -> Estimates:
        path, listed = folder.arrays_path, self.candidates.listed
        arrays = read_arrays(path, MAX_TEXT_BYTES)
        shapes = {n: (len(listed.seeds), len(task.origins), 3) for n, task in listed.tasks.items()}
        if {task: array.shape for task, array in arrays.items()} != shapes:
            raise EdNetError(f"{path} does not have one estimate of each candidate for each seed.")
        if any(array.dtype != np.float64 or np.isinf(array).any() for array in arrays.values()):
            raise EdNetError(f"{path} must hold finite 64-bit floats, or NaN for no estimate.")
        return arrays

    def submit(self, code: Code, details: Details, progress: Progress = no_progress) -> Generated:
        """Run the file on every candidate and scored dataset, and add its entry."""
        name, candidates = details.name, self.candidates
        self.require_room(name)
        if name.casefold() in ope.ESTIMATORS and not is_built_in(name, code.source):
            raise EdNetError(f"The name {name!r} is a built-in estimator's. Choose another.")
        with _loaded(code) as estimator:
            seeds, tasks = candidates.listed.seeds, candidates.listed.tasks
            arrays = pack_arrays(
                {t: candidates.estimates(estimator, t, seeds, progress) for t in tasks}
            )
        entry = validated(
            EstimatorEntry,
            **details.model_dump(),
            format_version=1,
            version=__version__,
            candidates=candidates.fingerprint,
            **EstimatorEntry.hashes(code.source, arrays),
        )
        return self.add(name, entry.files(code.source, arrays))

    def sample_built_in(self, progress: Progress = no_progress) -> list[str]:
        """Compute some of the built-in estimators' estimates again. No submitted code runs."""
        folders = [each for each in self.entries() if is_built_in(each.entry.name, each.code)]
        for folder in folders:
            self._compare(folder, None, 1, _SAMPLED_POLICIES, progress)
        return [folder.entry.name for folder in folders]

    def rerun(self, name: str, sandbox: Sandbox | None, progress: Progress = no_progress) -> None:
        """Run an entry's code, and compare every estimate with the stored one."""
        self._compare(self.entry(name), sandbox, None, slice(None), progress)

    def _compare(
        self,
        folder: Folder,
        sandbox: Sandbox | None,
        n_seeds: int | None,
        only: slice,
        progress: Progress,
    ) -> None:
        seeds = self.candidates.listed.seeds[:n_seeds]
        with _loaded(Code(folder.code, folder.code_path), sandbox) as estimator:
            for task, stored in self.estimates(folder).items():
                fresh = self.candidates.estimates(estimator, task, seeds, progress, only)
                if not np.allclose(stored[:n_seeds, only], fresh, 1e-6, TOLERANCE, equal_nan=True):
                    raise EdNetError(f"{folder.arrays_path} differs from a fresh run on {task}.")


@contextmanager
def _loaded(code: Code, sandbox: Sandbox | None = None) -> Iterator[Estimator]:
    with Worker(sandbox) as worker:
        try:
            yield worker.estimator(code.source, code.path, _TIMEOUT)
        except AgentError as error:
            raise EdNetError(
                f"{code.path} could not be run alone, as an entry must: {error}"
            ) from None
