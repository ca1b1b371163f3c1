"""Off-policy estimators, which estimate a policy's discounted return from logged episodes alone.

Call each one as `estimator(data, policy)`. It returns an `Estimate`. Start with `model_based`,
which takes any policy on any suite. `ois`, `wis`, `pdis` and `wpdis` also work on every suite, but
only for a policy that is close to the one that logged the data. The others need a table of states.
"""

from ednet_gym.ope.estimator import Estimate
from ednet_gym.ope.estimators import (
    ESTIMATORS,
    dr,
    fqe,
    gfqe,
    hybrid,
    mis,
    model_based,
    ois,
    pdis,
    sfqe,
    wdr,
    wis,
    wpdis,
)
from ednet_gym.ope.estimators import SELECTORS as SELECTORS
from ednet_gym.ope.estimators import applicable as applicable

__all__ = [
    "ESTIMATORS",
    "Estimate",
    "dr",
    "fqe",
    "gfqe",
    "hybrid",
    "mis",
    "model_based",
    "ois",
    "pdis",
    "sfqe",
    "wdr",
    "wis",
    "wpdis",
]
