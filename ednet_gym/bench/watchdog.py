"""A script that ends a worker and all that it started, once its own input closes.

The worker's owner holds the other end of that input, so it closes even if the owner is killed. This
is a process of its own because a thread in a busy worker might never get to run. It imports little,
so that it starts at once.
"""

import os
import signal
import sys
from contextlib import suppress


def end_family(leader: int) -> None:
    import psutil

    family = []
    with suppress(psutil.Error):
        worker = psutil.Process(leader)
        family = [worker, *worker.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    if hasattr(os, "killpg"):  # an orphan is nobody's child, but it stays in the process group
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    end_family(int(sys.argv[1]))
