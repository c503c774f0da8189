"""SemEval XML, the three-line format, and the exports of annotation tools."""

import json

import pytest
from reading import offsets, refusal, words, write, write_csv, write_jsonl

from tdbert import read_records


def semeval(text, element, declaration=""):
    return f"{declaration}<sentences>\n<sentence><text>{text}</text>\n{element}\n</sentence></sentences>"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1251"])
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, encoding):
    element = '<Opinion target="чай" polarity="Positive" from="8" to="11"/>'
    xml = semeval("Вкусный чай", element, f'<?xml version="1.0" encoding="{encoding}"?>')
    assert words(read_records(write(tmp_path / "a.xml", xml, encoding))) == [("чай", "positive")]


def test_xml_in_a_multibyte_encoding_needs_it_named(tmp_path):
    element = '<aspectTerm term="早餐" polarity="negative" from="0" to="2"/>'
    path = write(tmp_path / "a.xml", semeval("早餐很差", element, '<?xml version="1.0" encoding="GBK"?>'), "gbk")
    assert "`encoding`" in refusal(path)
    assert words(read_records(path, encoding="gbk")) == [("早餐", "negative")]


def test_opinions_that_disagree_about_a_span_are_conflict(tmp_path):
    opinions = "".join(f'<Opinion target="pie" polarity="{p}" from="0" to="3"/>' for p in ("positive", "negative"))
    path = write(tmp_path / "a.xml.gold", semeval("pie", opinions + '<Opinion target="NULL" from="0" to="0"/>'))
    assert words(read_records(path, conflict=True)) == [("pie", "conflict")]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (semeval("a pie", '<aspectTerm term="pie" polarity="neutral" from="0" to="3"/>'), "line 3: text[0:3] is 'a p'"),
        (semeval("fish & chips", ""), "line 2: the XML is malformed"),
        (semeval("pie", '<Opinion category="FOOD" polarity="neutral"/>'), "has no labelled targets"),
        ("<html></html>", "has no <sentence> elements"),
        (semeval("&b;", "", '<!DOCTYPE s [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'), "declares entities"),
        (semeval("&a;", "", '<!DOCTYPE s [<!ENTITY a SYSTEM "other.txt">]>'), "declares entities"),
    ],
)
def test_bad_xml_is_refused_with_its_cause(tmp_path, xml, message):
    assert message in refusal(write(tmp_path / "a.xml", xml))


@pytest.mark.parametrize("name", ["a.raw", "a.xml.seg", "a.txt"])
def test_three_line_entries_of_one_text_merge(tmp_path, name):
    content = "\ufeffFirm $T$ , dim lamp\r\nbed \r\n1\r\n\r\nFirm bed , dim $T$\r\nlamp\r\n-1"
    [record] = read_records(write(tmp_path / name, content))
    assert (record["text"], offsets([record])) == ("Firm bed , dim lamp", [(5, 8, "positive"), (15, 19, "negative")])


def test_a_missing_line_spoils_only_its_own_entry(tmp_path):
    path = write(tmp_path / "a.raw", "Firm $T$\n1\nLoud $T$\nfan\n-1\n")
    assert "line 1: a text must be followed by two lines" in refusal(path)
    assert words(read_records(path, skip_bad_rows=True)) == [("fan", "negative")]


def test_markers_that_would_fill_in_past_the_text_limit_are_refused(tmp_path):
    assert "past the limit" in refusal(write(tmp_path / "a.raw", f"{'$T$' * 100_000}\n{'a' * 100_000}\n-1\n"))


def region(start, end, text, *labels, key="labels"):
    return {"type": key, "value": {"start": start, "end": end, "text": text, key: list(labels)}}


def annotation(*regions, **flags):
    return {"result": list(regions), **flags}


@pytest.fixture
def export(tmp_path):
    def export(*annotations_of_each_task, text="Loud fan"):
        tasks = [{"id": 1, "data": {"text": text}, "annotations": done} for done in annotations_of_each_task]
        return write(tmp_path / "project.json", json.dumps(tasks))

    return export


FAN = region(5, 8, "fan", "Negative")


def test_label_studio_tasks_that_nobody_annotated_are_not_texts_without_targets(export, caplog):
    records = read_records(export([annotation(FAN)], [], [annotation(was_cancelled=True)], [annotation()]))
    assert [words([record]) for record in records] == [[("fan", "negative")], []]
    assert "items 2-3: tasks left out" in caplog.text


def test_label_studio_annotators_must_agree_unless_one_is_ground_truth(export):
    other = region(5, 8, "fan", "Neutral")
    assert words(read_records(export([annotation(FAN), annotation(FAN)]))) == [("fan", "negative")]
    assert "item 1: its 2 annotations disagree" in refusal(export([annotation(FAN), annotation(other)]))
    assert words(read_records(export([annotation(FAN), annotation(other, ground_truth=True)]))) == [("fan", "neutral")]


def test_a_label_studio_span_may_hold_a_line_break(export):
    path = export([annotation(region(5, 14, "fan\\nblade", "Negative"))], text="Loud fan\nblade")
    assert words(read_records(path)) == [("fan\nblade", "negative")]


def test_a_choice_made_for_a_label_studio_region_is_its_label(export):
    regions = region(5, 8, "fan", "Aspect"), region(5, 8, "fan", "Negative", key="choices")
    assert words(read_records(export([annotation(*regions)]))) == [("fan", "negative")]


def test_a_span_with_two_labels_is_refused(export):
    assert "a target takes exactly one" in refusal(export([annotation(region(5, 8, "fan", "Negative", "Neutral"))]))


def test_label_studios_json_min_and_csv_exports_are_read(tmp_path):
    minimal = write(tmp_path / "a.json", json.dumps([{"text": "Loud fan", "id": 1, "label": [FAN["value"]]}]))
    table = write_csv(tmp_path / "a.csv", [["id", "label", "text"], [1, json.dumps([FAN["value"]]), "Loud fan"]])
    assert words(read_records(minimal)) == words(read_records(table)) == [("fan", "negative")]


@pytest.mark.parametrize(
    "spans",
    [
        {"label": [[5, 8, "NEG"]], "Comments": []},
        {"labels": [[5, 8, "negative"]]},
        {"entities": [{"id": 1, "label": "negative", "start_offset": 5, "end_offset": 8}], "relations": []},
    ],
)
def test_each_of_doccanos_exports_is_read(tmp_path, spans):
    path = write_jsonl(tmp_path / "all.jsonl", [{"id": 1, "text": "Loud fan", **spans}])
    assert words(read_records(path)) == [("fan", "negative")]


@pytest.mark.parametrize(("start", "end"), [(8, 11), (10, 13)], ids=["characters", "UTF-16 units"])
def test_tools_may_count_an_emoji_as_one_character_or_two(tmp_path, export, start, end):
    text = "🎉🎉 Loud fan here"
    doccano = write_jsonl(tmp_path / "a.jsonl", [{"text": text, "label": [[start, end, "negative"]]}])
    label_studio = export([annotation(region(start, end, "fan", "negative"))], text=text)
    assert offsets(read_records(doccano)) == offsets(read_records(label_studio)) == [(8, 11, "negative")]


def test_offsets_that_fit_both_ways_of_counting_are_flagged(tmp_path, caplog):
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": "🎉🎉 a b", "label": [[5, 6, "neutral"]]}])
    assert words(read_records(path)) == [("b", "neutral")]
    assert "Check that these mark the right words" in caplog.text
