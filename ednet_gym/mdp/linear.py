"""The value of a Markov chain with rewards: the solution v of v = r + γPv."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, identity
from scipy.sparse.linalg import LinearOperator, bicgstab, gmres, spsolve

from ednet_gym._types import Array

# The residual that counts as exact, relative to the largest reward. The error in any value is at
# most the residual ÷ (1 − γ).
EXACT = 1e-10


class ConvergenceError(RuntimeError):
    """A solver stopped without reaching its tolerance. No approximate answer is returned."""


def chain_values(
    chain: csr_matrix,
    rewards: Array,
    gamma: float,
    guess: Array | None = None,
    tolerance: float | None = None,
) -> Array:
    """Values whose residual is within `tolerance` in every state. Rows of `chain` sum to 1."""
    size = len(rewards)
    if tolerance is None:
        tolerance = exact_tolerance(rewards)

    # Adding γ × mean(y) moves the constant vector's eigenvalue from 1 − γ to 1, and leaves the
    # rest alone. That eigenvalue is what slows a Krylov method most.
    def deflated(y: Array) -> Array:
        result: Array = chain @ y
        result -= y.sum() / size
        result *= -gamma
        result += y
        return result

    operator = LinearOperator((size, size), deflated, dtype=np.float64)
    start = None if guess is None else guess - gamma * guess.mean()
    options: dict[str, Any] = {"x0": start, "rtol": 0, "atol": tolerance}

    def inflated(y: Array) -> Array:
        values: Array = y + gamma / (1 - gamma) * y.mean()
        return values

    # BiCGSTAB is the quickest but can break down, on deterministic cycles for one. GMRES cannot,
    # but stalls on long cycles, which are just the chains that factorize without fill-in.
    attempts = (
        lambda: inflated(bicgstab(operator, rewards, maxiter=500, **options)[0]),
        lambda: inflated(gmres(operator, rewards, restart=50, maxiter=20, **options)[0]),
        lambda: np.atleast_1d(spsolve((identity(size) - gamma * chain).tocsc(), rewards)),
    )
    for attempt in attempts:
        with np.errstate(all="ignore"):
            values: Array = attempt()
            residual = np.abs(rewards + gamma * (chain @ values) - values).max()
        if residual <= 2 * tolerance:
            return values
    raise ConvergenceError(f"Policy evaluation stopped at a residual of {residual:.3g}.")


def exact_tolerance(rewards: Array) -> float:
    return EXACT * max(float(np.abs(rewards).max()), 1e-6)
