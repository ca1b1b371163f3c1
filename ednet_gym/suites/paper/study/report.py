"""Writes the study as one self-contained page, with its numbers and figures beside it."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ednet_gym.core.errors import EdNetError, option
from ednet_gym.core.files import locked, require_folder, require_ours, write_ours
from ednet_gym.core.formats import json_text
from ednet_gym.core.pages import render
from ednet_gym.suites.paper.study import tables as study_tables
from ednet_gym.suites.paper.study.figures import FIGURES, study_figures
from ednet_gym.suites.paper.study.findings import (
    caveats,
    feature_name,
    further_findings,
    main_findings,
)

_FILES = ("index.html", "results.json", *(f"figures/{name}.png" for name in FIGURES))


def require_room(out: Path, force: bool) -> None:
    """An earlier report is replaced only with `force`, and anyone else's file never is."""
    require_folder(out / "figures")
    require_ours(out, _FILES)
    if not force and any((out / name).exists() for name in _FILES):
        raise EdNetError(
            f"{out} already holds a report. Choose another folder, or pass {option('force')}."
        )


def write_study(results: Mapping[str, Any], out: Path, force: bool = False) -> None:
    wide, stacked = study_figures(results, stacked=False), study_figures(results, stacked=True)
    page = render(
        "ednet_gym.suites.paper.study",
        "study.html",
        results=results,
        caveats=caveats(results),
        main_findings=main_findings(results),
        further_findings=further_findings(results),
        feature_name=feature_name,
        tables=study_tables,
        figures={name: (_address(wide[name]), _address(stacked[name])) for name in wide},
    )
    figures = {f"figures/{name}.png": image for name, image in wide.items()}
    with locked(out):
        require_room(out, force)
        write_ours(out, {"index.html": page, "results.json": json_text(results), **figures})
        # Delete figures left from an earlier report. Other files stay, since a model may be here.
        for name in _FILES[2:]:
            if name not in figures:
                (out / name).unlink(missing_ok=True)


def _address(image: bytes) -> str:
    return f"data:image/png;base64,{b64encode(image).decode()}"
