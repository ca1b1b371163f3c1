"""The tables and sentences of a suite's board, and of each agent's page."""

import math
from collections.abc import Mapping

from ednet_gym.agents.registry import read_agent
from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.core.suite import Suite
from ednet_gym.core.tables import Table, markdown_text, number
from ednet_gym.leaderboard import views
from ednet_gym.leaderboard.entries import AgentEntry, EntryFolder
from ednet_gym.leaderboard.measures import Mean
from ednet_gym.leaderboard.retraining import Verdict
from ednet_gym.leaderboard.standings import Group, Row, Standings, task_agreement
from ednet_gym.leaderboard.views import Cell, CurvePanel, Heading, Line, Profile, View, task_label
from ednet_gym.scoring.statistics import TIE

GROUPS: dict[Group, Heading] = {
    "general": Heading(
        "General",
        "These agents score about as well when the data's states, actions and columns are shuffled "
        "and unnamed.",
    ),
    "domain-knowledge": Heading(
        "Domain knowledge", "These agents rely on what the data means, so they are ranked apart."
    ),
    "unchecked": Heading(
        "Not yet retrained", "These agents get a rank once a maintainer has trained them again."
    ),
    "reference": Heading(
        "Reference", "These agents were given the true model of the students, so they have no rank."
    ),
    "incomplete": Heading(
        "Lacking a task",
        "These entries were not run on every task. Their scores cannot be compared with the "
        "others, so they have no rank.",
    ),
    "rejected": Heading(
        "Not reproduced",
        "These agents lost their score or raised an error when they were trained again, so they "
        "have no rank.",
    ),
}

_STUDENTS = "Original, strong and weak students"
# The words on each bundled board that a newcomer would not know.
_TERMS = {
    "review": {
        "The informed tutor": "This tutor is told what each student knows, which no agent can see.",
        "Gain": "This is how much the student's expected exam mark has risen. Only a simulator "
        "knows it.",
        _STUDENTS: "The original students have the whole range of "
        "ability. The strong ones are the ablest third, and the weak ones the least able third.",
    },
    "course": {
        "A student's type": "Each student is one of five types, which differ in ability and "
        "patience. No agent can see the type.",
        _STUDENTS: "The original students are of all five types. The "
        "strong ones are of the two ablest types, and the weak ones of the two least able.",
    },
    "paper": {
        "Base, rich and broad": "These are three models of the students. Base describes a student "
        "by three features and rich by six, and both are fitted to 110 students. Broad uses four "
        "features, and is fitted to 5,111 students.",
        _STUDENTS: "The original students are the model as it was "
        "fitted. As in the paper, the strong ones are made more likely to improve at each step, "
        "and the weak ones less likely.",
    },
}


def board_title(suite: Suite) -> str:
    return f"Leaderboard: {suite.title}"


def board_view(standings: Standings) -> View:
    suite, tasks = standings.suite, standings.tasks
    labels = {task: task_label(task, suite.name) for task in tasks}
    general = [row.summary.by_task() for row in standings.group("general")]
    best = {task: max((scores[task] for scores in general), default=math.inf) for task in tasks}
    to_beat = standings.line.by_task()

    def task_cells(summary: Aggregate, is_general: bool = False) -> dict[str, Cell]:
        worst, lowest = summary.worst_task
        cells = dict.fromkeys(tasks, views.number_cell(None))
        for task, score in summary.by_task().items():
            mark = ""
            if score < to_beat[task] - TIE:
                mark = "low"
            elif is_general and score >= best[task] - TIE:
                mark = "best"
            cells[task] = Cell(number(score), score, mark=mark)
        return cells | {"worst_task": Cell(number(lowest), lowest, f"on {labels[worst]}")}

    def line_of(row: Row) -> Line:
        entry, score = row.entry, Mean(*row.summary.score)
        cells = {
            "rank": Cell(str(row.division_rank or "–"), row.division_rank),
            "name": Cell(entry.name, entry.name),
            "score": views.interval_cell(score),
            "tuning_budget": Cell(entry.tuning_budget, entry.tuning_budget),
            **task_cells(row.summary, row.group == "general"),
        }
        more = {
            "division": row.division,
            "missing_tasks": " ".join(row.missing_tasks),
            "low": score.low,
            "high": score.high,
            "worst_task_name": row.summary.worst_task[0],
            "students": standings.students,
            "line_to_beat": standings.line.score.value,
        }
        return Line(entry.name, row.group, score, cells, more | views.credit(entry))

    def yardstick(name: str, score: float | None, cells: Mapping[str, Cell]) -> Line:
        return Line(name, "", Mean(score), {"name": Cell(name, name), **cells}, {})

    line_score = standings.line.score.value
    line_cells = {task: views.number_cell(score) for task, score in to_beat.items()}
    line_cells["score"] = views.number_cell(line_score)
    logger_cells = {task: views.number_cell(score) for task, score in standings.loggers.items()}
    has_loggers = any(score is not None for score in standings.loggers.values())
    columns = {"rank": "Rank", "name": "Entry", "score": "Score [95% interval]"}
    columns |= {"worst_task": "Worst task", **labels, "tuning_budget": "Tuning budget"}
    present = {row.group for row in standings.rows}
    interval_ends = [end for row in standings.rows for end in row.summary.score]
    return View(
        caption=f"Scores on {views.tasks_caption(labels)}, with {standings.students} students",
        opening=_opening(standings),
        columns=columns,
        tasks=tasks,
        lines=list(map(line_of, standings.rows)),
        ticks=views.score_ticks([line_score, *interval_ends]),
        notes=[
            "An entry's score is the mean of its runs, where a run below 0 counts as 0. The "
            "columns for single tasks still show negative scores. A task's logger is the policy "
            "that collected its data."
        ],
        headings={group: heading for group, heading in GROUPS.items() if group in present},
        line_to_beat=yardstick("Line to beat", line_score, line_cells),
        loggers=yardstick("The task's logger", None, logger_cells) if has_loggers else None,
    )


def _opening(standings: Standings) -> str:
    """Who leads, what there is to beat, and what the scale means for these students."""
    suite, students = standings.suite, standings.students
    leaders = [row for row in standings.group("general") if row.division_rank == 1]
    names = " and ".join(row.entry.name for row in leaders)
    if not leaders:
        lead = "No general agent has a rank yet"
    elif len(leaders) == 1:
        lead = f"The best general agent, {names}, scores {number(leaders[0].summary.score.value)}"
    else:
        lead = f"The best general agents, {names}, score {number(leaders[0].summary.score.value)}"
    line = f"the line to beat is {number(standings.line.score.value)}, the score of {suite.line}"
    explained = terms(suite)
    if students == suite.tasks[0].students:
        scale = [
            f"Acting at random scores 0, and {suite.hundred} scores 100.",
            explained.get(suite.hundred.capitalize(), ""),
        ]
    else:
        scale = [
            explained.get(_STUDENTS, ""),
            f"Every entry was made for the {suite.tasks[0].students} students, and is tried here "
            f"on {students} ones. The scale is set anew for them, so an entry that scores 100 on "
            f"the {suite.tasks[0].students} students can score less here.",
        ]
    return " ".join(filter(None, [f"{lead}, and {line}.", *scale]))


def terms(suite: Suite) -> dict[str, str]:
    agents = "An agent learns to tutor from logged episodes alone. The students are simulated."
    return {"Agents": agents, **_TERMS.get(suite.name, {})}


def task_table(suite: Suite) -> Table:
    columns = ["Task", "Id", "How its episodes were collected"]
    rows = [[task_label(t.name, suite.name), t.name, t.logger.about] for t in suite.tasks]
    notes = []
    if any(task.logger.reveals for task in suite.tasks):
        columns += ["What the reward reveals", "Could a real tutor see it?"]
        for row, task in zip(rows, suite.tasks, strict=True):
            row += [task.logger.reveals, "yes" if task.logger.observable else "no"]
        notes = ["The tasks run from the reward that reveals most to the one that reveals least."]
    return Table("The tasks", columns, rows, notes, text_columns=len(columns))


def profile(folder: EntryFolder[AgentEntry], row: Row, standings: Standings) -> Profile:
    entry, suite, summary = row.entry, standings.suite, row.summary
    heading = GROUPS[row.group]
    peers = [other.entry.name for other in standings.group(row.group)]
    close = [name for name in peers if name in row.not_separated and row.division_rank]
    worst, lowest = summary.worst_task
    settings = {**read_agent(folder.code_path, entry.name).defaults, **entry.params}
    facts = {
        "Score [95% interval]": str(views.interval_cell(Mean(*summary.score))),
        "Worst task": f"{number(lowest)} on {worst}",
        "Listed under": f"{heading.title}. {heading.meaning}",
        "Tasks that it lacks": ", ".join(row.missing_tasks),
        "Rank": f"{row.division_rank} of {len(peers)}" if row.division_rank else "",
        "Its interval overlaps with": ", ".join(close),
        **retraining_facts(row),
        "Author": entry.author,
        "Tuning budget": entry.tuning_budget,
        "Settings": ", ".join(f"{name}={value!r}" for name, value in settings.items()),
        "Training time": f"{number(entry.training_seconds / len(entry.runs))} seconds a run",
        "Versions": ", ".join(map(" ".join, entry.versions.items())),
    }

    def beside_line(task: str, group: str) -> str:
        own, line = summary.by_task(group).get(task), standings.line.by_task(group)[task]
        return f"{number(own)} ({number(line)})"

    table = Table(
        "Scores by task, with the line to beat in brackets",
        ["Task", *(f"{group.title()} students" for group in summary.scores)],
        [
            [task_label(task, suite.name)] + [beside_line(task, group) for group in summary.scores]
            for task in standings.tasks
        ],
    )
    commands = [f"ednet-gym leaderboard verify --suite {suite.name}"]
    if not entry.reference and not row.missing_tasks:
        commands.append(f"{commands[0]} --retrain {entry.name}")
    facts = {name: fact for name, fact in facts.items() if fact}
    return Profile(folder, facts, table, commands, _curve_panels(entry, standings))


def retraining_facts(row: Row) -> dict[str, str]:
    """Say what each retraining found. A lower blind score only shows that it needs the labels."""
    if row.entry.reference:
        return {}
    blind = {
        "passed": "It kept its score.",
        "flagged": "It needs the labels.",
        "failed": "It needs the labels, and raised an error without them.",
        "not run": "Not yet.",
    }
    labelled = {
        "passed": "It kept its score.",
        "flagged": "It lost its score.",
        "failed": "It raised an error.",
        "not run": "This was not needed." if row.blind.status == "passed" else "Not yet.",
    }
    if row.division == "rejected":  # the labels did not help it either
        blind |= {"flagged": labelled["flagged"], "failed": labelled["failed"]}
    return {
        "Retrained blind": blind[row.blind.status] + _figures(row.blind),
        "Retrained with labels": labelled[row.labelled.status] + _figures(row.labelled),
    }


def _figures(verdict: Verdict) -> str:
    """The figures that the verdict compared, each with its label."""
    if verdict.retrained is None:
        return ""
    text = (
        f" It scored {number(verdict.submitted)} as submitted and {number(verdict.retrained)} "
        "when retrained."
    )
    if verdict.fallen_tasks:
        fallen = max(verdict.fallen_tasks, key=lambda each: each.submitted - each.best_retrained)
        text += (
            f" On {fallen.task} it scored {number(fallen.submitted)} as submitted and at best "
            f"{number(fallen.best_retrained)} when retrained."
        )
    return text


def _curve_panels(entry: AgentEntry, standings: Standings) -> list[CurvePanel]:
    """A panel for each task that has curves. All share one axis of scores."""
    lines = standings.line.by_task()
    scores = [score for run in entry.runs for _, score in run.curve]
    ticks = views.score_ticks([*lines.values(), *scores])

    def from_top(score: float) -> float:
        return views.along(ticks[::-1], score)

    panels = []
    for task in standings.tasks:
        curves = [run.curve for run in entry.runs if run.task == task and run.curve]
        steps = sorted(step for curve in curves for step, _ in curve)
        if curves:
            panel = CurvePanel(
                title=task_label(task, standings.suite.name),
                first_step=steps[0],
                last_step=steps[-1],
                runs=[[(views.along(steps, x), from_top(y)) for x, y in run] for run in curves],
                ticks={tick: from_top(tick) for tick in ticks},
                line_to_beat=from_top(lines[task]),
            )
            panels.append(panel)
    return panels


def markdown_pages(standings: Standings, view: View) -> dict[str, str]:
    suite, parts = standings.suite, []
    for heading, table in zip(view.headings.values(), view.summaries(), strict=True):
        parts += [f"## {heading.title}", heading.meaning, table.markdown()]
    retrainings = ["Retrained blind", "Retrained with labels"]
    entries = Table(
        "Entries",
        ["Entry", "Description", "Author", "Tuning budget", *retrainings],
        [
            [row.entry.name, row.entry.description, row.entry.author, row.entry.tuning_budget]
            + [retraining_facts(row).get(name, "") for name in retrainings]
            for row in standings.rows
        ],
        text_columns=6,
    )
    parts += ["## Scores by task", view.by_task().markdown(), *map(markdown_text, view.notes)]
    parts += [_agreement(standings), "## The tasks", task_table(suite).markdown()]
    parts += ["## Terms", views.markdown_terms(terms(suite)), "## Entries", entries.markdown()]
    return views.markdown_files(suite.name, board_title(suite), view, parts)


def _agreement(standings: Standings) -> str:
    general = standings.group("general")
    if (agreement := task_agreement(general)) is None:
        return ""
    text = (
        f"Each task puts the {len(general)} general entries in its own order. Spearman's "
        f"correlation between the orders of two tasks is {agreement:.2f} on average."
    )
    # Entries that are poor everywhere make any two tasks agree.
    strong = [row for row in general if row.summary.score.value > standings.line.score.value]
    if (among_strong := task_agreement(strong)) is not None:
        text += f" Among the {len(strong)} above the line to beat, it is {among_strong:.2f}."
    return text
