"""The error that concerns one file only, so that reading can go on without it."""

from dataclasses import dataclass
from pathlib import Path

from ednet_gym.errors import EdNetError


@dataclass(frozen=True, slots=True)
class Location:
    """A file: an input as the user gave it and, in a folder or zip, the name inside."""

    given: Path
    member: str = ""

    def __str__(self) -> str:
        return str(self.given / self.member)

    @property
    def portable(self) -> str:
        """The name without the folders above the input, for reports that get shared."""
        return Path(self.given.resolve().name, self.member).as_posix()

    @property
    def stem(self) -> str:
        name = self.member.rpartition("/")[2] or self.given.name
        return name.rpartition(".")[0] or name


class BadFile(Exception):
    """What is wrong with the file being read. Whoever knows the file adds its name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line

    def at(self, location: Location, advice: str = "") -> EdNetError:
        line = "" if self.line is None else f", line {self.line}"
        return EdNetError(f"{location}{line}: {self.cause} {advice}".rstrip())
