"""A neural network for Review, which uses the same weights for every question.

Use `QuestionNetwork` in PyTorch, and `QuestionEncoderFactory` in d3rlpy. Both need the package to
be installed with the extra "d3rlpy".
"""

from importlib.util import find_spec

import lazy_loader

__getattr__, _names, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    # `help` fetches every listed name, which would raise an error without the extra.
    return _names() if find_spec("d3rlpy") else []
