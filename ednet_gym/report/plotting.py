"""The look that all figures share."""

import io
from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which colorblind readers can tell apart. Dashes and markers differ too.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
_DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")


def panels(rows: int, columns: int, width: float, height: float, **options: Any) -> Any:
    """A figure and a flat array of its axes. No pyplot, so no window and no global state."""
    figure = Figure(figsize=(width, height), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLORS[number % len(COLORS)], "linestyle": _DASHES[number % len(_DASHES)]}


def literal(text: str) -> str:
    """Matplotlib would typeset text between dollar signs, and hide a label that starts with _."""
    shown = text if len(text) <= 40 else text[:39] + "…"
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")


def png(figure: Figure, description: str = "") -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format="png", metadata={"Software": None, "Description": description})
    return out.getvalue()
