"""The commands `list` and `info`."""

from typing import Annotated, Any

import typer

from ednet_gym.cli import common
from ednet_gym.cli.common import AsJson
from ednet_gym.core.errors import EdNetError, id_or_path
from ednet_gym.core.registry import CUSTOM_ID, bundled_tasks
from ednet_gym.core.suite import SUITES, Suite, Task, environment_ids, find_source
from ednet_gym.core.tables import Table
from ednet_gym.suites import DEFAULT_SUITE

# How `info` prints the facts whose names in the JSON do not explain themselves.
_LABELS = {
    "dataset_hashes": "SHA-256 of each seed's dataset",
    "logger_score": "score of the policy that logged the data",
    "student_type": "simulated students",
    "students": "real students that the model was fitted to",
    "steps": "real steps that the model was fitted to",
    "inputs": "files that the model was fitted to",
    "dropped": "rows of those files that were left out",
    "understood": "what was read from those files",
    "bin_edges": "edges of each feature's bins",
    "types": "hidden types of student",
    "leaving_rate": "probability that a student leaves after a step",
    "own_shares": "share of each parameter's uncertainty that the logs removed",
    "fingerprint": "SHA-256 of the model",
    "best_constant_action": "best action to take at every step",
    "reference_values": "expected discounted returns of the reference policies",
    "knows_model": "uses the true model",
}


def list_all(as_json: AsJson = False) -> None:
    """List the environments, tasks and agents."""
    found = listing()
    tables = [
        Table(kind.title(), ["Id", "What it is"], list(items.items()), text_columns=2)
        for kind, items in found.items()
    ]
    common.show(as_json, found, tables)


def listing() -> dict[str, dict[str, str]]:
    return {
        "environments": {env_id: _origin(env_id) for env_id in environment_ids()}
        | {CUSTOM_ID: "a model that you built, given as model=FOLDER"},
        "tasks": {name: task.logger.about for name, task in bundled_tasks().items()},
        "agents": {name: _agent_facts(name)["description"] for name in _agent_ids()},
    }


def info(
    name: Annotated[
        str,
        typer.Argument(metavar="ID", help="An environment, a task, an agent, or a model's folder."),
    ],
    as_json: AsJson = False,
) -> None:
    """Describe an environment, task or agent: where it comes from, and its settings."""
    if name == CUSTOM_ID:
        raise EdNetError(f"{CUSTOM_ID} has no model of its own. Give your model's folder instead.")
    agents, tasks = _agent_ids(), bundled_tasks()
    id_or_path("id", name, [*environment_ids(), *tasks, *agents])
    if name in agents:
        facts = _agent_facts(name)
    elif name in tasks:
        facts = _task_facts(tasks[name])
    else:
        facts = _model_facts(name)
    shown = {
        _LABELS.get(key, key.replace("_", " ")): value
        for key, value in facts.items()
        if key != "question_levels"  # thousands of lines
    }
    common.show(as_json, {"id": name, **facts}, [common.lines(name, *outline(shown))])


def _origin(env_id: str) -> str:
    source = find_source(env_id)
    students = source.folder.provenance["students"]
    return (
        f"simulated {source.students} students of {source.suite.title}, "
        f"from the logs of {students:,} real students"
    )


def _suites() -> list[Suite]:
    """Return the suites, with the default one first."""
    return sorted(SUITES.values(), key=lambda suite: suite.name != DEFAULT_SUITE)


def _agent_ids() -> list[str]:
    return list(dict.fromkeys(name for suite in _suites() for name in suite.agents))


def _agent_facts(name: str) -> dict[str, Any]:
    """Describe an agent on its first suite. What differs on another is under `on_SUITE`."""
    from ednet_gym.agents.registry import builtin_agent

    facts: dict[str, Any] = {}
    for suite in _suites():
        if name not in suite.agents:
            continue
        agent = builtin_agent(name, suite)
        own = {
            "description": agent.description,
            "tuning_budget": agent.tuning_budget,
            "knows_model": agent.knows_model,
            "file": str(agent.path),
            "settings": {**agent.defaults, **agent.params},
        }
        if facts:
            facts[f"on_{suite.name}"] = {k: v for k, v in own.items() if v != facts[k]}
        else:
            facts = {"suite": suite.name, **own}
    return facts


def _task_facts(task: Task) -> dict[str, Any]:
    from ednet_gym.scoring.scores import logger_task_score

    seeds = task.suite.seeds
    return {
        "environment": task.model,
        "suite": task.suite.name,
        "dataset": f"{task.logger.episodes:,} episodes: {task.logger.about}",
        "dataset_hashes": {seed: task.dataset(seed).fingerprint for seed in seeds},
        "logger_score": logger_task_score(task),
        **_model_facts(task.model),
    }


def _model_facts(model: str) -> dict[str, Any]:
    source = find_source(model)
    return {
        "student_type": source.students,
        **source.folder.provenance,
        **source.suite.describe(source),
    }


def outline(facts: dict[Any, Any], indent: str = "  ") -> list[str]:
    """Write nested facts as indented lines, and leave out the empty ones."""
    lines = []
    for key, value in facts.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value, start=1))
        if isinstance(value, dict):
            lines += [f"{indent}{key}:", *outline(value, indent + "  ")] if value else []
        elif value is not None and value != []:
            items = value if isinstance(value, list | tuple) else [value]
            words = (f"{item:.6g}" if isinstance(item, float) else str(item) for item in items)
            lines.append(f"{indent}{key}: {', '.join(words)}")
    return lines
