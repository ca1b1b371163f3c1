import ast
import csv
import inspect
import json
from collections import defaultdict
from importlib import import_module

import numpy as np
import pytest

from ednet_gym import EdNetError
from ednet_gym.agents.loading import load_function
from ednet_gym.agents.registry import builtin_agent, find_agent, read_agent
from ednet_gym.core.suite import SUITES
from ednet_gym.scoring.statistics import overall_score
from scripts.tune import GRIDS, TASKS, settings_of
from tests.agents.helpers import ROOT

PAPER, COURSE = SUITES["paper"], SUITES["course"]
REFERENCES = {"true-constant", "optimal", "true-fixed-level", "best-table"}


@pytest.mark.parametrize("suite", [PAPER, COURSE], ids=["paper", "course"])
def test_every_agent_declares_what_it_runs_with(suite):
    for name in suite.agents:
        agent = find_agent(name, suite)
        assert agent.description and agent.knows_model == (name in REFERENCES), name
        assert agent.tuning_budget.startswith("8 settings") == (name in GRIDS[suite.name]), name
        assert agent.tuning_budget != "not declared", name
        train = load_function(agent.source, agent.path, "train", "")
        _, _, *keywords = inspect.signature(train).parameters.values()
        assert agent.defaults == {keyword.name: keyword.default for keyword in keywords}
        assert agent.params.keys() <= agent.defaults.keys(), name


def test_built_in_agents_import_only_public_names():
    checked = 0
    for path in {agent.path for suite in SUITES.values() for agent in suite.agents.values()}:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ednet_gym"):
                public = getattr(import_module(node.module), "__all__", ())
                assert {alias.name for alias in node.names} <= set(public), path
                checked += 1
    assert checked > 20


def test_a_tour_needs_no_extra():
    for suite in SUITES.values():
        assert not any(suite.agents[name].extra for name in suite.tour.agents)


def test_an_agent_is_refused_outside_its_suite():
    with pytest.raises(EdNetError, match=r"'optimal' runs on the paper's suite, and.*best-table"):
        find_agent("optimal", COURSE)
    with pytest.raises(EdNetError, match="'mastery-rule' runs on the Course, and not on the paper"):
        find_agent("mastery-rule", PAPER)


def test_unknown_and_broken_agents(tmp_path):
    (tmp_path / "a.py").write_text("def train(:")
    causes = {"cqll": "Unknown agent 'cqll'", tmp_path: "not a file", None: "Unknown agent None"}
    for given, cause in (causes | {tmp_path / "a.py": r"a\.py is not valid Python"}).items():
        with pytest.raises(EdNetError, match=cause):
            find_agent(given, PAPER)


def test_a_file_is_described_without_running_it(tmp_path):
    source = '1 / 0\ndef train(data, seed=0, γ=0.5, b=(1,), *, c=len(""), d=3, e): ...\n'
    (tmp_path / "a.py").write_bytes(source.encode())
    agent = read_agent(tmp_path / "a.py", "a")
    assert agent.keywords == ["γ", "b", "c", "d", "e"]
    assert agent.defaults == {"γ": 0.5, "b": (1,), "d": 3}


def test_the_docs_list_every_agent():
    docs = (ROOT / "docs" / "baselines.md").read_text(encoding="utf-8")
    assert [name for name in PAPER.agents | COURSE.agents if f"`{name}`" not in docs] == []


@pytest.mark.parametrize("suite", ["paper", "course"])
def test_every_grid_has_eight_settings(suite):
    assert {len(list(settings_of(grid))) for grid in GRIDS[suite].values()} == {8}


@pytest.mark.parametrize("name", GRIDS["course"])
def test_the_courses_setting_is_the_best_of_the_recorded_trials(name):
    scores = defaultdict(list)
    with (ROOT / "docs" / "course-tuning.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["agent"] == name:
                scores[row["setting"]].append([float(row["normalized"])])
    tried = {json.dumps(setting): setting for setting in settings_of(GRIDS["course"][name])}
    assert scores.keys() == tried.keys()
    assert set(map(len, scores.values())) == {len(TASKS["course"])}
    best = tried[max(scores, key=lambda key: overall_score(np.array(scores[key])))]
    assert best.items() <= builtin_agent(name, COURSE).params.items()
