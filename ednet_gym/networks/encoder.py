"""Lets d3rlpy's algorithms use a `QuestionNetwork`."""

from __future__ import annotations  # the docs are built with a stand-in for torch

import math
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ednet_gym.core.errors import EdNetError, import_extra
from ednet_gym.networks.network import QuestionNetwork

if TYPE_CHECKING:
    import d3rlpy
    import torch
else:
    d3rlpy, torch = (import_extra(name, "d3rlpy") for name in ("d3rlpy", "torch"))

_PLAIN_HEADS = ("DiscreteMeanQFunction", "CategoricalPolicy")


@dataclass
class QuestionEncoderFactory(d3rlpy.models.EncoderFactory):  # type: ignore[misc]
    """The `encoder_factory` that gives a discrete d3rlpy algorithm a `QuestionNetwork`.

    The network's outputs are the Q-values or logits themselves. In a decision transformer they are
    the state's embedding. BCQ gets one network for its Q-values and another for its imitator,
    whatever its `share_encoder` says. Import this name before `d3rlpy.load_learnable` opens a saved
    learner that uses it.

    Args:
        hidden: The widths of the hidden layers. The default is `[32, 16]`.
        embedding: The length of each question's learned embedding.
        columns: The number of columns in each question's row of the observation.

    Raises:
        EdNetError: The learner's observations are not rows of that length, or it has a quantile
            Q-function (QR or IQN). This is raised when the learner is built.

    Example:
        >>> import d3rlpy, ednet_gym
        >>> from ednet_gym.networks import QuestionEncoderFactory
        >>> config = d3rlpy.algos.DiscreteCQLConfig(encoder_factory=QuestionEncoderFactory())
        >>> data = ednet_gym.load_dataset("review-narrow-v0", seed=100)
        >>> ednet_gym.fit_d3rlpy(config, data, seed=0, steps=10).action_size
        40
    """

    hidden: list[int] = field(default_factory=lambda: [32, 16])
    embedding: int = 2
    columns: int = 7

    def create(self, observation_shape: Any) -> Any:
        questions, rest = divmod(math.prod(observation_shape), self.columns)
        if rest:
            raise EdNetError(
                f"Observations {tuple(observation_shape)} are not rows of {self.columns} columns."
            )
        return _Encoder(questions, self.hidden, self.embedding, self.columns)

    @staticmethod
    def get_type() -> str:
        return "ednet_gym_question_network"


class _Encoder(QuestionNetwork):
    """A `QuestionNetwork` inside d3rlpy. `_without_last_layer` recognizes it by this class."""

    is_taken = False  # whether it already gives the outputs of a Q-function or a policy
    is_checked = True  # False for a learner from version 0.2, whose layers must stay as saved


@dataclass
class _SavedByVersion02(QuestionEncoderFactory):
    """Opens a learner that version 0.2 saved, with the same layers that it had then."""

    def create(self, observation_shape: Any) -> Any:
        encoder = super().create(observation_shape)
        encoder.is_checked = False
        return encoder

    @staticmethod
    def get_type() -> str:
        return "ednet_gym_questions"


def _without_last_layer(parent: torch.nn.Module, name: str, layer: Any) -> torch.nn.Module | None:
    """Remove the dense layer that d3rlpy puts after an `_Encoder`, which would mix the questions.

    d3rlpy has no setting for this. So PyTorch calls this hook whenever a layer is added to a
    module, and the hook replaces that one layer. Returning None leaves a layer as it is.
    """
    if name != "_fc" or not isinstance(encoder := getattr(parent, "_encoder", None), _Encoder):
        return None
    if not encoder.is_checked:
        return torch.nn.Identity()
    if type(parent).__name__ not in _PLAIN_HEADS or layer.out_features != encoder.shape[0]:
        raise EdNetError(
            f"QuestionEncoderFactory gives one output for each of {encoder.shape[0]} rows of the "
            f"observation, which does not suit d3rlpy's {type(parent).__name__}. It works with "
            "the default Q-function, and with one action for each row."
        )
    if encoder.is_taken:
        # BCQ shares an encoder by default. Without last layers, its two heads would be the same.
        parent._encoder = deepcopy(encoder)
    encoder.is_taken = True
    return torch.nn.Identity()


for _factory in (QuestionEncoderFactory, _SavedByVersion02):
    d3rlpy.models.encoders.register_encoder_factory(_factory)
torch.nn.modules.module.register_module_module_registration_hook(_without_last_layer)
