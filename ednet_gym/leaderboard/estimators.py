"""The estimators' boards, whose entries hold estimates of the candidates, and practice for them."""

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
from ednet_gym.core.registry import find_suite, find_task
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.leaderboard import estimator_views, views
from ednet_gym.leaderboard.board import Board, Generated
from ednet_gym.leaderboard.candidates import Candidates, published_folder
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

Folder = EntryFolder[EstimatorEntry]

_TIMEOUT = 600  # seconds for one estimate
_FIRST_PRACTICE_SEED = 101  # candidates were trained on seed 100
_SAMPLED_POLICIES = slice(None, None, 4)  # a quick check covers these, on the first seed


class Code(NamedTuple):
    """A file that defines `estimate(data, policy)`."""

    source: bytes
    path: Path
    description: str = ""
    tuning_budget: str = UNDECLARED


def board_for(suite: str | None) -> str:
    """The name of the board that ranks estimators on this suite. The tabular suites share one."""
    if suite is None:
        return views.TABULAR_ESTIMATORS
    own = f"{find_suite(suite).name}-estimators"
    return own if own in views.ESTIMATOR_BOARDS else views.TABULAR_ESTIMATORS


def find_estimator(given: str, candidates: Candidates) -> Code:
    """A user's file, or a built-in estimator as the file that a user would write for it."""
    found = id_or_path("estimator", given, ope.ESTIMATORS)
    if isinstance(found, Path):
        require_size(found, found.stat().st_size, MAX_TEXT_BYTES)
        file = read_agent(found, found.stem)  # it describes itself as an agent's file does
        return Code(file.source, found, file.description, file.tuning_budget)
    summary = str(ope.ESTIMATORS[found].__doc__).partition("\n")[0]
    return Code(_built_in_source(found, candidates), Path(f"{found}.py"), summary)


def is_built_in(name: str, source: bytes, candidates: Candidates) -> bool:
    return name in ope.ESTIMATORS and source == _built_in_source(name, candidates)


def _built_in_source(name: str, candidates: Candidates) -> bytes:
    traits = ope.ESTIMATORS[name].traits
    lines = ["from ednet_gym import ope", "", "", "def estimate(data, policy):"]
    if not candidates.are_tables and not traits.memory:
        lines.append('    if hasattr(policy, "act"):  # it cannot value a policy with a memory')
        lines.append("        return None")
    # Abstaining never pays on a board, and only an interval needs resamples.
    resamples = 200 if traits.interval else 0
    lines.append(f"    return ope.{name}(data, policy, min_ess=0, resamples={resamples})")
    return "".join(f"{line}\n" for line in lines).encode()


def practice(
    estimators: Sequence[str],
    suite: str | None,
    tasks: Sequence[str],
    n_seeds: int,
    progress: Progress = no_progress,
) -> EstimatorStandings:
    """Judge estimators as a board does, but on datasets that it does not score."""
    require_whole("seeds", n_seeds, 1)
    if suite is None and tasks:
        suite = find_task(tasks[0]).suite.name
    candidates = Candidates.open(published_folder(board_for(suite)))
    tasks = list(dict.fromkeys(tasks or candidates.listed.tasks))
    for task in tasks:
        require_choice("task", task, candidates.listed.tasks)
    files = {given: find_estimator(given, candidates) for given in estimators}
    stems = [code.path.stem for code in files.values()]
    seeds, estimates = range(_FIRST_PRACTICE_SEED, _FIRST_PRACTICE_SEED + n_seeds), {}
    for given, code in files.items():
        name = code.path.stem if stems.count(code.path.stem) == 1 else given
        with _loaded(code) as estimator:
            estimates[name] = {
                t: candidates.estimates(estimator, t, seeds, progress) for t in tasks
            }
    return make_standings({t: candidates.truths(t, seeds) for t in tasks}, seeds, estimates)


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
            raise EdNetError(
                f"{folder.path} holds estimates for other candidates than the policies that are "
                "now on this board. Submit again."
            )

    def recompute(self, folders: Sequence[Folder], progress: Progress) -> None:
        """An entry states no figure of its own, so only the true values are left to check."""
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
        truths = {t: self.candidates.truths(t, listed.seeds) for t in tasks or listed.tasks}
        return make_standings(truths, listed.seeds, estimates)

    def profiles(
        self, folders: Sequence[Folder], standings: EstimatorStandings
    ) -> Mapping[str, views.Profile]:
        rows = {row.name: row for row in standings.rows}
        return {
            folder.entry.name: estimator_views.profile(
                self.name, folder, rows[folder.entry.name], self.is_built_in(folder)
            )
            for folder in folders
        }

    def is_built_in(self, folder: Folder) -> bool:
        return is_built_in(folder.entry.name, folder.code, self.candidates)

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
        if name.casefold() in ope.ESTIMATORS and not is_built_in(name, code.source, candidates):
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
        folders = [each for each in self.entries() if self.is_built_in(each)]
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
