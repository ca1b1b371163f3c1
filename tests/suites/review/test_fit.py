import json
import math
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import ednet_gym
from ednet_gym.core.model_folder import open_model
from ednet_gym.logs import read_steps
from ednet_gym.suites.review import validation
from ednet_gym.suites.review.fit import fit_curve, fit_review, rasch, with_logits
from ednet_gym.suites.review.likelihood import TERMS, predict, weigh
from ednet_gym.suites.review.memory import ReviewParameters
from ednet_gym.suites.review.pairs import MAX_ATTEMPTS, Pairs
from ednet_gym.suites.review.stored import BUNDLED, read_bank
from ednet_gym.suites.review.validation import CONSTANT, FSRS_DEFAULT, MODEL, validate_review
from scripts import review_recovery
from tests.suites.review.oracle import PlainStudent, generated_answers, prior_of

TRUTH = ReviewParameters(0.8, 0.9, 0.3, 0.0, 2.0, -0.5, 0.7)
EVERY_TERM = review_recovery.TRUTH
EDNET = read_bank(open_model(BUNDLED)).parameters
CASES = Path(__file__).parents[2] / "logs" / "cases"


def generated_pairs(students, questions, attempts=4, truth=TRUTH):
    random = np.random.default_rng(0)
    rows, easiness = generated_answers(truth, students, questions, attempts, random)
    return Pairs.from_answers(*map(np.array, zip(*rows, strict=True))), easiness


def write_log(path, students, questions, attempts=4):
    rows, _ = generated_answers(TRUTH, students, questions, attempts, np.random.default_rng(0))
    log = pd.DataFrame(rows, columns=["student_id", "question_id", "correct", "timestamp"])
    log["timestamp"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(log["timestamp"], "D")
    log.assign(timestamp=log["timestamp"].dt.floor("s")).to_csv(path, index=False)
    return path


def test_pairs_keep_the_first_attempt_and_the_timed_run_after_it():
    questions = np.array([0, 1, 0, 1, 0, 1, *[2] * 8])
    days = np.array([0, 1, 2, np.nan, 5, 6, *range(10, 18)])
    pairs = Pairs.from_answers(np.zeros(14, int), questions, np.arange(14) == 2, days)
    assert (pairs.questions.tolist(), pairs.lengths.tolist()) == ([2, 0, 1], [8, 3, 1])
    repeats = pairs.select([1]).repeats()
    assert (pairs.gaps(repeats).tolist(), pairs.correct[repeats].tolist()) == (
        [2, 3],
        [True, False],
    )


@pytest.mark.parametrize("correct", [False, True])
def test_one_endless_pair_is_cut_short_and_stays_finite(correct):
    zeros = np.zeros(5000, int)
    pairs = Pairs.from_answers(zeros, zeros, np.full(5000, correct), np.arange(5000.0) // 2)
    assert pairs.lengths.tolist() == [MAX_ATTEMPTS]
    assert np.isfinite(weigh(pairs, replace(EVERY_TERM, lapse=0.02, growth=20)).gradient).all()


def test_rasch_is_a_ridge_logistic_regression():
    pairs, _ = generated_pairs(30, 20, attempts=1)
    abilities, easiness = rasch(pairs, 30, 20)
    design = np.hstack([np.eye(30)[pairs.students], np.eye(20)[pairs.questions]])
    peer = LogisticRegression(tol=1e-10, max_iter=1000).fit(design, pairs.correct[pairs.starts])
    assert np.allclose(abilities, peer.coef_[0, :30], atol=2e-3)
    assert np.allclose(easiness, peer.coef_[0, 30:] + peer.intercept_, atol=2e-3)


def plain_probabilities(days, answers, logits, m):
    """The probability of each run of a pair's first answers, given m, with z integrated out."""
    totals, grid = np.zeros(len(days)), np.linspace(-5, 5, 41)
    for z, weight in zip(grid, np.exp(-(grid**2) / 2), strict=True):
        prior = prior_of(EVERY_TERM, logits, 0, EVERY_TERM.spread * z)
        stability = EVERY_TERM.stability * math.exp(m + EVERY_TERM.link * z)
        student = PlainStudent(EVERY_TERM, [prior], stability)
        for attempt, (day, answer) in enumerate(zip(days, answers, strict=True)):
            p = student.probability(0, day)
            weight *= p if answer else 1 - p
            totals[attempt] += weight
            student.answer(0, day, answer)
    return totals


def test_the_likelihood_and_predictions_integrate_z_and_m_out():
    days = [[0, 0.01, 2, 9, 40, 41, 41.5, 90], [1, 1.2, 30]]
    answers, logits = [[0, 1, 1, 0, 1, 0, 1, 1], [1, 1, 0]], [0.4, -1.0]
    flat = np.concatenate(answers) == 1, np.concatenate(days)
    pairs = Pairs.from_answers(np.zeros(11, int), np.repeat([0, 1], [8, 3]), *flat)
    pairs = replace(pairs, logits=np.array(logits))
    grid = np.linspace(-5, 5, 41)
    weights = np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()
    first, second = (
        np.array([plain_probabilities(*pair, EVERY_TERM.stability_sd * m) for m in grid])
        for pair in zip(days, answers, logits, strict=True)
    )

    joint = weights * first[:, -1] / first[:, 0] * second[:, -1] / second[:, 0]
    evidence, level = weigh(pairs, EVERY_TERM), math.log(EVERY_TERM.stability)
    assert evidence.log_likelihood == pytest.approx(math.log(joint.sum()), abs=2e-3)
    mean_m = EVERY_TERM.stability_sd * joint @ grid / joint.sum()
    assert evidence.level_means[0] == pytest.approx(level + mean_m, abs=5e-3)

    runs = weights @ first
    expected = np.where(answers[0][1:], runs[1:] / runs[:-1], 1 - runs[1:] / runs[:-1])
    found = predict(pairs, EVERY_TERM, np.array([level]), np.array([EVERY_TERM.stability_sd]))
    assert np.allclose(found[:7], expected, atol=2e-3)


@pytest.mark.parametrize("name", TERMS)
def test_the_gradient_is_the_slope_of_the_likelihood(name):
    pairs = with_logits(review_recovery.generated_pairs(EVERY_TERM, "Leitner", 20, 20, 6))
    value = getattr(EVERY_TERM, name)

    def moved(step):
        special = {"link": value + step, "ceiling": float(expit(logit(EVERY_TERM.ceiling) + step))}
        parameters = replace(EVERY_TERM, **{name: special.get(name, value * math.exp(step))})
        return weigh(pairs, parameters).log_likelihood

    slope = (moved(0.01) - moved(-0.01)) / 0.02
    assert weigh(pairs, EVERY_TERM).gradient[TERMS.index(name)] == pytest.approx(slope, abs=0.02)


@pytest.mark.parametrize("timing", review_recovery.TIMINGS)
@pytest.mark.slow
def test_the_fit_recovers_students_who_differ_however_they_were_scheduled(timing):
    pairs = review_recovery.generated_pairs(EVERY_TERM, timing, 400, 60, 10)
    fit = fit_review(pairs, 60, EDNET)
    for name in TERMS:
        within = 0.2 if name == "link" else 0.15  # its standard error is over 10% in this log
        assert getattr(fit.parameters, name) == pytest.approx(getattr(EVERY_TERM, name), rel=within)
    assert min(fit.own_shares.values()) > 0.9


def test_the_fit_recovers_abilities_and_easiness():
    pairs, easiness = generated_pairs(100, 100, attempts=1)
    fit = fit_review(pairs, 100, EDNET)
    assert fit.parameters.ability_sd == pytest.approx(TRUTH.ability_sd, abs=0.12)
    assert fit.parameters.ability_mean + fit.easiness.mean() == pytest.approx(
        TRUTH.ability_mean + easiness.mean(), abs=0.15
    )
    assert np.corrcoef(fit.easiness, easiness)[0, 1] > 0.95


def test_the_easiness_of_a_question_that_two_students_answered_is_masked():
    students, questions = np.array([[0, 0, 0, 1, 1, 1, 2], [0, 1, 2, 0, 1, 2, 2]])
    pairs = Pairs.from_answers(students, questions, questions > 0, np.arange(7.0))
    easiness = fit_review(pairs, 3, EDNET).easiness
    assert easiness[0] == easiness[1] < easiness[2]


def test_fewer_repeats_leave_more_of_the_bundled_curve():
    few, some, many = (
        fit_curve(with_logits(generated_pairs(1, n)[0]), EDNET) for n in (2, 40, 800)
    )
    shares = [fit.own_shares["ceiling"] for fit in (few, some, many)]
    assert shares[0] < 0.3 < shares[1] < 0.9 < shares[2]
    assert few.parameters.ceiling == pytest.approx(EDNET.ceiling, abs=0.08)
    assert many.parameters.ceiling == pytest.approx(TRUTH.ceiling, abs=0.04)
    # One student says nothing about how students differ.
    assert many.parameters.stability_sd == pytest.approx(EDNET.stability_sd, abs=0.005)
    assert many.own_shares["stability_sd"] < 0.005


def test_reviews_after_the_learning_steps_are_fitted(tmp_path):
    def chance_after_a_week(name):
        ednet_gym.build(CASES / f"learning-steps-{name}.csv", out=tmp_path / name, review=True)
        found = ednet_gym.load_mdp(tmp_path / name).parameters
        return found.ceiling * found.recall(7, found.stability)

    assert chance_after_a_week("kept") > chance_after_a_week("forgot") + 0.3


def test_a_parameter_on_its_limit_is_not_credited_to_the_logs(cli, tmp_path):
    """Every first answer is wrong and every repeat is right, so the ceiling would be 1."""
    log = pd.read_csv(write_log(tmp_path / "log.csv", 1, 400, attempts=8))
    log.assign(correct=log.duplicated("question_id")).to_csv(tmp_path / "log.csv", index=False)
    built = cli("build", tmp_path / "log.csv", "--review", "--out", tmp_path / "model")
    (line,) = (line for line in built.out.splitlines() if "Ceiling" in line)
    assert "0.99 (the limit" in line and "from these logs" not in line


def test_validation_never_fits_to_a_later_answer():
    pairs = generated_pairs(3, 60, attempts=5)[0]
    figures = validate_review(pairs, EDNET).figures
    assert figures["models"][MODEL]["log_loss"] < figures["models"][CONSTANT]["log_loss"]
    repeats, cut = pairs.repeats(), np.sort(pairs.days)[int(0.7 * (len(pairs.days) - 1))]
    later = repeats[pairs.days[repeats] > cut]
    assert figures["repeats"] == len(later)
    assert figures["spaced"]["repeats"] == (pairs.gaps(later) >= 1).sum()

    # A pair's last answer is no other answer's history, so changing it changes no prediction.
    flipped = pairs.correct.copy()
    flipped[np.intersect1d(later, pairs.starts + pairs.lengths - 1)] ^= True
    again = validate_review(replace(pairs, correct=flipped), EDNET).figures
    for before, after in zip(figures["by_gap"], again["by_gap"], strict=True):
        assert before["predicted"] == after["predicted"]
    assert again["models"][MODEL]["log_loss"] > figures["models"][MODEL]["log_loss"]


@pytest.mark.parametrize(
    ("knows", "words"), [(True, "FSRS predicts the spaced reviews better"), (False, "than FSRS")]
)
def test_validation_says_which_of_the_curve_and_fsrs_is_better(monkeypatch, knows, words):
    def stand_in(pairs):
        return 0.5 + 0.4 * knows * np.where(pairs.correct[pairs.repeats()], 1, -1)

    monkeypatch.setattr(validation, "find_spec", lambda name: True)
    monkeypatch.setattr(validation, "fsrs_retrievability", stand_in)
    assert words in validate_review(generated_pairs(1, 200, attempts=5)[0], EDNET).blocks[-1]


def test_fsrs_predicts_as_its_package_does():
    fsrs = pytest.importorskip("fsrs")
    days, answers = np.array([0.0, 0, 2, 9, 40]), np.array([False, True, True, False, True])
    scheduler, card, expected = fsrs.Scheduler(), fsrs.Card(card_id=1), []
    for day, answer in zip(days, answers, strict=True):
        now = (pd.Timestamp("2025-01-01", tz="UTC") + pd.Timedelta(days=day)).to_pydatetime()
        expected.append(min(scheduler.get_card_retrievability(card, now), 0.99))
        card, _ = scheduler.review_card(card, fsrs.Rating(3 if answer else 1), now)
    pairs = Pairs.from_answers(np.zeros(5, int), np.zeros(5, int), answers, days)
    assert np.allclose(validation.fsrs_retrievability(pairs), expected[1:])


def test_real_flashcards_are_predicted_as_well_as_by_fsrs(cli, ednet_dir):
    if not (log := ednet_dir.parent / "flashcards" / "reviews.csv").exists():
        pytest.skip("The flashcard log of py-fsrs is not beside the EdNet sample.")
    spaced = json.loads(cli("validate", log, "--review", "--json").out)["spaced"]
    losses = {name: scores["log_loss"] for name, scores in spaced["models"].items()}
    assert spaced["repeats"] == 2097
    assert losses[MODEL] <= 0.431 < losses.get(FSRS_DEFAULT, 1)


def test_one_learners_flashcards_become_an_environment(cli, tmp_path):
    log, out = write_log(tmp_path / "cards.csv", 1, 30), tmp_path / "model"
    built = cli("build", log, "--review", "--out", out)
    assert built.status == 0, built.err
    assert "90 timed repeats" in built.out
    assert "% from these logs" in built.out
    env = gym.make("EdNet/Custom-v0", model=out)
    assert env.reset(seed=0)[0].shape == (30, 7)
    assert env.step(29)[1] > 0
    assert len(set(env.unwrapped.mdp.easiness)) == 1  # one answer says only what z does
    assert len(ednet_gym.load_dataset("narrow", model=out)) == 6000
    checked = cli("validate", log, "--review")
    assert "later reviews that follow a gap of a day or more" in checked.out


@pytest.mark.parametrize("correct", [True, False])
def test_a_log_without_repeats_keeps_the_bundled_curve(tmp_path, correct):
    log = write_log(tmp_path / "once.csv", 2, 3, attempts=1)
    pd.read_csv(log).assign(correct=correct).to_csv(log, index=False)
    with pytest.warns(ednet_gym.LogWarning, match="No student answered a question twice"):
        summary = ednet_gym.build(log, out=tmp_path / "model", review=True)
    assert not any(summary["own_shares"].values())
    model = ednet_gym.load_mdp(tmp_path / "model")
    assert (model.parameters.stability, model.parameters.growth) == (EDNET.stability, EDNET.growth)
    assert ((model.easiness > 0) == correct).all()


def test_a_log_without_times_is_refused(cli, tmp_path):
    log = write_log(tmp_path / "log.csv", 2, 3)
    assert cli("validate", log, "--review").refused("too few")
    pd.read_csv(log).drop(columns="timestamp").to_csv(log, index=False)
    assert cli("build", log, "--review", "--out", tmp_path / "model").refused("timestamp")
    assert not (tmp_path / "model").exists()

    pd.read_csv(log).assign(timestamp="3/4/2025 10:00").to_csv(log, index=False)
    assert cli("build", log, "--review", "--out", tmp_path / "model").refused("--dates day-first")


def test_the_bundled_questions_are_those_of_ednet(ednet_dir):
    steps = read_steps(ednet_dir / "sample", ednet_dir / "contents", keep_timestamps=True)
    bundled, pairs = read_bank(open_model(BUNDLED)), Pairs.from_steps(steps)
    _, easiness = rasch(pairs, len(steps.student_ids), len(bundled.ids))
    assert np.array_equal(np.bincount(pairs.questions, minlength=13_169), bundled.first_attempts)
    shown = bundled.first_attempts != 1
    assert np.array_equal(easiness.round(2)[shown], bundled.easiness[shown])


def test_a_stored_model_and_dataset_open():
    """Never regenerate these. The model was fitted to generated answers."""
    stored = Path(__file__).parents[2] / "fixtures" / "v3"
    model = ednet_gym.load_mdp(stored / "review-model")
    assert model.fingerprint.startswith("cbe7b72b26f1cb85")
    assert (model.parameters.stability, sorted(model.question_ids)) == (0.579, list("01234567"))
    data = ednet_gym.load_dataset(stored / "review-dataset.npz")
    assert data.fingerprint.startswith("24c105757f86e3bb")
    assert data._source_model("This test").syllabus == 100
    assert data.propensities is None
    assert data.batch(slice(None)).observations.shape == (180, 280)
