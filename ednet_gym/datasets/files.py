"""Reading and writing a dataset's file. It holds the arrays, and a JSON header with a checksum."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import write_files
from ednet_gym.core.formats import content_hash, pack_arrays, read_arrays
from ednet_gym.core.suite import SUITES

if TYPE_CHECKING:
    from ednet_gym.datasets.dataset import Dataset

FORMAT_VERSION = 3
MAX_STEPS = 100_000_000  # in one dataset
TABULAR = "tabular"  # the only kind of dataset in format versions 1 and 2
_MAX_BYTES = 72 * MAX_STEPS
_REMEDY = "Copy it again, or make it again with load_dataset or collect, and save it."


def write_dataset(data: "Dataset", path: Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "checksum": content_hash(data._settings, data.fingerprint),
        "kind": data._kind,
        **data._settings,
    }
    write_files({path: pack_arrays({"header": np.array(json.dumps(header)), **data._arrays})})


def read_dataset(path: Path) -> "Dataset":
    try:
        arrays: dict[str, Any] = read_arrays(path, _MAX_BYTES)
    except EdNetError as error:
        raise EdNetError(f"{error} {_REMEDY}") from None
    kinds = {suite.dataset_type._kind: suite.dataset_type for suite in SUITES.values()}
    try:
        settings = json.loads(arrays.pop("header").item())
        version, checksum = settings.pop("format_version"), settings.pop("checksum")
        kind = settings.pop("kind", TABULAR)
        if version not in range(1, FORMAT_VERSION + 1) or kind not in kinds:
            raise EdNetError(
                f"it has format version {version!r} and kind {kind!r}; upgrade ednet-gym"
            )
        data = kinds[kind](**arrays, **settings)
        is_whole = checksum == content_hash(settings, data.fingerprint)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise EdNetError(f"{path} is not a dataset that this release reads: {error}.") from error
    if not is_whole:
        raise EdNetError(f"{path} is damaged: it does not match its checksum. {_REMEDY}")
    if kind == TABULAR and "run_part" in data.features:
        # Earlier releases let a Course take this option, which did nothing there.
        options = {name: v for name, v in data.model_options.items() if name != "unavailable"}
        return replace(data, model_options=options)
    return data
