"""Where one score stands among others. Equal scores share a rank."""

from collections.abc import Mapping
from dataclasses import dataclass

from ednet_gym.scoring.statistics import TIE, Interval


@dataclass(frozen=True)
class Place:
    rank: int
    of: int
    not_separated: list[str]  # the rivals whose intervals overlap this one's, the best first


def place_among(score: Interval, rivals: Mapping[str, Interval]) -> Place:
    names = sorted(rivals, key=lambda name: (-round(rivals[name].value, 6), name))
    return Place(
        rank=1 + sum(rival.value > score.value + TIE for rival in rivals.values()),
        of=1 + len(rivals),
        not_separated=[name for name in names if _overlap(score, rivals[name])],
    )


def _overlap(first: Interval, second: Interval) -> bool:
    return max(first.low, second.low) <= min(first.high, second.high) + TIE
