"""The process in which agents train: requests on standard input, replies on standard output."""

import contextlib
import os
import pickle
import queue
import random
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import IO, Any

import numpy as np

from ednet_gym._types import Array
from ednet_gym.agents.loading import beside, load_function
from ednet_gym.errors import EdNetError
from ednet_gym.extras import import_extra
from ednet_gym.mdp.policies import policy_table
from ednet_gym.offline.dataset import Dataset


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # An agent that prints or reads must not touch the two pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    reply: Any = "ready"
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        reply = _train(*inbox.get())
        sys.stdout.flush()


def _listen(requests: IO[bytes], inbox: "queue.Queue[Any]") -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)  # the parent is gone, even if an agent is still training


def _train(
    source: bytes, path: Path, siblings: bool, data: Dataset, seed: int
) -> tuple[Array, float, dict[str, str]] | str:
    """The fields of a `Trained`, or what went wrong."""
    try:
        if b"d3rlpy" in source:
            with contextlib.suppress(EdNetError):
                import_extra("d3rlpy", "d3rlpy")  # quietly, before the agent does
        random.seed(seed)
        np.random.seed(seed % 2**32)
        with contextlib.ExitStack() as stack:
            imported = stack.enter_context(beside(path)) if siblings else {}
            train = load_function(source, path, "train", "data, seed")
            start = time.perf_counter()
            policy = train(data, seed)
            seconds = time.perf_counter() - start
            table = policy_table(policy, data)
        return _compact(table), seconds, imported
    except EdNetError as error:
        return str(error)
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" ({path.name}, line {f.lineno})" for f in frames if f.filename == str(path)]
        return f"{type(error).__name__}: {error}{lines[-1] if lines else ''}"


def _compact(table: Array) -> Array:
    """The form in which policies are stored and scored."""
    if np.count_nonzero(table) == len(table):
        actions: Array = table.argmax(axis=1).astype(np.int32)
        return actions
    return table.astype(np.float32)


if __name__ == "__main__":
    main()
