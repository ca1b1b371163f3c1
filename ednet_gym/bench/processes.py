"""Running an agent's code in a child process, so that one which crashes or hangs fails alone.

Without a `Sandbox`, that code has the user's rights. Its replies are never trusted, so each is
checked here. The other end of the pipe is in `worker.py`.
"""

import json
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self, TypeAlias

import numpy as np

from ednet_gym.agents.registry import Agent
from ednet_gym.bench import watchdog
from ednet_gym.bench.sandbox import ENVIRONMENT, Sandbox
from ednet_gym.bench.worker import Reply
from ednet_gym.core.errors import EdNetError, require_whole
from ednet_gym.core.policies import Policy, checked_answers
from ednet_gym.core.simulator import Simulator
from ednet_gym.core.spaces import MAX_PAIRS
from ednet_gym.core.step import Step
from ednet_gym.core.tables import printable
from ednet_gym.core.types import Array
from ednet_gym.datasets.dataset import Dataset

MAX_CURVE_POINTS = 1000  # the most policies that one run may yield
_MAX_STEP = 2**53  # a larger number is not exact as a float
_STARTING_SECONDS = 300
_SECONDS_BETWEEN_LOOKS = 0.2
_MAX_LINE = 100_000  # bytes
_DEFAULT_ENVIRONMENT = {
    # Each run gets one thread, so that its result does not depend on how many run side by side.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",  # cached bytecode hides an edit made within the same second
}

Estimator: TypeAlias = Callable[[Dataset, Any], tuple[float | None, ...]]


class AgentError(Exception):
    """The code in a worker raised, died, ran out of time or gave a bad answer."""


class MissingModule(AgentError):
    """The code in a worker imports a module that is not installed."""


class MachineError(AgentError):
    """The process died, or ran out of time, memory or disk space. Its code may well be sound."""


class _Process:
    """A worker process with its watchdog. Any failure ends both, so no bad state is kept."""

    def __init__(self, sandbox: Sandbox | None) -> None:
        command = [sys.executable, "-P", "-m", "ednet_gym.bench.worker"]
        errors = None if sys.__stderr__ else subprocess.DEVNULL  # a shell's `2>&-` closes it
        if sandbox:
            command, environment, errors = sandbox.command(command), ENVIRONMENT, subprocess.PIPE
        else:
            import_path = os.pathsep.join(map(os.path.abspath, sys.path))
            environment = {**os.environ, "PYTHONPATH": import_path}
        # Both get their own session, so Ctrl-C does not reach them and only we end them.
        self._worker: Any = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=_DEFAULT_ENVIRONMENT | environment,
            start_new_session=True,
        )
        self._watchdog: Any = subprocess.Popen(
            [sys.executable, "-P", watchdog.__file__, str(self._worker.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if sandbox:
            threading.Thread(target=_relay, args=[self._worker.stderr], daemon=True).start()
        self._ending, self._ended = threading.Lock(), threading.Event()
        self.deadline = math.inf  # the `time.monotonic()` at which it will be ended
        self.allow(_STARTING_SECONDS)
        threading.Thread(target=self._keep_deadline, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return not self._ended.is_set() and self._worker.poll() is None

    def allow(self, seconds: float) -> None:
        """Set the time that the following calls may take, all together."""
        self._allowed = self._left = seconds

    def call(self, name: str, *arguments: Any) -> Reply:
        self.deadline = time.monotonic() + self._left
        try:
            with self.checking():
                pickle.dump((name, arguments), self._worker.stdin, pickle.HIGHEST_PROTOCOL)
                self._worker.stdin.flush()
                header, array = _receive(self._worker.stdout)
                if "error" in header:
                    raise _reported_error(header)
                if time.monotonic() >= self.deadline:
                    raise TimeoutError
                return header, array
        except (EOFError, OSError):
            if time.monotonic() >= self.deadline:
                raise MachineError(f"timed out after {self._allowed:g} s") from None
            raise MachineError(f"its process died with status {self._worker.returncode}") from None
        finally:
            self._left, self.deadline = self.deadline - time.monotonic(), math.inf

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Read a reply inside this block. If it is malformed, the process is ended."""
        try:
            yield
        except BaseException as error:
            if isinstance(error, EOFError):  # let it finish dying, to learn its own status
                with suppress(subprocess.TimeoutExpired):
                    self._worker.wait(1)
            self.end()
            if isinstance(error, ValueError | TypeError | LookupError | RecursionError):
                raise AgentError(f"its process gave a bad reply: {error}") from None
            raise

    def end(self) -> None:
        """End the worker and every process that it started. A call that is under way fails."""
        with self._ending:
            if not self._ended.is_set():
                self._ended.set()
                watchdog.end_family(self._worker.pid)
                self._watchdog.kill()
                self._watchdog.communicate()
                self._worker.wait()

    def close(self) -> None:
        self.end()
        for pipe in (self._worker.stdin, self._worker.stdout):
            with suppress(OSError):
                pipe.close()

    def _keep_deadline(self) -> None:
        while not self._ended.wait(_SECONDS_BETWEEN_LOOKS):
            if time.monotonic() >= self.deadline:
                self.end()


def _reported_error(header: Mapping[str, Any]) -> AgentError:
    message = str(header["error"])
    if header.get("machine_failed"):
        return MachineError(message)
    if header.get("lacks_module"):
        return MissingModule(message)
    return AgentError(message)


def _receive(replies: IO[bytes]) -> Reply:
    line = replies.readline(_MAX_LINE)
    if not line:
        raise EOFError
    header = dict(json.loads(line))
    if "shape" not in header:
        return header, None
    shape = header["shape"]
    is_sound = len(shape) <= 2 and all(type(size) is int and size >= 0 for size in shape)
    if not is_sound or math.prod(shape) > MAX_PAIRS:
        raise ValueError(f"an array of shape {shape!r:.100}")
    values = replies.read(8 * math.prod(shape))
    if len(values) < 8 * math.prod(shape):
        raise EOFError
    return header, np.frombuffer(values, np.float64).reshape(shape)


def _relay(output: IO[bytes]) -> None:
    """Copy a sandboxed worker's output, so that it never holds our terminal or log file."""
    with output:
        while line := output.readline(_MAX_LINE):
            if sys.stderr:
                print(printable(line.decode(errors="replace").rstrip()), file=sys.stderr)


class RemotePolicy(Policy):
    """Stands for a policy that is not a table. Such a policy stays in its worker's process."""

    def __init__(self, process: _Process, data: Dataset, header: Mapping[str, Any]) -> None:
        super().__init__(data.n_actions, header["observation"], bool(header["stateful"]))
        self._process = process

    def reset(self, count: int) -> None:
        self._process.call("reset", count)

    def choose(self, observations: Any, last: Step) -> Array:
        _, answers = self._process.call("choose", observations, last)
        with self._process.checking():
            return checked_answers(answers, len(last.actions), self.n_actions)

    def trace(self, model: Simulator, group: str, seed: int) -> Array:
        """Let the worker run the policy on the fixed students, and return the actions taken.

        This saves sending every observation through the pipe. It shows the true model to the
        worker, so retraining, which must hide the model, asks `choose` at each step instead.
        """
        _, actions = self._process.call("trace", model, group, seed)
        with self._process.checking():
            return np.asarray(actions).astype(np.min_scalar_type(-self.n_actions))


def _received_policy(
    process: _Process, agent: Agent, data: Dataset, header: Mapping[str, Any], table: Array | None
) -> Policy:
    if table is not None:
        return data.array_policy(table)
    kind = header["observation"]
    if kind not in (None, *data.observation_kinds) and not agent.knows_model:
        raise ValueError(f"only an agent that sets KNOWS_MODEL may observe {kind!r:.40}")
    return RemotePolicy(process, data, header)


def _require_next_step(earlier: list[int], step: object) -> None:
    if type(step) is not int or not 0 <= step <= _MAX_STEP:
        raise AgentError(f"train yielded step {step!r:.40}, and a step must be from 0 to 2**53.")
    if earlier and step <= earlier[-1]:
        raise AgentError(f"train yielded step {step} after step {earlier[-1]}. Steps must rise.")
    if len(earlier) == MAX_CURVE_POINTS:
        raise AgentError(
            f"train yielded more than {MAX_CURVE_POINTS:,} policies, which is the limit. Each one "
            "is scored, so about ten are best."
        )


class Worker:
    """Keeps one process alive for all of an agent's runs, since importing PyTorch is slow."""

    def __init__(self, sandbox: Sandbox | None = None) -> None:
        self._sandbox, self._lock = sandbox, threading.Lock()
        self._process: _Process | None = None
        self._serves: object = None
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def train(
        self,
        agent: Agent,
        data: Dataset,
        seed: int,
        timeout: float,
        params: Mapping[str, Any] | None = None,
        on_yield: Callable[[int, Policy], None] | None = None,
    ) -> tuple[Policy, float]:
        """Train the agent, and return its policy and the seconds that training took.

        If `train` is a generator, its last policy is returned. `on_yield` is called with each step
        and policy while training is paused, so the seconds do not include that call.

        A policy that is not a table stays in the worker, and answers until the next one replaces
        it. The time that its answers take counts toward `timeout`.
        """
        process = self._started(agent, timeout)

        def seconds_of(header: Mapping[str, Any]) -> float:
            if not 0 <= header["seconds"] <= timeout:
                raise ValueError("a time outside the limit")
            return float(header["seconds"])

        header, table = process.call("train", agent, data, seed, {**agent.params, **(params or {})})
        with process.checking():
            seconds = seconds_of(header)
            if not header.get("is_generator"):
                return _received_policy(process, agent, data, header, table), seconds

        steps: list[int] = []
        while True:
            header, table = process.call("next_policy")
            with process.checking():
                seconds += seconds_of(header)
                if "step" not in header:
                    break
                _require_next_step(steps, header["step"])
                steps.append(header["step"])
                policy = _received_policy(process, agent, data, header, table)
            if on_yield:
                on_yield(steps[-1], policy)
        if not steps:
            raise AgentError("train yielded nothing. It must yield (step, policy) at least once.")
        return policy, seconds

    def estimator(self, source: bytes, path: Path, timeout: float) -> Estimator:
        """Load a file's `estimate(data, policy)`. It gives value, low and high, or None for any."""
        process = self._started((source, path), timeout)
        process.call("load_estimator", source, path.absolute())
        sent: Dataset | None = None

        def estimate(data: Dataset, policy: Any) -> tuple[float | None, ...]:
            nonlocal sent
            process.allow(timeout)
            _, parts = process.call("estimate", None if data is sent else data, policy)
            sent = data
            with process.checking():
                triple = np.asarray(parts).reshape(3).tolist()
                return tuple(part if math.isfinite(part) else None for part in triple)

        return estimate

    def end_if_idle_for(self, seconds: float) -> None:
        """End the process unless it is used within this time. The next run starts a new one."""
        if self._process:
            self._process.deadline = time.monotonic() + seconds

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.close()

    def _started(self, serves: object, timeout: float) -> _Process:
        with self._lock:
            if self._is_closed:
                raise AgentError("its worker was stopped")
            if self._process and (self._serves != serves or not self._process.is_running):
                self._process.close()
                self._process = None
            if self._process is None:
                self._process, self._serves = _Process(self._sandbox), serves
            process = self._process
        process.allow(_STARTING_SECONDS)  # starting up does not count toward `timeout`
        try:
            process.call("start")
        except AgentError as error:
            raise EdNetError(f"A worker process could not start: {error}.") from None
        process.allow(timeout)
        return process


class Workers:
    """A pool of threads that each have a `Worker`. Leaving the `with` block stops all training."""

    def __init__(self, jobs: int = 1, sandbox: Sandbox | None = None) -> None:
        require_whole("jobs", jobs, 1)
        self._threads, self._sandbox = ThreadPoolExecutor(jobs), sandbox
        self._lock, self._is_closed = threading.Lock(), False
        self._by_thread: dict[int, Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._threads.submit(self.call, function, *arguments)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function(worker, *arguments)` with the worker of the calling thread."""
        with self._lock:
            if self._is_closed:
                raise AgentError("its worker was stopped")
            worker = self._by_thread.setdefault(threading.get_ident(), Worker(self._sandbox))
        return function(worker, *arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._is_closed = True
            for worker in self._by_thread.values():
                worker.close()
        self._threads.shutdown()
