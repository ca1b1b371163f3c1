import io
import json
import shutil

import jsonschema
import numpy as np
import pytest

from tests.conftest import ROOT
from tests.leaderboard.conftest import edit_json, forge
from tests.toy_suite import AGENT

RUN = "base-behavior-v0_0"


def edit_entry(change):
    return lambda folder: edit_json(folder / "entry.json", change)


def with_score(**figures):
    return edit_entry(lambda entry: entry["runs"][0]["weak"].update(figures))


def with_policies(content):
    return lambda folder: forge(folder / "policies.npz", content)


def with_policy(array, name=RUN):
    return with_policies(lambda policies: policies | {name: array})


def with_file(name, text):
    return lambda folder: (folder / name).write_text(text)


def pickled(policies):
    out = io.BytesIO()
    np.savez(out, **policies | {RUN: np.array([print])})
    return out.getvalue()


def test_every_published_entry_fits_the_published_schema(cli):
    schema = json.loads((ROOT / "leaderboards" / "entry.schema.json").read_text())
    assert schema == cli("leaderboard", "schema").json
    validator = jsonschema.Draft202012Validator(schema)
    files = ROOT.glob("leaderboards/course/entries/*/entry.json")
    by_version = {entry["format_version"]: entry for entry in map(json.loads, map(read, files))}
    assert by_version.keys() >= {1, 2}
    for entry in by_version.values():
        validator.validate(entry)
        for change in ({"link": "ftp://a"}, {"name": "../a"}, {"extra": 1}):
            assert not validator.is_valid(entry | change)


def read(path):
    return path.read_text("utf-8")


def test_verify_runs_no_submitted_code(cli, boards, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    forge(boards / "paper/entries/first/agent.py", code.encode())
    assert cli("leaderboard", "update", boards).status == 0
    assert cli("leaderboard", "verify", boards, "--json").json == {"paper": {"verified": ["first"]}}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (with_score(exact=1.0), "entry.json|weak.exact is given as 1.0"),
        (with_score(exact=None), "entry.json|weak.exact is given as None"),
        (with_score(exact=np.nan), "entry.json|weak.exact"),
        (edit_entry(lambda e: e["runs"][0].pop("weak")), "entry.json|original, strong, weak"),
        (edit_entry(lambda e: e["runs"].pop()), "entry.json|missing 1 of the 45"),
        (edit_entry(lambda e: e["runs"].append(e["runs"][0])), "entry.json|repeated"),
        (edit_entry(lambda e: e["runs"][0].update(task="base-behavior-v1")), "task version"),
        (edit_entry(lambda e: e["tasks"]["rich-random-v0"].update(model="0" * 64)), "task version"),
        (edit_entry(lambda e: e.update(link="javascript:alert(1)")), "entry.json|http or https"),
        (edit_entry(lambda e: e.update(name="../first")), "entry.json|cannot be a path"),
        (edit_entry(lambda e: e.update(name="other")), "entry.json|not the folder's"),
        (edit_entry(lambda e: e.update(format_version=9)), "entry.json|format_version"),
        (edit_entry(lambda e: e.update(params={"a": [np.inf]})), "entry.json|params"),
        (edit_entry(lambda e: e.update(author="B")), "standings.json|stale"),
        (with_policy(np.full(65, 1)), "entry.json|its policy scores"),
        (with_policy(np.full((65, 37), np.nan)), "policies.npz|NaN"),
        (with_policy(np.zeros(65, "M8[s]")), "policies.npz|does not hold numbers"),
        (with_policy(np.ones((0, 3))), "policies.npz|shape"),
        (with_policy(np.ones(64)), "policies.npz|shape"),
        (with_policy(np.zeros(5_000_000)), "policies.npz|the limit is 32,000,000"),
        (with_policy(np.zeros((9, 9), int), f"{RUN}.original"), "policies.npz|must have a table."),
        (with_policies(pickled), "policies.npz|pickled"),
        (with_policies(lambda p: {RUN: p[RUN]}), "policies.npz|missing 44"),
        (with_policies(b"text"), "policies.npz|damaged"),
        (with_policies(lambda p: bytes(20_000_001)), "policies.npz|limit is 20 MB"),
        (lambda f: forge(f / "agent.py", b"KNOWS_MODEL = True"), "must be a reference"),
        (with_file("agent.py", "# other"), "agent.py|hash"),
        (with_file("entry.json", "[" * 10_000), "entry.json|Invalid JSON"),
        (with_file("more.pkl", ""), "more.pkl|does not belong"),
        (lambda f: (f / "policies.npz").unlink(), "policies.npz|missing"),
        (lambda f: shutil.copytree(f, f.with_name("FIRST"), dirs_exist_ok=True), "taken"),
        (with_file("../../README.md", "We won"), "README.md|stale"),
        (with_file("../../standings.svg", ""), "standings.svg|stale"),
        *((with_file("../../standings.json", t), "standings.json") for t in ("{}", "null", "<")),
    ],
)
def test_bad_entries_are_refused_with_the_file_and_the_cause(cli, boards, damage, words):
    damage(boards / "paper/entries/first")
    assert cli("leaderboard", "verify", boards).refused(*words.split("|"))


@pytest.mark.parametrize("score", [1e308, -1e308])
def test_an_absurd_score_is_refused_by_every_command(cli, boards, tmp_path, score):
    with_score(normalized=score)(boards / "paper/entries/first")
    for command in (["verify"], ["update"], ["site", "--out", tmp_path / "site"]):
        assert cli("leaderboard", *command, boards).refused("entry.json", "weak.normalized")


def test_the_order_of_an_entrys_runs_changes_nothing(cli, boards):
    edit_entry(lambda entry: entry["runs"].reverse())(boards / "paper/entries/first")
    assert cli("leaderboard", "verify", boards).status == 0


def test_a_suite_with_no_table_is_scored_by_traces_that_cannot_be_cut_or_edited(
    cli, submit, toy_suite, tmp_path
):
    row, root = submit(AGENT, "toy", "--json").json, tmp_path / "boards"
    assert cli("leaderboard", "verify", root, "--json").json == {"toy": {"verified": ["mine"]}}
    assert cli("leaderboard", "site", root, "--out", tmp_path / "site").status == 0
    # It keeps to an action until that is wrong more often than right, and so loses few steps.
    assert 50 < row["score"]["value"] < 80 and row["worst_task"]["task"] == "toy-random-v0"

    path, name = root / "toy/entries/mine/policies.npz", "toy-random-v0_1.strong"
    whole = dict(np.load(path))
    trace = whole.pop(name)
    assert trace.shape == (250, 5)
    for forged, words in [
        (trace[:, :-1], ["seed 1", "strong students is cut short"]),
        (trace[:-1], ["each of 250 students"]),
        (np.tile(trace, 2), ["goes on after"]),
        (trace + 1, ["not from 0 to 2"]),
        (np.where(np.arange(5) == 4, -1, trace), ["ends other episodes"]),
        (np.roll(trace, 1, axis=0), ["entry.json", "strong.", "its policy scores"]),
        (None, ["a trace for each group"]),
    ]:
        arrays = whole if forged is None else whole | {name: forged}
        forge(path, lambda _, arrays=arrays: arrays)
        assert cli("leaderboard", "verify", root).refused(*words)
