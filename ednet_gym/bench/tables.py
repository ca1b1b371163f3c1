"""Results as tables, for a terminal and for Markdown."""

from collections.abc import Iterator, Mapping
from typing import Any

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.bench.runs import RunResult
from ednet_gym.bench.standings import Place
from ednet_gym.bench.summary import LINE, AgentResult, Summary, episodes_text, grids, setting_text
from ednet_gym.core.errors import option
from ednet_gym.core.registry import find_suite
from ednet_gym.core.suite import GROUPS
from ednet_gym.core.tables import Table, counted, interval, number, percent
from ednet_gym.scoring.statistics import Interval, probability_of_improvement

_TERMINAL_WIDTH = 100
_MAX_CAUSE = 500  # characters


def brief_tables(results: Summary) -> list[Table]:
    """Return what `bench` prints. The ranking is last, where it stays in sight in a terminal."""
    return _filled(
        _failures(results), _offline_selection(results), _by_task(results), _ranking(results)
    )


def tour_tables(results: Summary) -> list[Table]:
    """Return what `bench` prints when no agent is named."""
    return _filled(_ranking(results), _off_policy(results), _failures(results))


def detailed_tables(results: Summary) -> list[Table]:
    """Return what `--details` adds."""
    return _filled(
        _monte_carlo(results),
        _off_policy(results),
        _further_figures(results),
        _improvement(results),
    )


def _filled(*tables: Table) -> list[Table]:
    return [table for table in tables if table.rows]


def _interval_text(score: Interval) -> str:
    return interval(score._asdict()) if score.has_width else number(score.value)


def _ranking(results: Summary) -> Table:
    line, short = results.line_to_beat, results.short_task_names
    others = [g for g in line.scores if any(task.students != g for task in results.tasks)]

    def cells(aggregate: Aggregate) -> dict[str, str]:
        heading = "Score [95%]" if len(results.seeds) > 1 else "Score"
        found = {heading: _interval_text(aggregate.score)}
        if len(short) > 1:
            task, worst = aggregate.worst_task
            found["Worst task"] = f"{short[task]} {number(worst):>5}"
        by_students = aggregate.score_by_students
        return found | {f"{g.title()} students": number(by_students[g]) for g in others}

    def start(agent: AgentResult) -> list[str]:
        return [results.label(agent, agent.variant), episodes_text(r.episodes for r in agent.runs)]

    of_line = cells(line)
    rows = [[*start(agent), *cells(aggregate).values()] for agent, aggregate in results.ranked()]
    failed = ["failed"] + [""] * (len(of_line) - 1)
    rows += [[*start(agent), *failed] for agent in results.agents if not agent.aggregate]
    rows.append([LINE, "", *of_line.values()])
    size = f"{counted(len(results.tasks), 'task')} and {counted(len(results.seeds), 'seed')}"
    title = f"Ranking: the mean score over {size}, where a run below 0 counts as 0"
    return Table(title, ["Agent", "Episodes", *of_line], rows, list(_ranking_notes(results)))


def _ranking_notes(results: Summary) -> Iterator[str]:
    suites = [find_suite(name) for name in dict.fromkeys(task.suite for task in results.tasks)]
    for suite in suites:
        start = f"On {suite.title}, acting" if len(suites) > 1 else "Acting"
        yield f"{start} at random scores 0, and {suite.hundred} scores 100."
        yield f"The line to beat is {suite.line}."
    if any(agent.reference for agent in results.agents):
        yield "An agent marked * knows the true model, and is shown only for reference."
    if names := [a.name for a in results.agents if a.division == "domain-knowledge"]:
        yield f"These entries rely on knowledge of the domain: {', '.join(names)}."
    if names := [a.name for a in results.agents if a.division in ("unchecked", "rejected")]:
        yield f"These entries' scores have not been reproduced: {', '.join(names)}."
    scores = [run.score for run in results.runs if run.error is None]
    if margins := [score.high - score.normalized for score in scores if score.high is not None]:
        yield (
            "Scores that cannot be solved for are estimated by simulating the same students for "
            "every policy."
        )
        yield f"That gives each run's score to within ±{max(margins):.1f}, with 95% confidence."
    for task in results.tasks:
        if task.scored_on_its_own_fit:
            yield f"{task.name} is scored on a model fitted to its own steps."
        if task.students != GROUPS[0]:
            yield f"{task.name} was logged with {task.students} students, and is ranked on them."
        if task.same_data_every_seed:
            yield f"{task.name} has one dataset, so every seed trains on the same data."
    for agent, _ in results.ranked():
        if agent.place:
            yield from _place_notes(agent.name, agent.place)
    reused = {a.name: count for a in results.agents if (count := sum(r.resumed for r in a.runs))}
    if reused:
        which = ", ".join(f"{count} of {name}" for name, count in reused.items())
        yield f"Reused runs: {which}. To train them again, give {option('fresh=True', '--fresh')}."


def _place_notes(name: str, place: Place) -> Iterator[str]:
    yield (
        f"On the leaderboard, {name} would rank {place.general_rank} of {place.general_of} in the "
        f"general division, and {place.rank} of {place.of} among all entries."
    )
    if place.not_separated:
        yield f"Its interval overlaps with these entries: {', '.join(place.not_separated)}."


def _by_task(results: Summary) -> Table:
    """Tasks are the rows if that fits a terminal. Otherwise the narrower layout is used."""
    line = results.line_to_beat.by_task()
    rows = [[results.label(a), *map(number, s.by_task().values())] for a, s in results.ranked()]
    rows.append(["logger", *(number(task.logger) for task in results.tasks)])
    rows.append([LINE, *map(number, line.values())])
    if len(results.sizes) == 1:  # several sizes are in the agents' names
        rows.append(["episodes", *(episodes_text(task.episodes) for task in results.tasks)])
    title = "Score on each task: the mean over seeds"
    notes = ["The logger is the behavior policy, which collected the task's data."]
    by_agent = Table(title, ["Agent", *results.short_task_names.values()], rows, notes)
    heading, *turned = zip(["Task", *line], *rows, strict=True)
    by_task = Table(title, heading, turned, notes)
    return by_task if _width(by_task) <= max(_width(by_agent), _TERMINAL_WIDTH) else by_agent


def _width(table: Table) -> int:
    _title, _heading, rule, *_ = table.text().splitlines()
    return len(rule)


def _offline_selection(results: Summary) -> Table:
    rows = []
    for selection in results.picks:
        params, times = selection.favorite
        size = "" if selection.episodes is None else f", {selection.episodes:,} episodes"
        favorite = "–" if params is None else f"{setting_text(params)} ({times})"
        answered = f"{selection.answered} of {len(selection.picks)}"
        regrets = map(number, (selection.regret, selection.regret_at_random))
        rows.append([selection.agent + size, selection.estimator, favorite, answered, *regrets])
    if results.left_out and not rows:
        rows = [[agent, "none", "–", "0", "–", "–"] for agent, _ in grids(results.agents)]
    return Table(
        "The setting that each off-policy estimator would pick, from the training data alone",
        ["Agent", "Estimator", "Picked most often", "Answered", "Regret", "Regret at random"],
        rows,
        [
            "Regret is how far the pick scores below the best setting, averaged over the datasets.",
            "If an estimator cannot tell some settings apart, we assume that it chose the worst.",
            *results.left_out,
        ],
        text_columns=3,
    )


def _failures(results: Summary) -> Table:
    failed: dict[tuple[str, str], list[str]] = {}
    for agent in results.agents:
        for run in agent.runs:
            if run.error is not None:
                where = f"{run.task}, seed {run.seed}"
                failed.setdefault((agent.name, run.error[:_MAX_CAUSE]), []).append(where)
    rows = [[agent, str(len(runs)), runs[0], cause] for (agent, cause), runs in failed.items()]
    return Table("Failed runs", ["Agent", "Runs", "First", "Cause"], rows, text_columns=4)


def _detailed_runs(results: Summary) -> list[tuple[str, RunResult]]:
    """Return each agent's label with its run on the one dataset that has details, best first."""
    runs = [(a, run) for a, _ in results.ranked() for run in a.runs if run.off_policy is not None]
    # Results that were resumed or joined may have details on other datasets too.
    datasets = [(run.task, run.seed) for _, run in runs]
    commonest = max(datasets, key=datasets.count, default=None)
    return [(results.label(a), run) for a, run in runs if (run.task, run.seed) == commonest]


def _monte_carlo(results: Summary) -> Table:
    rows, where = [], ""
    for name, run in _detailed_runs(results):
        if run.score.monte_carlo:
            rows.append([name, number(run.score.exact), _interval_text(run.score.monte_carlo)])
            where = f"{run.task}, seed {run.seed}"
    columns = ["Agent", "Exact", "Monte Carlo [95%]"]
    return Table(f"Each policy's discounted return on {where}", columns, rows)


def _off_policy(results: Summary) -> Table:
    """Each policy's true return, beside what two estimators make of it from the dataset alone."""
    runs = _detailed_runs(results)
    if not runs:
        return Table("", [], [])
    found: list[tuple[str, Mapping[str, Any]]] = [(n, run.off_policy or {}) for n, run in runs]
    are_exact = [one["ope_target"]["exact"] is not None for _, one in found]
    if all(are_exact):
        truth = "Exact"
    else:
        truth = "Exact or Monte Carlo" if any(are_exact) else "Monte Carlo"
    rows = [
        [
            name,
            number(one["ope_target"]["value"], 2),
            _estimate_text(one["ope"]["model_based"]),
            _estimate_text(one["ope"]["wis"]),
        ]
        for name, one in found
    ]
    notes = [
        "The first figure comes from the true model. The other two use only the dataset.",
        "Model-based runs the policy in a simulator that was fitted to the dataset.",
        "WIS is weighted importance sampling, which reweights the logged episodes.",
    ]
    if any(one["ope"]["wis"]["low"] is None for _, one in found):
        notes.append(
            "WIS is empty, or has no interval, where too few logged episodes are known to resemble "
            "the policy's."
        )
    names_by_note: dict[str, list[str]] = {}
    for name, one in found:
        if note := one["ope"]["model_based"]["note"]:
            names_by_note.setdefault(note, []).append(name)
    for note, names in names_by_note.items():
        whose = "" if len(names) == len(found) else f", for {', '.join(names)}"
        notes.append(f"Model-based{whose}: {note}")
    run, steps = runs[0][1], found[0][1]["ope_target"]["horizon"]
    title = f"Each policy's return over {steps:,} steps on {run.task}, seed {run.seed}"
    return Table(title, ["Agent", truth, "Model-based", "WIS [95%]"], rows, notes)


def _estimate_text(estimate: Mapping[str, Any]) -> str:
    if estimate["value"] is None:
        return "–"
    text = number(estimate["value"], 2)
    if estimate["low"] is not None:
        text += f" [{number(estimate['low'], 2)}, {number(estimate['high'], 2)}]"
    return text


def _further_figures(results: Summary) -> Table:
    ranked = [(agent, aggregate, agent.means) for agent, aggregate in results.ranked()]
    shares = list(dict.fromkeys(n for *_, means in ranked for n in means if n != "seconds"))
    rows = [
        [
            results.label(agent),
            f"{aggregate.worst_students} students",
            number(aggregate.iqm),
            *(percent(means.get(name), 1) for name in shares),
            number(means["seconds"], 2),
        ]
        for agent, aggregate, means in ranked
    ]
    notes = ["IQM is the interquartile mean of all runs. Seconds is the mean time of training."]
    notes += [f"{s.capitalize()} is the share of steps that ask for {s} actions." for s in shares]
    columns = ["Agent", "Worst for", "IQM", *map(str.capitalize, shares), "Seconds"]
    return Table("Further figures", columns, rows, notes, text_columns=2)


def _improvement(results: Summary) -> Table:
    ranked = results.ranked()
    scores = [aggregate.matrix() for _, aggregate in ranked] + [results.line_to_beat.matrix()]
    rows = []
    for row, (agent, _) in enumerate(ranked):
        cells = [number(probability_of_improvement(scores[row], other), 2) for other in scores]
        cells[row] = ""
        rows.append([f"{row + 1} {results.label(agent)}", *cells])
    return Table(
        "Probability that a run of the row's agent beats a run of the column's agent",
        ["Agent", *(str(column + 1) for column in range(len(ranked))), LINE],
        rows,
    )
