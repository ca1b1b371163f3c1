"""The value of a Markov chain with rewards: the solution v of v = r + γPv."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, identity
from scipy.sparse.linalg import LinearOperator, bicgstab, gmres, splu, spsolve

from ednet_gym._types import Array

# The residual that counts as exact, relative to the largest reward. The error in any value is at
# most the residual ÷ (1 − γ).
EXACT = 1e-10
_QUICK_MIXING = 0.75  # plain iteration is the cheapest method while each pass shrinks this much


class ConvergenceError(RuntimeError):
    """A solver stopped without reaching its tolerance. No approximate answer is returned."""


def exact_tolerance(rewards: Array) -> float:
    return EXACT * max(float(np.abs(rewards).max()), 1e-6)


def chain_values(
    chain: csr_matrix,
    rewards: Array,
    gamma: float,
    groups: Array | None = None,
    guess: Array | None = None,
    tolerance: float | None = None,
) -> Array:
    """Values whose residual is within `tolerance` in every state. Rows of `chain` sum to 1.

    `groups` numbers sets of states that the chain is slow to leave. It affects only the speed.
    """
    size = len(rewards)
    tolerance = tolerance or exact_tolerance(rewards)

    def forward(values: Array) -> Array:
        """(I − γP) v"""
        result: Array = chain @ values
        result *= -gamma
        result += values
        return result

    values: Array = np.zeros(size) if guess is None else guess.copy()
    residual = rewards - forward(values)
    # A constant residual c is cured at once by adding c ÷ (1 − γ), so only its span matters.
    previous = np.inf
    while True:
        low, high = residual.min(), residual.max()
        residual -= (low + high) / 2
        values += (low + high) / 2 / (1 - gamma)
        if high - low <= 2 * tolerance:
            return values
        if not high - low < _QUICK_MIXING * previous:
            break
        previous = high - low
        values += residual
        residual = rewards - forward(values)

    matrix = LinearOperator((size, size), forward, dtype=np.float64)
    coarse = LinearOperator((size, size), _coarse_solver(chain, gamma, groups), dtype=np.float64)
    # SciPy stops on the residual's length, so ask for the reduction that its largest entry needs.
    options: dict[str, Any] = {"M": coarse, "rtol": tolerance / (high - low)}
    # BiCGSTAB is the quickest but can break down, on deterministic cycles for one. GMRES cannot,
    # but stalls on long cycles, which are just the chains that factorize without fill-in.
    methods: list[Callable[[Array], Any]] = [
        *[lambda b: bicgstab(matrix, b, maxiter=300, **options)[0]] * 2,
        lambda b: gmres(matrix, b, restart=50, maxiter=20, **options)[0],
        lambda b: spsolve((identity(size) - gamma * chain).tocsc(), b),
    ]
    worst = (high - low) / 2
    for method in methods:
        with np.errstate(all="ignore"):
            corrected = values + method(residual)
            remaining = rewards - forward(corrected)
        if np.abs(remaining).max() < worst:
            values, residual, worst = corrected, remaining, np.abs(remaining).max()
        if worst <= tolerance:
            return values
        options["rtol"] = tolerance / worst / 10
    raise ConvergenceError(f"Policy evaluation stopped at a residual of {worst:.3g}.")


def _coarse_solver(
    chain: csr_matrix, gamma: float, groups: Array | None
) -> Callable[[Array], Array]:
    """A preconditioner that solves the chain between groups exactly.

    Those slow moves are what a Krylov method takes longest to find. States are weighted by where
    two steps of the chain lead, which stands in for the time spent in each.
    """
    if groups is None:
        return lambda residual: residual + gamma / (1 - gamma) * residual.mean()
    size, n_groups = len(groups), groups.max() + 1
    weights = chain.T @ (chain.T @ np.ones(size)) + 1e-3
    weights /= np.bincount(groups, weights)[groups]
    average = csr_matrix((weights, (groups, np.arange(size))), shape=(n_groups, size))
    to_groups = (chain.data, groups.take(chain.indices), chain.indptr)
    between = average @ csr_matrix(to_groups, shape=(size, n_groups))
    factors = splu((identity(n_groups, format="csr") - gamma * between).tocsc())

    def solve(residual: Array) -> Array:
        means = average @ residual
        corrected: Array = residual + (factors.solve(means) - means).take(groups)
        return corrected

    return solve
