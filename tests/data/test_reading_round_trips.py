"""Records that are written out in each format with offsets come back the same."""

import json
import random
from xml.sax.saxutils import escape, quoteattr

import pyarrow
import pyarrow.parquet
import pytest
from reading import write, write_csv, write_jsonl, write_workbook

from tdbert import read_records
from tdbert.dataset_scripts.corpora import load_corpus

COLUMNS = ["id", "text", "target", "label", "start", "end"]


def spans(record):
    return [
        (record["text"][span["start"] : span["end"]], span["label"], span["start"], span["end"])
        for span in record["targets"] + record["ignored"]
    ]


def rows(records):
    return [
        [number, record["text"], *span]
        for number, record in enumerate(records)
        for span in spans(record) or [[None] * 4]
    ]


def row_objects(records):
    return [dict(zip(COLUMNS, row, strict=True)) for row in rows(records)]


def parquet(path, objects):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), path)
    return path


def semeval(path, records, element):
    def sentence(record):
        terms = (f'<{element}={quoteattr(t)} polarity="{p}" from="{a}" to="{b}"/>' for t, p, a, b in spans(record))
        text = escape(record["text"], {"\r": "&#13;"})
        return f"<sentence><text>{text}</text>{''.join(terms)}</sentence>\n"

    return write(path, f"<sentences>{''.join(map(sentence, records))}</sentences>")


def label_studio(path, records):
    def task(record):
        result = [{"value": {"start": a, "end": b, "text": t, "labels": [p]}} for t, p, a, b in spans(record)]
        return {"data": {"text": record["text"]}, "annotations": [{"result": result}]}

    return write(path, json.dumps(list(map(task, records))))


def doccano(path, records):
    return write_jsonl(path, [{"text": r["text"], "label": [[a, b, p] for _, p, a, b in spans(r)]} for r in records])


WRITERS = {
    "rows.csv": lambda path, records: write_csv(path, [COLUMNS, *rows(records)]),
    "rows.tsv": lambda path, records: write_csv(path, [COLUMNS, *rows(records)], "\t"),
    "rows.xlsx": lambda path, records: write_workbook(path, Data=[COLUMNS, *rows(records)]),
    "rows.jsonl": lambda path, records: write_jsonl(path, row_objects(records)),
    "rows.parquet": lambda path, records: parquet(path, row_objects(records)),
    "records.jsonl": write_jsonl,
    "records.parquet": parquet,
    "2014.xml": lambda path, records: semeval(path, records, "aspectTerm term"),
    "2016.xml": lambda path, records: semeval(path, records, "Opinion target"),
    "label-studio.json": label_studio,
    "doccano.jsonl": doccano,
}
WORDS = [
    "soup",
    "Soup",
    "🎉",
    "👩‍👩‍👧",
    "crème",
    "cre\u0300me",
    "早餐",
    '"',
    '""',
    "it's",
    "NA",
    "007",
    "$T$",
    "<b>",
    "&",
    "\\",
]
GAPS = [" ", "  ", ", ", "; ", " | ", "\t", "\n", "\r\n", "\r", "\n\n", "\u2028", "\xa0"]


def round_trip(path, records, conflict=False):
    # Texts repeat, in restaurant too, so a row per target needs the id to keep them apart.
    id_column = "id" if path.stem == "rows" else None
    return read_records(WRITERS[path.name](path, records), conflict=conflict, id_column=id_column)


def random_record(generator):
    text, targets = generator.choice(["", " ", "\n"]), []
    for word in generator.choices(WORDS, k=generator.randint(1, 8)):
        if generator.random() < 0.4:
            label = generator.choice(["negative", "neutral", "positive", "conflict"])
            targets.append({"start": len(text), "end": len(text) + len(word), "label": label})
        text += word + generator.choice(GAPS)
    hard = len({target["label"] for target in targets}) > 1
    text = text.rstrip() if generator.random() < 0.5 else text
    return {"text": text, "targets": [target | {"hard": hard} for target in targets], "ignored": []}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", WRITERS)
def test_texts_with_emoji_quotes_and_line_breaks_come_back_the_same(tmp_path, name, seed):
    generator = random.Random(seed)
    records = [random_record(generator) for _ in range(150)]
    assert round_trip(tmp_path / name, records, conflict=True) == records


@pytest.fixture(scope="module")
def restaurant(data_dir):
    return [record for split in load_corpus("restaurant").values() for record in split.to_list()]


@pytest.mark.parametrize("name", WRITERS)
def test_restaurant_comes_back_the_same(tmp_path, restaurant, name):
    assert round_trip(tmp_path / name, restaurant) == restaurant


@pytest.mark.parametrize(
    ("name", "file"),
    [("laptop", "semeval2014/Laptops_Test_Gold.xml"), ("restaurant16", "semeval2016/EN_REST_SB1_TEST.xml.gold")],
)
def test_a_published_file_gives_the_records_of_its_builder(data_dir, name, file):
    assert read_records(data_dir / file) == load_corpus(name)["test"].to_list()
