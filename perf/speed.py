"""Every speed figure, as Markdown: python -m perf.speed [--work DIR] [PART...]"""

import argparse
from collections.abc import Callable
from pathlib import Path

from perf import benchmarking, building, review, solving, stepping, tutoring


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/synthetic"), help="for the logs")
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    parts: dict[str, Callable[[], None]] = {
        "stepping": stepping.stepping,
        "vector": stepping.vector,
        "review": review.review,
        "benchmark": benchmarking.benchmarking,
        "startup": stepping.startup,
        "scoring": solving.scoring,
        "solving": solving.solving,
        "tutoring": tutoring.tutoring,
        "building": lambda: building.building(arguments.work),
        "full-size": lambda: building.full_size(arguments.work),
        "full-size-use": lambda: building.full_size_use(arguments.work),
    }
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(parts)}")
    print("| Work | Ours | Peer | Ratio |\n|---|--:|---|--:|")
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
