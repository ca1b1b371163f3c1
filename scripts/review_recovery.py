"""Check that the Review fit finds known parameters: python -m scripts.review_recovery [STUDENTS]

This generates students whose parameters are known, schedules their reviews in three ways, and
prints what the fit finds in each log. docs/review-fit.md shows the result.
"""

import sys

import numpy as np

from ednet_gym.core.model_folder import open_model
from ednet_gym.core.tables import Table
from ednet_gym.core.types import Array
from ednet_gym.suites.review.fit import fit_review
from ednet_gym.suites.review.likelihood import TERMS
from ednet_gym.suites.review.memory import ReviewParameters
from ednet_gym.suites.review.pairs import Pairs
from ednet_gym.suites.review.stored import BUNDLED, read_bank

TRUTH = ReviewParameters(
    spread=0.9,
    ceiling=0.9,
    stability=0.7,
    stability_sd=1.0,
    growth=1.5,
    ability_mean=-1.0,
    ability_sd=0.7,
    decay=0.4,
    lapse=0.7,
    link=0.6,
)
TIMINGS = ("random", "Leitner", "Anki-like")
MINUTE = 1 / 1440


def next_gaps(timing: str, streaks: Array, random: np.random.Generator) -> Array:
    """Return the days until each card's next review. A streak counts correct answers in a row."""
    if timing == "random":
        return np.exp(random.uniform(-4, 4, streaks.shape))
    if timing == "Leitner":
        gaps = 2.0**streaks
    else:  # learning steps of one and ten minutes, then a day, and then 2.5 times the last gap
        gaps = np.select([streaks == 0, streaks == 1], [MINUTE, 10 * MINUTE], 2.5 ** (streaks - 2))
    return gaps * random.uniform(0.8, 1.25, streaks.shape)


def generated_pairs(
    truth: ReviewParameters, timing: str, students: int, cards: int, attempts: int, seed: int = 100
) -> Pairs:
    """Generate a log in which every student reviews every card the same number of times."""
    random, shape = np.random.default_rng(seed), (students, cards)
    ability = random.normal(truth.ability_mean, truth.ability_sd, (students, 1))
    z = random.standard_normal(shape)
    prior = truth.prior(ability + random.standard_normal(cards), truth.spread * z)
    stability = truth.first_stability(random.normal(0, truth.stability_sd, (students, 1)), z)

    gaps, streaks, day = np.full(shape, np.inf), np.zeros(shape), random.uniform(0, 100, shape)
    answers, days = [], []
    for _ in range(attempts):
        recalled = truth.recall(gaps, stability)
        correct = random.random(shape) < truth.probability(prior, recalled)
        answers.append(correct)
        days.append(day)
        stability = truth.next_stability(stability, recalled, correct)
        streaks = np.where(correct, streaks + 1, 0)
        gaps = next_gaps(timing, streaks, random)
        day = day + gaps
    _, student, card = np.indices((attempts, *shape))
    return Pairs.from_answers(*map(np.ravel, (student, card, answers, days)))


def main(students: int = 1000) -> None:
    prior, cards, attempts = read_bank(open_model(BUNDLED)).parameters, 60, 10
    found = [
        fit_review(
            generated_pairs(TRUTH, timing, students, cards, attempts), cards, prior
        ).parameters
        for timing in TIMINGS
    ]
    rows = [[name, *(f"{getattr(each, name):.2f}" for each in (TRUTH, *found))] for name in TERMS]
    title = f"{students:,} generated students, {cards} cards, {attempts} attempts at each"
    print(Table(title, ["Parameter", "True", *TIMINGS], rows).text())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
