import os
import tempfile
from pathlib import Path

import pytest

# Before any Hugging Face library is imported: the tests use no network, and none of the user's caches or tokens.
_HOME = tempfile.TemporaryDirectory(prefix="tdbert-tests-")
os.environ.update(HF_HUB_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HOME=_HOME.name, TOKENIZERS_PARALLELISM="false")
os.environ.pop("HF_TOKEN", None)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The models are too small to gain from more.


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("TDBERT_DATA_DIR"):
        pytest.skip("needs the real corpora: set TDBERT_DATA_DIR")
    return Path(os.environ["TDBERT_DATA_DIR"])


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """The folder of a tiny random encoder, with its tokenizer, for each family."""
    from tiny_models import FAMILIES, save_encoder

    return {family: save_encoder(family, tmp_path_factory.mktemp(family)) for family in FAMILIES}


@pytest.fixture(scope="session")
def encoder_dir(encoders):
    return encoders["bert"]


@pytest.fixture(scope="session")
def checkpoint(encoder_dir, tmp_path_factory):
    """The output folder of a short run on the sample corpus."""
    import tdbert

    folder = tmp_path_factory.mktemp("trained") / "model"
    tdbert.train(folder, model_name_or_path=encoder_dir, dataset_name="sample", num_train_epochs=8, learning_rate=5e-3)
    return folder


@pytest.fixture(scope="session")
def extractor(encoder_dir, tmp_path_factory):
    """A checkpoint that finds targets, and is calibrated."""
    from tiny_models import without_dropout

    import tdbert

    folder = tmp_path_factory.mktemp("extractor") / "model"
    encoder = without_dropout(encoder_dir, folder.with_name("encoder"))
    options = {"max_steps": 150, "learning_rate": 1e-2, "bf16": False, "save_strategy": "no", "eval_strategy": "no"}
    tdbert.train(
        folder, model_name_or_path=encoder, dataset_name="sample", extract=True, validation_fraction=0.15, **options
    )
    return folder


@pytest.fixture(scope="session")
def make_venv(tmp_path_factory):
    """Gives the Python of a new venv that holds only the named distributions and what they require."""
    from venvs import linked_venv

    return lambda *distributions: linked_venv(tmp_path_factory.mktemp("venv"), *distributions)


@pytest.fixture(scope="session")
def bare_python(make_venv):
    return make_venv("torch", "transformers")
