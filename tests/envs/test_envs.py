"""Also run against the built wheel with the newest Gymnasium, so it uses no extras or fixtures."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.stats import chisquare

from ednet_gym import EdNetError
from ednet_gym.core.suite import environment_ids
from ednet_gym.suites.paper.suite import BUNDLED

BASE = "EdNet/Base-Original-v0"
COURSE = "EdNet/Course-Original-v0"
HAS_MODES = hasattr(gym.vector, "AutoresetMode")
needs_modes = pytest.mark.skipif(not HAS_MODES, reason="needs Gymnasium 1.1")
EVERY_ID = [(env_id, {}) for env_id in environment_ids()]
EVERY_ID.append(("EdNet/Custom-v0", {"model": BUNDLED / "base", "students": "weak"}))
EVERY_KIND = [
    (env_id, options, kind)
    for env_id, options in EVERY_ID
    for kind in gym.make(env_id, **options).unwrapped.mdp.observation_kinds
]


def trace(env, steps=50):
    return [env.step(action % 37)[:2] for action in range(steps)]


def assert_frequencies(observed, probabilities):
    counts = np.bincount(observed, minlength=len(probabilities))
    assert not counts[probabilities == 0].any()
    expected = probabilities * len(observed)
    rare = expected < 5
    pooled = [np.append(x[~rare], x[rare].sum() + 5) for x in (counts, expected)]
    assert chisquare(*pooled).pvalue > 1e-4


@pytest.mark.parametrize(("env_id", "options", "observation"), EVERY_KIND)
def test_check_env_has_no_warning(env_id, options, observation):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        env = gym.make(env_id, observation=observation, **options)
        check_env(env.unwrapped)
        env.reset(seed=0)
        assert env.step(1)[0] in env.observation_space
        envs = gym.make_vec(env_id, num_envs=3, observation=observation, **options)
        assert type(envs).__name__ == "EdNetVectorEnv"
        assert envs.reset(seed=0)[0] in envs.observation_space
        assert envs.step(envs.action_space.sample())[0] in envs.observation_space


@pytest.mark.parametrize("action", [22, 0])
@pytest.mark.parametrize("env_id", [BASE, "EdNet/Rich-Weak-v0", "EdNet/Broad-Strong-v0"])
def test_sampled_frequencies_agree_with_the_transitions(env_id, action):
    env, size = gym.make(env_id).unwrapped, 20_000
    mdp = env.mdp
    state = int(mdp.support[1:].sum(axis=1).argmax()) + 1
    probabilities = mdp.transitions[state * 37 + action].toarray()[0]
    env.reset(seed=0)
    singly = []
    for _ in range(size):
        env._student.state = state
        singly.append(env.step(action)[:2])
    envs = gym.make_vec(env_id, num_envs=size)
    envs.reset(seed=0)
    envs._students.states[:] = state
    for next_states, rewards in (np.array(singly).T, envs.step(np.full(size, action))[:2]):
        assert_frequencies(next_states.astype(int), probabilities)
        assert set(rewards) <= {-8, -6, -4, -2, 1, 2, 3, 4}
        assert rewards.mean() == pytest.approx(mdp.rewards[state, action], abs=0.1)


def test_observation_kinds_show_the_same_state():
    envs = [gym.make(BASE, observation=kind) for kind in ("index", "features", "onehot")]
    for env in envs:
        env.reset(seed=3)
    for _ in range(20):
        index, features, onehot = (env.step(9)[0] for env in envs)
        assert features.tolist() == envs[0].unwrapped.mdp.states[index].tolist()
        assert np.array_equal(onehot, gym.spaces.flatten(envs[1].observation_space, features))


def test_info_and_render():
    env = gym.make(BASE, render_mode="ansi")
    _, info = env.reset(seed=0)
    assert env.render() == "state 0: start"
    assert info["action_mask"].dtype == np.int8
    assert env.unwrapped.action_masks().tolist() == ([False] + [True] * 4) * 7 + [False] * 2
    state, reward, _, _, info = env.step(8)
    assert (info["executed_action"], info["part"], info["level"]) == (8, 2, 3)
    assert reward == (-4, 3)[info["outcome"]]
    assert env.render().startswith("part 2 level 3: ")
    assert f"state {state}: topic_fam=1/4" in env.render()


def test_episodes_are_truncated_at_1000_steps():
    env = gym.make(BASE)
    env.reset(seed=0)
    assert [env.step(1)[2:4] for _ in range(1000)] == [(False, False)] * 999 + [(False, True)]


def test_the_vector_environment_truncates_and_resets_on_the_next_step():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        gym.make_vec(BASE, num_envs=4, max_episode_steps=3)
    )
    envs.reset(seed=0)
    steps = [envs.step(np.ones(4, dtype=int)) for _ in range(7)]
    assert [step[3].all() for step in steps] == [False, False, True, False, False, False, True]
    assert not steps[3][0].any() and not steps[3][1].any()
    assert steps[6][4]["episode"]["l"].tolist() == [3] * 4
    assert gym.make_vec(BASE).max_episode_steps == 1000


def test_unavailable_rules():
    for rule, reward in (("penalize", -9999), ("raise", None), ("behavior", None)):
        env, envs = gym.make(BASE, unavailable=rule), gym.make_vec(BASE, 2, unavailable=rule)
        env.reset(seed=0), envs.reset(seed=0)
        if rule == "raise":
            for call in (lambda e=env: e.step(5), lambda e=envs: e.step([1, 5])):
                with pytest.raises(EdNetError, match="Action 5 is not available in state 0"):
                    call()
            continue
        single, batch = env.step(5), envs.step([1, 5])
        if rule == "penalize":
            assert (single[0], single[1], single[4]["outcome"]) == (0, reward, 3)
            assert (batch[0][1], batch[1][1]) == (0, reward) and batch[0][0] > 0
        else:
            assert single[4]["level"] > 0 and batch[4]["level"][1] > 0
            assert batch[4]["executed_action"][0] == 1


def test_seeds_and_copies():
    env = gym.make("EdNet/Broad-Weak-v0")
    env.reset(seed=1)
    first = trace(env)
    copies = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    rest = trace(env, 400)
    assert all(trace(other, 400) == rest for other in copies)
    env.reset(seed=1)
    assert trace(env) == first
    env.reset(seed=2)
    assert trace(env) != first


def test_vector_seeds_and_copies():
    envs, actions = gym.make_vec(BASE, num_envs=200), np.arange(200) % 37
    runs = []
    for seed in (1, 1, 2, list(range(200))):
        envs.reset(seed=seed)
        runs.append(envs.step(actions)[1].tolist())
    assert runs[0] == runs[1] != runs[2] != runs[3]
    other = pickle.loads(pickle.dumps(envs))
    assert np.array_equal(other.step(actions)[1], envs.step(actions)[1])
    assert actions.tolist() == (np.arange(200) % 37).tolist()


@pytest.mark.parametrize("action", [37, -1, 1.5, "1", None, [1, 2]])
def test_unknown_actions(action):
    env, envs = gym.make(BASE), gym.make_vec(BASE, num_envs=2)
    env.reset(), envs.reset()
    with pytest.raises(EdNetError, match="Unknown action"):
        env.step(action)
    with pytest.raises(EdNetError, match=r"integers"):
        envs.step([1, action])


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    ("env_id", "options", "cause"),
    [
        (BASE, {"observation": "pixels"}, "Unknown observation 'pixels'"),
        (BASE, {"studnets": "weak"}, "Unknown option 'studnets'"),
        (BASE, {"students": "average"}, "Unknown student type"),
        (BASE, {"unavailable": "ignore"}, "Unknown rule"),
        (BASE, {"c": 2}, "c must be"),
        ("EdNet/Custom-v0", {}, "needs model="),
        ("EdNet/Custom-v0", {"model": "nowhere"}, "Unknown model .*no such file or folder"),
        ("EdNet/Custom-v0", {"model": "EdNet/Base-v0"}, "the ids are: EdNet/"),
        ("EdNet/Custom-v0", {"model": 3}, "Unknown model 3"),
        (BASE, {"model": BUNDLED / "rich"}, "takes no model=.*Custom-v0"),
        (BASE, {"model": COURSE}, "takes no model="),
    ],
)
def test_bad_options(make, env_id, options, cause):
    with pytest.raises(EdNetError, match=cause):
        make(env_id, **options)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_an_unknown_keyword_is_pythons_own_error_too(make):
    with pytest.raises(TypeError, match="unexpected keyword argument 'from_pixels'"):
        make(BASE, from_pixels=False)


@pytest.mark.parametrize("env_id", [BASE, "EdNet/Course-Original-v0"])
def test_a_new_generator_gives_a_copy_its_own_future(env_id):
    env, envs = gym.make(env_id), gym.make_vec(env_id, 40)
    for original, actions, steps in ((env, 3, 40), (envs, np.full(40, 3), 1)):
        original.reset(seed=0)
        original.step(actions)
        futures = []
        for seed in (1, 1, 2):
            other = copy.deepcopy(original)
            other.np_random = np.random.default_rng(seed)
            futures.append(
                np.ravel([other.step(actions)[4]["outcome"] for _ in range(steps)]).tolist()
            )
        assert futures[0] == futures[1] != futures[2]


def test_seeded_steps_are_those_of_the_first_release():
    env, envs = gym.make("EdNet/Broad-Weak-v0"), gym.make_vec(BASE, 3, max_episode_steps=2)
    env.reset(seed=1), envs.reset(seed=[1, 2, 3])
    assert trace(env, 900)[-3:] == [(222, -2.0), (223, 3.0), (223, 1.0)]
    assert [envs.step([1, 5, 9])[0].tolist() for _ in range(5)][-1] == [14, 4, 3]


def test_reset_and_step_give_the_same_info_keys():
    for env, action in ((gym.make(BASE), 1), (gym.make_vec(BASE, 2), [1, 1])):
        assert env.reset(seed=0)[1].keys() == env.step(action)[4].keys()


def test_vector_seeds_may_be_missing():
    envs = gym.make_vec(BASE, 2)
    for seed in ([None, None], [None, 4], np.int64(3)):
        assert envs.reset(seed=seed)[0].tolist() == [0, 0]


@pytest.mark.parametrize(("limit", "single", "vector"), [(-1, False, False), (None, True, False)])
def test_the_spellings_of_a_step_limit(limit, single, vector):
    env, envs = gym.make(BASE, max_episode_steps=limit), gym.make_vec(BASE, max_episode_steps=limit)
    env.reset(), envs.reset()
    assert any(env.step(1)[3] for _ in range(1001)) == single
    assert any(envs.step([1])[3].any() for _ in range(1001)) == vector


def test_a_step_needs_a_reset_first():
    for env, action in ((gym.make(BASE), 1), (gym.make_vec(BASE), [1])):
        with pytest.raises(gym.error.ResetNeeded):
            env.step(action)


def test_a_spec_that_an_earlier_release_stored_still_makes_its_environment():
    spec = gym.envs.registration.EnvSpec(
        BASE, "ednet_gym.envs.single:EdNetEnv", kwargs={"model": BASE, "observation": "index"}
    )
    assert gym.make(spec).observation_space.n == 65


def test_a_reset_mask_restarts_only_its_members():
    envs, mask = gym.make_vec(BASE, 4, max_episode_steps=3), np.array([True, False, True, False])
    envs.reset(seed=0)
    before, *_, held = envs.step([1, 2, 3, 4])
    after, info = envs.reset(options={"reset_mask": mask})
    assert after.tolist() == np.where(mask, 0, before).tolist() and before.all()
    assert info["_outcome"].tolist() == mask.tolist()
    assert held["executed_action"].tolist() == [1, 2, 3, 4]
    truncations = [envs.step([1] * 4)[3].tolist() for _ in range(3)]
    assert truncations == [[False] * 4, (~mask).tolist(), mask.tolist()]
    for options in ({"reset_mask": [1, 0, 1, 0]}, {"reset_mask": mask[:3]}, {"other": 1}):
        with pytest.raises(EdNetError, match="reset_mask"):
            envs.reset(options=options)


@needs_modes
def test_same_step_autoreset_gives_the_final_observation_and_loses_no_step():
    envs = gym.make_vec(COURSE, 50, max_episode_steps=4, autoreset_mode="SameStep")
    envs.reset(seed=0)
    steps, seen_both = np.zeros(50, int), False
    for _ in range(30):
        states, _, terminated, truncated, info = envs.step(np.zeros(50, int))
        steps, ended = steps + 1, terminated | truncated
        assert np.array_equal(truncated, steps == 4)
        assert not states[ended].any() and (info["outcome"] == -1).tolist() == ended.tolist()
        assert ("final_obs" in info) == ended.any()
        if ended.any():
            assert info["_final_obs"].tolist() == ended.tolist()
            assert [state is not None for state in info["final_obs"]] == ended.tolist()
            assert any(info["final_obs"][ended]) and (info["final_info"]["part"][ended] == 1).all()
        steps[ended], seen_both = 0, seen_both or 0 < ended.sum() < 50
    assert seen_both


@needs_modes
def test_without_autoreset_an_ended_member_waits_for_its_mask():
    envs = gym.make_vec(BASE, 2, max_episode_steps=1, autoreset_mode="Disabled")
    envs.reset(seed=0)
    ended = envs.step([1, 1])[3]
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([1, 1])
    envs.reset(options={"reset_mask": ended})
    assert envs.step([1, 1])[0].all()


@needs_modes
def test_same_step_info_has_the_form_of_gymnasiums_own():
    mode = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    ours = gym.make_vec(BASE, 2, max_episode_steps=1, **mode)
    theirs = gym.make_vec(BASE, 2, "sync", mode, max_episode_steps=1)
    infos = [(envs.reset(seed=0), envs.step([1, 1]))[1][4] for envs in (ours, theirs)]
    assert infos[0].keys() == infos[1].keys()
    assert infos[0]["final_info"].keys() == infos[1]["final_info"].keys()
    assert ours.metadata["autoreset_mode"] == mode["autoreset_mode"]


@pytest.mark.skipif(HAS_MODES, reason="concerns Gymnasium 1.0")
@pytest.mark.parametrize("mode", ["SameStep", "Disabled"])
def test_modes_that_gymnasiums_wrappers_would_misread_are_refused(mode):
    with pytest.raises(EdNetError, match=r"needs Gymnasium 1\.1"):
        gym.make_vec(BASE, 2, autoreset_mode=mode)


def ours_and_gymnasiums(mode="NextStep", **options):
    """Review's episodes have a fixed length, so both vectors must end them at the same steps."""
    options |= {"days": 2, "questions": 3, "render_mode": "ansi"}
    modes = {"autoreset_mode": gym.vector.AutoresetMode(mode)} if HAS_MODES else {}
    review = "EdNet/Review-Original-v0"
    ours = gym.make_vec(review, 2, **modes, **options)
    return ours, gym.make_vec(review, 2, "sync", modes, **options)


@pytest.mark.parametrize("mode", ["NextStep", pytest.param("SameStep", marks=needs_modes)])
@pytest.mark.parametrize("limit", [5, 6, 7])
def test_episodes_end_as_in_gymnasiums_own_vector(limit, mode):
    found = []
    for envs in ours_and_gymnasiums(mode, max_episode_steps=limit):
        envs.reset(seed=0)
        steps = [envs.step(np.array([0, 1])) for _ in range(20)]
        found.append(
            [
                (seen[..., [0, 3, 5, 6]].tolist(), (paid > 0).tolist(), *map(list, ends), set(info))
                for seen, paid, *ends, info in steps
            ]
        )
    assert found[0] == found[1]


def test_recorded_returns_are_the_sums_of_the_rewards():
    for envs in map(gym.wrappers.vector.RecordEpisodeStatistics, ours_and_gymnasiums()):
        envs.reset(seed=0)
        steps = [envs.step(np.array([0, 1])) for _ in range(13)]
        assert np.allclose(steps[-1][4]["episode"]["r"], sum(step[1] for step in steps[7:]))


def test_misuse_is_refused_as_by_gymnasiums_own_vector():
    ours, theirs = ours_and_gymnasiums()
    for call in (
        ours.render,
        theirs.render,
        ours.action_masks,
        lambda: theirs.call("action_masks"),
    ):
        with pytest.raises(gym.error.ResetNeeded):
            call()
    for seeds in ([1], [1, 2, 3]):
        with pytest.raises(EdNetError, match="a list of 2"):
            ours.reset(seed=seeds)
        with pytest.raises((AssertionError, ValueError)):
            theirs.reset(seed=seeds)
