"""The look that all figures share."""

import io
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import write_files

# Okabe and Ito's palette, which colorblind readers can tell apart. Dashes and markers differ too.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
_DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Let a notebook show the figure, which it otherwise does only for pyplot's."""
        return png(self)


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Figure, Any]:
    """Make a figure and a flat array of its axes. It avoids pyplot, so no window opens."""
    figure = _NotebookFigure(figsize=(width, height), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLORS[number % len(COLORS)], "linestyle": _DASHES[number % len(_DASHES)]}


def literal(text: str) -> str:
    """Escape a label. Matplotlib would typeset $...$, and hide a label that starts with _."""
    # A long label loses its middle, since the names of an agent's settings differ at their ends.
    shown = text if len(text) <= 48 else f"{text[:20]}…{text[-27:]}"
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")


def png(figure: Figure, description: str = "") -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format="png", metadata={"Software": None, "Description": description})
    return out.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("pdf", "svg", "png"):
        raise EdNetError(f"Cannot tell the format of {path}: end it in .pdf, .svg or .png.")
    out = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # conferences refuse the default, Type 3 fonts
        figure.savefig(out, format=kind, dpi=200)
    write_files({path: out.getvalue()})
