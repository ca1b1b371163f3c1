import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ednet_gym.core.arrays import offsets_of
from ednet_gym.suites.course.fit.histories import Histories
from ednet_gym.suites.course.rules import rules_for
from ednet_gym.suites.course.standing import Standing
from tests.suites.course.fit.simulated import one_history

# Bursts in one part, mostly correct, so that parts get passed and courses get finished.
answer = st.tuples(st.integers(0, 3), st.sampled_from([True, True, True, False]))
burst = st.tuples(st.integers(0, 1), st.lists(answer, min_size=1, max_size=6))
history = st.lists(burst, max_size=8).map(
    lambda bursts: [(4 * part + level, right) for part, run in bursts for level, right in run]
)


@settings(max_examples=100)
@given(st.lists(history, min_size=1, max_size=4))
def test_histories_agree_with_the_rules_tables(students):
    rules = rules_for(2)
    flat = np.array([pair for student in students for pair in student], dtype=int).reshape(-1, 2)
    offsets = offsets_of([len(student) for student in students])
    histories = Histories(2, offsets, flat[:, 0], flat[:, 1] == 1)
    for number, student in enumerate(students):
        state, standing = 0, Standing([False, False])
        for at, (action, right) in enumerate(student, start=offsets[number]):
            after = rules.next_states[state, action, int(right)]
            assert histories.run_lengths[at] == rules.run_lengths[state, action]
            assert histories.passed[at] == rules.passed[state, action]
            assert histories.rewards[at] == right * rules.payouts[state, action]
            assert histories.finishes[at] == (state != after == rules.finished)
            state = after
            standing.record(action // 4 + 1, action % 4 + 1, right)
            assert rules.index(standing.features) == state


def test_a_history_in_a_course_too_large_for_tables():
    parts, levels = np.array([900, 900, 900, 900, 5, 7, 7]), np.array([3, 1, 2, 0, 0, 2, 3])
    history = one_history(1000, 4 * parts + levels, [1, 1, 1, 1, 0, 1, 1])
    assert history.rewards.tolist() == [0, 0, 2, 0, 0, 0, 0]
    assert history.passed.tolist() == [0, 0, 0, 1, 0, 0, 0]
    standing = Standing([False] * 1000)
    for answer in zip(parts + 1, levels + 1, history.correct, strict=True):
        standing.record(*answer)
    assert np.flatnonzero(standing.passed).tolist() == [900]
    assert standing.features[-4:].tolist() == [8, 2, 3, 1]
