"""Loading and saving datasets. A file holds the arrays, and a JSON header with a checksum."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ednet_gym.core.errors import EdNetError
from ednet_gym.core.files import write_files
from ednet_gym.core.formats import content_hash, pack_arrays, read_arrays
from ednet_gym.core.registry import SUITES, task_or_file
from ednet_gym.core.types import StrPath
from ednet_gym.datasets.dataset import MAX_STEPS, Dataset
from ednet_gym.datasets.states import TabularDataset

FORMAT_VERSION = 3
_MAX_BYTES = 72 * MAX_STEPS
_REMEDY = "Copy it again, or make it again with load_dataset or collect, and save it."


def load_dataset(
    task: StrPath, seed: int = 0, *, episodes: int | None = None, model: StrPath | None = None
) -> Any:
    """Load a task's dataset, or a file written by `Dataset.save`.

    Args:
        task: The id of a task, such as "review-cram-v0", or the path of a saved dataset. With
            `model`, it is a kind of task, such as "random" or "logged". Only "logged" holds real
            students' steps, and the model must have been built with `trajectories=True` for it.
            All other tasks are simulated.
        seed: The same seed always gives the same dataset. The leaderboards score the seeds 0 to
            4, so tune your method on seeds from 100 up.
        episodes: The number of episodes, if you want another number than the task's own. A
            smaller dataset is a subset of a larger one.
        model: A folder written by `build`, to get a task on your own model.

    Returns:
        The `Dataset`.

    Raises:
        EdNetError: There is no such task or file, or the file is damaged.

    Example:
        >>> import ednet_gym
        >>> ednet_gym.load_dataset("base-random-v0", seed=100, episodes=10)
        Dataset('base-random-v0', 10 episodes, 2000 steps, exact propensities)
    """
    found = task_or_file(task, model)
    if not isinstance(found, Path):
        return found.dataset(seed, episodes)
    if (seed, episodes, model) != (0, None, None):
        raise EdNetError("A saved dataset opens whole: it takes no seed, episodes or model.")
    return read_dataset(found)


def write_dataset(data: Dataset, path: Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "checksum": content_hash(data.settings, data.fingerprint),
        "kind": data.kind,
        **data.settings,
    }
    write_files({path: pack_arrays({"header": np.array(json.dumps(header)), **data.arrays})})


def read_dataset(path: Path) -> Dataset:
    try:
        arrays: dict[str, Any] = read_arrays(path, _MAX_BYTES)
    except EdNetError as error:
        raise EdNetError(f"{error} {_REMEDY}") from None
    kinds = {suite.dataset_type.kind: suite.dataset_type for suite in SUITES.values()}
    try:
        settings = json.loads(arrays.pop("header").item())
        version, checksum = settings.pop("format_version"), settings.pop("checksum")
        kind = settings.pop("kind", TabularDataset.kind)  # versions 1 and 2 had no other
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
    if isinstance(data, TabularDataset) and "run_part" in data.features:
        # Earlier releases let a Course take this option, which did nothing there.
        options = {name: v for name, v in data.model_options.items() if name != "unavailable"}
        return replace(data, model_options=options)
    return data
