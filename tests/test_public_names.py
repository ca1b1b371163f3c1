"""Every public name says what it takes, gives and raises, with an example that runs."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ednet_gym

MODULES = (ednet_gym, ednet_gym.networks, ednet_gym.ope, ednet_gym.tabular)
NAMES = {
    f"{module.__name__}.{name}": thing
    for module in MODULES
    for name in module.__all__
    if callable(thing := getattr(module, name))
}
# Users call these methods, though not the others that a class needs for the package's own sake.
METHODS = {
    f"{name}.{method}": function
    for name, thing in NAMES.items()
    if inspect.isclass(thing)
    for method, function in inspect.getmembers(thing, inspect.isroutine)
    if not method.startswith("_")
    and "Args:" in (inspect.getdoc(function) or "")
    and function.__module__.startswith("ednet_gym")
}
# These estimators share the signature of `wis`, and point to its docstring.
LIKE_WIS = {
    name: NAMES.pop(name)
    for name, thing in list(NAMES.items())
    if "same arguments as `wis`" in " ".join(thing.__doc__.split())
}
FUNCTIONS = {name: thing for name, thing in NAMES.items() if not inspect.isclass(thing)}


def documented_arguments(docstring):
    """The names that have an entry of their own under `Args:`."""
    section = re.search(r"^Args:\n((?: {4}.*\n?)+)", docstring, re.MULTILINE)
    return re.findall(r"^ {4}\**(\w+): \S", section[1] if section else "", re.MULTILINE)


def test_an_estimator_that_points_to_wis_has_its_arguments():
    signatures = {inspect.signature(estimator) for estimator in LIKE_WIS.values()}
    assert signatures == {inspect.signature(ednet_gym.ope.wis)}


def test_a_mention_is_no_entry():
    docstring = (
        "Args:\n    data: The seed and\n        steps: too.\n    a, b: Two.\n\nReturns:\n    c: No."
    )
    assert documented_arguments(docstring) == ["data"]


@pytest.mark.parametrize("name", NAMES)
def test_its_examples_run_and_leave_no_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing, runner = NAMES[name], doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    finder = doctest.DocTestFinder(recurse=inspect.isclass(thing))
    for examples in finder.find(thing, name, globs={}):
        runner.run(examples)
    assert runner.tries and not runner.failures
    assert list(tmp_path.iterdir()) == [] and Path.cwd() == tmp_path


@pytest.mark.parametrize("name", FUNCTIONS | METHODS)
def test_each_argument_has_its_own_entry(name):
    function = (FUNCTIONS | METHODS)[name]
    arguments = [one for one in inspect.signature(function).parameters if one != "self"]
    assert sorted(documented_arguments(inspect.getdoc(function))) == sorted(arguments)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_says_what_it_returns_and_raises(name):
    docstring = inspect.getdoc(FUNCTIONS[name])
    assert "\nReturns:\n" in docstring
    assert "\nRaises:\n" in docstring or name.startswith("ednet_gym.tabular")


def test_an_environment_loads_no_heavy_library():
    code = """
import sys, gymnasium, ednet_gym
for family in ("Course", "Base", "Review"):
    env = gymnasium.make(f"EdNet/{family}-Weak-v0")
    env.reset(), env.step(1)
print(*{"scipy", "pandas", "pyarrow", "matplotlib", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
