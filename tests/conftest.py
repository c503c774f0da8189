import json
import logging
import os
import shutil
import tempfile
from pathlib import Path

import pytest

# In a variable, since pytest's workers start with the changed ones.
os.environ.setdefault(
    "TDBERT_USERS_HUB", json.dumps({name: os.environ.get(name) for name in ("HF_HUB_OFFLINE", "HF_HOME")})
)
# Before any Hugging Face library is imported: the tests use no network, and none of the user's caches or tokens.
_HOME = tempfile.TemporaryDirectory(prefix="tdbert-tests-")
os.environ.update(HF_HUB_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HOME=_HOME.name, TOKENIZERS_PARALLELISM="false")
os.environ.pop("HF_TOKEN", None)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The models are too small to gain from more.


@pytest.fixture(autouse=True)
def _console(monkeypatch):
    """pytest's log handlers would count as the caller's own, and keep messages off the terminal."""
    monkeypatch.setattr(logging.getLogger("tdbert"), "hasHandlers", lambda: bool(logging.getLogger("tdbert").handlers))


@pytest.fixture(scope="session")
def users_environment():
    """The variables for a process that may use the user's cache and network."""
    variables = os.environ | json.loads(os.environ["TDBERT_USERS_HUB"])
    return {name: value for name, value in variables.items() if value is not None}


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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("TDBERT_REQUIRE_BROWSER") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Opens a file in headless Chromium. The test fails if the page asks for anything else, or logs an error."""
    page, opened, requests, errors = browser.new_page(), [], [], []
    page.on("request", lambda request: request.url.startswith(("data:", "blob:")) or requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def call(path, width=1200):
        opened.append(path.as_uri())
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("[aria-busy]", state="detached")
        return page

    yield call
    page.close()
    assert (requests, errors) == (opened, [])


@pytest.fixture(scope="session")
def opinion_model(encoder_dir, tmp_path_factory):
    """A checkpoint with opinions and categories, trained on `opinion_texts`, whose files lie beside it."""
    from opinion_texts import make_records
    from reading import write_jsonl
    from tiny_models import without_dropout

    import tdbert

    folder = tmp_path_factory.mktemp("opinions") / "model"
    files = {
        f"{split}_file": write_jsonl(folder.with_name(f"{split}.jsonl"), make_records(count, seed))
        for seed, (split, count) in enumerate({"train": 600, "validation": 130, "test": 40}.items())
    }
    encoder = without_dropout(encoder_dir, folder.with_name("encoder"))
    options = {"max_steps": 200, "learning_rate": 2e-3, "bf16": False, "save_strategy": "no", "eval_strategy": "no"}
    tdbert.train(folder, model_name_or_path=encoder, categories=True, average_epochs=1, **files, **options)
    return folder


@pytest.fixture
def topic_encoder(encoder_dir, monkeypatch):
    """A tiny encoder stands in for the sentence encoder that a report would download."""
    monkeypatch.setattr("tdbert.reporting.grouping.embedding.ENGLISH", str(encoder_dir))
    return encoder_dir
