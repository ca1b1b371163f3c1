import numpy as np
import pytest

from ednet_gym import load_mdp, policy_iteration, policy_value
from ednet_gym.core.arrays import row_numbers
from ednet_gym.core.formats import content_hash
from ednet_gym.core.suite import find_source
from ednet_gym.suites.paper.suite import BUNDLED, FAMILIES, environment_id

# An id that ends in -v0 never changes its dynamics. New dynamics need a new id.
DYNAMICS = {
    "EdNet/Base-Original-v0": "5af3c90911d6258b",
    "EdNet/Base-Strong-v0": "726c8fb8fe8e932b",
    "EdNet/Base-Weak-v0": "e4413470cbf5c4bd",
    "EdNet/Rich-Original-v0": "550158636da5c3c7",
    "EdNet/Rich-Strong-v0": "eb5c196c1979f3d1",
    "EdNet/Rich-Weak-v0": "4423d36d24fd709a",
    "EdNet/Broad-Original-v0": "48486849c579bdce",
    "EdNet/Broad-Strong-v0": "ff3884215bcdb3f7",
    "EdNet/Broad-Weak-v0": "0e1020d04f250450",
}


@pytest.mark.parametrize("env_id", DYNAMICS)
def test_dynamics_are_pinned(env_id):
    assert content_hash(*load_mdp(env_id).joint)[:16] == DYNAMICS[env_id]


@pytest.mark.parametrize("env_id", DYNAMICS)
def test_probabilities_sum_to_one_and_no_lucky_loop_pays(env_id):
    mdp = load_mdp(env_id)
    assert np.allclose(mdp.transitions.sum(axis=1), 1, atol=1e-12)
    assert np.allclose(mdp.behavior.sum(axis=1), 1, atol=1e-12)
    assert np.array_equal(mdp.behavior > 0, mdp.available)
    assert (mdp.available == (mdp.action_levels > 0)).all()
    assert policy_iteration(mdp).ecr <= 300


@pytest.mark.parametrize("family", FAMILIES)
def test_strong_students_do_best_and_weak_ones_worst(family):
    models = [load_mdp(environment_id(family), students=s) for s in ("strong", "original", "weak")]
    strong, original, weak = (policy_value(mdp, mdp.behavior) for mdp in models)
    assert strong > original > weak


@pytest.mark.parametrize("family", FAMILIES)
def test_no_move_is_impossible_for_a_real_student(family):
    mdp = load_mdp(environment_id(family))
    states, outcomes = row_numbers(mdp.joint.offsets) // 37, mdp.joint.outcomes
    now, after = (
        dict(zip(mdp.features, mdp.states.astype(np.int8)[which].T, strict=True))
        for which in (states, mdp.joint.next_states)
    )
    assert mdp.joint.next_states.min() > 0
    assert (after["topic_fam"][states == 0] == 1).all()
    change = (after["correct_so_far"] - now["correct_so_far"])[states > 0]
    assert (change[outcomes[states > 0] == 0] <= 0).all()
    assert (change[outcomes[states > 0] == 1] >= 0).all()
    if family != "base":
        assert np.array_equal(after["prev_correct"], outcomes + 1)
        assert (after["ssl"][states == 0] == 8).all()
        assert (after["topic_fam"] >= now["topic_fam"])[after["ssl"] == 1].all()
    if family == "rich":
        assert (after["av_fam"] >= now["av_fam"]).all()


def test_the_bundle_is_small_credited_and_holds_no_students_rows():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 10_000_000
    for family in FAMILIES:
        model = find_source(environment_id(family)).folder
        assert model.provenance["license"] == "CC BY-NC 4.0"
        assert not model.has("trajectories")
