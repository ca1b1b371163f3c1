"""Many runs, on local processes or a Dask cluster, keeping each as it finishes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

from ednet_gym._types import Progress, no_progress
from ednet_gym.bench.isolation import stop_workers
from ednet_gym.bench.runs import Result, Run, execute, keep, recall
from ednet_gym.errors import EdNetError, require_whole
from ednet_gym.extras import import_extra


def sweep(
    runs: Sequence[Run],
    *,
    jobs: int = 1,
    dask: str | None = None,
    kept: Path | None = None,
    progress: Progress = no_progress,
    on_result: Callable[[Result], None] | None = None,
) -> list[Result]:
    """Results in the order of `runs`. Runs found in the folder `kept` are not trained again."""
    paths = [run.path_in(kept) if kept else None for run in runs]
    with _dask_executor(dask) if dask else local_executor(jobs) as executor:
        futures = {
            executor.submit(execute, run, recall(path, run) if path else None): path
            for run, path in zip(runs, paths, strict=True)
        }
        progress("Running", 0, len(runs))
        for done, future in enumerate(as_completed(futures), start=1):
            result, path = future.result(), futures[future]
            if path and result.trained and not result.record["resumed"]:
                keep(path, result.trained)
            if on_result:
                on_result(result)
            progress("Running", done, len(runs))
        return [future.result() for future in futures]


@contextmanager
def local_executor(jobs: int) -> Iterator[Executor]:
    """Each thread waits on a process of its own, where the agent trains."""
    require_whole("jobs", jobs, 1)
    executor = ThreadPoolExecutor(jobs)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        stop_workers()
        executor.shutdown()
        stop_workers()  # any that a thread started in between


@contextmanager
def _dask_executor(address: str) -> Iterator[Executor]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EdNetError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
        client.run(stop_workers, only_idle=True)
