"""One small network that scores every question's row."""

from __future__ import annotations  # the docs are built with a stand-in for torch

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from ednet_gym.core.errors import EdNetError, import_extra, require_whole
from ednet_gym.core.types import Array

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "d3rlpy")

_ROWS_AT_ONCE = 4096  # so that the layers' outputs stay in the processor's cache


class QuestionNetwork(torch.nn.Module):  # type: ignore[misc]
    """A network that gives each question a number, such as a Q-value or a logit.

    It uses the same weights for every question. A question's inputs are its row of the observation,
    the mean of all the rows, and a learned embedding of the question. The network assumes nothing
    about the order of the questions or of the columns.

    Args:
        questions: The number of questions, which is `data.n_actions`.
        hidden: The widths of the hidden layers.
        embedding: The length of each question's learned embedding.
        columns: The number of columns in each question's row of the observation.

    Raises:
        EdNetError: A size is not a whole number above 0, or there is no hidden layer.

    Example:
        >>> import torch, ednet_gym
        >>> from ednet_gym.networks import QuestionNetwork
        >>> data = ednet_gym.load_dataset("review-narrow-v0", seed=100)
        >>> network = QuestionNetwork(data.n_actions)
        >>> tuple(network(torch.tensor(data.batch([0, 1, 2]).observations)).shape)
        (3, 40)
    """

    def __init__(
        self, questions: int, hidden: Sequence[int] = (32, 16), embedding: int = 2, columns: int = 7
    ) -> None:
        super().__init__()
        if not isinstance(hidden, Sequence) or not hidden:
            raise EdNetError(f"hidden must list one or more widths, not {hidden!r:.100}.")
        sizes = [("questions", questions), ("embedding", embedding), ("columns", columns)]
        for name, size in (*sizes, *(("A width in hidden", width) for width in hidden)):
            require_whole(name, size, 1)
        self.shape = (questions, columns)
        # The embeddings start equal, so questions come to differ only where the data show it.
        self.embeddings = torch.nn.Parameter(torch.zeros(questions, embedding))
        widths = pairwise((2 * columns + embedding, *hidden, 1))
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in widths)

    def forward(
        self, observations: torch.Tensor, actions: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Score every question, or only one for each observation, which is much cheaper.

        Args:
            observations: A tensor of observations, of the kind "questions" or "flat".
            actions: The question to score in each observation. By default all are scored.

        Returns:
            A tensor of shape `(batch, questions)`, or of shape `(batch,)` if `actions` are given.

        Raises:
            EdNetError: The observations or the actions have another shape.

        Example:
            >>> import torch
            >>> from ednet_gym.networks import QuestionNetwork
            >>> tuple(QuestionNetwork(40)(torch.zeros(2, 40, 7), torch.tensor([0, 39])).shape)
            (2,)
        """
        questions, columns = self.shape
        if not torch.jit.is_tracing():  # an exported network cannot run these checks
            self._check_shapes(observations, actions)
            most = max(1, _ROWS_AT_ONCE // questions)
            if actions is None and len(observations) > most and not torch.is_grad_enabled():
                return torch.cat([self(part) for part in observations.split(most)])
        # The layout is (inputs, batch, questions), which is faster when there are so few inputs.
        rows = observations.reshape(-1, questions, columns).permute(2, 0, 1).contiguous()
        means, embeddings = rows.mean(dim=2, keepdim=True), self.embeddings.T[:, None]
        if actions is not None:
            rows = rows[:, torch.arange(rows.shape[1]), actions, None]
            embeddings = self.embeddings[actions].T[..., None]
        inputs = (rows, means.expand_as(rows), embeddings.expand(-1, rows.shape[1], -1))
        values = torch.cat(inputs).flatten(1)
        for depth, layer in enumerate(self.layers):
            values = layer.bias[:, None].addmm(layer.weight, values.relu_() if depth else values)
        return values.view(-1, questions) if actions is None else values[0]

    def greedy(self, observations: Array) -> Array:
        """Choose the question with the highest number. You can use this method as a policy.

        Args:
            observations: A NumPy array of observations, of the kind "questions" or "flat".

        Returns:
            One action for each observation.

        Example:
            >>> import numpy as np
            >>> from ednet_gym.networks import QuestionNetwork
            >>> QuestionNetwork(40).greedy(np.zeros((3, 280))).shape
            (3,)
        """
        return self._scores(observations).cpu().numpy().argmax(axis=1)

    def softmax(self, observations: Array) -> Array:
        """Turn the numbers into probabilities, as logits. You can use this method as a policy.

        Args:
            observations: A NumPy array of observations, of the kind "questions" or "flat".

        Returns:
            A row of probabilities for each observation.

        Example:
            >>> import numpy as np
            >>> from ednet_gym.networks import QuestionNetwork
            >>> QuestionNetwork(4).softmax(np.zeros((1, 28))).tolist()
            [[0.25, 0.25, 0.25, 0.25]]
        """
        return self._scores(observations).softmax(dim=1).cpu().numpy()

    def _scores(self, observations: Array) -> torch.Tensor:
        with torch.no_grad():
            return self(torch.tensor(observations).to(self.embeddings))

    def _check_shapes(self, observations: torch.Tensor, actions: torch.Tensor | None) -> None:
        questions, columns = self.shape
        if observations.shape[1:] not in (self.shape, (questions * columns,)):
            raise EdNetError(
                f"The network takes a batch of observations {self.shape} or "
                f"({questions * columns},), not a tensor {tuple(observations.shape)}."
            )
        if actions is not None and (
            actions.shape != observations.shape[:1] or actions.is_floating_point()
        ):
            raise EdNetError(f"actions must be {len(observations)} whole numbers, in one row.")
