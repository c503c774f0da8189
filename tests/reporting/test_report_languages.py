"""Reviews in other languages get a model that reads them, or are left out."""

import json

import pytest
from predicted import review, write_reviews
from reading import write

import tdbert
from tdbert.runtime.languages import language_of, needs_multilingual

ENGLISH, GERMAN = "the food was cold. the service was slow.", "Das Zimmer war klein, aber sehr sauber."


@pytest.fixture
def report(opinion_model, tmp_path, monkeypatch):
    """One tiny model stands in for every ready one."""
    monkeypatch.setattr("tdbert.runtime.loading.ready_checkpoint", lambda name, **_: opinion_model)

    def call(texts, **options):
        file = write(tmp_path / "in.txt", "\n".join(texts))
        tdbert.report(file, output=tmp_path / "r.html", topics="none", overwrite=True, **options)
        return (tmp_path / "r.html").read_text(encoding="utf-8")

    return call


def test_a_language_is_told_only_where_it_is_clear():
    texts = {"很好": "zh", "ok": None, "@jean_pierre_dupont #bonjour ok": None, "Lovely crème brûlée for dessert": "en"}
    assert {text: language_of(text) for text in texts} == texts
    assert [needs_multilingual([GERMAN, *[ENGLISH] * count, "ok"]) for count in (8, 9)] == [True, False]


def test_a_tenth_in_other_languages_chooses_the_multilingual_model(report):
    page = report([GERMAN, *[ENGLISH] * 9])
    assert "Model: tdbert:multilingual, since a tenth" in page and "Reviews: 10," in page


@pytest.mark.parametrize(("english", "model"), [(10, None), (2, "tdbert:accurate")])
def test_an_english_model_counts_no_text_in_another_language(report, english, model):
    for _ in ("predicted", "from the kept predictions"):
        page = report([GERMAN, *[ENGLISH] * english], model=model)
        assert "the model reads only English: 1 (language codes: de)" in page and f"Reviews: {english}," in page


def test_an_english_model_with_nothing_to_read_is_refused_at_once(report, tmp_path):
    with pytest.raises(ValueError, match="tdbert:multilingual"):
        report([GERMAN], model="tdbert:fast")
    assert not (tmp_path / "r.predictions.jsonl").exists()


def test_a_users_english_encoder_reads_the_language_that_they_name(tmp_path):
    file = write_reviews(tmp_path, ["Das [+Zimmer] war klein, aber sehr sauber.", "The [-bed] was not very soft."])
    write(tmp_path / "in.jsonl.run.json", json.dumps({"format_version": 1, "model": "mine", "english_encoder": True}))
    tables = [tdbert.report(file, output=tmp_path / f"{code}.html", language=code) for code in (None, "de")]
    assert [set(table.target) for table in tables] == [{"bed"}, {"bed", "Zimmer"}]


def test_each_targets_plurals_are_merged_in_the_language_of_its_texts(tmp_path):
    rows = [
        "Les [-chevaux] étaient vraiment fatigués pendant toute la promenade.",
        "Notre [+cheval] était très gentil et la promenade était magnifique.",
        "De [-bedden] waren veel te hard en we hebben slecht geslapen.",
        "Het [+bed] was heerlijk zacht en we hebben goed geslapen.",
    ]
    table = tdbert.report(write_reviews(tmp_path, list(map(review, rows))), output=tmp_path / "r.html")
    assert set(table.spellings) == {"chevaux | cheval", "bedden | bed"}
    assert "the unknown model may have misread: 4." in (tmp_path / "r.html").read_text(encoding="utf-8")
