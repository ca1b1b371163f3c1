"""What a model must not give away. All logs are generated."""

import numpy as np
import pandas as pd
import pytest

from ednet_gym import EdNetError, build, load_dataset, load_mdp
from ednet_gym.core.formats import unpack_texts
from ednet_gym.core.model_folder import open_model
from ednet_gym.suites.privacy import count_students, shuffled

pytestmark = pytest.mark.filterwarnings("ignore::ednet_gym.LogWarning")

PAPER = {"features": "prev_correct,slow_answer", "min_support": 5}
KINDS = {"course": {"course": True}, "review": {"review": True}, "paper": PAPER}


def answers(student, questions, marks):
    """Question n is in unit n // 20."""
    return pd.DataFrame(
        {
            "student_id": student,
            "question_id": [f"q{n}" for n in questions],
            "part": [f"unit {n // 20}" for n in questions],
            "correct": np.asarray(marks, dtype=int),
            "elapsed_time": 1000 + 500 * np.asarray(marks, dtype=int),
            "timestamp": pd.date_range("2025-03-01", periods=len(questions), freq="h"),
        }
    )


def a_class():
    """Pupil n gives 16 + n answers, to the first ten questions of each of two units."""
    random, questions = np.random.default_rng(0), [*range(10), *range(20, 30)]
    return [
        answers(f"pupil {n:02}", random.choice(questions, 16 + n), random.random(16 + n) < 0.6)
        for n in range(20)
    ]


def built(folder, students, **options):
    pd.concat(students).to_csv(folder / "log.csv", index=False)
    build(folder / "log.csv", out=folder / "model", force=True, **options)
    return open_model(folder / "model")


def by_question(model):
    """Everything that a model stores about single questions, a row for each."""
    groups = [group for group in model.manifest["files"] if group != "tables"]
    arrays = {name: array for group in groups for name, array in model.arrays(group).items()}
    ids = unpack_texts(arrays["ids"])
    columns = {name: array for name, array in arrays.items() if array.shape == (len(ids),)}
    return pd.DataFrame(columns, index=ids).round(10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("takers", [1, 2])
def test_questions_that_few_students_answered_all_look_alike(tmp_path, kind, takers):
    marks = np.arange(10) % 2
    few = [answers(f"extra {n}", range(10, 20), marks) for n in range(takers)]
    stored = by_question(built(tmp_path, a_class() + few, **KINDS[kind]))
    assert len(stored.loc[[f"q{n}" for n in range(10, 20)]].drop_duplicates()) == 1
    assert len(stored.loc[[f"q{n}" for n in range(10)]].drop_duplicates()) > 3


@pytest.mark.parametrize("kind", ["course", "review"])
def test_a_model_of_one_student_shows_neither_their_answers_nor_their_weak_topic(tmp_path, kind):
    marks = np.arange(40) % 5 < np.where(np.arange(40) < 20, 1, 4)
    model = built(tmp_path, [answers("only", range(40), marks)], **KINDS[kind])
    assert len(by_question(model).drop(columns="parts").drop_duplicates()) == 1
    if kind == "course":
        first, second = model.settings["parameters"]["easiness"]
        assert first == pytest.approx(second)
        first, second = model.provenance["accuracy_by_part"].values()
        assert first["value"] == pytest.approx(second["value"])


def test_the_papers_model_refuses_one_student(tmp_path):
    with pytest.raises(EdNetError, match="at least 3 students"):
        built(tmp_path, [answers("only", range(40), np.arange(40) % 2)], **PAPER)


def test_the_papers_tables_hold_nothing_of_a_topic_that_one_student_took(tmp_path):
    alone = answers("extra", [40] * 30, np.arange(30) % 3 == 0)
    model = built(tmp_path, [*a_class(), alone], trajectories=True, **PAPER)
    mdp = load_mdp(model.path)
    own = mdp.action_parts == 3
    assert not mdp.support[:, own].any() and not mdp.tables.outcome_weights[:, own].any()
    assert "3 students" in model.provenance["dropped_parts"]["unit 2"]
    # The logged task still has those steps, and an estimate of how likely each was.
    data = load_dataset("logged", model=model.path)
    assert own[data.actions].sum() == 30 and data.propensities.min() > 0


@pytest.mark.parametrize("kind", ["course", "paper"])
def test_trajectories_are_stored_only_on_request_and_not_in_the_order_of_the_ids(tmp_path, kind):
    students = a_class()
    assert not built(tmp_path, students, **KINDS[kind]).has("trajectories")
    stored = built(tmp_path, students, trajectories=True, **KINDS[kind]).arrays("trajectories")
    lengths = np.diff(stored["offsets"])
    assert sorted(lengths) == list(range(16, 36))
    assert abs(np.corrcoef(lengths, range(20))[0, 1]) < 0.6
    for start, length in zip(stored["offsets"], lengths, strict=False):
        own = students[length - 16].correct.tolist()
        assert stored["outcomes"][start : start + length].tolist() == own


def test_the_shuffled_order_does_not_depend_on_the_order_given():
    def stored(students):
        return shuffled(
            {
                "offsets": np.cumsum([0, *map(len, students)]),
                "actions": np.concatenate(students),
                "outcomes": np.concatenate(students) % 2,
                "left": np.array([steps[0] for steps in students]),
            }
        )

    students = [[1, 2], [3], [4, 5, 6], [7, 8]]
    one, other = stored(students), stored(students[::-1])
    assert all(np.array_equal(one[name], other[name]) for name in one)
    assert one["left"].tolist() == one["actions"][one["offsets"][:-1]].tolist()


def test_build_says_whether_it_stored_trajectories(cli, course, tmp_path):
    arguments = ("build", course[0], "--contents", course[1], "--out", tmp_path, "--force")
    assert "no student's id or history" in cli(*arguments).out
    assert "personal data" in cli(*arguments, "--trajectories").out


def test_students_are_counted_once_across_blocks():
    random = np.random.default_rng(0)
    students, keys = np.sort(random.integers(3000, size=150_000)), random.integers(90, size=150_000)
    offsets, chosen = np.searchsorted(students, range(3001)), random.random(3000) < 0.5
    expected = pd.Series(students[chosen[students]]).groupby(keys[chosen[students]]).nunique()
    assert count_students(offsets, keys, 90, chosen).tolist() == expected.tolist()
