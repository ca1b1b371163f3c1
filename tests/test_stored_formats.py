"""What users stored with a release opens, whole, in every later one. Never regenerate a fixture.

The model is fitted from generated students, and the dataset is simulated.
"""

from pathlib import Path

import pytest

from ednet_gym import load_dataset, load_mdp, ope, policy_iteration, policy_value

V1 = Path(__file__).parent / "fixtures" / "v1"
V2, RELEASE_2 = V1.with_name("v2"), V1.with_name("v2-release")


def test_a_model():
    mdp = load_mdp(V1 / "model", students="weak")
    assert (mdp.n_states, mdp.n_actions, mdp.support.sum()) == (9, 17, 2000)
    assert policy_iteration(mdp).ecr == pytest.approx(7.32717)
    assert policy_value(mdp, mdp.behavior) == pytest.approx(-102.498608)
    assert load_dataset("logged", model=V1 / "model").fingerprint.startswith("64c74a90ccefbcc1")


def test_a_dataset():
    data = load_dataset(V1 / "dataset.npz")
    assert data.fingerprint == load_dataset("base-medium-v0", 100, episodes=2).fingerprint
    assert ope.fqe(data, [0] * 65).value == pytest.approx(58.020109)


def test_a_policy():
    value = policy_value(load_mdp("EdNet/Base-Original-v0"), V1 / "policy.npy")
    assert value == pytest.approx(151.77071)


def test_a_dataset_with_terminations():
    data = load_dataset(V2 / "dataset.npz")
    assert data.fingerprint == load_dataset("course-split-v0", 100, episodes=6).fingerprint
    assert (len(data), data.terminated.sum(), data.step_limit) == (214, 1, 200)
    assert "support" in data.no_estimate and data.action_levels[:5].tolist() == [1, 2, 3, 4, 1]


def test_a_course_with_a_choice_of_parts():
    course = load_mdp(V2 / "chosen-parts", students="weak")
    assert course.parameters.part_names == ("part 12", "part 3")
    assert policy_value(course, [1] * 141) == pytest.approx(1.518588)


@pytest.mark.parametrize(
    ("name", "steps", "fingerprint", "paid", "model"),
    [
        ("course-collected", 172, "5fad52aebd9f9a7a", 38, "EdNet/Course-Weak-v0"),
        ("paper-collected", 60, "1f70f0a650b59436", 15, "EdNet/Base-Strong-v0"),
        ("course-delayed", 179, "6c19b451dd225192", 29, "EdNet/Course-Original-v0"),
        ("paper-random", 400, "edc0e77ee5124141", 119, "EdNet/Base-Original-v0"),
    ],
)
def test_the_second_releases_datasets(name, steps, fingerprint, paid, model, tmp_path):
    data = load_dataset(RELEASE_2 / f"{name}.npz")
    data.save(tmp_path / "again.npz")
    for one in (data, load_dataset(tmp_path / "again.npz")):
        assert (len(one), one.fingerprint[:16], one.rewards.sum()) == (steps, fingerprint, paid)
        assert one._source_model("This test") is load_mdp(model)


@pytest.mark.parametrize(
    ("name", "fingerprint", "value", "logged"),
    [
        ("course-model", "5d35baa06e6e2512", 1.65156775, "c795d864e00f9096"),
        ("paper-model", "7836b47866f656d2", -107.381273, "208a3ae19d121e1c"),
    ],
)
def test_the_second_releases_models(name, fingerprint, value, logged):
    mdp = load_mdp(RELEASE_2 / name)
    assert mdp.fingerprint.startswith(fingerprint)
    assert policy_value(mdp, [1] * mdp.n_states) == pytest.approx(value)
    assert load_dataset("logged", model=RELEASE_2 / name).fingerprint.startswith(logged)


def test_the_second_releases_policy():
    value = policy_value(load_mdp("EdNet/Course-Weak-v0"), RELEASE_2 / "course-policy.npy")
    assert value == pytest.approx(7.49470297)
