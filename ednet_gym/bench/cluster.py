"""Training runs on a Dask cluster, with the same interface as the local `Workers`."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

from ednet_gym.bench.processes import Worker, Workers
from ednet_gym.core.errors import EdNetError, import_extra

# `submit(function, *arguments)` arranges for `function(worker, *arguments)` to be called.
Submit: TypeAlias = Callable[..., Future[Any]]

_FEWEST_QUEUED = 64  # a cluster that grows with its queue must see that work is waiting
_IDLE_SECONDS = 600  # an idle worker is then ended, in case its client was killed

# This lives on the cluster's machines, which may be serving other people's sweeps too.
_workers_by_sweep: dict[str, Workers] = {}


@contextmanager
def cluster(address: str) -> Iterator[tuple[Submit, int]]:
    """Connect to a scheduler. Give a way to submit calls, and how many to queue at once."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdNetError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    sweep, executor = uuid.uuid4().hex, client.get_executor(pure=False)
    with client:
        try:
            yield (
                lambda *call: executor.submit(_call, sweep, *call),
                max(_FEWEST_QUEUED, 2 * sum(client.nthreads().values())),
            )
        finally:
            with suppress(OSError):  # the cluster may be what failed
                client.run(_end, sweep, on_error="ignore")


def _call(sweep: str, function: Callable[..., Any], *arguments: Any) -> Any:
    def then_idle(worker: Worker) -> Any:
        try:
            return function(worker, *arguments)
        finally:
            worker.end_if_idle_for(_IDLE_SECONDS)

    return _workers_by_sweep.setdefault(sweep, Workers()).call(then_idle)


def _end(sweep: str) -> None:
    _workers_by_sweep.setdefault(sweep, Workers()).close()
