"""No model is scored on a text that it was trained on, unless a corpus was published that way."""

import pytest
from reading import write_jsonl

import tdbert
from tdbert.data.leaks import separate_splits
from tdbert.data.loading import Data


def record(text):
    return {"text": text, "targets": [{"start": 0, "end": 4, "label": "positive"}], "ignored": []}


def texts_after_separating(name="", own_splits=(), **splits):
    data = Data({split: list(map(record, texts)) for split, texts in splits.items()}, [], name, own_splits)
    separate_splits(data)
    return {split: [item["text"] for item in records] for split, records in data.splits.items()}, data.notes


SPLITS = {"train": ["soup a", "soup b", "soup c"], "validation": ["SOUP B!", "soup  d"], "test": ["Soup c.", "Soup d"]}


@pytest.mark.parametrize("name", ["", "someone/dataset"])
def test_a_text_stays_only_in_the_last_of_its_splits(name):
    splits, notes = texts_after_separating(name, **SPLITS)
    assert splits == {"train": ["soup a"], "validation": ["SOUP B!"], "test": SPLITS["test"]}
    assert len(notes) == 3 and all(note.endswith(": 1.") for note in notes)


def test_a_corpus_stays_as_published_except_beside_a_users_file():
    assert texts_after_separating("restaurant", **SPLITS) == (SPLITS, [])
    assert texts_after_separating("restaurant", ("test",), **SPLITS)[0]["train"] == ["soup a", "soup b"]
    assert texts_after_separating("restaurant", ("train",), **SPLITS)[0] == SPLITS | {"train": ["soup a"]}


def test_one_file_cannot_serve_as_two_splits():
    assert [*texts_after_separating(train=["soup a"], validation=["soup b"], test=["soup b"])[0]] == ["train", "test"]
    with pytest.raises(ValueError, match="Every training text is also"):
        texts_after_separating(train=["soup a"], test=["Soup a"])


def test_a_model_is_not_scored_on_what_it_or_its_start_was_trained_on(encoder_dir, tmp_path):
    def file(name, numbers, spell=str):
        labels = ("negative", "positive")
        rows = [{"text": spell(f"the food {n}"), "target": "food", "label": labels[n % 2]} for n in numbers]
        return write_jsonl(tmp_path / f"{name}.jsonl", rows)

    def train(name, start, **options):
        run = tdbert.train(tmp_path / name, model_name_or_path=start, max_steps=1, save_strategy="no", **options)
        return {split: counts["texts"] for split, counts in run["data"].items()}

    first, second = tmp_path / "first", tmp_path / "second"
    files = {"train_file": file("a", range(10)), "test_file": file("b", range(8, 12), str.upper)}
    assert train("first", encoder_dir, **files) == {"train": 8, "test": 4}
    # Only 20 to 23 are new, so half of those are held out. Of the test texts, 6 and 7 were trained on.
    files = {"train_file": file("c", [*range(6), 20, 21, 22, 23]), "test_file": file("d", range(6, 10))}
    assert train("second", first, validation_fraction=0.5, **files) == {"train": 8, "validation": 2, "test": 2}

    everything = file("e", range(12), str.title)
    assert tdbert.evaluate(second, test_file=everything)["num_targets"] == 4
    assert tdbert.evaluate(second, test_file=everything, include_trained=True)["num_targets"] == 12
    tdbert.export(second, output_dir=tmp_path / "copy", format="checkpoint")
    assert tdbert.evaluate(tmp_path / "copy", test_file=everything)["num_targets"] == 4
    (first / "trained_texts.json").rename(tmp_path / "kept")
    tdbert.export(first, output_dir=tmp_path / "copy", format="checkpoint", overwrite=True)
    assert tdbert.evaluate(tmp_path / "copy", test_file=everything)["num_targets"] == 12
    with pytest.raises(ValueError, match="trained on all these texts"):
        tdbert.compare(first, second, test_file=file("f", range(8)))
    with pytest.raises(ValueError, match="none can be held out"):
        train("third", second, train_file=tmp_path / "f.jsonl", validation_fraction=0.5)
