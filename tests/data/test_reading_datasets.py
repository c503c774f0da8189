"""`load_data` on corpora, dataset folders and Hub datasets, and the summary."""

import contextlib
import dataclasses
import io
from types import SimpleNamespace

import datasets
import pytest
from reading import offsets, words, write

from tdbert.data.loading import load_data
from tdbert.data.read_options import ReadOptions
from tdbert.dataset_scripts.corpora import load_corpus
from tdbert.files.terminal import console

HEADER = "text,target,label\n"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture(scope="module")
def sample():
    return load_corpus("sample")


@pytest.fixture
def exported(tmp_path, sample):
    folder, readme = tmp_path / "exported", "---\nconfigs:\n"
    for config in ("one", "two"):
        (folder / config).mkdir(parents=True)
        readme += f"- config_name: {config}\n  data_files:\n"
        for split, source in (("train", "train"), ("dev", "test")):
            sample[source].to_parquet(folder / config / f"{split}.parquet")
            readme += f"  - split: {split}\n    path: {config}/{split}.parquet\n"
    write(folder / "README.md", readme + "---\n")
    return folder


def test_a_corpus_gives_its_builders_records_and_its_name(sample):
    data = load_data(dataset_name="sample")
    assert data.splits == {split: rows.to_list() for split, rows in sample.items()}
    assert (data.name, data.labels) == ("sample", ["negative", "neutral", "positive"])


def test_a_file_replaces_one_split_of_a_corpus(tmp_path):
    data = load_data(dataset_name="sample", files={"test": write(tmp_path / "a.csv", HEADER + "fan,fan,-1\n")})
    assert words(data.splits["test"]) == [("fan", "negative")]
    assert (list(data.splits), data.name, data.own_splits) == (["train", "test"], "sample", ("test",))


def test_a_corpus_is_not_named_if_nothing_comes_from_it(tmp_path):
    files = {"train": tmp_path / "never read.csv", "test": write(tmp_path / "a.csv", HEADER + "fan,fan,-1\n")}
    data = load_data(dataset_name="sample", files=files, splits=["test"])
    assert (list(data.splits), data.name) == (["test"], "")


def test_an_exported_folder_gives_its_records_and_keeps_its_path_private(exported, sample):
    data = load_data(dataset_name=exported, dataset_config_name="two")
    assert data.splits == {"train": sample["train"].to_list(), "validation": sample["test"].to_list()}
    assert data.name == ""


def test_a_folder_with_several_datasets_lists_them(exported):
    with pytest.raises(ValueError, match="`dataset_config_name`: one, two"):
        load_data(dataset_name=exported)
    with pytest.raises(ValueError, match=r"'three'.*one.*two"):
        load_data(dataset_name=exported, dataset_config_name="three")


def test_csv_files_in_a_folder_are_read_as_carefully_as_any_other(tmp_path):
    (folder := tmp_path / "reviews").mkdir()
    write(folder / "train.csv", HEADER + "NA,NA,neutral\n007,007,positive\n")
    assert words(load_data(dataset_name=folder).splits["train"]) == [("NA", "neutral"), ("007", "positive")]
    write(folder / "train.csv", HEADER + "Oh, a fan,fan,neutral\n")
    with pytest.raises(ValueError, match=r"reviews/train\.csv, line 2: the row has 4 cells"):
        load_data(dataset_name=folder)


def test_a_dataset_in_setfits_layout_is_read_by_its_ordinals_and_without_its_unlabelled_split(tmp_path):
    rows = {"text": ["price of rice, more rice"] * 2, "span": ["rice"] * 2, "ordinal": [2, 1]}
    folder = tmp_path / "setfit"
    (folder / "data").mkdir(parents=True)
    for split, labels in (("train", ["negative", "positive"]), ("test", ["", ""])):
        datasets.Dataset.from_dict({**rows, "label": labels}).to_parquet(
            folder / f"data/{split}-00000-of-00001.parquet"
        )
    data = load_data(dataset_name=folder)
    assert list(data.splits) == ["train"]
    assert offsets(data.splits["train"]) == [(9, 13, "positive"), (20, 24, "negative")]
    assert "left out the test split" in summary_of(data)
    with pytest.raises(ValueError, match="row 1: the target has no label"):
        load_data(dataset_name=folder, splits=["test"])


def summary_of(data):
    with console(), contextlib.redirect_stdout(io.StringIO()) as printed:
        data.log_summary()
    return printed.getvalue()


def test_a_split_whose_rows_are_all_bad_does_not_pass_for_an_unlabelled_one(tmp_path):
    (folder := tmp_path / "reviews").mkdir()
    write(folder / "train.csv", HEADER + "fan,fan,-1\nbed,bed,1\n")
    write(folder / "test.csv", HEADER + "fan,lid,1\n")
    with pytest.raises(ValueError, match=r"test\.csv, line 2: the target 'lid' is not in the text"):
        load_data(dataset_name=folder)


@pytest.mark.parametrize("ordinal", ["1", "-1", "first"])
def test_an_ordinal_that_names_no_occurrence_is_refused(tmp_path, ordinal):
    path = write(tmp_path / "a.csv", f"text,span,label,ordinal\nfan,fan,neutral,{ordinal}\n")
    with pytest.raises(ValueError, match="line 2: the target 'fan' has no occurrence with the ordinal"):
        load_data(files={"test": path})


def test_only_the_wanted_splits_of_a_hub_dataset_are_fetched_and_its_id_is_its_name(tmp_path, monkeypatch):
    files = {split: [f"hf://datasets/ada/fans@abc/data/{split}.csv"] for split in ("train", "test")}
    local = {files["test"][0]: write(tmp_path / "test.csv", HEADER + "fan,fan,-1\nfan,lid,1\n")}
    builder = SimpleNamespace(config=SimpleNamespace(data_files=files))
    monkeypatch.setattr(datasets, "load_dataset_builder", lambda name, config: builder)
    monkeypatch.setattr(datasets.DownloadManager, "download", lambda self, address: local[address])
    arguments = {"dataset_name": "ada/fans", "dataset_config_name": "default", "splits": ["test"]}
    with pytest.raises(ValueError, match=r"ada/fans/data/test\.csv, line 3"):
        load_data(**arguments)
    data = load_data(**arguments, options=ReadOptions(skip_bad_rows=True))
    assert (data.name, words(data.splits["test"])) == ("ada/fans", [("fan", "negative")])


def test_a_hub_dataset_that_cannot_be_reached_gets_a_cure(monkeypatch):
    def unreachable(*args):
        raise ConnectionError("no route")

    monkeypatch.setattr(datasets, "load_dataset_builder", unreachable)
    with pytest.raises(OSError, match=r"ada/fans could not be loaded \(no route\).*hf auth login"):
        load_data(dataset_name="ada/fans", dataset_config_name="default")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset_name": "labtop"}, "Did you mean laptop"),
        ({"dataset_name": "./no/such/folder"}, "There is no folder"),
        ({"dataset_name": __file__}, "is a file, not a dataset"),
        ({"dataset_name": "sample", "splits": ["validation"]}, "sample has no validation split"),
        ({"dataset_name": "sample", "dataset_config_name": "x"}, "`dataset_config_name` chooses within"),
        ({"dataset_name": "sample", "model_labels": ["bad", "good"]}, "is not one of bad, good"),
        ({"files": {"train": None}}, "No data was given"),
    ],
)
def test_data_that_cannot_be_loaded_is_refused_with_its_cause(arguments, message):
    with pytest.raises((ValueError, OSError), match=message):
        load_data(**arguments)


def test_the_summary_counts_each_split_and_the_texts_they_share(tmp_path):
    train = HEADER + "bed or lamp,bed,1\nbed or lamp,lamp,-1\nfan and fan,fan,0\nHello,,\ntea,tea,conflict\n"
    files = {
        "test": write(tmp_path / "test.csv", HEADER + "Bed or  lamp,bed,1\n"),
        "train": write(tmp_path / "train.csv", train),
    }
    *table, ambiguous, shared = summary_of(load_data(files=files)).splitlines()
    assert table == [
        "                    train  test",
        "texts                   4     1",
        "  without targets       2     0",
        "targets                 3     1",
        "  negative              1     0",
        "  neutral               1     0",
        "  positive              1     1",
        "ignored (conflict)      1     0",
    ]
    assert "train.csv, line 4: ambiguous targets" in ambiguous
    assert "texts in both train and test" in shared


def test_the_summary_points_out_a_rare_label_that_looks_like_a_typo(tmp_path):
    rows = [f"fan {number},fan,{label}\n" for number, label in enumerate(["good", "poor"] * 5 + ["goood"])]
    summary = summary_of(load_data(files={"train": write(tmp_path / "a.csv", HEADER + "".join(rows))}))
    assert "'goood' is on only 1 of 11 training targets. Is it a typo for 'good'?" in summary
    assert summary.count("typo") == 1


def test_every_option_can_be_a_flag():
    for option in dataclasses.fields(ReadOptions):
        assert option.type in (str, str | None, bool)
        assert option.metadata["help"]
