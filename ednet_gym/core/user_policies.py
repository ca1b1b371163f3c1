"""Whatever a user hands us as a policy becomes a `Policy` here. No library is imported to tell."""

import inspect
import math
import os
from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from ednet_gym.core.arrays import normalized
from ednet_gym.core.errors import EdNetError, as_path, import_extra, require_choice
from ednet_gym.core.formats import read_array
from ednet_gym.core.policies import (
    SUM_TOLERANCE,
    Policy,
    TablePolicy,
    checked_answers,
    probabilities_of,
)
from ednet_gym.core.simulator import Step
from ednet_gym.core.spaces import MAX_PAIRS, Spaces
from ednet_gym.core.types import Array

_CALLS = 3
_ROWS_REPEATED = 32
_ROWS_AT_ONCE = 512  # Stable-Baselines3 turns an index into a one-hot row of every state


def as_policy(
    given: Any, spaces: Spaces, observation: str | None = None, *, check_always: bool = False
) -> Policy:
    """From an array, an .npy file, a callable, a fitted model, or an object with a memory.

    A callable must give the same answers when it is asked again. That is checked on a sample of its
    inputs, or on all of them with `check_always`.
    """
    if observation is not None:
        require_choice("observation", observation, spaces.observation_kinds)
    if isinstance(given, Policy):
        return given
    if isinstance(given, str | os.PathLike):
        path = as_path("policy", given)
        array = read_array(path, max_bytes=8 * MAX_PAIRS + 1024)
        try:
            return spaces.array_policy(array)
        except EdNetError as error:
            raise EdNetError(f"{path}: {error}") from None
    if isinstance(given, type):
        raise EdNetError(f"The policy is a class. Give an object of it: {given.__name__}().")
    _require_same_syllabus(given, spaces)
    if _is_from("d3rlpy", given):
        return _d3rlpy_policy(given, spaces, observation)
    is_pair = isinstance(given, tuple) and len(given) == 2
    if _is_from("stable_baselines3", given[0] if is_pair else given):
        return _stable_baselines_policy(given, spaces)

    has_memory = all(callable(getattr(given, name, None)) for name in ("reset", "act"))
    if not has_memory and not callable(given):
        return spaces.array_policy(given)
    kind = observation or getattr(given, "observation", spaces.flat_observation)
    require_choice("observation", kind, spaces.observation_kinds)
    if has_memory:
        return _StatefulObject(given, kind, spaces.n_actions)
    return spaces.function_policy(_Steady(given, spaces.n_actions, check_always), kind)


def stateless_policy(given: Any, spaces: Spaces, observation: str | None = None) -> Policy:
    """One whose answers serve as propensities, which a draw at any step would make false."""
    policy = as_policy(given, spaces, observation, check_always=True)
    if policy.stateful:
        raise EdNetError(
            "This policy has a memory, so it has no exact value and gives no propensities. "
            "monte_carlo, score and benchmark estimate its value by rollouts."
        )
    return policy


def policy_table(given: Any, spaces: Spaces, observation: str | None = None) -> Array:
    """Probabilities `(n_states, n_actions)`, for what needs a table."""
    policy = stateless_policy(given, spaces, observation)
    if not isinstance(policy, TablePolicy):
        raise EdNetError("This needs a table of states, and this suite has none.")
    return policy.table


def remember_syllabus(learner: Any, data: Spaces) -> None:
    """Mark a learner, so that it is never scored on other questions than it learned."""
    learner.ednet_gym_syllabus = data.syllabus


def _require_same_syllabus(given: Any, spaces: Spaces) -> None:
    learned = getattr(given, "ednet_gym_syllabus", None)
    if None not in (learned, spaces.syllabus) and learned != spaces.syllabus:
        raise EdNetError(
            f"This policy was trained on syllabus {learned}, and would be scored on syllabus "
            f"{spaces.syllabus}, which has other questions. Score it with the dataset that it was "
            "trained on, as in normalized_score(policy, data). To test it on other questions on "
            "purpose, give its predict method as the policy."
        )


class _Steady:
    """A function that is refused if it has a memory or draws at random.

    One call cannot show either, so calls are repeated. The first batch is repeated whole. A
    function may begin to draw later in an episode, so a few rows of every later batch are too.
    """

    def __init__(self, function: Callable[[Array], Any], n_actions: int, always: bool) -> None:
        self._function, self._n_actions = function, n_actions
        self._always, self._is_first = always, True

    def __call__(self, observations: Array) -> Any:
        if self._always or self._is_first:
            self._is_first = False
            return self._repeated(observations, _CALLS)
        self._repeated(observations[:: len(observations) // _ROWS_REPEATED + 1], 2)
        return self._function(observations)

    def _repeated(self, observations: Array, calls: int) -> Array:
        count, n_actions = len(observations), self._n_actions
        first, *later = (
            checked_answers(self._function(observations.copy()), count, n_actions)
            for _ in range(calls)
        )
        for answers in later:
            change = probabilities_of(answers, n_actions) - probabilities_of(first, n_actions)
            if np.abs(change).max() > SUM_TOLERANCE:
                raise EdNetError(
                    "The policy's answers change from call to call. If it is a network with "
                    "dropout, call its eval() first. If it draws actions at random, return their "
                    "probabilities instead. If it has a memory, give an object with reset(n) and "
                    "act(observations, rewards)."
                )
        return first


class _StatefulObject(Policy):
    def __init__(self, given: Any, observation: str, n_actions: int) -> None:
        super().__init__(n_actions, observation, stateful=True)
        self._given = given

    def reset(self, count: int) -> None:
        self._given.reset(count)

    def choose(self, observations: Array, last: Step) -> Array:
        answers = self._given.act(observations, last.rewards.copy())
        return checked_answers(answers, len(observations), self.n_actions)


def _is_from(library: str, given: Any) -> bool:
    """Whether the object's class, or one that it derives from, is in this package."""
    return any(f"{base.__module__}.".startswith(f"{library}.") for base in type(given).__mro__)


def _other_observations(shape: object) -> EdNetError:
    return EdNetError(
        f"The model takes observations of shape {shape}, which match no observation kind here. "
        "Was it trained on another environment? If it was trained on stacked frames, give an "
        "object with reset(n) and act(observations, rewards) that stacks them and calls the model."
    )


def _require_actions(count: object, spaces: Spaces) -> None:
    if not isinstance(count, int | np.integer) or count > spaces.n_actions:
        raise EdNetError(f"The model has other actions than the {spaces.n_actions} here.")


def _d3rlpy_policy(given: Any, spaces: Spaces, observation: str | None) -> Policy:
    """The shape of the model's input tells the kind of observation."""
    is_transformer = _is_from("d3rlpy.algos.transformer", given)
    model = getattr(given, "algo", given)
    if is_transformer and model is given:
        raise EdNetError(
            "A decision transformer needs a return to aim at. Give the policy as "
            "model.as_stateful_wrapper(target_return=...)."
        )
    if getattr(model, "impl", None) is None:
        raise EdNetError("The d3rlpy model has not been fitted.")
    _require_actions(model.action_size, spaces)
    shape = tuple(model.observation_shape)
    kinds = [observation] if observation else [spaces.flat_observation, *spaces.observation_kinds]
    for kind in kinds:
        if (spaces.observation_space(kind).shape or (1,)) != shape:
            continue
        if is_transformer:
            return _Transformer(given, kind, spaces.n_actions)
        return spaces.function_policy(
            lambda seen: model.predict(seen.reshape(-1, *shape).astype(np.float32)), kind
        )
    raise _other_observations(shape)


class _Transformer(Policy):
    """What d3rlpy's stateful wrapper of a decision transformer does, for many episodes at once."""

    def __init__(self, wrapper: Any, observation: str, n_actions: int) -> None:
        super().__init__(n_actions, observation, stateful=True)
        self._model, self._sampler = wrapper.algo, wrapper._action_sampler
        self._target_return = float(wrapper._target_return)

    def reset(self, count: int) -> None:
        self._to_go, self._step = np.full(count, self._target_return), 0
        # The last steps' observations, actions, returns to go and times. Zeros pad the start.
        size, shape = self._model.config.context_size, self._model.observation_shape
        padding = (np.zeros((count, *shape), dtype=np.float32), *np.zeros((3, count)))
        self._context = deque([padding] * size, maxlen=size)

    def choose(self, observations: Array, last: Step) -> Array:
        if self._step:
            self._context[-1][1][:] = last.actions  # the newest action was not known until now
        self._step += 1
        self._to_go = self._to_go - last.rewards
        actions = np.zeros(len(observations), dtype=np.int64)
        time = np.full(len(actions), min(self._step, self._model.config.max_timestep))
        inputs = observations.reshape(-1, *self._model.observation_shape)
        self._context.append((inputs, actions, self._to_go, time))
        running = np.flatnonzero(~last.terminated)
        parts = np.array_split(running, math.ceil(len(running) / _ROWS_AT_ONCE))
        answers = self._answers(np.vstack([self._logits(rows) for rows in parts]))
        everyone = np.full((len(observations), *answers.shape[1:]), answers[0])
        everyone[running] = answers  # the answers for ended episodes are ignored
        return everyone

    def _answers(self, logits: Array) -> Array:
        samplers = import_extra("d3rlpy", "d3rlpy").algos
        if type(self._sampler) is samplers.GreedyTransformerActionSampler:
            return logits.argmax(axis=1)
        if type(self._sampler) is samplers.SoftmaxTransformerActionSampler:
            # This sampler draws from NumPy's global generator, so a score would never repeat. The
            # rollout is given its probabilities instead, and draws from a seeded stream.
            shifted = logits - logits.max(axis=1, keepdims=True)
            weights = np.exp(shifted.astype(float) / self._sampler._temperature)
            return np.pad(normalized(weights), ((0, 0), (0, self.n_actions - weights.shape[1])))
        return np.array([self._sampler(row) for row in logits])

    def _logits(self, rows: Array) -> Any:
        torch, config = import_extra("torch", "d3rlpy"), self._model.config
        observations, actions, to_go, times = (
            torch.tensor(
                np.stack([step[rows] for step in column], axis=1),
                dtype=torch.float32,
                device=self._model.impl.device,
            )
            for column in zip(*self._context, strict=True)
        )
        if config.observation_scaler:
            observations = config.observation_scaler.transform(observations)
        if config.reward_scaler:
            to_go = config.reward_scaler.transform(to_go)
        network, is_padding = self._model.impl.modules.transformer.eval(), (times == 0).float()
        with torch.no_grad():
            _, logits = network(observations, actions, to_go[..., None], times.long(), is_padding)
        return logits[:, -1].cpu().numpy()


def _stable_baselines_policy(given: Any, spaces: Spaces) -> Policy:
    model = given[0] if isinstance(given, tuple) else given
    _require_actions(getattr(model.action_space, "n", None), spaces)
    kind, normalize = _training_inputs(given, spaces)
    if any(
        _is_from(f"sb3_contrib.{part}", model) for part in ("ppo_recurrent", "common.recurrent")
    ):
        return _Recurrent(model, normalize, kind, spaces.n_actions)
    is_maskable = "action_masks" in inspect.signature(model.predict).parameters
    # Only a table has unavailable actions, and it is asked about all its states, in order.
    available = getattr(spaces, "available", None) if is_maskable else None

    def greedy(observations: Array) -> Array:
        inputs, actions = normalize(observations), []
        for first in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            masks = {} if available is None else {"action_masks": available[rows].copy()}
            actions.append(model.predict(inputs[rows], deterministic=True, **masks)[0])
        return np.concatenate(actions)

    return spaces.function_policy(greedy, kind)


def _training_inputs(given: Any, spaces: Spaces) -> tuple[str, Callable[[Array], Array]]:
    """The kind of observation that a Stable-Baselines3 model saw, and what was done to it."""
    is_stated = isinstance(given, tuple)
    model, normalizer = given if is_stated else (given, None)
    space = model.observation_space
    for kind in spaces.observation_kinds:
        ours = spaces.observation_space(kind)
        if ours.shape == space.shape and getattr(ours, "n", None) == getattr(space, "n", None):
            break
    else:
        raise _other_observations(space.shape)

    has_environment = getattr(model, "env", None) is not None
    if has_environment and not is_stated:
        normalizer = model.get_vec_normalize_env()
    if getattr(getattr(normalizer, "obs_rms", None), "count", 1) < 1:
        raise EdNetError(
            "The model's normalizer has seen no observation. Give it the statistics of its "
            "training, as VecNormalize.load does."
        )
    is_transformed = space != ours
    if (normalize := getattr(normalizer, "normalize_obs", None)) and not is_transformed:
        return kind, normalize
    if isinstance(normalizer, gymnasium.Wrapper) and normalizer.has_wrapper_attr("obs_rms"):
        running, epsilon = map(normalizer.get_wrapper_attr, ("obs_rms", "epsilon"))
        return kind, lambda seen: ((seen - running.mean) / np.sqrt(running.var + epsilon)).astype(
            "f4"
        )
    if is_transformed:
        raise EdNetError(
            "The model was trained on observations that a wrapper had changed. If that wrapper "
            "was NormalizeObservation, give the policy as (model, wrapped_env). Otherwise give a "
            "callable that transforms the observations and then calls model.predict."
        )
    if normalizer is not None:
        raise EdNetError(
            f"{normalizer!r:.100} is neither a VecNormalize nor a NormalizeObservation."
        )
    # An on-policy model keeps this only under VecNormalize, which can normalize only a Box.
    had_normalizer = getattr(model, "_last_original_obs", None) is not None
    is_elsewhere = not has_environment or (had_normalizer and hasattr(model, "rollout_buffer"))
    if isinstance(space, gymnasium.spaces.Box) and is_elsewhere and not is_stated:
        raise EdNetError(
            "This model lacks the environment of its training, which may have been under "
            "VecNormalize. If it was, give the policy as (model, normalizer), with the normalizer "
            "from VecNormalize.load. If not, give (model, None)."
        )
    return kind, lambda seen: seen


class _Recurrent(Policy):
    """A recurrent Stable-Baselines3 model, acting greedily."""

    def __init__(
        self, model: Any, normalize: Callable[[Array], Array], observation: str, n_actions: int
    ) -> None:
        super().__init__(n_actions, observation, stateful=True)
        self._model, self._normalize = model, normalize

    def reset(self, count: int) -> None:
        self._memory: Any = None
        self._rows = np.arange(count)  # the episodes that the memory is of

    def choose(self, observations: Array, last: Step) -> Array:
        running, memory = ~last.terminated[self._rows], self._memory
        rows = self._rows = self._rows[running]
        starting = np.full(len(rows), memory is None)
        memory = memory and tuple(part[:, running] for part in memory)
        actions = np.zeros(len(observations), dtype=np.int64)
        actions[rows], self._memory = self._model.predict(
            self._normalize(observations[rows]), memory, starting, deterministic=True
        )
        return actions
