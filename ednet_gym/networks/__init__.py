"""A network shared across questions, for PyTorch and d3rlpy.

It has `QuestionNetwork` and `QuestionEncoderFactory`. Both need the extra "d3rlpy", and each is
imported on first use.
"""

from importlib.util import find_spec

import lazy_loader

__getattr__, _names, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    # `help` fetches every listed name, which would raise an error without the extra.
    return _names() if find_spec("d3rlpy") else []
