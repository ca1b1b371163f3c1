"""Reading `--param` and `--episodes`."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from ednet_gym.agents.registry import Agent
from ednet_gym.core.errors import EdNetError

_OPTION = re.compile(r"(?:(?P<agent>.+?):)??\s*(?P<name>[^\W\d]\w*)\s*=(?P<values>.*)", re.DOTALL)
# A value runs up to the next comma that is outside brackets and quotes.
_VALUE = re.compile(r"""(?:\([^()]*\)|\[[^][]*\]|"[^"]*"|'[^']*'|[^,])+""")
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def parse_params(
    options: Sequence[str], agents: Sequence[Agent]
) -> dict[str, dict[str, list[object]]]:
    """Return each agent's grid. An option that names no agent goes to all that can take it."""
    grids: dict[str, dict[str, list[object]]] = {}
    for option in options:
        parts = _OPTION.fullmatch(option)
        if not parts:
            raise EdNetError(f"Cannot read --param {option!r}. Write alpha=0.1,1 or cql:alpha=1.")
        name, texts = parts["name"], map(str.strip, _VALUE.findall(parts["values"]))
        values = [_value(text) for text in texts if text]
        # If no agent takes it, give it to the first, whose error lists the parameters it has.
        takers = [agent.name for agent in agents if agent.takes(name)] or [agents[0].name]
        for agent in [parts["agent"]] if parts["agent"] else takers:
            if name in grids.setdefault(agent, {}):
                raise EdNetError(f"--param gives {name} twice. List its values once: {name}=1,2.")
            grids[agent][name] = values
    names = [agent.name for agent in agents]
    for agent in grids.keys() - names:
        raise EdNetError(f"--param names {agent!r}, but the agents are: {', '.join(names)}.")
    return grids


def parse_episodes(text: str | None) -> list[int] | None:
    if text is None:
        return None
    with suppress(ValueError):
        if not re.search(r",0\d\d", text):  # 1,000 would be read as the two sizes 1 and 0
            return [int(size) for size in text.split(",")]
    raise EdNetError(
        f"Cannot read --episodes {text!r}. Commas separate whole numbers, as in 100,1000."
    )


def _value(text: str) -> object:
    """Read numbers, truth values, tuples and quoted text as Python does. The rest is text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    for read in (int, float, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return read(text)
    return text
