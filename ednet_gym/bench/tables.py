"""Results as tables: for a terminal and Markdown, for LaTeX, and with a row a run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.core.errors import option
from ednet_gym.core.registry import find_suite
from ednet_gym.core.suite import GROUPS
from ednet_gym.core.tables import Table, counted, csv_text, interval, number, percent, printable
from ednet_gym.scoring.scorecard import SOFTENING
from ednet_gym.scoring.statistics import probability_of_improvement

if TYPE_CHECKING:
    from ednet_gym.bench.results import AgentResult, Results, TaskResult
    from ednet_gym.bench.runs import RunResult

LINE = "line to beat"
_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    # At the start of a row, the \\ before it would take these two as its own.
    "[": "{[}",
    "*": "{*}",
}


def brief_tables(results: "Results") -> list[Table]:
    """What `bench` prints. The ranking comes last, where a terminal shows it."""
    tables = [_failures(results), _offline_selection(results), _by_task(results), _ranking(results)]
    return [table for table in tables if table.rows]


def check_tables(results: "Results") -> list[Table]:
    """Rollouts and WIS beside true values, on the task whose weights last for the most steps."""
    task = max(results.tasks, key=lambda task: _steps_estimated(results, task))
    tables = (_returns(results, task), _importance_sampling(results, task))
    return [table for table in tables if table.rows]


def detailed_tables(results: "Results") -> list[Table]:
    tables = [*check_tables(results), _further_figures(results), _improvement(results)]
    return [table for table in tables if table.rows]


def variant_name(agent: str, params: Mapping[str, Any]) -> str:
    return f"{agent} ({_described(params)})" if params else agent


def label(results: "Results", agent: "AgentResult", name: str | None = None) -> str:
    """The agent's name, with what a reader must know of its scores."""
    text = (name or agent.name) + (" (estimate)" if is_marked_estimate(results, agent) else "")
    return f"{text} *" if agent.reference else text


def is_marked_estimate(results: "Results", agent: "AgentResult") -> bool:
    """Where nothing has an exact value, a note says so once."""
    return agent.estimated and any(t.lines[0][t.students].exact is not None for t in results.tasks)


def episode_counts(agent: "AgentResult") -> str:
    fewest, most = (end(run.episodes for run in agent.runs) for end in (min, max))
    return f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"


def _described(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


def _task_episodes(task: "TaskResult") -> str:
    return " / ".join(f"{count:,}" for count in task.episodes)


def _short_names(results: "Results") -> dict[str, str]:
    """Tasks' names without the first and last words that all of them share."""

    def shared_start(names: list[list[str]]) -> int:
        return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))

    names = [task.name for task in results.tasks]
    words = [name.split("-") for name in names]
    first, last = shared_start(words), shared_start([name[::-1] for name in words])
    short = ["-".join(name[first : len(name) - last]) for name in words]
    return dict(zip(names, short if all(short) else names, strict=True))


def _ranking(results: "Results") -> Table:
    line, short = results.line_to_beat, _short_names(results)
    others = [g for g in line.scores if any(task.students != g for task in results.tasks)]

    def cells(aggregate: Aggregate) -> dict[str, str]:
        found = {"Score": number(aggregate.score.value)}
        if len(results.seeds) > 1:
            found = {"Score [95%]": interval(aggregate.score._asdict())}
        if len(short) > 1:
            task, worst = aggregate.worst_task
            found["Worst task"] = f"{short[task]} {number(worst):>5}"
        by_students = aggregate.score_by_students
        return found | {f"{g.title()} students": number(by_students[g]) for g in others}

    def start(agent: "AgentResult") -> list[str]:
        return [label(results, agent, agent.variant), episode_counts(agent)]

    of_line = cells(line)
    rows = [[*start(agent), *cells(aggregate).values()] for agent, aggregate in results.ranked()]
    failed = ["failed", *[""] * (len(of_line) - 1)]
    rows += [[*start(agent), *failed] for agent in results.agents if not agent.aggregate]
    rows.append([LINE, "", *of_line.values()])
    size = f"{counted(len(results.tasks), 'task')}, each with {counted(len(results.seeds), 'seed')}"
    columns = ["Agent", "Episodes", *of_line]
    return Table(f"Ranking: the mean over {size}", columns, rows, list(_notes(results)))


def _notes(results: "Results") -> Iterator[str]:
    suites = [find_suite(name) for name in dict.fromkeys(task.suite for task in results.tasks)]
    for suite in suites:
        where = f"On {suite.title}, " if len(suites) > 1 else ""
        yield f"{where}0 is random, 100 {suite.hundred}, and the line to beat {suite.line}."
    if any(agent.reference for agent in results.agents):
        yield "* knows the model."
    scores = [run.score for run in results.runs if run.error is None]
    if margins := [score.high - score.normalized for score in scores if score.high is not None]:
        yield (
            "A policy that is no table has an estimate from fixed students, which gives each run's "
            f"score to ±{max(margins):.1f} or better (95%)."
        )
    for task in results.tasks:
        if task.scored_on_its_own_fit:
            yield f"{task.name} is scored on a model fitted to its own steps."
        if task.students != GROUPS[0]:
            yield f"{task.name} was logged with {task.students} students, and is ranked on them."
        if task.same_data_every_seed:
            yield f"{task.name} has one dataset, so its seeds do not vary the data."
    for agent, _ in results.ranked():
        if agent.place:
            yield f"On the leaderboard, {agent.name} would rank {agent.place}."
    reused = {a.name: count for a in results.agents if (count := sum(r.resumed for r in a.runs))}
    if reused:
        which = ", ".join(f"{count} of {name}" for name, count in reused.items())
        yield f"Reused runs: {which}. To train them again, give {option('fresh=True', '--fresh')}."


def _by_task(results: "Results") -> Table:
    line = results.line_to_beat.by_task()
    rows = [[label(results, a), *map(number, s.by_task().values())] for a, s in results.ranked()]
    rows.append(["logger", *(number(task.logger) for task in results.tasks)])
    rows.append([LINE, *map(number, line.values())])
    if len(results.sizes) == 1:  # or else they are in the agents' names
        rows.append(["episodes", *map(_task_episodes, results.tasks)])
    title = "Score by task: interquartile mean over seeds"
    notes = ["The logger is the policy that collected the task's data."]
    by_agent = Table(title, ["Agent", *_short_names(results).values()], rows, notes)
    turned = list(zip(["Task", *line], *rows, strict=True))
    # Up to 100 columns, either fits a terminal.
    either = (Table(title, turned[0], turned[1:], notes), by_agent)
    return min(either, key=lambda table: max(len(table.text().splitlines()[2]), 100))


def _offline_selection(results: "Results") -> Table:
    rows = []
    for selection in results.picks:
        params, times = selection.favorite
        size = "" if selection.episodes is None else f", {selection.episodes:,} episodes"
        favorite = "–" if params is None else f"{_described(params)} ({times})"
        answered = f"{selection.answered} of {len(selection.picks)}"
        regrets = map(number, (selection.regret, selection.regret_at_random))
        rows.append([selection.agent + size, selection.estimator, favorite, answered, *regrets])
    return Table(
        "The setting that each off-policy estimator would pick, from the training data alone",
        ["Agent", "Estimator", "Picked most often", "Answered", "Regret", "Of a random pick"],
        rows,
        [
            "Regret is the best setting's score less the pick's, averaged over tasks and seeds.",
            "An estimator that gives no value is charged the worst pick that this leaves open.",
        ],
        text_columns=3,
    )


def _failures(results: "Results") -> Table:
    failed: dict[tuple[str, str], list[str]] = {}
    for agent in results.agents:
        for run in agent.runs:
            if run.error is not None:
                where = f"{run.task}, seed {run.seed}"
                failed.setdefault((agent.name, run.error[:500]), []).append(where)
    rows = [[agent, str(len(runs)), runs[0], cause] for (agent, cause), runs in failed.items()]
    return Table("Failed runs", ["Agent", "Runs", "First", "Cause"], rows, text_columns=4)


def _checked_runs(results: "Results", task: "TaskResult") -> list[tuple[str, "RunResult"]]:
    return [
        (label(results, agent), run)
        for agent in results.agents
        for run in agent.runs
        if (run.task, run.seed, run.error) == (task.name, results.seeds[0], None)
    ]


def _longest_wis(run: "RunResult") -> Mapping[str, Any]:
    """WIS and its true value over whole episodes or, if that gives none, over their first steps."""
    whole = {**run.off_policy["ope_target"], "wis": run.off_policy["ope"]["wis"]}
    return whole if whole["wis"]["value"] is not None else run.off_policy.get("ope_short", whole)


def _steps_estimated(results: "Results", task: "TaskResult") -> int:
    found = (_longest_wis(run) for _, run in _checked_runs(results, task) if run.off_policy)
    return sum(one["horizon"] for one in found if one["wis"]["value"] is not None)


def _returns(results: "Results", task: "TaskResult") -> Table:
    runs, rows = _checked_runs(results, task), []
    for name, score in [*((n, run.score) for n, run in runs), (LINE, task.lines[0][task.students])]:
        rollouts = number(score.value if score.exact is None else None)
        if score.monte_carlo:
            rollouts = interval(score.monte_carlo._asdict())
        rows.append([name, number(score.exact), rollouts])
    title = f"Discounted return on {task.name}, seed {results.seeds[0]}"
    interval_mark = " [95%]" if any(run.score.monte_carlo for _, run in runs) else ""
    return Table(title, ["Agent", "Exact", f"Monte Carlo{interval_mark}"], rows if runs else [])


def _importance_sampling(results: "Results", task: "TaskResult") -> Table:
    runs = [(name, run) for name, run in _checked_runs(results, task) if run.off_policy]
    rows = []
    for name, run in runs:
        found = _longest_wis(run)
        wis = found["wis"]
        estimate = "none" if wis["value"] is None else number(wis["value"], 2)
        if wis["stderr"] is not None:
            estimate += f" ± {number(wis['stderr'], 2)}"
        truth, ess = number(found["exact"], 2), number(wis["ess"])
        rows.append([name, str(found["horizon"]), truth, estimate, ess])
    aim = "Monte Carlo" if any(run.score.exact is None for _, run in runs) else "True value"
    return Table(
        f"Weighted importance sampling (WIS) on {task.name}, seed {results.seeds[0]}",
        ["Agent", "First steps", aim, "WIS ± standard error", "Effective episodes"],
        rows,
        [
            f"Of each policy with a random action at a rate of {SOFTENING}, from the dataset,",
            "over as many steps as leave enough effective episodes. With too few, there is none.",
        ],
    )


def _further_figures(results: "Results") -> Table:
    ranked = [(agent, aggregate, agent.means) for agent, aggregate in results.ranked()]
    shares = list(dict.fromkeys(n for *_, means in ranked for n in means if n != "seconds"))
    rows = [
        [
            label(results, agent),
            f"{aggregate.worst_students} students",
            number(aggregate.iqm),
            *(percent(means.get(name), 1) for name in shares),
            number(means["seconds"], 2),
        ]
        for agent, aggregate, means in ranked
    ]
    notes = ["IQM is the interquartile mean of all runs."]
    if shares:
        notes.append(f"{', '.join(shares).capitalize()}: the share of steps spent on such actions.")
    columns = ["Agent", "Worst for", "IQM", *map(str.capitalize, shares), "Seconds"]
    return Table("Further figures", columns, rows, notes, text_columns=2)


def _improvement(results: "Results") -> Table:
    ranked = results.ranked()
    scores = [aggregate.matrix() for _, aggregate in ranked] + [results.line_to_beat.matrix()]
    rows = []
    for row, (agent, _) in enumerate(ranked):
        cells = [number(probability_of_improvement(scores[row], other), 2) for other in scores]
        cells[row] = ""
        rows.append([f"{row + 1} {label(results, agent)}", *cells])
    return Table(
        "Probability that a run of the row's agent beats one of the column's",
        ["Agent", *(str(column + 1) for column in range(len(ranked))), LINE],
        rows,
    )


def latex_text(text: str) -> str:
    escaped = "".join(_LATEX_ESCAPES.get(character, character) for character in printable(text))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def latex_table(results: "Results") -> str:
    """A row an agent and a column a task. Each data size is a block, with its best in bold."""
    tasks = [
        # A word a line, or the heading would be far wider than its numbers.
        r"\shortstack[r]{"
        + r"\\".join(rf"\strut {latex_text(word)}" for word in name.split("-"))
        + "}"
        for name in _short_names(results).values()
    ]
    blocks = [[_latex_row("Agent", *tasks, "Mean" if len(results.seeds) == 1 else r"Mean [95\%]")]]
    for size in results.sizes:
        heading = rf"\multicolumn{{{len(tasks) + 2}}}{{l}}{{\emph{{{size or 0:,} episodes}}}} \\"
        blocks.append([heading] * (len(results.sizes) > 1) + _latex_agents(results, size))
    line = map(_latex_number, _columns(results.line_to_beat))
    loggers = (_latex_number(task.logger) for task in results.tasks)
    blocks.append([_latex_row("Logger", *loggers, ""), _latex_row(LINE.capitalize(), *line)])
    if len(results.sizes) == 1:
        blocks[-1].append(_latex_row("Episodes", *map(_task_episodes, results.tasks), ""))
    seeds = counted(len(results.seeds), "seed")
    return "\n".join(
        [
            f"% Normalized scores: each task's interquartile mean over {seeds}, and their mean.",
            "% * knows the model. Needs the packages booktabs and graphicx.",
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            r"\setlength{\tabcolsep}{3pt}%",
            rf"\begin{{tabular}}{{@{{}}l{'r' * (len(tasks) + 1)}@{{}}}}",
            r"\toprule",
            "\n\\midrule\n".join("\n".join(block) for block in blocks),
            r"\bottomrule",
            "\\end{tabular}}\n",
        ]
    )


def _latex_agents(results: "Results", size: int | None) -> list[str]:
    def row(agent: "AgentResult", cells: Sequence[str]) -> str:
        return _latex_row(latex_text(label(results, agent, agent.variant)), *cells)

    ranked = [(agent, aggregate) for agent, aggregate in results.ranked() if agent.episodes == size]
    learners = [_columns(aggregate) for agent, aggregate in ranked if not agent.reference]
    best = [max(column) for column in zip(*learners, strict=True)] if len(learners) > 1 else []
    rows = []
    for agent, aggregate in ranked:
        cells = [_latex_number(score) for score in _columns(aggregate)]
        for column, highest in enumerate([] if agent.reference else best):
            if cells[column] == _latex_number(highest):
                cells[column] = rf"\textbf{{{cells[column]}}}"
        if len(results.seeds) > 1:
            cells[-1] += f" [{', '.join(map(_latex_number, aggregate.score[1:]))}]"
        rows.append(row(agent, cells))
    failed = [*[""] * len(results.tasks), "failed"]
    return rows + [row(a, failed) for a in results.agents if a.episodes == size and not a.aggregate]


def _columns(aggregate: Aggregate) -> list[float]:
    return [*aggregate.by_task().values(), aggregate.score.value]


def _latex_number(value: float | None) -> str:
    return "--" if value is None else number(value).replace("-", "$-$")


def _latex_row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def run_rows(results: "Results") -> list[dict[str, Any]]:
    """What ran, a column for each parameter, and then what was measured."""
    runs, tasks = results.runs, {task.name: task for task in results.tasks}
    parameters = dict.fromkeys(name for run in runs for name in run.params)
    diagnostics = dict.fromkeys(name for run in runs for name in run.diagnostics)
    estimators = dict.fromkeys(name for run in runs for name in run.estimates)
    rows = []
    for run in runs:
        task, seed = tasks[run.task], results.seeds.index(run.seed)
        own = run.scores.get(run.students)
        measured = {
            **{part: getattr(own, part, None) for part in ("normalized", "exact")},
            "estimated": run.estimated,
            **{part: getattr(own, part, None) for part in ("low", "high")},
            "students": run.students,
            **{
                f"{group}_{part}": getattr(run.scores.get(group), part, None)
                for group in GROUPS
                for part in ("normalized", "exact")
            },
            "logger": task.loggers[seed],
            "line_to_beat": task.lines[seed][run.students].normalized,
            **{name: run.diagnostics.get(name) for name in diagnostics},
            "seconds": run.seconds if run.error is None else None,
            "resumed": run.resumed,
            "error": run.error,
            **{f"estimate_{name}": run.estimates.get(name) for name in estimators},
        }
        row = {"agent": run.agent, "task": run.task, "seed": run.seed, "episodes": run.episodes}
        for name in parameters:
            column = name
            while column in row or column in measured:
                column = f"param_{column}"
            row[column] = run.params.get(name)
        rows.append(row | measured)
    return rows


def results_csv(results: "Results") -> str:
    def cell(value: Any) -> Any:
        return str(value) if isinstance(value, tuple | list | dict) else value

    rows = run_rows(results)
    return csv_text(list(rows[0]), (list(map(cell, row.values())) for row in rows))
