import pickle

import numpy as np
import pytest

from ednet_gym import EdNetError, load_mdp
from ednet_gym.user_policies import policy_table

MDP = load_mdp("EdNet/Base-Original-v0")
ACTIONS = MDP.states[:, 1] + 1


def test_every_form_gives_the_same_table(tmp_path):
    expected = np.eye(37)[ACTIONS]
    np.save(tmp_path / "p.npy", ACTIONS)
    forms = [
        (ACTIONS, None),
        (ACTIONS.tolist(), None),
        (ACTIONS.astype(float), None),
        (expected.astype(np.float32), None),
        (tmp_path / "p.npy", None),
        (lambda onehot: onehot[:, 5:10].argmax(axis=1) + 1, None),
        (lambda features: features[:, 1] + 1, "features"),
        (lambda index: expected[index], "index"),
    ]
    for policy, observation in forms:
        assert np.array_equal(policy_table(policy, MDP, observation), expected)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (ACTIONS[1:], r"shape \(64,\)"),
        (np.full((65, 36), 1 / 36), "shape"),
        (np.full((65, 37), np.nan), "NaN"),
        (np.full((65, 37), 0.1), "do not sum to 1"),
        (np.eye(37)[ACTIONS] * 2 - np.eye(37)[0], "negative"),
        (ACTIONS + 37, "from 0 to 36"),
        (-ACTIONS, "from 0 to 36"),
        (ACTIONS + 0.5, "whole number"),
        (None, "NoneType"),
        ([[1], [1, 2]], "not an array"),
    ],
)
def test_bad_policies(policy, cause):
    with pytest.raises(EdNetError, match=cause):
        policy_table(policy, MDP)


def test_bad_policy_files(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(ACTIONS))
    np.save(tmp_path / "cut.npy", np.zeros((65, 37)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:500])
    causes = {"objects": "pickled", "pickle": "not written by NumPy", "cut": "cut short"}
    for name, cause in (causes | {"absent": "does not exist"}).items():
        with pytest.raises(EdNetError, match=f"{name}.npy.*{cause}"):
            policy_table(tmp_path / f"{name}.npy", MDP)
