"""`build`, `select` and `study`, and `ednet_gym.build`."""

import gzip
import zipfile

import gymnasium as gym
import numpy as np
import pytest

from ednet_gym.building import build
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.model_folder import open_model
from ednet_gym.logs import LogWarning

OWN = ("--column", "student_id=élève", "--column", "part=unit", "--column", "correct=score")
READING = (*OWN, "--encoding", "latin-1", "--pass-mark", 5)


@pytest.fixture
def export(tmp_path):
    """A made-up class that needs every option for reading. It has twelve parts."""
    units = ["Sums, long", *(f"unit {n}" for n in range(2, 13))]
    rows = [
        f'p{pupil},q{n},"{units[n % 12]}",{(pupil * 7 + n * n) % 10}'
        for pupil in range(30)
        for n in range(40 + pupil)
    ]
    text = "\n".join(["élève,question_id,unit,score", *rows])
    (tmp_path / "export.csv.gz").write_bytes(gzip.compress(text.encode("latin-1")))
    return tmp_path / "export.csv.gz"


def test_an_export_becomes_a_course(cli, export, tmp_path):
    arguments = ("build", export, *READING, "--course", "--out", tmp_path / "m")
    finished = cli(*arguments)
    assert "Read 1,635 answers (50% correct) of 30 students, in 12 parts." in finished.out
    assert "student_id=élève" in finished.out and "--parts" in finished.out
    assert len(finished.out.splitlines()) < 15
    summary = cli(*arguments, "--force", "--json", "--parts", '"Sums, long", unit 3').json
    assert summary["environment_parts"] == ["Sums, long", "unit 3"]
    assert gym.make("EdNet/Custom-v0", model=str(tmp_path / "m")).action_space.n == 8
    assert cli(*arguments, "--force", "--parts", "unit 13").refused("Unknown part 'unit 13'")

    columns = {"student_id": "élève", "part": "unit", "correct": "score"}
    options = {"columns": columns, "encoding": "latin-1", "pass_mark": 5, "course": True}
    assert build(export, out=tmp_path / "n", parts=["Sums, long", "unit 3"], **options) == summary
    assert open_model(tmp_path / "n").manifest == open_model(tmp_path / "m").manifest


def test_the_papers_model_steers_a_class_to_a_course(cli, export, tmp_path):
    options = ("--features", "prev_correct", "--out", tmp_path / "m")
    finished = cli("build", export, *READING, *options)
    assert finished.status == 0 and "build with --course" in finished.out
    assert "Warning: The model offers only" in finished.err


def test_warnings_reach_python_and_the_terminal(cli, export, tmp_path):
    columns = {"student_id": "élève", "part": "unit", "correct": "score"}
    options = {
        "columns": columns,
        "encoding": "latin-1",
        "pass_mark": 5,
        "features": "prev_correct",
    }
    with pytest.warns(LogWarning, match="offers only.*course=True"):
        build(export, out=tmp_path / "a", **options)
    finished = cli(
        "build", export, *READING, "--features=prev_correct", "--json", "--out", tmp_path / "b"
    )
    assert finished.json["dropped_parts"] and "Warning: The model offers only" in finished.err


def test_python_errors_name_the_argument(course, tmp_path):
    with pytest.raises(EdNetError, match=r"^max_steps means nothing to a Course"):
        build(*course, out=tmp_path, course=True, max_steps=0)
    with pytest.raises(EdNetError, match="out must be a path"):
        build(*course, out=None)


def unpacked(folder):
    """Every byte of a model, with the names of its files and the insides of its archives."""
    found = []
    for path in folder.rglob("*"):
        found += [path.name.encode(), path.read_bytes()]
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                found += [archive.read(member) for member in archive.namelist()]
    return b"".join(found).lower()


@pytest.mark.parametrize("flags", [["--course"], ["--review"], ["--min-support", 5]])
def test_a_shared_model_holds_no_name_path_cell_or_row(cli, tmp_path, flags):
    logs, random = tmp_path / "secretfolder", np.random.default_rng(0)
    logs.mkdir()
    header = "student_id,question_id,part,correct,timestamp,secretheading"
    for pupil in range(20):
        rows = [
            f"secretpupil{pupil},q{n % 8},unit {n % 2},{int(random.random() < 0.7)},"
            f"{1_700_000_000 + 40_000 * n * n},secretnote"
            for n in range(40 + pupil)
        ]
        (logs / f"secretname{pupil}.csv").write_text("\n".join([header, *rows]))
    (logs / "secretbad.csv").write_text(f"{header}\nsecretann,q1,unit 1,secretcell,1700000000,")
    out = tmp_path / "model"
    arguments = ("build", *sorted(logs.iterdir()), *flags, "--skip-bad", "--out", out)
    assert "secretcell" in cli(*arguments, "--trajectories").out
    assert b"secret" not in unpacked(out)
    assert cli(*arguments, "--force").status == 0
    stored = unpacked(out)
    assert b"unit 1" in stored and b"secret" not in stored and b"trajectories-" not in stored
    assert "secret".encode("utf-32-le") not in stored


@pytest.mark.parametrize(("flags", "suite"), [([], "paper"), (["--course"], "course")])
def test_build_and_validate_use_one_suite_and_name_it_first(cli, course, tmp_path, flags, suite):
    log = tmp_path / "log.csv"
    log.write_text("".join(course[0].read_text().splitlines(keepends=True)[:1500]))
    arguments = (log, "--contents", course[1], *flags)
    built, checked = cli("build", *arguments, "--out", tmp_path / "m"), cli("validate", *arguments)
    assert f"suite: {suite}" in built.out.splitlines()[0]
    assert f"suite: {suite}" in checked.out.splitlines()[0]


def test_validate_checks_the_papers_model_too(cli, course):
    arguments = ("validate", course[0], "--contents", course[1], "--paper")
    found = cli(*arguments, "--json").json
    assert found["students"] == 40 and found["estimators"]["pooled"]["auc"] > 0.6
    assert f"{found['estimators']['pooled']['auc']:.3f}" in cli(*arguments).out
    assert cli(*arguments, "--onboarding").refused("--onboarding means nothing")


def test_python_takes_lists_where_the_command_takes_commas(course, tmp_path):
    summary = build(*course, out=str(tmp_path / "m"), features=["ssl"], rewards=[5] * 4 + [0] * 4)
    assert summary["features"] == ["ssl"]
    assert list(summary["settings"]["rewards"]["correct"]) == [5] * 4
    with pytest.raises(EdNetError, match=r"^rewards must be eight numbers"):
        build(*course, out=tmp_path / "n", rewards=5)


def test_study_says_which_reward_table_is_wrong(cli, course, tmp_path):
    refusal = cli("study", course[0], "--out", tmp_path, "--other-rewards", "1,2")
    assert refusal.refused("Error: --other-rewards must be eight numbers")


def test_a_model_without_trajectories_runs_its_other_tasks(cli, course, tmp_path):
    build(*course, out=tmp_path / "m", features="prev_correct")
    bench = ("bench", "random", "--model", tmp_path / "m", "--seeds", 1, "--episodes", 2)
    assert cli(*bench, "--json").json["tasks"] == [
        f"custom-{kind}" for kind in ("behavior", "random", "medium")
    ]
    assert cli(*bench, "--task", "logged").refused("holds no trajectories")


def test_select_reads_as_build_does(cli, export):
    options = ("--features", "prev_correct", "--pool", "ssl", "--estimator", "counts")
    assert "of 30 students, in 12 parts" in cli("select", export, *READING, *options).out


def test_study_leaves_a_users_own_page_alone(cli, export, tmp_path):
    (tmp_path / "index.html").write_text("My page")
    assert cli("study", export, *READING, "--out", tmp_path, "--force").refused("index.html")
    assert (tmp_path / "index.html").read_text() == "My page"


def test_own_logs_go_through_build_make_and_bench(cli, course, tmp_path):
    out = tmp_path / "model"
    arguments = ("build", course[0], "--contents", course[1], "--out", out)
    summary = cli(*arguments, "--json").json
    assert (summary["students"], summary["steps"], summary["dropped"]) == (40, 4800, {})
    assert summary["features"] == ["topic_fam", "correct_so_far"]
    assert cli(*arguments).refused("--force")
    options = ("--features", "SSL, prev_correct", "--rewards", "5,5,5,5,0,0,0,0", "--force")
    options += ("--trajectories",)
    assert "prev_correct" in cli(*arguments, *options).out

    env = gym.make("EdNet/Custom-v0", model=str(out), students="strong")
    env.reset(seed=0)
    assert env.action_space.n == 17 and {env.step(2)[1] for _ in range(100)} == {0, 5}
    tasks = ("--task", "logged", "--task", "medium", "--seeds", 1)
    results = cli("bench", "pooled", "optimal", "--model", out, *tasks, "--json").json
    assert results["tasks"] == ["custom-logged", "custom-medium"]
    assert results["agents"][1]["score"]["value"] == pytest.approx(100)


@pytest.mark.parametrize("flag", ["--trajectories", "--no-trajectories"])
def test_select_writes_what_build_would(cli, course, tmp_path, flag):
    common = (course[0], "--contents", course[1], "--estimator", "counts", flag)
    options = ("--criterion", "in-sample", "--max-features", 3, "--json")
    chosen = cli("select", *common, *options, "--out", tmp_path / "a").json["features"]
    assert (
        cli("build", *common, "--features", ",".join(chosen), "--out", tmp_path / "b").status == 0
    )
    assert open_model(tmp_path / "a").manifest == open_model(tmp_path / "b").manifest


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--representation", "mdp4"], "cannot supply av_time"),
        (["--representation", "huge"], "Unknown representation"),
        (["--features", "ssl,age"], "Unknown feature 'age'"),
        (["--features", "ssl", "--representation", "base"], "not both"),
        (["--estimator", "magic"], "Unknown estimator"),
        (["--max-steps", -1], "--max-steps"),
        (["--min-support", 0], "--min-support"),
        (["--rewards", "1,2,3"], "eight numbers"),
        (["--rewards", "1,2,3,nan,0,0,0,0"], "from -1000 to 1000"),
        (["--course", "--features", "ssl"], "--features means nothing to a Course"),
        (["--course", "--max-steps", 1000], "--max-steps means nothing"),
        (["--course", "--estimator", "pooled"], "--estimator means nothing"),
        (["--parts", "1"], "means nothing to the paper's model"),
        (["--onboarding"], "means nothing to the paper's model"),
        (["--course", "--review"], "only one of --course and --review"),
        (["--column", "pupil"], "NAME=HEADING"),
        (["--column", "part=a", "--column", "part=b"], "two headings"),
        (["missing.csv"], "missing.csv"),
    ],
)
def test_bad_builds_write_nothing(cli, course, tmp_path, options, cause):
    finished = cli("build", course[0], "--contents", course[1], "--out", tmp_path / "m", *options)
    assert finished.refused(cause) and not list(tmp_path.iterdir())


def test_the_real_sample_builds(cli, ednet_dir, tmp_path):
    common = ("build", ednet_dir / "sample", "--contents", ednet_dir / "contents")
    options = ("--representation", "base", "--estimator", "counts", "--max-steps", 0, "--json")
    summary = cli(*common, *options, "--out", tmp_path / "m").json
    assert (summary["students"], summary["steps"], summary["states"]) == (110, 230_320, 62)
    assert summary["students_left_out"] == {"av_time: no answer times": 5001}
    refused = cli(*common, "--representation", "mdp4", "--out", tmp_path / "n")
    assert refused.refused("Too little data")
