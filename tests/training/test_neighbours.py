"""Training texts among short neighbours."""

import json
import random
import re
from collections import Counter
from functools import partial

import pytest

import tdbert
from tdbert.modeling.spans import MAX_TARGETS
from tdbert.training.examples import join_unlike
from tdbert.training.neighbours import add_neighbours, needs_neighbours
from tdbert.training.recipes import get_preset

LABELS = ("negative", "neutral", "positive")


def record(name, label, rest=" is so.", **more):
    return {"text": name + rest, "targets": [{"start": 0, "end": len(name), "label": label}], "ignored": []} | more


def corpus(size, labels=LABELS):
    """Each text has a name of its own, and is longer than the one before."""
    return [record(f"<{n}>", labels[n % len(labels)], " is so" + "o" * n + ".") for n in range(size)]


def words(record, span):
    return record["text"][span["start"] : span["end"]]


def neighbours(records, drawn):
    return [
        (int(words(new, target).strip("<>")), target["label"])
        for old, new in zip(records, drawn, strict=True)
        for target in new["targets"]
        if words(new, target) != words(old, old["targets"][0])
    ]


@pytest.mark.parametrize("seed", range(20))
def test_every_span_keeps_its_words_and_its_label(seed):
    shuffler = random.Random(seed)
    records, labels = [], {}
    for n in range(shuffler.randint(1, 40)):
        name, other = shuffler.choice(("Dish{}é", "ÉTÉ{}😀", "Inc{}.")).format(n), f"other{n}!"
        text = f"{name} is good{n}, like {other}" + shuffler.choice(("", ".", " !! ", "?"))
        spans = [{"start": text.index(part), "end": text.index(part) + len(part)} for part in (name, f"good{n}", other)]
        labels[name.lower()] = (shuffler.choice(LABELS), f"good{n}")
        target = {**spans[0], "label": labels[name.lower()][0], "opinions": [spans[1]]}
        records.append({"text": text, "targets": [target], "ignored": [{**spans[2], "label": "conflict"}]})
    before = json.dumps(records)
    for old, new in zip(records, add_neighbours(records, shuffler.random(), str(seed)), strict=True):
        joined = {words(new, t).lower(): (t["label"], words(new, t["opinions"][0])) for t in new["targets"]}
        assert joined.items() <= labels.items() and words(old, old["targets"][0]).lower() in joined
        assert len(new["ignored"]) == len(new["targets"]) <= 4
        assert all(re.fullmatch(r"other\d+!", words(new, target)) for target in new["ignored"])
    assert json.dumps(records) == before


def test_the_share_of_texts_with_neighbours_which_are_the_shortest_third():
    records = corpus(900)
    drawn = add_neighbours(records, 0.5, "1")
    assert sum(old != new for old, new in zip(records, drawn, strict=True)) == pytest.approx(450, abs=45)
    assert 290 < max(number for number, _ in neighbours(records, drawn)) < 300
    assert drawn == add_neighbours(records, 0.5, "1") != add_neighbours(records, 0.5, "2")


def test_labels_are_drawn_as_often_unless_one_is_rare():
    records = corpus(900, ["positive"] * 26 + ["negative"] * 3 + ["conflict"])
    counts = Counter(label for _, label in neighbours(records, add_neighbours(records, 1, "1")))
    assert counts == pytest.approx({"positive": 900, "negative": 900}, abs=90)


def test_many_labels_are_not_all_rare():
    records = corpus(900, [f"label {n}" for n in range(30)])
    assert len({label for _, label in neighbours(records, add_neighbours(records, 1, "1"))}) == 30


def test_an_opinion_of_punctuation_is_kept_whole():
    records = corpus(30)
    for example in records:
        example["targets"][0]["opinions"] = [{"start": len(example["text"]), "end": len(example["text"]) + 3}]
        example["text"] += "!!!"
    assert {words(new, t["opinions"][0]) for new in add_neighbours(records, 1, "1") for t in new["targets"]} == {"!!!"}


def test_texts_run_on_as_one_sentence():
    records = [record("Tea", "positive", " is hot!")] * 150 + [record("Soup", "negative", " is cold.")] * 300
    drawn = add_neighbours(records, 1, "1")
    assert drawn[:150] == records[:150]  # No text is a neighbour of one about the same thing.
    texts = {new["text"] for new in drawn[150:]}
    assert {"Tea is hot, but soup is cold.", "Soup is cold; tea is hot!", "Soup is cold. Tea is hot!"} <= texts


def test_texts_without_targets_or_room_or_others_of_their_layers_stay_alone():
    crowded = record("x", "neutral")
    crowded["targets"] *= MAX_TARGETS
    alone = [record("y", "neutral", targets=[]), crowded, record("z" * 99, "neutral", annotated=["words"])]
    assert add_neighbours([*alone, *corpus(30)], 1, "1")[:3] == alone


@pytest.fixture
def train(encoder_dir, tmp_path):
    records = corpus(30)
    for example in records:
        example["targets"][0]["opinions"] = [{"start": example["text"].index("so"), "end": len(example["text"]) - 1}]
    (file := tmp_path / "train.jsonl").write_text("".join(json.dumps(example) + "\n" for example in records))
    return partial(tdbert.train, model_name_or_path=encoder_dir, train_file=file)


@pytest.mark.parametrize(
    "options", [{"extract": True}, {"opinions": True}, {"variant": "qa-con"}, {"train_sampling_strategy": "sequential"}]
)
def test_any_model_trains_on_the_neighbours_labels_too(train, tmp_path, monkeypatch, options):
    rows, collate = [], tdbert.DataCollatorForTargetClassification.__call__
    monkeypatch.setattr(
        tdbert.DataCollatorForTargetClassification,
        "__call__",
        lambda self, batch: rows.extend(batch) or collate(self, batch),
    )
    run = train(tmp_path / "out", neighbour_fraction=1, num_train_epochs=1, **options)
    assert run["recipe"]["neighbour_fraction"] == 1 and run["data"]["train"]["targets"] == 30
    assert 60 < sum(len(row.labels) for row in rows) < 120


def test_the_best_recipe_has_neighbours_or_with_opinions_pairs():
    recipes = (get_preset("best", opinions=opinions) for opinions in (False, True))
    assert [(recipe.neighbour_fraction, recipe.join_fraction) for recipe in recipes] == [(0.5, 0), (0, 0.5)]


@pytest.mark.parametrize(
    "single, several, empty, is_needed", [(99, 1, 0, True), (100, 1, 0, False), (99, 1, 500, True), (5, 0, 0, False)]
)
def test_neighbours_are_needed_if_one_text_in_a_hundred_has_several_targets(single, several, empty, is_needed):
    one = record("soup", "positive")
    records = [one] * single + [one | {"targets": one["targets"] * 2}] * several + [one | {"targets": []}] * empty
    assert needs_neighbours(records) is is_needed


@pytest.mark.parametrize("several, flag, used", [(False, None, 0), (False, 0.5, 0.5), (True, None, 0.5)])
def test_best_gives_texts_with_one_target_no_neighbours_unless_asked(
    encoder_dir, tmp_path, caplog, several, flag, used
):
    records = corpus(9)
    if several:
        records[0]["targets"].append({"start": 7, "end": 9, "label": "neutral"})
    (file := tmp_path / "texts.jsonl").write_text("".join(json.dumps(example) + "\n" for example in records))
    options = {"model_name_or_path": encoder_dir, "train_file": file, "preset": "best", "max_steps": 1}
    with caplog.at_level("INFO", "tdbert"):
        run = tdbert.train(tmp_path / "out", neighbour_fraction=flag, **options)
    assert run["recipe"]["neighbour_fraction"] == used
    assert ("none gets neighbours" in caplog.text) == (not used)


def test_a_checkpoint_that_is_older_than_the_flag_resumes_only_without_it(train, tmp_path):
    train(tmp_path / "old", max_steps=2, save_steps=1)
    marks = tmp_path / "old" / "checkpoint-1" / "resume.json"
    marks.write_text(json.dumps({k: v for k, v in json.loads(marks.read_text()).items() if k != "neighbour_fraction"}))
    resume = partial(train, tmp_path / "new", max_steps=2, save_steps=1, resume_from_checkpoint=marks.parent)
    with pytest.raises(ValueError, match=r"neighbour_fraction was 0\.0, and is now 0\.5"):
        resume(neighbour_fraction=0.5)
    assert resume()["resumed"]


@pytest.mark.parametrize("augment", [add_neighbours, join_unlike])
def test_only_texts_of_one_heading_are_joined(augment):
    headings = ("Pros", "Cons", None, "Why?")
    records = [item | {"heading": headings[number % 4]} for number, item in enumerate(corpus(60))]
    joined = augment(records, 1, "seed")
    assert any(len(item["targets"]) > 1 for item in joined)
    for item in joined:
        numbers = [int(words(item, target).strip("<>")) for target in item["targets"]]
        assert {headings[number % 4] for number in numbers} == {item.get("heading")}
