"""The tables and sentences of an estimators' board, and of each estimator's page."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ednet_gym.core.tables import Table, number, percent
from ednet_gym.leaderboard import views
from ednet_gym.leaderboard.entries import EntryFolder, EstimatorEntry
from ednet_gym.leaderboard.measures import EstimatorRow, EstimatorStandings, Measures
from ednet_gym.leaderboard.views import Cell, Heading, Line, Profile, View, task_label

_MEASURES = {
    "score": Heading(
        "Rank correlation [95% interval]",
        "This is Spearman's correlation between the estimates and the policies' true values. A "
        "missing estimate counts as the worst possible one, so an estimator that seldom answers "
        "scores below 0.",
    ),
    "answered": Heading("Estimated", "This is the share of policies that get an estimate."),
    "among_best": Heading(
        "Better half", "This is the rank correlation among the better half of the policies."
    ),
    "regret": Heading(
        "Regret", "This is how many score points you lose by picking the highest estimate."
    ),
    "error": Heading(
        "Error",
        "This is the root mean square error on a task, in score points. For several tasks we show "
        "the smallest and the largest. It is left out if any estimate is missing.",
    ),
    "intervals": Heading(
        "Gives an interval", "This is the share of policies whose estimate has an interval."
    ),
    "covered": Heading(
        "Interval holds", "This is the share of policies whose true value is in their interval."
    ),
}


def board_title(board: str) -> str:
    return f"Off-policy estimators on {views.ESTIMATOR_BOARDS[board]}"


def board_view(standings: EstimatorStandings, profiles: Mapping[str, Profile]) -> View:
    labels = {task.name: task_label(task.name) for task in standings.tasks}

    def line_of(row: EstimatorRow) -> Line:
        by_task = {
            task: views.number_cell(measures.rank_correlation.value, 2)
            for task, measures in row.tasks.items()
        }
        profile = profiles.get(row.name)
        origin = "submitted" if profile and not profile.built_in else ""
        cells = {
            "rank": Cell(str(row.rank), row.rank),
            "name": Cell(row.name, row.name, origin),
            "worst_task": by_task[row.worst_task]._replace(note=f"on {labels[row.worst_task]}"),
            **_measure_cells(row),
            "error": _error_range(row),
            **by_task,
        }
        score = row.rank_correlation
        more = {"low": score.low, "high": score.high, "worst_task_name": row.worst_task}
        credit = views.credit(profile.folder.entry) if profile else {}
        return Line(row.name, "", score, cells, more | credit)

    measures = {key: heading.title for key, heading in _shown_measures(standings.rows).items()}
    seeds = ", ".join(map(str, standings.seeds))
    return View(
        caption=f"Rank correlations on {views.tasks_caption(labels)}, with dataset seeds {seeds}",
        opening=_advice(standings, profiles),
        columns={"rank": "Rank", "name": "Estimator", **measures, "worst_task": "Worst task"}
        | labels,
        tasks=list(labels),
        lines=list(map(line_of, standings.rows)),
        ticks=(-1, -0.5, 0, 0.5, 1),
    )


def terms(rows: Iterable[Measures]) -> dict[str, str]:
    """What each column means."""
    shown = _shown_measures(rows).values()
    return {heading.title.partition(" [")[0]: heading.meaning for heading in shown}


def practice_tables(standings: EstimatorStandings) -> list[Table]:
    view = board_view(standings, {})
    notes = [f"{term}: {meaning}" for term, meaning in terms(standings.rows).items()]
    return [replace(view.summaries()[0], notes=notes), view.by_task()]


def profile(
    board: str, folder: EntryFolder[EstimatorEntry], row: EstimatorRow, built_in: bool
) -> Profile:
    entry = folder.entry
    if built_in:
        origin = "This estimator is built in, and our checks compute some of its estimates again."
    else:
        origin = "These are the submitter's word. The true values are public, so rerun the code."
    facts = {"Rank": str(row.rank), "Author": entry.author, "Tuning budget": entry.tuning_budget}
    shown = _shown_measures(row.tasks.values())
    table = Table(
        "Measures by task",
        ["Task", *(heading.title for heading in shown.values())],
        [
            [task_label(task), *(str(_measure_cells(measures)[key]) for key in shown)]
            for task, measures in row.tasks.items()
        ],
        [f"{term}: {meaning}" for term, meaning in terms(row.tasks.values()).items()],
    )
    command = f"ednet-gym estimators verify --rerun {entry.name}"
    if board == views.REVIEW_ESTIMATORS:
        command += " --suite review"
    return Profile(folder, facts | {"Estimates": origin}, table, [command], built_in=built_in)


def candidate_table(standings: EstimatorStandings) -> Table:
    return Table(
        "The candidate policies",
        ["Task", "Policies", "Lowest return", "Highest return", "Regret of a random pick"],
        [
            [t.name, str(t.policies), *map(number, (t.lowest, t.highest, t.random_regret))]
            for t in standings.tasks
        ],
        ["Every candidate was trained on other episodes than those that the estimators are given."],
    )


def markdown_pages(
    board: str, standings: EstimatorStandings, profiles: Mapping[str, Profile]
) -> dict[str, str]:
    view = board_view(standings, profiles)
    facts = ["Author", "Tuning budget", "Estimates"]
    rows = [
        [name, each.folder.entry.description, *(each.facts[fact] for fact in facts)]
        for name, each in profiles.items()
    ]
    entries = Table("Entries", ["Estimator", "Description", *facts], rows, text_columns=5)
    parts = [table.markdown() for table in view.summaries()]
    parts += [views.markdown_terms(terms(standings.rows))]
    parts += ["## Rank correlation by task", view.by_task().markdown()]
    parts += ["## The candidate policies", candidate_table(standings).markdown()]
    parts += ["## Entries", entries.markdown()]
    return views.markdown_files(board, board_title(board), view, parts)


def _advice(standings: EstimatorStandings, profiles: Mapping[str, Profile]) -> str:
    """Say which built-in estimator to use, and where it fails.

    We never recommend a submitted one, since its estimates could be copies of the true values.
    """
    opening = "An off-policy estimator tells a policy's value from logged data alone."
    rows = [row for row in standings.rows if row.name in profiles and profiles[row.name].built_in]
    if not rows:
        return opening
    best, worst = rows[0], rows[0].worst_task

    def on_worst(row: EstimatorRow) -> float:
        return row.tasks[worst].rank_correlation.value or 0

    sentences = [
        opening,
        f"To choose among trained policies, use {best.name}. Its estimates have a rank "
        f"correlation of {number(best.rank_correlation.value, 2)} with the policies' true values.",
    ]
    if len(best.tasks) > 1:
        weakest = f"It is weakest on {task_label(worst)}, with {on_worst(best):.2f}"
        rival = max(rows, key=on_worst)
        if on_worst(rival) > on_worst(best):
            weakest += f", where {rival.name} has {on_worst(rival):.2f}"
        sentences.append(f"{weakest}.")
    if errors := _errors(best):
        *others, last = [f"{error:.1f} on {task_label(task)}" for task, error in errors.items()]
        listed = f"{', '.join(others)} and {last}" if others else last
        sentences.append(f"Its typical error, in score points, is {listed}.")
    return " ".join(sentences)


def _shown_measures(rows: Iterable[Measures]) -> dict[str, Heading]:
    """All but the columns that would be empty in every row."""
    rows, empty = list(rows), set()
    if not any(row.intervals for row in rows):
        empty |= {"intervals", "covered"}
    if all(row.error.value is None for row in rows):
        empty.add("error")
    return {key: heading for key, heading in _MEASURES.items() if key not in empty}


def _measure_cells(measures: Measures) -> dict[str, Cell]:
    covered = measures.covered if measures.intervals else None
    return {
        "score": views.interval_cell(measures.rank_correlation, 2),
        "answered": Cell(percent(measures.answered), measures.answered),
        "among_best": views.number_cell(measures.among_best.value, 2),
        "regret": views.number_cell(measures.regret.value),
        "error": views.number_cell(measures.error.value),
        "intervals": Cell(percent(measures.intervals), measures.intervals),
        "covered": Cell(percent(covered), covered),
    }


def _errors(row: EstimatorRow) -> dict[str, float]:
    """The error on each task, or nothing if some task has none."""
    errors = {task: m.error.value for task, m in row.tasks.items() if m.error.value is not None}
    return errors if len(errors) == len(row.tasks) else {}


def _error_range(row: EstimatorRow) -> Cell:
    """Errors differ so much between tasks that their mean would describe none of them."""
    errors = list(_errors(row).values())
    if len(errors) < 2:
        return views.number_cell(row.error.value)
    return Cell(f"{number(min(errors))} to {number(max(errors))}", max(errors))
