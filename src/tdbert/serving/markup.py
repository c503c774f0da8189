"""The HTML of answers and of the list of reports. Everything that a visitor wrote is escaped."""

import time
from collections.abc import Sequence
from html import escape
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from tdbert.modeling.schema import FoundOpinion, Prediction

from .answering import Reading
from .jobs import Job

STYLE = """
body:not(.dark) .gradio-container { --block-info-text-color: #5f6470; }
#file-note:not(:has(.note)) { display: none; }
.negative { --wash: #fde0c8; --tone: #9a3412; }
.neutral { --wash: #e2e8f0; --tone: #475569; }
.positive { --wash: #dbeafe; --tone: #1d4ed8; }
.dark .negative { --wash: #5c2710; --tone: #fdba74; }
.dark .neutral { --wash: #334155; --tone: #cbd5e1; }
.dark .positive { --wash: #1e3478; --tone: #bfdbfe; }
#marked { font-size: 1.1rem; line-height: 2; white-space: pre-wrap; overflow-wrap: anywhere; }
#marked mark { padding: 3px 5px; border-radius: 4px; color: var(--body-text-color); }
#marked mark { background: var(--wash, var(--border-color-primary)); box-decoration-break: clone; }
#marked .target { font-weight: 700; box-shadow: inset 0 -2px var(--tone, currentColor); }
#marked small { margin-left: 6px; color: var(--tone, inherit); font-size: 0.75rem; font-weight: 400; }
#marked small { white-space: nowrap; }
#found { width: 100%; margin: 12px 0; }
#found, #found tr, #found th, #found td { border: 0; text-align: start; }
#found th, #found td { padding: 6px 12px 6px 0; border-bottom: 1px solid var(--border-color-primary); }
#found td:first-child, #found td:last-child, .report, .note { overflow-wrap: anywhere; }
.note { padding: 2px 12px; border-left: 3px solid var(--color-accent); white-space: pre-wrap; }
.report { margin-bottom: 12px; padding: 12px 16px; border: 1px solid var(--border-color-primary); border-radius: 8px; }
#reports .report progress { all: revert; display: block; width: 100%; margin: 8px 0; accent-color: #ea580c; }
#reports .report h3 { margin: 0 0 8px; }
#reports .report a { padding: 0; }
#reports .report li { margin: 6px 0; }
#reports .report button { padding: 6px 18px; border: 1px solid var(--body-text-color-subdued); border-radius: 6px; }
"""
_CONTACTS = "It keeps your columns unchanged, with any e-mail addresses, phone numbers and card numbers in them."
_MAIN_RESULTS = {
    "report.html": ("Open the report", ""),
    "report.xlsx": ("Workbook", ""),
    "report.predictions.jsonl": ("Predictions", f": the model’s answer for each row. {_CONTACTS}"),
}


def note(message: str) -> str:
    """Show something that the visitor must act on."""
    return f'<p class="note" role="alert">{escape(message)}</p>'


def highlight(text: str, predictions: Sequence[Prediction]) -> list[tuple[str, str | None]]:
    """Cut a text into pieces, each with a mark such as "negative target" or none. Targets override opinions."""
    opinions = [opinion for prediction in predictions for opinion in prediction.get("opinions", ())]
    # Longest first, so that a short opinion inside a long one stays visible.
    opinions.sort(key=lambda opinion: opinion["end"] - opinion["start"], reverse=True)
    spans: list[tuple[FoundOpinion | Prediction, str]] = [(opinion, "opinion") for opinion in opinions]
    spans += [(prediction, "target") for prediction in predictions]
    marks: list[str | None] = [None] * len(text)
    for span, kind in spans:
        start, end, label = span["start"], span.get("end"), span["label"]
        if start is not None and end is not None and label is not None:
            marks[start:end] = [f"{label} {kind}"] * (end - start)
    pieces = groupby(zip(text, marks, strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in pairs), mark) for mark, pairs in pieces]


def show_reading(text: str, reading: Reading) -> str:
    """Show a text with its highlights, a row for each prediction, and which model read it."""
    credit = f'<p id="credit">{escape(reading.credit)}</p>'
    if not reading.predictions:
        return note("No opinion was found.") + credit
    marked = "".join(_mark(words, mark) for words, mark in highlight(text, reading.predictions))
    rows = "".join(_row(text, prediction) for prediction in reading.predictions)
    header = "<tr><th>Target</th><th>Label</th><th>Score</th><th>Why</th></tr>"
    return f'<p id="marked" dir="auto">{marked}</p><table id="found">{header}{rows}</table>{credit}'


def show_job(job: Job, ahead: int) -> str:
    """Show a report under the name of the file that it is about. `ahead` reports must end before it starts."""
    if job.is_unfinished:
        body = f'{_progress(job, ahead)}<button type="button" data-cancel="{job.id}">Cancel</button>'
    elif job.state == "done":
        body = "".join(map(note, job.advice)) + _results(job.results)
    else:
        body = note(job.failure) if job.state == "failed" else "<p>Cancelled.</p>"
    return f'<section class="report"><h3>Report {job.number}: {escape(job.upload.name)}</h3>{body}</section>'


def _mark(words: str, mark: str | None) -> str:
    if mark is None:
        return escape(words)
    label, _, kind = mark.rpartition(" ")
    tone = label if label in ("negative", "neutral", "positive") else ""
    return f'<mark class="{tone} {kind}">{escape(words)}<small>{escape(mark)}</small></mark>'


def _row(text: str, prediction: Prediction) -> str:
    cells = [
        prediction["target"] or "(not named)",
        prediction["label"] or prediction.get("reason", ""),
        "" if prediction["score"] is None else f"{prediction['score']:.2f}",
    ]
    opinions = prediction.get("opinions", ())
    separator = "<br>" if any("statement" in opinion for opinion in opinions) else "; "
    why = separator.join(_opinion(text, opinion) for opinion in opinions)
    return f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}<td>{why}</td></tr>"


def _opinion(text: str, opinion: FoundOpinion) -> str:
    """Show an opinion's words, in bold within its statement if it has one, and then its kind."""
    shown = escape(opinion["text"])
    if statement := opinion.get("statement"):
        before, after = text[statement["start"] : opinion["start"]], text[opinion["end"] : statement["end"]]
        shown = f"{escape(before)}<b>{shown}</b>{escape(after)}"
    return f"{shown} <small>({escape(opinion['kind'])})</small>" if "kind" in opinion else shown


def _progress(job: Job, ahead: int) -> str:
    if job.process is None:
        return f"<p>Waiting for its turn. Reports ahead of it: {ahead}.</p>" if ahead else "<p>Starting.</p>"
    progress, bar = job.process.progress, ""
    if progress is None:
        stage = "Loading the model and checking the file"
    elif progress.done == 0:  # Rows are counted some hundreds at a time, so a small file has no share to show.
        stage = f"Reading {progress.total:,} rows"
    elif progress.done < progress.total:
        stage = f"Read {progress.done:,} of {progress.total:,} rows"
        bar = f' value="{progress.done}" max="{progress.total}"'
    else:
        stage = "Sorting the opinions and writing the report"
    minutes, seconds = divmod(int(time.monotonic() - job.started), 60)
    return f'<p>{stage}. Time so far: {minutes}:{seconds:02}.</p><progress aria-label="Progress"{bar}></progress>'


def _results(paths: Sequence[Path]) -> str:
    by_name = {path.name: path for path in paths}
    items = [_link(by_name[name], title) + remark for name, (title, remark) in _MAIN_RESULTS.items() if name in by_name]
    # The report tells its reader to look in these.
    if others := [_link(path, path.name) for path in paths if path.suffix in (".csv", ".txt")]:
        items.append(f"The files beside the report: {', '.join(others)}")
    listed = "".join(f"<li>{item}</li>" for item in items)
    return f"<ul>{listed}</ul><p>Save what you need: the demo keeps only its latest reports, until it stops.</p>"


def _link(path: Path, title: str) -> str:
    action = 'target="_blank"' if path.suffix == ".html" else f'download="{escape(path.name)}"'
    return f'<a href="gradio_api/file={quote(path.as_posix())}" {action}>{escape(title)}</a>'
