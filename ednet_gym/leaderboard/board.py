"""A board's folder: its entries, the files that follow from them, and verifying both."""

import json
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple

from ednet_gym.bench.standings import STANDINGS_FILE
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import locked, require_ours, write_files, write_folder, write_ours
from ednet_gym.core.formats import json_text, read_json
from ednet_gym.core.types import Progress, no_progress
from ednet_gym.leaderboard.entries import EntryFolder, Kind, first_difference, open_entry
from ednet_gym.leaderboard.views import CHART, PAGE, View


class Generated(NamedTuple):
    """The standings and the pages that are computed from a board's entries."""

    standings: dict[str, Any]
    pages: dict[str, str]  # by their names in the board's folder
    view: View


@dataclass(frozen=True)
class Board(ABC, Generic[Kind]):
    """One board, in its own folder under `root`. No method of this class runs an entry's code."""

    root: Path
    name: str

    kind: ClassVar[type[Any]]

    @property
    @abstractmethod
    def max_entry_bytes(self) -> int: ...

    @abstractmethod
    def check(self, folder: EntryFolder[Kind]) -> None:
        """Refuse, quickly, an entry that is not for this board."""

    @abstractmethod
    def recompute(self, folders: Sequence[EntryFolder[Kind]], progress: Progress) -> None:
        """Refuse any stated figure that does not follow from the stored arrays."""

    @abstractmethod
    def generate(self, folders: Sequence[EntryFolder[Kind]]) -> Generated: ...

    @property
    def folder(self) -> Path:
        return self.root / self.name

    def entry_folder(self, name: str) -> Path:
        return self.folder / "entries" / name

    def names(self) -> list[str]:
        """The entries' names. Hidden files, such as an interrupted write leaves, are ignored."""
        return sorted(path.name for path in self.folder.glob("entries/[!.]*"))

    def entry(self, name: str) -> EntryFolder[Kind]:
        return self.open(self.entry_folder(name))

    def open(self, path: Path) -> EntryFolder[Kind]:
        folder: EntryFolder[Kind] = open_entry(path, self.kind, self.max_entry_bytes)
        self.check(folder)
        return folder

    def entries(self) -> list[EntryFolder[Kind]]:
        names = self.names()
        folded = [name.casefold() for name in names]
        for name in names:
            if folded.count(name.casefold()) > 1:
                raise EdNetError(
                    f"{self.entry_folder(name)}: the name is taken by an entry whose name differs "
                    "only in letter case."
                )
        return [self.entry(name) for name in names]

    def verify(self, progress: Progress = no_progress, only: str | None = None) -> None:
        """Raise on the first fault. If `only` names an entry, no other one is recomputed."""
        folders = self.entries()
        self.recompute([each for each in folders if only in (None, each.entry.name)], progress)
        if stale := self._stale_file(folders):
            raise EdNetError(f"{stale} is stale. Run `ednet-gym leaderboard update`.")

    def update(self) -> Generated:
        """Write the standings and the pages afresh."""
        with locked(self.root):
            generated = self.generate(self.entries())
            files = {STANDINGS_FILE: json_text(generated.standings), **generated.pages}
            write_ours(self.folder, files, adopt=self._derived())
            write_files(self._project_page(generated.view.top()))
        return generated

    def require_room(self, name: str) -> None:
        """Refuse now, before the long work, if an entry of this name could not be added."""
        folders = self.entries()
        for taken in folders:
            if taken.entry.name.casefold() != name.casefold():
                continue
            if self._stale_file(folders):
                raise EdNetError(
                    f"{taken.path} already holds this entry, but the board's pages are out of "
                    "date. That happens when submit is stopped just before it ends. To finish, "
                    f"run `ednet-gym leaderboard update {shlex.quote(str(self.root))}`."
                )
            raise EdNetError(f"The name {name!r} is taken by {taken.path}. Choose another.")
        require_ours(self.folder, {PAGE, STANDINGS_FILE, CHART} - self._derived())

    def add(self, name: str, files: Mapping[str, bytes]) -> Generated:
        """Add an entry and update the board, or change nothing.

        The lock makes the second of two simultaneous submissions see what the first one wrote.
        """
        with locked(self.root):
            self.require_room(name)
            write_folder(self.entry_folder(name), files)
            try:
                return self.update()
            except BaseException:
                shutil.rmtree(self.entry_folder(name))
                raise

    def _stale_file(self, folders: Sequence[EntryFolder[Kind]]) -> str | None:
        """The first generated file that does not follow from these entries, if there is one."""
        generated, path = self.generate(folders), self.folder / STANDINGS_FILE
        stored = read_json(path) if path.exists() else None
        if where := first_difference(stored, json.loads(json_text(generated.standings))):
            return f"{path} (at {where})"
        pages = {self.folder / name: text.encode() for name, text in generated.pages.items()}
        for path, content in (pages | self._project_page(generated.view.top())).items():
            if not path.is_file() or path.read_bytes().splitlines() != content.splitlines():
                return str(path)
        return None

    def _derived(self) -> set[str]:
        """The files that may always be replaced, since on a board they hold nobody's own work."""
        return {STANDINGS_FILE, CHART} if (self.folder / "entries").is_dir() else set()

    def _project_page(self, headline: str) -> dict[Path, bytes]:
        """The README beside `leaderboards`, with the headline between this board's marks.

        The headline takes the page's line endings, and every other byte stays.
        """
        root = self.root.resolve()
        path, mark = root.parent / PAGE, f"{self.name} standings"
        if root.name != "leaderboards" or not path.is_file():
            return {}
        page = path.read_bytes()
        before, opening, rest = page.partition(f"<!-- {mark} -->".encode())
        _, closing, after = rest.partition(f"<!-- /{mark} -->".encode())
        newline = b"\r\n" if rest.startswith(b"\r") else b"\n"
        between = f"\n\n{headline}\n\n".encode().replace(b"\n", newline)
        return {path: before + opening + between + closing + after} if closing else {}
