import gymnasium as gym
import numpy as np
import pytest

from ednet_gym import load_mdp, policy_value
from ednet_gym.mdp.storage import open_model


def test_every_listed_id_has_info(cli):
    listing = cli("list", "--json").json
    assert [len(listing[kind]) for kind in ("environments", "tasks", "agents")] == [10, 9, 16]
    assert "EdNet/Rich-Weak-v0" in cli("list").out
    facts = cli("info", "EdNet/Base-Weak-v0", "--json").json
    assert (facts["students"], facts["student_type"]) == (110, "weak")
    values = facts["reference_values"]
    assert values["behavior"] < values["random"] < values["best_constant"] < values["optimal"]
    assert "simulated" in cli("info", "broad-medium-v0").out
    assert "tuning_budget" in cli("info", "cql").out
    assert cli("info", "EdNet/Base-v9").refused("Unknown id")


def test_score(cli, tmp_path):
    np.save(tmp_path / "p.npy", np.full(65, 3))
    card = cli("score", tmp_path / "p.npy", "--task", "base-random-v0", "--json").json
    exact = policy_value(load_mdp("EdNet/Base-Strong-v0"), np.full(65, 3))
    assert card["strong"]["exact"] == pytest.approx(exact)
    assert cli("score", tmp_path / "p.npy", "--task", "rich-random-v0").refused("p.npy", "shape")


def test_own_logs_go_through_build_make_and_bench(cli, course, tmp_path):
    out = tmp_path / "model"
    arguments = ("build", course[0], "--contents", course[1], "--out", out)
    summary = cli(*arguments, "--json").json
    assert (summary["students"], summary["steps"], summary["dropped"]) == (40, 4800, {})
    assert summary["features"] == ["topic_fam", "correct_so_far"]
    assert cli(*arguments).refused("--force")
    options = ("--features", "SSL, prev_correct", "--rewards", "5,5,5,5,0,0,0,0", "--force")
    assert "prev_correct" in cli(*arguments, *options).out

    env = gym.make("EdNet/Custom-v0", model=str(out), students="strong")
    env.reset(seed=0)
    assert env.action_space.n == 17 and {env.step(2)[1] for _ in range(100)} == {0, 5}
    tasks = ("--task", "logged", "--task", "medium", "--seeds", 1)
    results = cli("bench", "pooled", "optimal", "--model", out, *tasks, "--json").json
    assert results["tasks"] == ["custom-logged", "custom-medium"]
    assert results["agents"][1]["iqm"]["value"] == pytest.approx(100)


def test_select_writes_what_build_would(cli, course, tmp_path):
    common = (course[0], "--contents", course[1], "--estimator", "counts")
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
        (["--max-steps", -1], "max_steps"),
        (["--min-support", 0], "min_support"),
        (["--rewards", "1,2,3"], "eight numbers"),
        (["--rewards", "1,2,3,nan,0,0,0,0"], "from -1000 to 1000"),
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
    assert (summary["students"], summary["steps"], summary["states"]) == (110, 250_363, 62)
    assert summary["students_left_out"] == {"av_time: no answer times": 5001}
    refused = cli(*common, "--representation", "mdp4", "--out", tmp_path / "n")
    assert refused.refused("Too little data")
