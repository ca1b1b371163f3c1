"""Small hand-made models, logs and datasets. All logs here are generated, not real."""

import numpy as np

from ednet_gym.logs.steps import Catalog, LoggedSteps
from ednet_gym.suites.paper.fit.encoding import TransitionCounts
from ednet_gym.suites.paper.fit.estimators import fit_counts
from ednet_gym.suites.paper.tables import RewardTable
from ednet_gym.tabular import TabularDataset
from ednet_gym.tabular.values import exact_scale

WRONG, CORRECT, LECTURE = range(3)


def tally(transitions, state_bins, features=("correct_so_far",), bins=(4,), n_parts=1):
    """From rows of (state, action, outcome, next state, count)."""
    rows = np.array(transitions)
    steps = tuple(np.repeat(rows[:, column], rows[:, 4]) for column in range(4))
    return TransitionCounts.of_steps(features, bins, np.array(state_bins), n_parts, steps)


def two_state_tables():
    """Action 1 (level 1) is always right. Action 4 (level 4) is right 3 times in 4 in state 2."""
    rows = [
        (0, 1, CORRECT, 1, 1),
        (1, 1, CORRECT, 1, 3),
        (1, 4, WRONG, 2, 1),
        (2, 4, CORRECT, 2, 3),
        (2, 4, WRONG, 2, 1),
    ]
    return fit_counts(tally(rows, [[0], [1], [2]]), RewardTable())


def make_steps(students, parts, lectures=()):
    """A student is a list of (item, outcome[, elapsed_ms, explanations, changes])."""
    all_parts = np.array([*parts, *lectures], dtype=np.int16)
    catalog = Catalog(
        np.array([f"i{n}" for n in range(len(all_parts))], dtype=object),
        all_parts,
        np.arange(len(all_parts)) >= len(parts),
        tuple(str(part) for part in range(1, max(parts) + 1)),
    )
    rows = np.array([(*row, *(1000, 0, 0)[len(row) - 2 :]) for log in students for row in log])
    everyone = np.ones(len(students), dtype=bool)
    return LoggedSteps(
        catalog=catalog,
        student_ids=np.array([f"s{n:04}" for n in range(len(students))], dtype=object),
        offsets=np.cumsum([0, *map(len, students)]),
        has_times=everyone,
        has_changes=everyone,
        has_materials=everyone,
        items=rows[:, 0].astype(np.int32),
        outcomes=rows[:, 1].astype(np.int8),
        elapsed_ms=np.where(rows[:, 1] == LECTURE, np.nan, rows[:, 2]),
        explanations=rows[:, 3].astype(np.int32),
        changes=rows[:, 4].astype(np.int16),
        report={
            "inputs": [],
            "dropped": {},
            "repaired": {},
            "skipped": [],
            "understood": {"layouts": [], "steps": len(rows), "with_propensity": 0},
        },
    )


def random_steps(seed, students=12, length=60):
    """Three parts of eight questions, and lectures of parts 1, 0 and -1."""
    random = np.random.default_rng(seed)
    logs = []
    for _ in range(students):
        size = random.integers(1, length)
        items = random.integers(27, size=size)
        outcomes = np.where(items >= 24, LECTURE, random.random(size) < 0.6)
        columns = (
            items,
            outcomes,
            random.integers(1000, 60000, size),
            np.cumsum(random.random(size) < 0.3),
            (random.random(size) < 0.2) * (items < 24),
        )
        logs.append(list(zip(*columns, strict=True)))
    return make_steps(logs, [1] * 8 + [2] * 8 + [3] * 8, [1, 0, -1])


def write_course(folder, students=40, answers=120, seed=0):
    """An untimed answer table and a catalog, with the ids and part names of some other course."""
    random = np.random.default_rng(seed)
    parts = ["algebra", "<b>geometry</b>", "$tats$"]
    questions = [(f"{n:03}", parts[n % 3], random.normal()) for n in range(36)]
    folder.mkdir(exist_ok=True, parents=True)
    rows = ["question_id,part", *(f"{name},{part}" for name, part, _ in questions)]
    (folder / "catalog.csv").write_text("\n".join(rows))
    rows = ["student_id,question_id,correct"]
    for student in range(students):
        ability = random.normal(0.7)
        for drawn in random.integers(len(questions), size=answers):
            name, _, difficulty = questions[drawn]
            rows.append(f"pupil {student},{name},{int(random.logistic() < ability - difficulty)}")
    (folder / "answers.csv").write_text("\n".join(rows))
    return folder / "answers.csv", folder / "catalog.csv"


def make_dataset(episodes, n_states=2, n_actions=2, gamma=0.5):
    """An episode is a list of (state, action, reward, next state, propensity)."""
    rows = np.array([row for episode in episodes for row in episode], dtype=float)
    return TabularDataset(
        episodes=np.repeat(np.arange(len(episodes)), list(map(len, episodes))),
        states=rows[:, 0],
        actions=rows[:, 1],
        outcomes=rows[:, 2] > 0,
        rewards=rows[:, 2],
        next_states=rows[:, 3],
        propensities=rows[:, 4],
        available=np.ones((n_states, n_actions), dtype=bool),
        state_bins=np.arange(n_states)[:, None],
        features=("correct_so_far",),
        bins=(max(n_states - 1, 1),),
        gamma=gamma,
    )


def value_over_episodes(mdp, table, data):
    """The exact return over episodes truncated as the dataset's are."""
    weights = data.survival * mdp.gamma ** np.arange(len(data.survival))
    return mdp.follow(table).expected_return(weights)


def normalized(mdp, value):
    zero, hundred = exact_scale(mdp)
    return 100 * (value - zero) / (hundred - zero)
