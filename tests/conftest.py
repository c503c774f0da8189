import os
from pathlib import Path

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("TDBERT_DATA_DIR"):
        pytest.skip("needs the real corpora: set TDBERT_DATA_DIR")
    return Path(os.environ["TDBERT_DATA_DIR"])
