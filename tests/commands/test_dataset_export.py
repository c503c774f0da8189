import json

import pyarrow.parquet
import pytest
from fake_hub import Client, code_blocks, serve
from huggingface_hub import DatasetCard

import tdbert
from tdbert.data.loading import load_data

pytest_plugins = ["hub_fixtures"]


@pytest.fixture(scope="module")
def reader(make_venv, tmp_path_factory):
    """A process that has `datasets`, and no tdbert."""
    with serve() as hub, Client(make_venv("datasets"), hub, tmp_path_factory.mktemp("home")) as client:
        client.run("import importlib.util; assert not importlib.util.find_spec('tdbert')")
        yield client


@pytest.fixture(scope="module")
def published(data_dir, tmp_path_factory):
    return tdbert.datasets(["twitter", "laptop", "laptop-arts"], output_dir=tmp_path_factory.mktemp("corpora"))


def assert_gives_the_builders_records(reader, folder, name, conflict=False):
    code = """
        from datasets import load_dataset
        result = {split: rows.to_list() for split, rows in load_dataset(folder, name).items()}
    """
    expected = {split: rows.to_list() for split, rows in tdbert.load_corpus(name, conflict).items()}
    assert reader.run(code, folder=folder, name=name).result == expected


def test_an_export_loads_without_tdbert_as_its_card_says(reader, tmp_path):
    tdbert.datasets("sample", output_dir=tmp_path)
    assert_gives_the_builders_records(reader, tmp_path, "sample")
    card = DatasetCard.load(tmp_path / "README.md")
    assert "Model-labelled, and not a benchmark" in card.text
    reader.folder = tmp_path
    assert "brightness neutral\n" in reader.run(code_blocks(card.text, "python")[0]).output


@pytest.mark.parametrize("name", ["twitter", "laptop", "laptop-arts"])
def test_each_corpus_is_a_config_with_the_builders_records(reader, published, name):
    assert_gives_the_builders_records(reader, published, name)


def test_the_card_gives_credit_terms_and_the_published_counts(published):
    card = (published / "README.md").read_text(encoding="utf-8")
    assert "| train | 6,248 | 6,248 | 1,560 | 3,127 | 1,561 | 0 |" in card
    assert "| train | 3,045 | 2,313 | 866 | 460 | 987 | 45 |" in card
    for part in ("Dong et al. (2014)", "Pontiki et al. (2014)", "research use only", "license: other"):
        assert part in card


def test_conflict_can_be_a_class(reader, data_dir, tmp_path):
    tdbert.datasets("laptop", output_dir=tmp_path, conflict=True)
    assert_gives_the_builders_records(reader, tmp_path, "laptop", conflict=True)
    assert "| train | 3,045 | 2,358 | 866 | 460 | 987 | 45 | 0 |" in (tmp_path / "README.md").read_text("utf-8")


def test_a_model_trains_on_an_export(installed, published, encoder_dir, tmp_path):
    data = ["--dataset_name", published, "--dataset_config_name", "twitter"]
    done = installed.command("train", *data, "--model_name_or_path", encoder_dir, "--max_steps", 1, "--output_dir", "m")
    assert done.error is None
    counts = json.loads((tmp_path / "m/run.json").read_text())["data"]
    assert {split: found["targets"] for split, found in counts.items()} == {"train": 6248, "test": 692}
    assert "Dong et al. (2014)" in (tmp_path / "m/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("conflict", [False, True])
def test_an_export_counts_as_its_corpus_until_its_rows_change(tmp_path, conflict):
    tdbert.datasets("sample", output_dir=tmp_path, conflict=conflict)
    assert load_data(dataset_name=tmp_path) == load_data(dataset_name="sample")
    train, test = (tmp_path / f"sample/{split}.parquet" for split in ("train", "test"))
    for rows in (pyarrow.parquet.read_table(test).slice(1), pyarrow.parquet.read_table(train)):
        pyarrow.parquet.write_table(rows, test)
        assert load_data(dataset_name=tmp_path).name == ""


def test_an_export_is_replaced_only_when_asked_and_other_files_stay(tmp_path):
    (tmp_path / "twitter").mkdir()
    (tmp_path / "twitter/train.parquet").write_text("an earlier export")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="`overwrite=True`"):
        tdbert.datasets("sample", output_dir=tmp_path)
    with pytest.raises(ValueError, match="Did you mean twitter"):
        tdbert.datasets(["sample", "twiter"], output_dir=tmp_path, overwrite=True)
    assert (tmp_path / "twitter/train.parquet").exists()
    tdbert.datasets("sample", output_dir=tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"README.md", "notes.txt", "sample"}


def test_an_upload_is_private_and_holds_only_the_export(installed, hub, tmp_path):
    (tmp_path / "corpora").mkdir()
    (tmp_path / "corpora/notes.txt").write_text("mine")
    assert (
        installed.command("datasets", "sample", "--output_dir", "corpora", "--overwrite", "--push_to_hub").error is None
    )
    repo = hub.repo("corpora", "dataset")
    assert repo.private
    assert repo.files().keys() == {".gitattributes", "README.md", "sample/train.parquet", "sample/test.parquet"}
    assert repo.files()["sample/test.parquet"] == (tmp_path / "corpora/sample/test.parquet").read_bytes()
    assert b'load_dataset("me/corpora", "sample")' in repo.files()["README.md"]


def test_a_repository_that_holds_files_is_replaced_only_when_asked(installed, hub):
    repo = hub.add("me/old", {"twitter/train.parquet": "earlier", "LICENSE": "theirs"}, kind="dataset")
    command = ["datasets", "sample", "--output_dir", "corpora", "--push_to_hub", "--hub_dataset_id", "old"]
    assert "me/old is not empty" in installed.command(*command).error
    assert len(repo.commits) == 1
    assert installed.command(*command, "--overwrite").error is None
    assert {"twitter/train.parquet", "LICENSE"} & repo.files().keys() == {"LICENSE"}


def test_a_public_repository_gets_corpora_only_when_asked(installed, hub):
    repo = hub.add("me/corpora", private=False, kind="dataset")
    command = ["datasets", "sample", "--output_dir", "corpora", "--push_to_hub"]
    assert "needs a login" in installed.command(*command, token="").error
    assert "is public" in installed.command(*command).error
    assert installed.command(*command, "--hub_private_repo", "false").error is None
    assert len(repo.commits) == 2


@pytest.mark.parametrize("status", [403, 503])
def test_the_terms_come_before_the_upload_and_a_failure_keeps_the_export(installed, hub, tmp_path, status):
    hub.failures["/commit/"] = status
    done = installed.command("datasets", "sample", "--output_dir", "corpora", "--push_to_hub")
    assert "Terms: MIT licence" in done.output
    assert f"({status}" in done.error
    assert "repeat the command with --overwrite" in done.error
    assert (tmp_path / "corpora/sample/train.parquet").exists()
