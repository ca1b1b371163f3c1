"""The process in which an agent's or an estimator's code runs: `python -m ednet_gym.bench.worker`.

Its owner, in `processes.py`, sends requests. A request is the pickled name of a method of `_Server`
with its arguments. The code that runs here may be a stranger's, so a reply is never a pickle. It is
a line of JSON, followed by the bytes of an array if that line has a `shape`.
"""

import errno
import json
import math
import os
import pickle
import random
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from numbers import Integral, Real
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from ednet_gym.agents.loading import USER_FILE, beside, load_function
from ednet_gym.agents.registry import Agent
from ednet_gym.bench.snapshot import save_random_states, snapshot
from ednet_gym.core.errors import EdNetError, import_extra
from ednet_gym.core.policies import Policy, TablePolicy
from ednet_gym.core.simulator import Simulator
from ednet_gym.core.step import Step
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset
from ednet_gym.scoring.replay import record_traces
from ednet_gym.user_policies import as_policy

Reply: TypeAlias = tuple[dict[str, Any], Array | None]

_MAX_ERROR = 5000  # characters
_EXHAUSTED = {
    *(errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EMFILE),
    *(errno.ENFILE, errno.EAGAIN, errno.EIO),
}
# PyTorch and `threading` raise a RuntimeError, which we can recognize only by its text.
_EXHAUSTED_TEXTS = ("can't allocate memory", "out of memory", "bad_alloc", "can't start new thread")


class _Server:
    """Handles the owner's requests. Each request calls the public method that it names."""

    policy: Policy
    data: Dataset

    def __init__(self) -> None:
        self.path = Path()  # the file whose code is running
        self._training: Iterator[Any] = iter(())  # a `train` that is paused at a yield
        self._restorers: list[Callable[[], object]] = []
        self._imports = ExitStack()

    def start(self) -> Reply:
        return {}, None

    def train(self, agent: Agent, data: Dataset, seed: int, params: Mapping[str, Any]) -> Reply:
        """Call the agent's `train`. If it is a generator, the owner goes on with `next_policy`."""
        vars(self).pop("policy", None)  # frees the memory of the previous run
        self.path, self.data, self._restorers = agent.path, data, []
        if agent.extra:
            import_extra(agent.extra, agent.extra)  # hides what the import prints
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if agent.pickled:
            train = pickle.loads(agent.pickled)
        else:
            train = self._load(agent.source, agent.siblings, "train", "data, seed")
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        started = time.perf_counter()
        returned = train(data, seed, **params)
        reply: dict[str, Any] = {"seconds": time.perf_counter() - started}
        if isinstance(returned, Iterator):
            self._training = returned
            return reply | {"is_generator": True}, None
        return self._serve_policy(returned, reply)

    def next_policy(self) -> Reply:
        """Let `train` run to its next yield. A reply without a `step` means that it has ended."""
        for restore in self._restorers:  # scoring the previous policy may have drawn numbers
            restore()
        started = time.perf_counter()
        try:
            yielded = next(self._training)
        except StopIteration as end:
            if end.value is not None:
                raise EdNetError(
                    "train both yields and returns a value. Yield the final policy too, as "
                    "(step, policy), and return nothing."
                ) from None
            return {"seconds": time.perf_counter() - started}, None
        seconds, self._restorers = time.perf_counter() - started, save_random_states()
        step, policy = _step_and_policy(yielded)
        try:
            return self._serve_policy(snapshot(policy), {"seconds": seconds, "step": step})
        except EdNetError as error:
            raise EdNetError(f"At step {step}: {error}") from None

    def reset(self, count: int) -> Reply:
        self.policy.reset(count)
        return {}, None

    def choose(self, observations: Any, last: Step) -> Reply:
        return {}, self.policy.choose(observations, last)

    def trace(self, model: Simulator, group: str, seed: int) -> Reply:
        return {}, record_traces(self.policy, {group: model}, seed)[group]

    def load_estimator(self, source: bytes, path: Path) -> Reply:
        self.path = path
        self._estimator = self._load(source, False, "estimate", "data, policy")
        return {}, None

    def estimate(self, data: Dataset | None, policy: Any) -> Reply:
        """If `data` is None, use the last dataset again, so that what was fitted to it is kept."""
        if data is not None:
            self.data = data
        return {}, np.array(estimate_parts(self._estimator(self.data, policy)), dtype=float)

    def _serve_policy(self, given: Any, reply: dict[str, Any]) -> Reply:
        """Send a table whole. Any other policy stays here, and serves later requests."""
        self.policy = policy = as_policy(given, self.data)
        if isinstance(policy, TablePolicy):
            is_deterministic = np.count_nonzero(policy.table) == len(policy.table)
            return reply, policy.table.argmax(axis=1) if is_deterministic else policy.table
        return reply | {"observation": policy.observation, "stateful": policy.stateful}, None

    def _load(self, source: bytes, siblings: bool, name: str, signature: str) -> Any:
        self._imports.close()
        os.environ[USER_FILE] = str(self.path)
        if siblings:
            self._imports.enter_context(beside(self.path))
        else:  # the owner's import path may include that folder
            sys.path[:] = [entry for entry in sys.path if entry != str(self.path.parent)]
        return load_function(source, self.path, name, signature)


def _step_and_policy(yielded: Any) -> tuple[int, Any]:
    if not isinstance(yielded, tuple) or len(yielded) != 2:
        raise EdNetError(
            f"train must yield pairs (step, policy), and it yielded {type(yielded).__name__}."
        )
    step, policy = yielded
    if not isinstance(step, Integral) or isinstance(step, bool):
        raise EdNetError(
            "train must yield pairs (step, policy) in which the step is a whole number, and its "
            f"step was {step!r:.60}."
        )
    return int(step), policy


def estimate_parts(result: Any) -> tuple[Any, ...]:
    """Return `(value, low, high)`, given such a triple, a number, an `Estimate` or None."""
    if isinstance(result, tuple | list) and len(result) == 3:
        parts = tuple(result)
    elif hasattr(result, "low"):
        parts = (result.value, result.low, result.high)
    else:
        parts = (result, None, None)
    if not all(part is None or (isinstance(part, Real) and math.isfinite(part)) for part in parts):
        raise EdNetError(f"estimate must return a finite number or (value, low, high): {result!r}")
    return parts


def main() -> None:
    requests, replies = _take_pipes()
    server = _Server()
    while requests.peek(1):
        try:
            name, arguments = pickle.load(requests)
            _restore_output()
            header, array = getattr(server, name)(*arguments)
        except BaseException as error:
            header, array = {"error": _described(error, server.path)[:_MAX_ERROR]}, None
            header["lacks_module"] = any(
                isinstance(e, ImportError) for e in (error, error.__cause__)
            )
            header["machine_failed"] = _ran_out_of_resources(error)
        with suppress(AttributeError, OSError, ValueError):
            sys.stdout.flush()
        try:
            _send(replies, header, array)
        except OSError:  # the owner has died
            os._exit(1)


def _take_pipes() -> tuple[Any, IO[bytes]]:
    """Move the pipes off the standard streams, so that the agent cannot use them by accident."""
    pipes, nothing = (os.dup(0), os.dup(1)), os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)

    def let_go() -> None:
        """A forked child that held the pipes would hide the worker's death from its owner."""
        for pipe in pipes:
            os.dup2(nothing, pipe, inheritable=False)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=let_go)
    _restore_output()
    return os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb")


def _restore_output() -> None:
    """What an agent prints goes to standard error. An earlier run may have closed the streams."""
    os.dup2(2, 1)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None or getattr(stream, "closed", False):
            setattr(sys, name, os.fdopen(2, "w", 1, encoding="utf-8", closefd=False))


def _described(error: BaseException, path: Path) -> str:
    if isinstance(error, EdNetError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f" ({path.name}, line {f.lineno})" for f in frames if f.filename == str(path)]
    return f"{type(error).__name__}: {error}{lines[-1] if lines else ''}"


def _ran_out_of_resources(error: BaseException) -> bool:
    """Whether this error, or one that led to it, shows a lack of memory, disk space or the like."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    return any(
        isinstance(one, MemoryError)
        or (isinstance(one, OSError) and one.errno in _EXHAUSTED)
        or (isinstance(one, RuntimeError) and any(text in str(one) for text in _EXHAUSTED_TEXTS))
        for one in chain
    )


def _send(replies: IO[bytes], header: dict[str, Any], array: Array | None) -> None:
    if array is not None:
        header["shape"] = array.shape
    replies.write(json.dumps(header).encode() + b"\n")
    if array is not None:
        replies.write(array.astype(np.float64, copy=False).tobytes())
    replies.flush()


if __name__ == "__main__":
    main()
