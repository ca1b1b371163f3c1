"""A type checker is told the class that each bundled id really gives."""

from typing import get_args, get_overloads, get_type_hints

from ednet_gym import load_dataset, load_mdp
from ednet_gym.core.registry import bundled_tasks
from ednet_gym.core.suite import environment_ids


def declared_classes(function, argument):
    *with_ids, _ = map(get_type_hints, get_overloads(function))
    return {name: hints["return"] for hints in with_ids for name in get_args(hints[argument])}


def test_each_environment_is_declared_with_its_class():
    real = {env_id: type(load_mdp(env_id)) for env_id in environment_ids()}
    assert declared_classes(load_mdp, "model") == real


def test_each_task_is_declared_with_its_class():
    real = {name: task.suite.dataset_type for name, task in bundled_tasks().items()}
    assert declared_classes(load_dataset, "task") == real
