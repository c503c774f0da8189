"""Feed damaged files to the readers. Each must give a result or a message: never a traceback, and never a hang.

Run `python benchmarks/fuzz_readers.py --minutes 10` on Linux. The minutes are of processor time.
"""

import argparse
import gzip
import io
import json
import logging
import random
import signal
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import openpyxl

import tdbert
from tdbert.data.reading_predictions import read_predictions
from tdbert.data.text_column import choose_text_column
from tdbert.data.texts import Texts, profile_texts
from tdbert.files.tables import Table
from tdbert.modeling.markup import SeenText
from tdbert.modeling.spans import find_mentions
from tdbert.reporting.grouping.topics_file import read_topics
from tdbert.reporting.reading.dates import read_dates
from tdbert.reporting.reading.groups_file import read_groups
from tdbert.reporting.reading.ratings import read_ratings

TEXT = "The fish &amp; chips<br/> were <b>cold</b> 😀"
REGION = {"start": 4, "end": 8, "text": "fish", "labels": ["negative"]}
RESULT = [{"id": "a", "value": REGION}, {"value": REGION | {"choices": ["Food"]}}]
ROW = {"text": TEXT, "targets": [{"target": "fish", "label": "negative", "opinions": ["cold"]}]}
PREDICTION = {"target": "fish", "start": 4, "end": 8, "label": "negative", "score": 0.9, "opinions": []}
SEEDS = [
    ("csv", f'id,text,target,label\n1,"{TEXT}",fish,negative\nlabel,id,text,target\npositive,2,Hot tea,tea\n'),
    ("csv", "text;targets\nGood tea and cake;['tea' 'cake']\n"),
    ("csv", 'StartDate,ResponseId,text\nStart Date,Response ID,Why?\n"{""ImportId"":1}",b,c\n1,2,Cold soup today\n'),
    ("csv", "Respondent ID,Used,,text\n,App,Web,Open-Ended Response\n1,App,,The soup was cold\n"),
    ("csv", "row,text,target,start,end,label,score,opinions\n1,Hot tea,tea,4,7,positive,0.9,[]\n"),
    (
        "csv",
        'row,text,target,opinion,label,checked,suggested\n1,Hot tea,tea,Hot,positive,yes,"[7, [4, 7], [0, 3], false, '
        'true]"\n1,,tea,,negative,,\n',
    ),
    ("jsonl", json.dumps(ROW) + "\n" + json.dumps({"text": TEXT, "predictions": [PREDICTION]})),
    ("json", json.dumps({"count": 1, "data": {"items": [ROW, ROW]}}, indent=1)),
    ("json", json.dumps([{"data": {"text": TEXT}, "completions": [{"result": RESULT}]}])),
    (
        "json",
        json.dumps([{"id": 1, "text": TEXT, "annotator": n, "annotation_id": n, "label": [REGION]} for n in (1, 2)]),
    ),
    (
        "xml",
        '<s><sentence><text>Hot tea</text><aspectTerm term="tea" polarity="positive" from="4" to="7"/></sentence></s>',
    ),
    ("txt", "great food####[([1], [0], 'POS')]\n"),
    ("tsv", "great food\t1,2 FOOD#QUALITY 2 0,1\n"),
    ("raw", "great $T$\nfood\n1\n"),
    ("txt", "Seats (how they feel): legroom, recline\nwaiter, staff -> service\n"),
    ("txt", "Reviewed on March 3, 2024\n13/02/2024 10:00\nJan-24\n202403\nQ1 2024\n4.0 out of 5 stars\n★★★★☆\n4/5\n"),
]
PIECES = list("\"',;\t|\n\r[]{}:<>&#-. \\\0\ufeff")
PIECES += ["null", "true", "-1", "1e999", "9" * 30, "NaN", "[]", "{}", '""', "\\ud83d"]
PIECES += ["text", "label", "[" * 2000, "a" * 5000, "&#x110000;", "<a ", "²", "İ"]


def damage(content: bytes, shuffler: random.Random) -> bytes:
    for _ in range(shuffler.choice((1, 1, 2, 3, 6))):
        start = shuffler.randrange(len(content) + 1)
        end, other = start + shuffler.choice((0, 1, 1, 3, 12)), shuffler.randrange(len(content) + 1)
        pieces = [b"", shuffler.choice(PIECES).encode(), content[other : other + 25], shuffler.randbytes(1)]
        content = content[:start] + shuffler.choices(pieces, (3, 10, 4, 1))[0] + content[end:]
    return content


def damage_value(value: object, shuffler: random.Random) -> object:
    """Keep JSON valid, and put a value of another type somewhere in it."""
    if shuffler.random() < 0.06:
        return shuffler.choice([None, True, -1, 2.5, 10**30, "", "x", [], [1], [[]], {}, {"start": 1}, [{"a": None}]])
    if isinstance(value, dict):
        return {key: damage_value(item, shuffler) for key, item in value.items() if shuffler.random() > 0.03}
    return [damage_value(item, shuffler) for item in value] if isinstance(value, list) else value


def workbook() -> dict[str, bytes]:
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in (["text", "target", "label", "x"], [TEXT, "fish", "negative", "=1"], [None, "chips", "negative", 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(stream)
    with zipfile.ZipFile(stream) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_case(folder: Path, parts: dict[str, bytes], shuffler: random.Random) -> Path:
    if shuffler.random() < 0.03:
        with zipfile.ZipFile(path := folder / "case.xlsx", "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, damage(content, shuffler) if "sheet1" in name else content)
        return path
    ending, seed = shuffler.choice(SEEDS)
    content = damage(seed.encode(), shuffler)
    if ending.startswith("json") and shuffler.random() < 0.6:
        documents = seed.splitlines() if ending == "jsonl" else [seed]
        content = "\n".join(json.dumps(damage_value(json.loads(text), shuffler)) for text in documents).encode()
    if shuffler.random() < 0.03:
        ending, content = f"{ending}.gz", gzip.compress(content)
        content = damage(content, shuffler) if shuffler.random() < 0.5 else content
    path = folder / f"case.{ending}"
    path.write_bytes(content)
    return path


def read_lines(path: Path) -> None:
    for line in path.read_bytes().decode(errors="replace").splitlines()[:10]:
        seen = SeenText(line)
        assert all(SeenText(line[a:b]).text.casefold() == "fish" for a, b in find_mentions(line, "fish")), line
        assert seen.to_seen(*seen.to_stored(0, len(seen.text))) == (0, len(seen.text)) or not seen.text, line
        with suppress(ValueError):
            read_dates({line: 1}, "a", None)
        with suppress(ValueError):
            read_ratings({line: 1}, "a")


READERS: list[Callable[[Path], object]] = [
    tdbert.read_records,
    lambda path: tdbert.read_records(path, opinions=True),
    lambda path: profile_texts(Texts(Table(path), reads_targets=True), False),
    lambda path: choose_text_column(Table(path)),
    lambda path: list(read_predictions(path)),
    lambda path: read_groups(Table(path)),
    read_topics,
    read_lines,
]


def hang(*_: object) -> None:
    raise RuntimeError("It took over 5 seconds.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable()
    signal.signal(signal.SIGVTALRM, hang)
    shuffler, parts, outcomes = random.Random(args.seed), workbook(), Counter[str]()
    end = time.process_time() + 60 * args.minutes
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < end:
            path = write_case(Path(folder), parts, shuffler)
            for read in READERS:
                signal.setitimer(signal.ITIMER_VIRTUAL, 5)
                try:
                    read(path)
                    outcomes["read"] += 1
                except (ValueError, OSError):
                    outcomes["refused"] += 1
                except Exception as error:
                    frames = reversed(traceback.extract_tb(error.__traceback__))
                    ours = next(frame for frame in frames if "site-packages" not in frame.filename)
                    fault = f"{type(error).__name__} at {Path(ours.filename).name}:{ours.lineno}"
                    if not outcomes[fault]:
                        print(fault, repr(error)[:200], path.name, path.read_bytes()[:400], flush=True)
                    outcomes[fault] += 1
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(dict(outcomes))


if __name__ == "__main__":
    main()
