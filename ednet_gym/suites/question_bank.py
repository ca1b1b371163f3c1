"""A model's questions, as its folder stores them and as a tutor serves them by part and level.

An item is an index into the catalog. A slot is one part at one level. Slots are numbered as the
Course's actions are: `LEVELS * (part - 1) + (level - 1)`.
"""

from collections.abc import Mapping

import numpy as np

from ednet_gym.core.actions import LEVELS
from ednet_gym.core.errors import EdNetError
from ednet_gym.core.formats import pack_texts, unpack_texts
from ednet_gym.core.model_folder import ModelFolder
from ednet_gym.core.types import Array
from ednet_gym.logs import Catalog, part_labels
from ednet_gym.suites.guide import Advice, History, Request

# These name groups of arrays in a model's folder.
QUESTIONS = "questions"
LEARNED = "learned"  # the averages that some of the paper's features compare a student with

OWN_POLICY = "Your own policy chose this question."
_EXPLORING = "This question was chosen at random, to learn what works."


def question_arrays(catalog: Catalog, levels: Array) -> dict[str, Array]:
    """Make the arrays to store. `levels` gives each question's level, from 1 to 4."""
    return {
        "ids": pack_texts(catalog.item_ids),
        "parts": catalog.item_parts.astype(np.int16),
        "levels": np.where(catalog.is_lecture, 0, levels).astype(np.int8),
        "part_names": pack_texts(catalog.part_names),
    }


def read_questions(arrays: Mapping[str, Array]) -> tuple[Catalog, Array]:
    """Restore the catalog and the levels that `question_arrays` stored."""
    catalog = Catalog(
        item_ids=np.array(unpack_texts(arrays["ids"]), dtype=object),
        item_parts=arrays["parts"],
        is_lecture=arrays["levels"] == 0,
        part_names=tuple(unpack_texts(arrays["part_names"])),
    )
    return catalog, arrays["levels"]


def slots_of(catalog: Catalog, levels: Array) -> Array:
    """Each item's slot, or -1 for a lecture."""
    slots = LEVELS * (catalog.item_parts.astype(np.int64) - 1) + (levels - 1)
    return np.where(catalog.is_lecture, -1, slots)


class QuestionBank:
    """A model's questions, sorted into slots."""

    def __init__(self, folder: ModelFolder) -> None:
        if not folder.has(QUESTIONS):
            raise EdNetError(
                f"The model in {folder.path} was built by an earlier release, which did not store "
                "what the tutor needs. Rebuild it from the same logs with `ednet-gym build`."
            )
        self.catalog, levels = read_questions(folder.arrays(QUESTIONS))
        self.part_labels = part_labels(self.catalog).tolist()  # one for each item
        self.slots = slots_of(self.catalog, levels)
        self.items: list[list[int]] = [[] for _ in range(LEVELS * self.catalog.n_parts)]
        for item in np.flatnonzero(self.slots >= 0).tolist():
            self.items[self.slots[item]].append(item)
        # How many questions each part (rows) has at each level.
        self.sizes = np.array([len(items) for items in self.items]).reshape(-1, LEVELS)

    def advice(self, item: int, p_correct: float, propensity: float, reason: str) -> Advice:
        question_id, level = self.catalog.item_ids[item], int(self.slots[item]) % LEVELS + 1
        part = self.part_labels[item]
        return Advice(question_id, part, level, float(p_correct), float(propensity), reason)


class Worksheet:
    """Hands out one student's next questions, so that none of them comes twice."""

    def __init__(self, bank: QuestionBank, history: History, request: Request) -> None:
        self._bank, self._request = bank, request
        self._last_seen = {item: step for step, item in enumerate(history.items.tolist())}
        self._served: set[int] = set()
        self.available = bank.sizes.ravel() > 0  # the slots that still have a question

    def onto_available(self, weights: Array) -> Array:
        """Move each slot's weight to the nearest level of its part that still has a question.

        The easier level wins a tie. If the part has no question left, its weight is lost.
        """
        levels = np.arange(LEVELS)
        distances = np.abs(levels[:, None] - levels)
        nearest = np.where(self.available.reshape(-1, 1, LEVELS), distances, LEVELS).argmin(axis=2)
        slots = nearest + LEVELS * np.arange(len(nearest))[:, None]
        return np.bincount(slots.ravel(), weights, len(weights)) * self.available

    def draw(self, weights: Array, allowed: Array, reason: str) -> tuple[int, float, str]:
        """Draw a slot by its weight or, when exploring, uniformly from those that are allowed.

        Returns a question from that slot, the slot's propensity, and the reason for the choice.
        """
        explore, random = self._request.explore, self._request.random
        preferred, uniform = weights / weights.sum(), allowed / np.count_nonzero(allowed)
        probabilities = preferred
        if random.random() < explore:
            probabilities, reason = uniform, _EXPLORING
        totals = probabilities.cumsum()
        slot = int(totals.searchsorted(random.random() * totals[-1], side="right"))
        # Either way of choosing could have given this slot.
        propensity = explore * uniform[slot] + (1 - explore) * preferred[slot]
        return self._take(slot), propensity, reason

    def _take(self, slot: int) -> int:
        """Take the slot's first unseen question, or else the one that was seen longest ago."""
        items = self._bank.items[slot]
        unseen = (i for i in items if i not in self._last_seen and i not in self._served)
        item = next(unseen, None)
        if item is None:
            item = min(set(items) - self._served, key=self._last_seen.__getitem__)
        self._served.add(item)
        self.available[slot] = not self._served.issuperset(items)
        return item
