"""Finding the boards in a folder, and moving a folder of version 0.1 into today's layout."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from ednet_gym.bench.standings import STANDINGS_FILE
from ednet_gym.core.errors import EdNetError, require_choice
from ednet_gym.core.files import LEDGER, require_folder
from ednet_gym.core.suite import SUITES
from ednet_gym.leaderboard.agents import AgentBoard
from ednet_gym.leaderboard.board import Board
from ednet_gym.leaderboard.estimators import EstimatorBoard
from ednet_gym.leaderboard.views import ESTIMATOR_BOARDS, PAGE

# Version 0.1 kept this board in the top folder, and wrote these files without recording hashes.
_TOP_BOARD = "paper"
_OLDER_FILES = (PAGE, "standings.png", "estimators.json", "entry.schema.json", STANDINGS_FILE)


def board_in(folder: Path, name: str) -> Any:
    """The board of this name, which need not exist yet. `folder` is its own or the one above."""
    require_choice("suite", name, _board_names())
    root, own = _root_and_own_board(folder)
    if own not in (None, name):
        raise EdNetError(f"{folder} is the board {own!r}, not {name!r}. Give the folder above it.")
    require_folder(root / name)
    if _top_entries(root):
        raise EdNetError(
            f"{root} is laid out as in version 0.1. Run `ednet-gym leaderboard update` to move it."
        )
    return _board(root, name)


def find_boards(folder: Path, only: str | None = None) -> list[Board[Any]]:
    """The boards that a folder holds, with the suites' boards before the estimators'."""
    only = _root_and_own_board(folder)[1] if only is None else only
    boards = [board_in(folder, name) for name in (_board_names() if only is None else [only])]
    if found := [board for board in boards if _is_board(board.folder)]:
        return found
    where = folder if only is None else boards[0].folder
    raise EdNetError(
        f"{where} holds no leaderboard. A clone of ednet-gym has them in its folder leaderboards."
    )


def move_older_layout(folder: Path) -> list[str]:
    """Give each board its own folder, and say what moved. Nothing is deleted or replaced.

    Each step is one rename, and the entries go last, so an interrupted move can be repeated.
    """
    root = _root_and_own_board(folder)[0]
    entries = _top_entries(root)
    for path in entries:
        _board(root, _TOP_BOARD).open(path)
    records = sorted(root.glob("retrained/**/*.json")) if entries else []

    boards = [root / name for name in _board_names()]
    older = [board for board in boards if _is_board(board) and not (board / LEDGER).exists()]
    older += [root] if entries and (root / STANDINGS_FILE).exists() else []
    pages = [board / name for board in older for name in _OLDER_FILES if (board / name).is_file()]
    aside = next(path for n in count(1) if not (path := root / f"older-pages-{n}").exists())

    moves = {path: aside / path.relative_to(root) for path in pages}
    moves |= {path: root / _TOP_BOARD / path.relative_to(root) for path in (*records, *entries)}
    for path, target in moves.items():
        if target.exists():
            raise EdNetError(f"{path} belongs at {target}, which exists. Remove one of the two.")
    for path, target in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    for emptied in ("entries", "retrained/blind", "retrained") if entries else ():
        with suppress(OSError):
            (root / emptied).rmdir()
    notes = {
        f"Moved the top folder's entries and retraining records to {root / _TOP_BOARD}.": entries,
        f"Moved the older pages and standings to {aside}, which you can delete.": pages,
    }
    return [note for note, moved in notes.items() if moved]


def _board_names() -> list[str]:
    return [*SUITES, *ESTIMATOR_BOARDS]


def _board(root: Path, name: str) -> Board[Any]:
    return AgentBoard(root, name) if name in SUITES else EstimatorBoard(root, name)


def _is_board(folder: Path) -> bool:
    return (folder / "entries").is_dir()


def _top_entries(root: Path) -> list[Path]:
    return sorted(root.glob("entries/[!.]*"))


def _root_and_own_board(folder: Path) -> tuple[Path, str | None]:
    whole = folder.resolve()
    is_own = whole.name in _board_names() and _is_board(whole)
    return (whole.parent, whole.name) if is_own else (folder, None)
