"""The manual's settings. `make docs` builds it, and adds the leaderboards under boards/."""

import os
import re
from functools import cache, cached_property
from types import FunctionType
from typing import Any

from pygments.lexers import TextLexer
from sphinx.ext.autodoc.mock import mock
from sphinx.util.inspect import signature, stringify_signature

import ednet_gym
from ednet_gym.cli.describe import listing
from ednet_gym.core.tables import Table

project, release = "ednet-gym", ednet_gym.__version__
copyright = "The ednet-gym developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]

html_theme = "furo"
html_title = project
html_copy_source = False
html_show_sourcelink = False
html_static_path = ["_static"]
html_css_files = ["keyboard.css"]
html_js_files = ["keyboard.js"]

myst_enable_extensions = ["deflist"]
myst_heading_anchors = 3
highlight_language = "python"
default_role = "code"
copybutton_prompt_text = r">>> |\.\.\. ?"
copybutton_prompt_is_regexp = True

autodoc_member_order = "bysource"
autodoc_mock_imports = ["d3rlpy", "torch"]  # so that the site builds without them
autodoc_typehints = "none"
napoleon_attr_annotations = False  # the type of an array would fill a line
napoleon_use_ivar = True

REPOSITORY = os.environ.get("EDNET_GYM_REPOSITORY", "").rstrip("/")
MODULES = (ednet_gym, ednet_gym.networks, ednet_gym.ope, ednet_gym.tabular)
# The reference shows a class's documented members, unless their names begin with an underscore.
# A model also has the methods that every simulator must have, so we list the ones for users.
MODEL_MEMBERS = {
    "Course": [],
    "MDP": ["from_dataset"],
    "Review": ["schedule", "probabilities", "expected_gains"],
}
# Users construct these classes themselves. They get objects of the others from functions.
CONSTRUCTED_BY_USERS = {"Estimate", "QuestionEncoderFactory", "QuestionNetwork", "Tutor"}


def _ids() -> str:
    """Write the tables of ids.md."""
    tables = (
        Table("", ["Id", "What it is"], list(ids.items()), text_columns=2)
        for ids in listing().values()
    )
    headings = ("Environments", "Tasks", "Agents")
    return "".join(
        f"\n## {name}\n\n{table.markdown()}\n" for name, table in zip(headings, tables, strict=True)
    )


@cache
def _public_names() -> dict[str, Any]:
    """Find the public functions and classes. One that two modules export has its first name."""
    found: dict[str, Any] = {}
    for module in MODULES:
        for name in module.__all__:
            with mock(autodoc_mock_imports):
                thing = getattr(module, name)
            if callable(thing) and thing not in found.values():
                found[f"{module.__name__}.{name}"] = thing
    return found


def _members(cls: type) -> list[str]:
    """List the methods and properties of a class that have an entry in the reference."""
    if cls.__name__ in MODEL_MEMBERS:
        return MODEL_MEMBERS[cls.__name__]
    return [
        name
        for name, member in vars(cls).items()
        if not name.startswith("_")
        and isinstance(member, FunctionType | property | cached_property)
        and member.__doc__
    ]


def _reference() -> str:
    """Write the entries of reference.md."""
    text = ""
    for module in MODULES:
        directives = [] if module is ednet_gym else [f"automodule:: {module.__name__}"]
        for path, thing in _public_names().items():
            if path.rpartition(".")[0] != module.__name__:
                continue
            if isinstance(thing, type):
                members = ", ".join(_members(thing))
                options = f"\n   :members: {members}" if members else ""
                directives.append(f"autoclass:: {path}{options}")
            else:
                directives.append(f"autofunction:: {path}")
        text += f"\n## {module.__name__}\n"
        text += "".join(f"\n```{{eval-rst}}\n.. {directive}\n```\n" for directive in directives)
    return text


def _outside_link(link: re.Match[str]) -> str:
    """Point a link that leaves docs/ to a leaderboard's page, or else to the repository."""
    text, path = link.groups()
    if board := re.fullmatch(r"leaderboards/([\w-]+)/README\.md(#.*)?", path):
        return f'<a href="boards/{board[1]}.html">{text}</a>'
    return f"[{text}]({REPOSITORY}/blob/HEAD/{path})" if REPOSITORY else text


def _complete(app: Any, page: str, source: list[str]) -> None:
    """Redirect a page's outside links, and add the text that is generated for it."""
    generated = {"ids": _ids, "reference": _reference}.get(page, str)
    source[0] = re.sub(r"\[([^\]]+)\]\(\.\./([^)]+)\)", _outside_link, source[0]) + generated()


def _signature(
    app: Any, what: str, name: str, thing: Any, options: Any, shown: str | None, returns: Any
) -> tuple[str, None] | None:
    """Show a default that has no printable value as "...", and hide internal constructors."""
    if what == "class" and not issubclass(thing, Exception):
        if thing.__name__ not in CONSTRUCTED_BY_USERS:
            return "", None
        # Autodoc would show the arguments of `__new__`, which a mocked base class defines.
        arguments = signature(thing.__init__, bound_method=True)
        shown = stringify_signature(arguments, show_annotation=False, show_return_annotation=False)
    return (re.sub(r"<function \w+>|<factory>", "...", shown), None) if shown else None


@cache
def _link_targets() -> set[str]:
    """List everything that has an entry in the reference, methods included."""
    paths = set(_public_names())
    for path, thing in _public_names().items():
        if isinstance(thing, type):
            paths |= {f"{path}.{name}" for name in _members(thing)}
    return paths


def _link_names(app: Any, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    """Turn each public name that a docstring has in backquotes into a link."""
    own_class = name.rpartition(".")[0] if what == "method" else name
    arguments = re.findall(r"^:param (\w+):", "\n".join(lines), re.MULTILINE)

    def linked(quoted: re.Match[str]) -> str:
        word = quoted[1]
        for scope in (own_class, *(module.__name__ for module in MODULES)):
            if f"{scope}.{word}" in _link_targets() and word not in arguments:
                return f":py:obj:`{word} <{scope}.{word}>`"
        return quoted[0]

    lines[:] = [re.sub(r"`([\w.]+)`", linked, line) for line in lines]


def setup(app: Any) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", _complete)
    app.connect("autodoc-process-signature", _signature)
    app.connect("autodoc-process-docstring", _link_names, priority=600)  # after Napoleon
