"""The builders against the counts that the corpora's papers publish. These need the real files."""

import hashlib
from collections import Counter
from functools import cache

import pytest

from tdbert.dataset_scripts.corpora import CORPORA, load_corpus
from tdbert.dataset_scripts.sources import SOURCES
from tdbert.dataset_scripts.towe import add_opinions

pytestmark = pytest.mark.usefixtures("data_dir")


@cache
def corpus(name, conflict=False):
    return {split: rows.to_list() for split, rows in load_corpus(name, conflict).items()}


def targets(records, key="targets"):
    return [target for record in records for target in record[key]]


# Table 2 of Gao et al. (2019): positive, negative, neutral, conflict, total.
@pytest.mark.parametrize(
    ("name", "split", "only_hard", "expected"),
    [
        ("laptop", "train", False, (987, 866, 460, 45, 2358)),
        ("laptop", "test", False, (341, 128, 169, 16, 654)),
        ("laptop", "train", True, (159, 147, 173, 17, 496)),
        ("laptop", "test", True, (31, 25, 49, 3, 108)),
        ("restaurant", "train", False, (2164, 805, 633, 91, 3693)),
        ("restaurant", "test", False, (728, 196, 196, 14, 1134)),
        ("restaurant", "train", True, (379, 323, 293, 43, 1038)),
        ("restaurant", "test", True, (92, 62, 83, 8, 245)),
        ("twitter", "train", False, (1561, 1560, 3127, 0, 6248)),
        ("twitter", "test", False, (173, 173, 346, 0, 692)),
    ],
)
def test_the_builders_give_table_2_of_the_paper(name, split, only_hard, expected):
    counts = Counter(t["label"] for t in targets(corpus(name, True)[split]) if t["hard"] or not only_hard)
    assert (counts["positive"], counts["negative"], counts["neutral"], counts["conflict"], counts.total()) == expected


@pytest.mark.parametrize(
    ("name", "conflict", "expected"),
    [
        ("laptop", False, {"train": 2313, "test": 638}),
        ("restaurant", False, {"train": 3602, "test": 1120}),
        ("mams", False, {"train": 11186, "validation": 1332, "test": 1336}),
        ("restaurant16", True, {"train": 1743, "test": 612}),
        ("laptop-arts", False, {"test": 1877}),
        ("restaurant-arts", False, {"test": 3530}),
        ("news", False, {"train": 8739, "test": 1146, "test_mt": 1476}),
    ],
)
def test_each_split_has_its_published_number_of_targets(name, conflict, expected):
    assert {split: len(targets(records)) for split, records in corpus(name, conflict).items()} == expected


def test_products_has_whole_reviews_from_four_domains():
    products = corpus("products")
    assert {split: len(rows) for split, rows in products.items()} == {"train": 3831, "validation": 550, "test": 1099}
    assert {record["domain"] for record in products["test"]} == {"beauty", "electronics", "fashion", "home"}


def test_sentences_without_a_target_are_kept():
    train = corpus("laptop", True)["train"]
    assert (sum(not record["targets"] for record in train), len(train)) == (1557, 3045)


@pytest.mark.parametrize(
    ("name", "split", "hard", "hard_if_conflict_went_first"),
    [
        ("laptop", "train", 496 - 17, 455),
        ("laptop", "test", 108 - 3, 103),
        ("restaurant", "train", 1038 - 43, 940),
        ("restaurant", "test", 245 - 8, 228),
    ],
)
def test_a_three_way_task_still_counts_conflict_towards_hard(name, split, hard, hard_if_conflict_went_first):
    records = corpus(name)[split]
    assert sum(target["hard"] for target in targets(records)) == hard
    mixed = [record for record in records if len({target["label"] for target in record["targets"]}) > 1]
    assert len(targets(mixed)) == hard_if_conflict_went_first


def test_spans_whose_opinions_disagree_are_conflict_in_semeval_2016():
    assert [len(targets(records, "ignored")) for records in corpus("restaurant16").values()] == [29, 11]


@pytest.mark.parametrize(("split", "repeats"), [("train", 368), ("test", 38)])
def test_every_marker_in_a_tweet_is_filled_and_the_first_is_the_span(data_dir, split, repeats):
    lines = (data_dir / f"twitter/{split}.raw").read_text(encoding="utf-8").split("\n")[:-1]
    assert sum(line.count("$T$") > 1 for line in lines[::3]) == repeats
    for template, target, record in zip(lines[::3], lines[1::3], corpus("twitter")[split], strict=True):
        [span] = record["targets"]
        assert record["text"] == target.join(template.split("$T$"))
        assert record["text"][: span["end"]] == template.split("$T$")[0] + target


def test_texts_that_corpora_share_are_left_in():
    def texts(name, split):
        return {record["text"] for record in corpus(name)[split]}

    assert len(texts("restaurant16", "train") & texts("restaurant", "train")) == 1153
    assert len(texts("restaurant16", "train") & texts("restaurant", "test")) == 2
    assert len(texts("mams", "train") & texts("restaurant", "test")) == 9


@pytest.mark.parametrize(("name", "originals"), [("laptop-arts", 638), ("restaurant-arts", 1120)])
def test_arts_has_a_group_for_each_original_target_and_reports_three_mismatches(name, originals, caplog):
    assert len({target["group"] for target in targets(load_corpus(name)["test"].to_list())}) == originals
    assert "in 3 records the term differs" in caplog.text


@pytest.mark.parametrize("name", CORPORA)
def test_the_table_says_rightly_whether_a_corpus_has_conflict(name):
    assert any(targets(records, "ignored") for records in corpus(name).values()) == CORPORA[name].has_conflict


def test_the_pinned_hashes_are_those_of_the_files(data_dir):
    for name, source in SOURCES.items():
        assert hashlib.sha256((data_dir / name).read_bytes()).hexdigest() == source["sha256"], name


@pytest.mark.parametrize(("name", "count"), [("laptop", 476), ("restaurant", 855)])
def test_opinion_words_land_on_the_original_texts(name, count):
    records = add_opinions(corpus(name, conflict=True)["test"], name, "test")
    pairs = [
        (record["text"][target["start"] : target["end"]], [record["text"][s["start"] : s["end"]] for s in opinions])
        for record in records
        for target in record["targets"]
        if (opinions := target.get("opinions"))
    ]
    assert len(pairs) == count  # Of 482 and 864. The others' texts are spelt differently in TOWE.
    assert {"laptop": ("tech support", ["not fix"]), "restaurant": ("bread", ["top notch"])}[name] in pairs
