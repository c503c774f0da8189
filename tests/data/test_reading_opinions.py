"""Opinions in users' own files."""

import json
import random

import pytest
from reading import refusal, write, write_csv, write_jsonl

from tdbert import read_records
from tdbert.data.reading_predictions import read_predictions

TEXT = "Tasty but tiny soup . Way too expensive . They lost my coat ."
ROWS = [
    ("soup", "Tasty", "positive", "food", False),
    ("soup", "tiny", "negative", "size", False),
    (None, "too expensive", "negative", "price", False),
    (None, "They lost my coat", "negative", "staff", True),
]


def rows_of(records):
    def words(record, span):
        return None if span["start"] is None else record["text"][span["start"] : span["end"]]

    return [
        (words(record, target), words(record, opinion), opinion["label"], opinion.get("category"), "implied" in opinion)
        for record in records
        for target in record["ignored"] + record["targets"]
        for opinion in target["opinions"]
    ]


def table(tmp_path, *rows, header="text,target,opinion,label,category"):
    return write_csv(tmp_path / "a.csv", [header.split(","), *rows])


def test_a_table_json_and_acos_lines_give_the_same_record(tmp_path):
    cells = [(TEXT, target, None if implied else words, label, kind) for target, words, label, kind, implied in ROWS]
    (record,) = read_records(table(tmp_path, *cells), opinions=True)
    assert rows_of([record]) == ROWS
    assert (record["ignored"][0]["label"], record["annotated"]) == ("conflict", ["words", "unnamed", "implied"])
    assert read_records(write_jsonl(tmp_path / "a.jsonl", [record]), opinions=True) == [record]
    lines = f"{TEXT}\t3,4 food 2 0,1\t3,4 size 0 2,3\t-1,-1 price 0 6,8\t-1,-1 staff 0 -1,-1\r\n\r\n"
    assert read_records(write(tmp_path / "a.tsv", lines, "utf-8-sig")) == [record]
    soup = [{"text": "tasty", "label": "POS", "category": "food"}, {"text": "tiny", "label": "NEG", "category": "size"}]
    typed = [
        {"target": "soup", "opinions": soup},
        {"label": "negative", "opinions": ["too expensive"], "category": "price"},
        {"start": None, "end": None, "label": "negative", "opinions": [{"implied": True, "category": "staff"}]},
    ]
    path = write_jsonl(tmp_path / "b.jsonl", [{"text": TEXT, "targets": typed}])
    assert read_records(path, opinions=True) == [record]


def test_aste_lines(tmp_path):
    path = write(tmp_path / "a.txt", f"{TEXT}####[([3], [0], 'POS'), ([-1], [5, 6, 7], 'NEG')]\nWe came .####[]\n")
    records = read_records(path)
    assert rows_of(records) == [
        ("soup", "Tasty", "positive", None, False),
        (None, "Way too expensive", "negative", None, False),
    ]
    assert [record["annotated"] for record in records] == [["words", "unnamed"]] * 2
    assert read_records(path, opinions=False)[0]["targets"] == [
        {"start": 15, "end": 19, "label": "positive", "hard": False}
    ]


def test_without_being_asked_a_table_is_read_as_it_always_was(tmp_path):
    path = table(tmp_path, ("Good soup", "soup", "I agree", "positive", "Books"))
    assert read_records(path) == [
        {"text": "Good soup", "targets": [{"start": 5, "end": 9, "label": "positive", "hard": False}], "ignored": []}
    ]


def test_typed_words_are_found_where_they_are_nearest(tmp_path):
    text = "good soup, good bread. The tea came. Later more tea, cold and weak."
    rows = [("bread", "good"), ("soup", "good"), ("tea", "cold"), ("tea", "weak"), ("tea", "weak")]
    (record,) = read_records(table(tmp_path, *((text, *row, "neg", "") for row in rows)), opinions=True)
    starts = [(target["start"], [opinion["start"] for opinion in target["opinions"]]) for target in record["targets"]]
    assert starts == [(5, [0]), (16, [11]), (27, [62]), (48, [53, 62])]


def test_a_row_without_words_is_implied_unless_it_is_only_a_mention(tmp_path):
    rows = [
        ("We had soup. The tea never came.", target, "", label, "")
        for target, label in (("soup", "neu"), ("tea", "neg"))
    ]
    (record,) = read_records(table(tmp_path, *rows), opinions=True)
    assert rows_of([record]) == [("tea", "The tea never came", "negative", None, True)] and len(record["targets"]) == 2


def test_semeval_2016_gives_categories_and_unnamed_targets(tmp_path):
    opinion = '<Opinion target="{}" category="{}" polarity="negative" from="{}" to="{}"/>'.format
    rows = opinion("soup", "F", 4, 8) + opinion("NULL", "G", 0, 0)
    xml = f"<sentence><text>Bad soup. Never again.</text>{rows}</sentence>"
    (record,) = read_records(write(tmp_path / "a.xml", xml), opinions=True)
    assert rows_of([record]) == [
        ("soup", "Bad soup", "negative", "F", True),
        (None, "Never again", "negative", "G", True),
    ]
    assert record["annotated"] == ["unnamed", "implied"]


def task(regions, relations, text="🎉 Tasty but tiny soup. Too dear."):
    results = []
    for name, (start, end, label) in regions.items():
        words = text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")
        results.append(
            {"id": name, "type": "labels", "value": {"start": start, "end": end, "text": words, "labels": [label]}}
        )
    results += [
        {"type": "relation", "from_id": one, "to_id": other, "labels": labels} for one, other, labels in relations
    ]
    return json.dumps([{"data": {"text": text}, "annotations": [{"result": results}]}])


def test_label_studios_relations(tmp_path):
    regions = {"s": (18, 22, "Aspect"), "a": (3, 8, "Opinion"), "b": (13, 17, "Opinion"), "c": (24, 32, "Opinion: NEG")}
    path = write(tmp_path / "a.json", task(regions, [("s", "a", ["positive"]), ("b", "s", ["negative"])]))
    assert [row[:3] for row in rows_of(read_records(path, opinions=True))] == [
        *(row[:3] for row in ROWS[:2]),
        (None, "Too dear", "negative"),
    ]
    path = write(path, task({"s": (18, 22, "positive"), "a": (3, 8, "opinion")}, [("a", "s", ["describes"])]))
    assert [row[:3] for row in rows_of(read_records(path, opinions=True))] == [ROWS[0][:3]]
    path = write(path, task({"s": (18, 22, "positive"), "a": (3, 8, "positive")}, [("a", "s", [])]))
    assert "must join a target to an opinion" in refusal(path, opinions=True)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", "text,target,opinion,label\nok,,,\nodd bed,bed,firm,neg", "line 3: the opinion 'firm' is not in the"),
        ("a.csv", "text,target,opinion,label\nodd bed,lid,odd,neg", "line 2: the target 'lid' is not in the"),
        ("a.csv", "text,target,opinion,label\nodd bed,,odd,", "line 2: the target has no label"),
        ("a.csv", "text,target,opinion,label\nodd bed,bed,odd,conflict", "line 2: an opinion cannot be conflict"),
        (
            "a.csv",
            "text,target,opinion,opinion_start,opinion_end,label\nodd bed,bed,odd,1,4,neg",
            "the opinion is 'odd'",
        ),
        ("a.txt", "a b####[([0], [1], 'POS')]\na b####[([0], [2], 'POS')]", "line 2: words 2 up to 3 are no part"),
        ("a.txt", "a b####[([0], [1], 'POS')]\na b####[([0], [1]", "line 2: the line is not in ASTE's format"),
        ("a.txt", "a b####[([0], [1], 'POS')]\na b####[([0], [1], 'PSO')]", "line 2: the label 'PSO'"),
        ("a.tsv", "a b\t0,1 X 2 1,2\na b\t0,1 X 3 1,2", "line 2: '0,1 X 3 1,2' is not in ACOS's format"),
        ("a.tsv", "a b\t0,1 X 2 1,2\na b 0,1 X 2 1,2", "line 2: the line has no tab"),
        (
            "a.jsonl",
            '{"text": "a b", "targets": [{"target": "a", "label": "pos", "opinions": [{"wrd": "b"}]}]}',
            "no `text`",
        ),
    ],
)
def test_a_bad_row_is_named(tmp_path, name, content, message):
    assert message in refusal(write(tmp_path / name, content), opinions=True)


def test_acos_lines_and_a_table_of_offsets_agree_on_random_spans(tmp_path):
    shuffler, lines, rows = random.Random(0), [], []
    for number in range(60):
        words = [f"t{number}", *shuffler.choices(["a", "crème", "🎉", "房间", '"', ","], k=6)]
        text, cells = " ".join(words), set()
        while len(cells) < 3:
            cells.add(tuple(tuple(sorted(shuffler.sample(range(8), 2))) for _ in range(2)))
        lines.append("\t".join([text, *(f"{t[0]},{t[1]} K 0 {o[0]},{o[1]}" for t, o in sorted(cells))]))
        for spans in sorted(cells):
            edges = [(len(" ".join([*words[:first], ""])), len(" ".join(words[:stop]))) for first, stop in spans]
            rows.append((text, *edges[0], *edges[1], "negative", "K"))
    path = table(tmp_path, *rows, header="text,start,end,opinion_start,opinion_end,label,category")
    assert read_records(path, opinions=True) == read_records(write(tmp_path / "a.tsv", "\n".join(lines)))


@pytest.mark.parametrize("order", ["{},Opinions ", "OPINIONS,{}"])
def test_a_csv_of_predictions_keeps_its_opinions_when_their_column_is_renamed_or_moved(tmp_path, order):
    opinions = [{"text": "dear", "start": 0, "end": 4, "label": "negative", "score": 0.5}]
    header = order.format("row,text,target,start,end,label,score,reason,window_start,window_end").split(",")
    cells = {"row": 1, "text": "dear", "label": "negative", "score": 0.5, "opinions": json.dumps(opinions)}
    path = write_csv(tmp_path / "a.csv", [header, [cells.get(name.strip().lower()) for name in header]])
    (row,) = read_predictions(path)
    assert list(row) == ["text", "predictions"] and row["predictions"][0]["opinions"] == opinions


@pytest.mark.parametrize("between", [". ", ", ", " and "])
def test_typed_words_stay_on_their_own_side_of_a_break(tmp_path, between, caplog):
    text = f"The food was good{between}service was good."
    path = table(tmp_path, *((text, target, "good", "pos", "") for target in ("food", "service")))
    (record,) = read_records(path, opinions=True)
    assert [target["opinions"][0]["start"] for target in record["targets"]] == [13, text.rindex("good")]
    assert "the nearest were taken: 2" in caplog.text


def test_records_without_the_key_mark_nothing_and_ignored_opinions_get_their_labels(tmp_path):
    tea = {"target": "tea", "label": "POS"}
    rows = [
        {"text": "bad tea", "targets": [tea | {"opinions": [{"text": "bad", "polarity": "NEG"}]}]},
        {"text": "nice tea", "targets": [tea]},
        {"text": "odd tea", "targets": [], "ignored": [tea | {"opinions": ["odd"]}]},
    ]
    records = read_records(write_jsonl(tmp_path / "a.jsonl", rows), opinions=True)
    assert [record["annotated"] for record in records] == [["words"], [], ["words"]]
    assert [row[1:3] for row in rows_of(records)] == [("bad", "negative"), ("odd", "positive")]
    path = write_jsonl(tmp_path / "a.jsonl", [rows[1] | {"opinions": ["nice"]}])
    assert "beside `targets`" in refusal(path, opinions=True)


def test_a_choice_beside_label_studios_sentiments_is_a_category(tmp_path):
    (item,) = json.loads(task({"s": (18, 22, "positive"), "a": (3, 8, "Opinion")}, [("s", "a", [])]))
    item["annotations"][0]["result"].append({"id": "a", "value": {"start": 3, "end": 8, "choices": ["food"]}})
    assert rows_of(read_records(write(tmp_path / "a.json", json.dumps([item])), opinions=True)) == ROWS[:1]
