"""Describes an agent that is given as a built-in id, a file or a function.

A file is only parsed here. None of its code runs.
"""

import ast
import inspect
import io
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from ednet_gym.core.errors import EdNetError, id_or_path, missing_extra
from ednet_gym.core.suite import SUITES, Suite
from ednet_gym.core.types import StrPath

UNDECLARED = "not declared"
_LITERALS = (int, float, bool, str, tuple, list)


@dataclass(frozen=True, kw_only=True)
class Agent:
    """A function `train(data, seed, **params)`, in a form that another process can run."""

    name: str
    path: Path  # its file, or where a function was defined
    source: bytes  # the file's bytes, or bytes that change when a function's code or values do
    params: Mapping[str, Any] = field(default_factory=dict)  # a run may override these
    description: str = ""
    tuning_budget: str
    knows_model: bool
    keywords: Collection[str] | None  # the keywords of `train`, or None if it may take any
    defaults: Mapping[str, Any] = field(compare=False)  # only the ones written as literals
    built_in: str | None = None  # its id, if it is built in
    extra: str | None = None  # the optional dependency that a built-in agent needs
    siblings: bool = False  # whether it may import the files beside it
    pickled: bytes | None = None  # the function, pickled at the moment when it was given

    def takes(self, keyword: str) -> bool:
        return self.keywords is None or keyword in self.keywords


def find_agent(given: StrPath, suite: Suite) -> Agent:
    """Find a built-in agent, with its hyperparameters for this suite, or read an agent's file."""
    homes = [other.title for other in SUITES.values() if given in other.agents]
    if homes and given not in suite.agents:
        raise EdNetError(
            f"The agent {given!r} runs on {' and '.join(homes)}, and not on {suite.title}, whose "
            f"agents are: {', '.join(suite.agents)}."
        )
    found = id_or_path("agent", given, suite.agents)
    if isinstance(found, Path):
        return replace(read_agent(found, found.stem), siblings=True)
    extra = suite.agents[found].extra
    if extra and find_spec(extra) is None:
        raise missing_extra(extra, extra)
    return builtin_agent(found, suite)


def builtin_agent(name: str, suite: Suite) -> Agent:
    listed = suite.agents[name]
    agent = read_agent(listed.path, name, listed.params)
    budget = listed.tuning_budget or agent.tuning_budget
    return replace(agent, built_in=name, extra=listed.extra, tuning_budget=budget)


def read_agent(path: Path, name: str, params: Mapping[str, Any] | None = None) -> Agent:
    if not path.is_file():
        raise EdNetError(f"{path} is not a file. Give a Python file with train(data, seed).")
    source = path.read_bytes()
    try:
        tree = ast.parse(source, filename=str(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise EdNetError(f"{path} is not valid Python: {error}.") from error
    constants, (keywords, defaults) = _constants(tree), _signature(tree)
    return Agent(
        name=name,
        path=path.absolute(),
        source=source,
        params=dict(params or {}),
        description=(ast.get_docstring(tree) or "").partition("\n")[0],
        tuning_budget=str(constants.get("TUNING_BUDGET", UNDECLARED)),
        knows_model=constants.get("KNOWS_MODEL") is True,
        keywords=keywords,
        defaults=defaults,
    )


def function_agent(name: str, train: Callable[..., Any]) -> Agent:
    description = io.BytesIO()
    try:
        pickled = cloudpickle.dumps(train)
        _Describer(description).dump(train)
    except Exception as error:
        raise EdNetError(
            f"The agent {name!r} cannot be sent to the process that trains it: {error}. Create "
            "what cannot be pickled inside the function, or put the agent in a file."
        ) from error
    inner = getattr(train, "func", train)  # the function within a functools.partial
    code, home = getattr(inner, "__code__", None), getattr(inner, "__module__", "__main__")
    if home != "__main__":  # it was pickled as a name, and the worker will import its file
        with suppress(KeyError, AttributeError, OSError):
            description.write(Path(sys.modules[home].__file__ or "").read_bytes())
    parameters = list(inspect.signature(train).parameters.values())
    takes_any = any(p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters)
    return Agent(
        name=name,
        path=Path(code.co_filename if code else name),
        source=description.getvalue(),
        tuning_budget=str(getattr(inner, "TUNING_BUDGET", UNDECLARED)),
        knows_model=getattr(inner, "KNOWS_MODEL", False) is True,
        keywords=None if takes_any else [p.name for p in parameters[2:]],
        defaults={p.name: p.default for p in parameters if type(p.default) in _LITERALS},
        pickled=pickled,
    )


def _constants(tree: ast.Module) -> dict[str, object]:
    return {
        target.id: node.value.value
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name)
    }


def _signature(tree: ast.Module) -> tuple[list[str] | None, dict[str, object]]:
    """Return the keywords of `train` after `data` and `seed`, and their literal defaults."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    train = functions.get("train")
    if train is None:
        return None, {}
    takes, defaults = train.args, {}
    positional = [*takes.posonlyargs, *takes.args]
    names = [argument.arg for argument in (*positional, *takes.kwonlyargs)]
    required = [None] * (len(positional) - len(takes.defaults))
    nodes = [*required, *takes.defaults, *takes.kw_defaults]  # each argument's default, or None
    for name, node in zip(names[2:], nodes[2:], strict=True):
        if node:
            with suppress(ValueError, TypeError):  # the default is not a literal
                defaults[name] = ast.literal_eval(node)
    takes_any = takes.kwarg or takes.vararg or train.decorator_list
    return None if takes_any else names[2:], defaults


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a function so that the same code gives the same bytes in any process.

    It leaves out a notebook cell's file name, the line numbers, and the random id that cloudpickle
    gives a class. The bytes are hashed to recognize an agent, and are never unpickled.
    """

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars, value.co_argcount)
            return str, (), (value.co_code, value.co_exceptiontable, value.co_consts, names)
        if isinstance(value, type) and value.__module__ == "__main__":
            ignored = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")
            members = {name: part for name, part in vars(value).items() if name not in ignored}
            return str, (), (value.__qualname__, value.__bases__, members)
        return super().reducer_override(value)
