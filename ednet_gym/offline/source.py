"""The model that a dataset came from."""

from typing import TYPE_CHECKING

from ednet_gym.bundled import load_mdp
from ednet_gym.errors import EdNetError
from ednet_gym.mdp.model import MDP

if TYPE_CHECKING:
    from ednet_gym.offline.dataset import Dataset


def source_mdp(data: "Dataset", needed_for: str) -> MDP:
    if not data.model:
        raise EdNetError(f"{needed_for} needs the dataset's model, and this dataset names none.")
    mdp = load_mdp(data.model)
    if mdp.tables.fingerprint != data.model_fingerprint:
        raise EdNetError(
            f"{needed_for} needs the dataset's model, and {data.model} now holds another one."
        )
    return mdp
