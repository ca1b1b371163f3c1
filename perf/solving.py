"""Policy iteration against QuantEcon and mdpsolver, and exact values against SciPy's `splu`."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from multiprocessing.connection import Connection
from typing import Any

import mdpsolver
import numpy as np
from quantecon.markov import DiscreteDP
from scipy.sparse import csr_matrix, identity
from scipy.sparse.linalg import splu

from ednet_gym import load_mdp, policy_iteration, policy_value
from ednet_gym.core.policies import softened
from ednet_gym.core.types import Array
from ednet_gym.tabular.process import pair_weights
from ednet_gym.tabular.solver import slow_groups, solve
from ednet_gym.user_policies import policy_table
from perf.timing import medians, report, seconds

GAMMA = 0.99
STATES, ACTIONS, SUCCESSORS = 65_536, 37, 8
TOLERANCES = (1e-3, 1e-5, 1e-7)  # the peers' default, then tighter until the policy is the same

Method = Callable[[], Any]


@dataclass(frozen=True)
class Problem:
    transitions: csr_matrix
    rewards: Array
    available: Array
    groups: Array | None = None


def bundled(env_id: str) -> Problem:
    mdp = load_mdp(env_id)
    groups = slow_groups(mdp.moves, mdp.available, mdp.states)
    return Problem(mdp.moves, mdp.rewards, mdp.available, groups)


def generated(local: bool) -> Problem:
    """Successors anywhere, or within 50 states either way around a ring."""
    random, pairs = np.random.default_rng(0), STATES * ACTIONS
    if local:
        steps = random.integers(-50, 51, (pairs, SUCCESSORS))
        columns = (np.arange(pairs)[:, None] // ACTIONS + steps) % STATES
    else:
        columns = random.integers(STATES, size=(pairs, SUCCESSORS))
    weights = random.dirichlet(np.ones(SUCCESSORS), pairs).ravel()
    offsets = np.arange(pairs + 1) * SUCCESSORS
    transitions = csr_matrix((weights, columns.ravel(), offsets), shape=(pairs, STATES))
    transitions.sum_duplicates()
    shape = (STATES, ACTIONS)
    return Problem(transitions, random.normal(size=shape), np.ones(shape, dtype=bool))


def peer_methods(problem: Problem) -> Iterator[tuple[str, Callable[[float], Any]]]:
    """Each takes a tolerance and gives a policy. Loading the model into a peer is not timed."""
    states, actions = np.nonzero(problem.available)
    rows = problem.transitions[np.flatnonzero(problem.available)]
    rewards = problem.rewards[problem.available]
    program = DiscreteDP(rewards, rows, GAMMA, states, actions)
    program.solve("mpi", max_iter=1)  # compiles

    def quantecon(method: str, k: int, tolerance: float) -> Any:
        return program.solve(method, epsilon=tolerance, max_iter=100_000, k=k).sigma

    starts = np.searchsorted(states, np.arange(len(problem.rewards) + 1))

    def by_state(values: list[Any]) -> list[Any]:
        return [values[first:last] for first, last in pairwise(starts.tolist())]

    def by_pair(values: list[Any]) -> list[Any]:
        return by_state([values[first:last] for first, last in pairwise(rows.indptr.tolist())])

    model = mdpsolver.model()
    model.mdp(
        discount=GAMMA,
        rewards=by_state(rewards.tolist()),
        tranMatProbs=by_pair(rows.data.tolist()),
        tranMatColumns=by_pair(rows.indices.tolist()),
    )

    def native(algorithm: str, update: str, parallel: bool, tolerance: float) -> Any:
        model.solve(algorithm, tolerance, update, parallel=parallel)
        return actions[starts[:-1] + np.array(model.getPolicy())]

    for k in (20, 100):
        yield f"QuantEcon mpi, k={k}", partial(quantecon, "mpi", k)
    ways = (("standard", True), ("standard", False), ("gs", False))
    for algorithm, (update, parallel) in product(("mpi", "pi", "vi"), ways):
        name = f"mdpsolver {algorithm}, {update}, {'parallel' if parallel else 'serial'}"
        yield name, partial(native, algorithm, update, parallel)
    for method in ("pi", "vi"):
        yield f"QuantEcon {method}", partial(quantecon, method, 0)


def in_a_child(method: Method, limit: float) -> tuple[float, Any]:
    """The time and the policy. A fork starts every solver cold, and can be stopped at `limit`."""

    def run(results: Connection) -> None:
        start = time.perf_counter()
        policy = method()
        results.send((time.perf_counter() - start, policy))

    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)
    child = context.Process(target=run, args=(sending,))
    child.start()
    result: tuple[float, Any] = receiving.recv() if receiving.poll(limit) else (np.inf, None)
    child.kill()
    child.join()
    return result


def compare(work: str, problem: Problem) -> None:
    def ours() -> Array:
        return solve(
            problem.transitions, problem.rewards, problem.available, GAMMA, problem.groups
        )[0]

    policy = ours()
    screened: dict[str, tuple[float, Method]] = {}
    for name, method in peer_methods(problem):
        limit = 0.3 + 1.5 * min((taken for taken, _ in screened.values()), default=40)
        for tolerance in TOLERANCES:
            taken, found = in_a_child(partial(method, tolerance), limit)
            same = found is not None and np.array_equal(found, policy)
            print(f"{work}: {name}, {tolerance:g}: {taken:.3f} s, same: {same}", file=sys.stderr)
            if same:
                screened[name] = (taken, partial(method, tolerance))
            if same or found is None:
                break
    finalists = {n: screened[n][1] for n in sorted(screened, key=lambda n: screened[n][0])[:3]}
    contenders = {"ours": ours, **finalists}
    found = medians({n: partial(lambda m: in_a_child(m, 600)[0], m) for n, m in contenders.items()})
    peer = min(finalists, key=found.__getitem__)
    timings = (f"{1000 * found['ours']:,.0f} ms", f"{peer}: {1000 * found[peer]:,.0f} ms")
    report(work, *timings, found[peer] / found["ours"])


def solving() -> None:
    compare("Policy iteration, `rich`", bundled("EdNet/Rich-Original-v0"))
    compare("Policy iteration, 65,536 × 37, random successors", generated(local=False))
    compare("Policy iteration, 65,536 × 37, local successors", generated(local=True))


def value_by_splu(model: Any, policy: Array) -> float:
    """What a user of SciPy would write: form each type's chain, factorize it and solve."""
    weights, value = pair_weights(policy_table(policy, model)), 0.0
    for share, one in zip(model.shares, model.types, strict=True):
        system = identity(model.n_states) - GAMMA * (weights @ one.transitions)
        value += share * splu(system.tocsc()).solve(weights @ one.rewards.ravel())[0]
    return value


def scoring() -> None:
    for name, env_id in {"`rich`": "Rich", "the Course": "Course"}.items():
        model = load_mdp(f"EdNet/{env_id}-Original-v0")
        actions = policy_iteration(model.types[len(model.types) // 2]).policy
        probabilities = softened(policy_table(actions, model), model.available, 0.1)
        for kind, policy in {"actions": actions, "probabilities": probabilities}.items():
            ours = partial(policy_value, model, policy)
            peer = partial(value_by_splu, model, policy)
            if not np.isclose(ours(), peer()):  # this also builds the models' tables
                raise RuntimeError(f"The two values on {name} differ.")
            found = medians({"ours": partial(seconds, ours), "peer": partial(seconds, peer)}, 15)
            timings = (f"{1000 * found['ours']:.1f} ms", f"`splu`: {1000 * found['peer']:.0f} ms")
            work = f"Exact value on {name}, a table of {kind}"
            report(work, *timings, found["peer"] / found["ours"])
