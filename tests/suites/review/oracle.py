"""The Review's equations for one student, written plainly and slowly."""

import math

import numpy as np


class PlainStudent:
    def __init__(self, parameters, priors, stability):
        """`stability` is the first stability of all questions, or a list with that of each."""
        self.parameters, self.priors = parameters, list(priors)
        self.stabilities = np.broadcast_to(stability, len(self.priors)).tolist()
        self.history = [[] for _ in self.priors]  # of (day, correct)

    def recall(self, question, day):
        if not self.history[question]:
            return 0.0
        days = day - self.history[question][-1][0]
        return (1 + days / self.stabilities[question]) ** -self.parameters.decay

    def probability(self, question, day):
        prior = self.priors[question]
        return prior + (1 - prior) * self.parameters.ceiling * self.recall(question, day)

    def expected_mark(self, day):
        return sum(self.probability(question, day) for question in range(len(self.priors)))

    def answer(self, question, day, correct):
        if not correct:
            self.stabilities[question] *= self.parameters.lapse
        elif self.history[question]:
            forgotten = 1 - self.recall(question, day)
            self.stabilities[question] *= math.exp(self.parameters.growth * forgotten)
        self.history[question].append((day, correct))

    def observation(self, step, days=20, per_day=3):
        rows = []
        for past in self.history:
            gaps = [past[n][0] - past[n - 1][0] for n in range(1, len(past)) if past[n][1]]
            rows.append(
                [
                    math.log(1 + len(past)),
                    math.log(1 + sum(correct for _, correct in past)),
                    (1 if past[-1][1] else -1) if past else 0,
                    math.log(1 + day_of(step, per_day) - past[-1][0]) if past else 0,
                    math.log(1 + max(gaps, default=0)),
                    1 - (step // per_day) / days,
                    (step % per_day) / per_day,
                ]
            )
        return rows


def day_of(step, per_day=3):
    return step // per_day + (step % per_day) * 5 / (24 * 60)


def prior_of(parameters, ability, easiness, z):
    scale = math.sqrt(1 + math.pi * parameters.spread**2 / 8)
    return 1 / (1 + math.exp(-(scale * (ability + easiness) + z)))


def generated_answers(parameters, students, questions, attempts, random):
    """Rows of (student, question, correct, day), and each question's easiness."""
    easiness, rows = random.normal(0, 1, questions), []
    for student in range(students):
        ability = random.normal(parameters.ability_mean, parameters.ability_sd)
        priors = [
            prior_of(parameters, ability, one, random.normal(0, parameters.spread))
            for one in easiness
        ]
        stability = parameters.stability * math.exp(random.normal(0, parameters.stability_sd))
        plain, own = PlainStudent(parameters, priors, stability), []
        for question in range(questions):
            day = random.uniform(0, 10)
            for _ in range(attempts):
                correct = random.random() < plain.probability(question, day)
                plain.answer(question, day, correct)
                own.append((student, question, correct, day))
                day += math.exp(random.uniform(-4, 4))
        rows += sorted(own, key=lambda row: row[3])
    return rows, easiness
