"""Recommending questions to real students.

`serving` has `Tutor`, for one student. `classroom` and `page` do the same for a whole class, for
`ednet-gym recommend`. Both read the answers with `history`, check the request with `assignment`,
and leave the choice to the guide of the model's suite, in `suites/*/tutor.py`.
"""

from ednet_gym.suites.guide import Advice
from ednet_gym.tutor.serving import Tutor

__all__ = ["Advice", "Tutor"]
