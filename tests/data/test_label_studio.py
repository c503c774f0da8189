"""Label Studio's regions, relations and exports, and the tasks that `pick` writes for it."""

import csv
import json
import random

import pytest
from reading import refusal, write, write_jsonl

import tdbert
from tdbert.modeling.schema import all_targets

TEXT = "Overpriced soup"


def region(name, start, end, *labels, kind="labels", control="label"):
    value = {"start": start, "end": end, "text": TEXT[start:end], kind: list(labels)}
    return {"id": name, "from_name": control, "to_name": "text", "type": kind, "value": value}


def relation(one, other):
    return {"type": "relation", "from_id": one, "to_id": other, "direction": "right"}


def export(folder, *annotations):
    """In an export, `predictions` has only ids."""
    task = {"id": 1, "data": {"text": TEXT}, "annotations": [{"result": result} for result in annotations]}
    return write(folder / "export.json", json.dumps([task | {"predictions": [7]}]))


def meaning(targets):
    """Each target's span and label, with those of its opinions."""

    def opinions(target):
        return sorted((o["start"], o["end"], o["label"], bool(o.get("implied"))) for o in target.get("opinions", ()))

    return sorted(((target["start"], target["end"], target["label"], opinions(target)) for target in targets), key=repr)


def random_row(shuffler, number, labels):
    """Predictions on so few spans that targets, opinions and clauses often share one."""
    words = shuffler.choices(["soup", "crème", "🎉", "房间", "a\nb", "<b>"], k=3)
    starts = [len(" ".join(words[:count])) + bool(count) for count in range(3)]
    spans = [(start, start + len(word)) for start, word in zip(starts, words, strict=True)]
    text = f"{' '.join(words)} {number}"

    def prediction(span, words_key):
        start, end = span
        return {words_key: text[start:end], "start": start, "end": end, "label": shuffler.choice(labels), "score": 0.5}

    def opinions():
        chosen = shuffler.sample([(span, kind) for span in spans for kind in (False, True)], shuffler.randint(0, 3))
        return [prediction(span, "text") | {"implied": is_implied} for span, is_implied in chosen]

    targets = shuffler.sample(spans, shuffler.randint(0, 3))
    named = [prediction(span, "target") | {"opinions": opinions()} for span in targets]
    nameless = {"target": None, "start": None, "end": None, "score": 0.5}
    unnamed = [nameless | {"label": opinion["label"], "opinions": [opinion]} for opinion in opinions()]
    return {"text": text, "predictions": named + unnamed}


@pytest.mark.parametrize("labels", [["negative", "neutral", "positive"], ["bad", "fine", "good"], ["1", "2", "3"]])
def test_every_task_that_pick_writes_reads_back_to_the_same_labels(tmp_path, labels):
    shuffler = random.Random(0)
    rows = [random_row(shuffler, number, labels) for number in range(150)]
    tdbert.pick(write_jsonl(tmp_path / "p.jsonl", rows), output=tmp_path / "tasks.json", count=150)
    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    accepted = [task | {"annotations": task["predictions"], "predictions": []} for task in tasks]
    path = write(tmp_path / "export.json", json.dumps(accepted))
    for opinions in (True, False):
        records = tdbert.read_records(path, opinions=opinions)
        read = {record["text"]: meaning(all_targets(record)) for record in records}
        for row in rows:
            named = [{**item, "opinions": []} for item in row["predictions"] if item["target"]]
            assert read[row["text"]] == meaning(row["predictions"] if opinions else named)


def test_one_span_can_be_a_target_and_its_opinion_and_annotators_agree_whatever_their_ids(tmp_path):
    first = [region("a", 0, 10, "negative"), region("b", 0, 10, "Opinion: negative"), relation("a", "b")]
    second = [relation("y", "x"), region("y", 0, 10, "Opinion: negative"), region("x", 0, 10, "negative")]
    (record,) = tdbert.read_records(export(tmp_path, first, second), opinions=True)
    assert meaning(record["targets"]) == [(0, 10, "negative", [(0, 10, "negative", False)])]
    assert "annotations disagree" in refusal(export(tmp_path, first, first[:2]), opinions=True)


def test_a_choice_goes_to_the_region_with_its_id(tmp_path):
    results = [region("t", 0, 10, "Aspect"), region("o", 0, 10, "Opinion"), relation("t", "o")]
    for name, choice in (("o", "negative"), ("t", "neutral")):
        results.append(region(name, 0, 10, choice, kind="choices", control="sentiment"))
    (record,) = tdbert.read_records(export(tmp_path, results), opinions=True)
    assert meaning(record["targets"]) == [(0, 10, "neutral", [(0, 10, "negative", False)])]


def test_without_opinions_a_target_takes_their_label_and_they_are_no_targets(tmp_path):
    results = [region("t", 11, 15, "Aspect"), region("o", 0, 10, "Opinion: negative"), relation("t", "o")]
    (record,) = tdbert.read_records(export(tmp_path, results))
    assert meaning(record["targets"]) == [(11, 15, "negative", [])]


@pytest.mark.parametrize("name", ["min.json", "export.csv"])
def test_an_export_without_relations_is_refused_where_links_would_be_lost(tmp_path, name):
    def flat(*regions):
        row = {"text": TEXT, "id": 1, "annotator": 1, "annotation_id": 1, "label": [item["value"] for item in regions]}
        if name.endswith(".json"):
            return write(tmp_path / name, json.dumps([row]))
        with (tmp_path / name).open("w", newline="") as stream:
            csv.writer(stream).writerows([row, (row | {"label": json.dumps(row["label"])}).values()])
        return tmp_path / name

    opinion = region("o", 0, 10, "Opinion: negative")
    assert "export as JSON" in refusal(flat(region("t", 11, 15, "Aspect"), opinion))
    assert "export as JSON" in refusal(path := flat(region("t", 11, 15, "negative"), opinion), opinions=True)
    assert meaning(tdbert.read_records(path)[0]["targets"]) == [(11, 15, "negative", [])]
    (record,) = tdbert.read_records(flat(opinion), opinions=True)
    assert meaning(record["targets"]) == [(None, None, "negative", [(0, 10, "negative", False)])]
