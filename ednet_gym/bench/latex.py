"""Results as a LaTeX table for a paper."""

import re
from collections.abc import Sequence

from ednet_gym.bench.aggregate import Aggregate
from ednet_gym.bench.summary import LINE, AgentResult, Summary, episodes_text
from ednet_gym.core.tables import counted, number, printable

_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    # At the start of a row, the \\ before it would read these two as its own options.
    "[": "{[}",
    "*": "{*}",
}


def latex_text(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character) for character in printable(text))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def latex_table(results: Summary) -> str:
    """Each agent is a row and each task a column. Each size of dataset is a block of rows."""
    tasks = [_heading(name) for name in results.short_task_names.values()]
    blocks = [[_row("Agent", *tasks, "Score" if len(results.seeds) == 1 else r"Score [95\%]")]]
    for size in results.sizes:
        rows = _agent_rows(results, size)
        if len(results.sizes) > 1:
            rows.insert(
                0, rf"\multicolumn{{{len(tasks) + 2}}}{{l}}{{\emph{{{size:,} episodes}}}} \\"
            )
        blocks.append(rows)
    line = map(_number, _columns(results.line_to_beat))
    loggers = (_number(task.logger) for task in results.tasks)
    blocks.append([_row("Logger", *loggers, ""), _row(LINE.capitalize(), *line)])
    if len(results.sizes) == 1:
        blocks[-1].append(_row("Episodes", *(episodes_text(t.episodes) for t in results.tasks), ""))
    return "\n".join(
        [
            f"% A task's column is the mean score over {counted(len(results.seeds), 'seed')}.",
            "% The last column is the mean of all runs, where a run below 0 counts as 0.",
            "% An agent marked * knows the true model. The table needs booktabs and graphicx.",
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            r"\setlength{\tabcolsep}{3pt}%",
            rf"\begin{{tabular}}{{@{{}}l{'r' * (len(tasks) + 1)}@{{}}}}",
            r"\toprule",
            "\n\\midrule\n".join("\n".join(block) for block in blocks),
            r"\bottomrule",
            "\\end{tabular}}\n",
        ]
    )


def _heading(task: str) -> str:
    """Put each word on its own line, or the heading would be far wider than its numbers."""
    words = (rf"\strut {latex_text(word)}" for word in task.split("-"))
    return r"\shortstack[r]{" + r"\\".join(words) + "}"


def _agent_rows(results: Summary, size: int | None) -> list[str]:
    """In each column, the best of the agents that learn is in bold."""

    def row(agent: AgentResult, cells: Sequence[str]) -> str:
        return _row(latex_text(results.label(agent, agent.variant)), *cells)

    ranked = [(agent, aggregate) for agent, aggregate in results.ranked() if agent.episodes == size]
    learners = [_columns(aggregate) for agent, aggregate in ranked if not agent.reference]
    best = [max(column) for column in zip(*learners, strict=True)] if len(learners) > 1 else []
    rows = []
    for agent, aggregate in ranked:
        cells = [_number(score) for score in _columns(aggregate)]
        for column, highest in enumerate(best):
            if not agent.reference and cells[column] == _number(highest):
                cells[column] = rf"\textbf{{{cells[column]}}}"
        if aggregate.score.has_width:
            cells[-1] += f" [{_number(aggregate.score.low)}, {_number(aggregate.score.high)}]"
        rows.append(row(agent, cells))
    for agent in results.agents:
        if agent.episodes == size and not agent.aggregate:
            rows.append(row(agent, [*("" for _ in results.tasks), "failed"]))
    return rows


def _columns(aggregate: Aggregate) -> list[float]:
    return [*aggregate.by_task().values(), aggregate.score.value]


def _number(value: float | None) -> str:
    return "--" if value is None else number(value).replace("-", "$-$")


def _row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"
