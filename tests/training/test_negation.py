"""Copies of training texts with one opinion negated."""

import json
import random
import re

import pytest

import tdbert
from tdbert.modeling.schema import all_targets, span_of
from tdbert.training.negation import negated_copies

SIGNS = {"+": "positive", "-": "negative", "0": "neutral", "?": None}


def parse(marked):
    """Make a record of a text such as "The [+soup] was hot". A target with "?" is ignored."""
    record = {"text": "", "targets": [], "ignored": []}
    for number, part in enumerate(re.split(r"\[(.*?)\]", marked)):
        start = len(record["text"])
        record["text"] += part[number % 2 :]
        if number % 2:
            target = {"start": start, "end": len(record["text"]), "label": SIGNS[part[0]]}
            record["targets" if target["label"] else "ignored"].append(target)
    return record


def copies_of(marked):
    copies = negated_copies([parse(marked)] * 60, "1")
    return {json.dumps(copy | {"ignored": [t | {"label": None} for t in copy["ignored"]]}) for copy in copies}


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("The [+soup] was very good.", ["The [-soup] was{} very good."]),
        ("[-Fans] are pretty loud", ["[+Fans] are{} loud"]),
        ("The [-bed] wasn't that soft!", ["The [+bed] was soft!"]),
        ("The [+wait] is not long, but the [-tea] costs a lot.", ["The [-wait] is long, but the [-tea] costs a lot."]),
        ("[+Tea] and [+cake] were fine at [0noon].", []),
        ("At [0noon], [+tea] and [+cake] were fine.", ["At [0noon], [-tea] and [-cake] were{} fine."]),
        ("The [+food] is good, the [+soup] above all.", ["The [-food] is{} good, the [?soup] above all."]),
        (
            "The [+tea] is hot and the [+cake] is fresh.",
            ["The [-tea] is{} hot and the [+cake] is fresh.", "The [+tea] is hot and the [-cake] is{} fresh."],
        ),
        ("The [+tea] is hot and strong.", []),
        ("The [0tea] is green.", []),
        ("I wish the [-tea] was hot.", []),
        ("I wish Joe&#39;s [-tea] was hot.", []),
        ("I wouldn’t say the [+tea] is bad.", []),
        ("No [-tea] was hot.", []),
        ("The [+tea] with [-milk] was odd.", []),
        ("The [+tea] with [?milk] was fine.", []),
        ("The [-tea] is [-overpriced].", []),
        ("Der [+Tee] ist gut.", []),
        ("The [+tea] is hot." + " So." * 250, []),
    ],
)
def test_the_copies_of_a_text(marked, expected):
    forms = {form.format(negation) for form in expected for negation in (" not", "n't", " never")}
    assert copies_of(marked) == {json.dumps(parse(form)) for form in forms}


def test_a_text_with_marked_opinions_has_no_copy():
    assert negated_copies([parse("The [+tea] is hot.") | {"annotated": ["words"]}], "1") == []
    unnamed = {"start": None, "end": None, "label": "positive", "opinions": [{"start": 7, "end": 11}]}
    assert negated_copies([parse("It was good.") | {"targets": [unnamed], "annotated": []}], "1") == []


@pytest.mark.parametrize("seed", range(10))
def test_every_target_keeps_its_words_and_the_original_stays(seed):
    shuffler = random.Random(seed)
    pieces = [
        "[+thé😀] is hot.",
        "the [-bed] wasn't so soft,",
        "[0it] is",
        "[?x y]",
        "but",
        "were a bit odd;",
        "[+is] [-not]",
    ]
    records = [parse(" ".join(shuffler.choices(pieces, k=shuffler.randint(1, 6)))) for _ in range(100)]
    before = json.dumps(records)

    def names(record):
        return [record["text"][start:end] for start, end in sorted(map(span_of, all_targets(record)))]

    pairs = [(record, copy) for record in records for copy in negated_copies([record], str(seed))]
    assert len(pairs) > 20 and json.dumps(records) == before
    assert all(names(copy) == names(record) and copy["text"] != record["text"] for record, copy in pairs)


@pytest.mark.parametrize(("options", "steps"), [({}, 2), ({"negated_copies": False}, 1)])
def test_the_best_recipe_trains_on_the_copies_too(encoder_dir, tmp_path, options, steps):
    records = [parse(f"The [{'+-'[n % 2]}tea {n}] was hot.") for n in range(16)]
    (file := tmp_path / "train.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    shared = {"model_name_or_path": encoder_dir, "train_file": file, "preset": "best", "num_train_epochs": 1}
    run = tdbert.train(tmp_path / "out", **shared, **options)
    assert (run["history"][-1]["step"], run["data"]["train"]["texts"]) == (steps, 16)
