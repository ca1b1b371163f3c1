from functools import partialmethod

import numpy as np
import pytest

from ednet_gym import load_mdp, policy_value
from ednet_gym.cli.describe import info
from ednet_gym.core.registry import CUSTOM_ID
from ednet_gym.core.suite import SUITES, Task


def test_every_listed_id_has_info(cli, capfd, monkeypatch):
    listing = cli("list", "--json").json
    assert [len(listing[kind]) for kind in ("environments", "tasks")] == [16, 24]
    assert {"cql", "pooled", "random", "leitner"} <= set(listing["agents"])
    # For speed, each task has one seed, and the dataset that `info` hashes is small.
    for suite in SUITES.values():
        monkeypatch.setattr(suite, "seeds", (0,))
    monkeypatch.setattr(Task, "dataset", partialmethod(Task.dataset, episodes=2))
    expected = {
        "environments": "SHA-256 of the model: ",
        "tasks": "SHA-256 of each seed's dataset:\n    0: ",
        "agents": "tuning budget: ",
    }
    for kind, fact in expected.items():
        for name in sorted(listing[kind].keys() - {CUSTOM_ID}):
            info(name)
            printed = capfd.readouterr().out
            assert printed.startswith(f"{name}\n") and fact in printed
    assert cli("info", CUSTOM_ID).refused("folder")


def test_list_and_info(cli):
    assert "EdNet/Rich-Weak-v0" in cli("list").out
    facts = cli("info", "EdNet/Base-Weak-v0", "--json").json
    assert (facts["students"], facts["student_type"]) == (110, "weak")
    values = facts["reference_values"]
    assert values["behavior"] < values["random"] < values["best_constant"] < values["optimal"]
    assert "simulated" in cli("info", "base-random-v0", "--json").json["dataset"]
    assert cli("info", "cql", "--json").json["on_review"]["settings"]
    assert cli("info", "EdNet/Base-v9").refused("Unknown id")


def test_score(cli, tmp_path):
    np.save(tmp_path / "p.npy", np.full(65, 3))
    card = cli("score", tmp_path / "p.npy", "--task", "base-random-v0", "--json").json
    exact = policy_value(load_mdp("EdNet/Base-Strong-v0"), np.full(65, 3))
    assert card["strong"]["exact"] == pytest.approx(exact)
    assert cli("score", tmp_path / "p.npy", "--task", "rich-random-v0").refused("p.npy", "shape")
