import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def ednet_dir():
    folder = Path(os.environ.get("EDNET_SAMPLE", ROOT.parent / "shared" / "ednet"))
    if not (folder / "sample").is_dir():
        pytest.skip("needs the real EdNet sample; set EDNET_SAMPLE to its folder")
    return folder
