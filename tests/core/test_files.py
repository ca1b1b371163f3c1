import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ednet_gym import EdNetError
from ednet_gym.core.errors import as_path, id_or_path, on_command_line, option
from ednet_gym.core.files import LEDGER, is_ours, staging, write_files, write_ours
from ednet_gym.core.formats import file_hash


def test_a_file_is_ours_until_someone_changes_it(tmp_path):
    write_ours(tmp_path, {"a.csv": "1", "pages/b.html": "2"})
    write_ours(tmp_path, {"a.csv": "3"})
    assert is_ours(tmp_path, "a.csv") and is_ours(tmp_path, "pages/b.html")
    (tmp_path / "a.csv").write_text("edited")
    with pytest.raises(
        EdNetError, match=r"a\.csv was not written by ednet-gym, or has been changed"
    ):
        write_ours(tmp_path, {"pages/b.html": "4", "a.csv": "5"})
    write_ours(tmp_path, {"c": "6"}, prune=bool)
    assert (tmp_path / "a.csv").read_text() == "edited" and not (tmp_path / "pages/b.html").exists()


@pytest.mark.parametrize("ledger", ["[]", "{", '{"mine": 3}', '{"\\u0000": []}'])
def test_a_damaged_ledger_vouches_for_nothing(tmp_path, ledger):
    (tmp_path / LEDGER).write_text(ledger)
    (tmp_path / "mine").write_text("3")
    assert not is_ours(tmp_path, "mine")


def test_a_ledger_cannot_remove_a_file_outside_its_folder(tmp_path):
    outside, folder = tmp_path / "outside", tmp_path / "folder"
    outside.write_text("mine")
    folder.mkdir()
    (folder / LEDGER).write_text(json.dumps({"../outside": [file_hash(outside)]}))
    write_ours(folder, {"a": "1"}, prune=bool)
    assert outside.exists()


def test_writers_into_one_folder_keep_each_others_files_in_the_ledger(tmp_path):
    names = [f"class-{number}.csv" for number in range(6)]
    with ThreadPoolExecutor(len(names)) as writers:
        for week in "123":  # a later week is refused if the ledger has lost the file
            list(writers.map(write_ours, [tmp_path] * 6, [{name: week} for name in names]))
            assert all(is_ours(tmp_path, name) for name in names)


KILLED_WHILE_WRITING = """
import os, pathlib, sys
from ednet_gym.core.files import staging
target = pathlib.Path(sys.argv[1], "target")
with staging(target) as file, staging(target) as folder:
    file.write_text("students' rows")
    (folder / "inside").mkdir(parents=True)
    os._exit(1)
"""


def test_the_next_write_removes_what_a_killed_command_left_but_no_live_file(tmp_path):
    with staging(tmp_path / "slow") as live:
        live.write_text("still being written")
        subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path])
        assert len(list(tmp_path.glob(".*.partial"))) == 3
        write_files({tmp_path / "next": "1"})
        assert set(tmp_path.iterdir()) == {live, tmp_path / "next"}


def test_another_computers_partial_file_goes_after_a_day_and_a_users_own_never(tmp_path):
    fresh, old, own = (tmp_path / f".{name}.partial" for name in ("e" * 32, "f" * 32, "notes"))
    for path in (fresh, old, own):
        path.touch()
    for path in (old, own):
        os.utime(path, (0, 0))
    write_files({tmp_path / "next": "1"})
    assert set(tmp_path.glob(".*")) == {fresh, own}


def test_an_id_wins_over_a_file_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cql").touch()
    assert id_or_path("agent", "cql", ["cql"]) == "cql"
    assert id_or_path("agent", "./cql", ["cql"]).samefile(tmp_path / "cql")
    for given in ("dqn", None, 0, "", "a\0", "a" * 5000):
        with pytest.raises(EdNetError, match="the ids are: cql"):
            id_or_path("agent", given, ["cql"])


@pytest.mark.parametrize("value", [None, 3, "", b"a", "a\0"])
def test_what_is_no_path(value):
    with pytest.raises(EdNetError, match="out must be a path"):
        as_path("out", value)


def test_an_option_is_spelled_as_its_user_would():
    token = on_command_line.set(True)
    flag = option("pass_mark")
    on_command_line.reset(token)
    assert (option("pass_mark"), flag) == ("pass_mark", "--pass-mark")
