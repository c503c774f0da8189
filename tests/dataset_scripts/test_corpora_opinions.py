"""The corpora with opinions: their published counts of rows, their export, and mixing them."""

import datasets
import pytest

import tdbert
from tdbert.data.loading import load_data
from tdbert.dataset_scripts.mixture import mix_corpora
from tdbert.dataset_scripts.records import text_key

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.mark.parametrize(
    "name, rows",
    {
        "laptop-aste": [1460, 346, 543],
        "restaurant-aste": [2338, 577, 994],
        "restaurant15-aste": [1013, 249, 485],
        "restaurant16-aste": [1394, 339, 514],
        "laptop-acos": [4172, 440, 1161],
        "restaurant-acos": [2484, 261, 916],
        "books": [3184, 424, 899],
        "clothing": [2445, 335, 636],
        "hotels": [4210, 602, 1205],
        "dining": [6027, 805, 1664],
        **dict.fromkeys(("mabsa-en", "mabsa-fr", "mabsa-zh"), [3747, 947, 1556]),  # noqa: RUF024
        "open-domain": [1212, 311],
    }.items(),
)
def test_every_published_row_is_kept(name, rows):
    def count(split):
        return sum(
            len(t.get("opinions", "1")) for record in split.to_list() for t in record["targets"] + record["ignored"]
        )

    assert list(map(count, tdbert.load_corpus(name).values())) == rows


def test_restaurant16_gives_its_unnamed_targets_only_when_asked():
    for opinions, counts in ((None, [0, 0]), (True, [627, 209])):
        splits = tdbert.load_corpus("restaurant16", opinions=opinions).values()
        assert [sum(t["start"] is None for targets in rows["targets"] for t in targets) for rows in splits] == counts


def test_an_export_reads_back_as_the_corpus(tmp_path):
    tdbert.datasets("restaurant-acos", output_dir=tmp_path)
    assert (
        datasets.load_dataset(str(tmp_path))["test"].to_list()
        == tdbert.load_corpus("restaurant-acos")["test"].to_list()
    )
    for opinions in (False, True):
        ours, exported = (load_data(dataset_name=name, opinions=opinions) for name in ("restaurant-acos", tmp_path))
        assert (exported.name, exported.splits) == ("restaurant-acos", ours.splits)


def test_a_mixture_trains_on_no_test_text_in_any_language():
    mixed = mix_corpora(["restaurant-acos", "mabsa-de"], conflict=False, opinions=True)
    tested = set(map(text_key, tdbert.load_corpus("restaurant-acos")["test"]["text"]))
    english, german = (tdbert.load_corpus(f"mabsa-{language}")["train"] for language in ("en", "de"))
    leaks = {
        text_key(translated["text"])
        for original, translated in zip(english, german, strict=True)
        if text_key(original["text"]) in tested
    }
    assert leaks and (tested | leaks).isdisjoint(text_key(record["text"]) for record in mixed["train"])
    assert {tuple(record["annotated"]) for record in mixed["train"]} == {
        ("words", "unnamed", "implied"),
        ("unnamed", "implied"),
    }
    assert list(mixed) == ["train", "validation", "test"]


def test_a_mixture_keeps_the_copy_of_a_text_that_has_opinions():
    data = load_data(dataset_name="laptop+laptop-aste", opinions=True, splits=["test"])
    assert sum(record.get("annotated") == ["words"] for record in data.splits["test"]) == 328
