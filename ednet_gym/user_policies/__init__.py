"""Turns whatever a user gives as a policy into a `Policy`.

That may be an array, a function, an object with a memory, or a model trained with d3rlpy or
Stable-Baselines3.
"""

from ednet_gym.user_policies.conversion import (
    as_policy,
    policy_table,
    remember_syllabus,
    stateless_policy,
)

__all__ = ["as_policy", "policy_table", "remember_syllabus", "stateless_policy"]
