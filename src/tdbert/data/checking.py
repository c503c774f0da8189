"""The files in which a person checks a model's answers: a workbook, there and back, and tasks for Label Studio."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from tdbert.files.columns import Row, fold_name, is_blank
from tdbert.files.findings import Findings, quote
from tdbert.files.outputs import write_json
from tdbert.files.workbooks import new_workbook
from tdbert.modeling.schema import CONFLICT, span_of

from .cells import as_text
from .picking import Picked

_NOTHING = "none"
_INSTRUCTIONS = (
    f'Correct each row, or choose "{_NOTHING}" as the label of one that should not be there, and put yes under '
    "checked. For anything missed, insert a row below and type its words as the text has them. A text is used once "
    "all its rows are checked."
)
_SHOWN = ["row", "text", "target", "opinion", "label", "checked"]
# What the model gave, by which an edit is told. It is hidden.
_SUGGESTED = "suggested"
_YES = {"yes", "y", "x", "true", "1", "ok", "✓", "✔"}
_NO = {"no", "n", "false", "0", ""}


def write_workbook(picked: Sequence[Picked], labels: Sequence[str], has_opinions: bool, path: Path) -> None:
    """Write a row for each opinion, for each target that has none, and for each text that has neither."""
    rows = []
    for row, text, predictions in picked:
        pairs = [(item, own) for item in predictions for own in item.get("opinions") or [{}]] or [({}, {})]
        for item, own in pairs:
            cells = [item.get("target"), own.get("text"), (own or item).get("label", _NOTHING)]
            places = [item.get("start"), item.get("end"), own.get("start"), own.get("end"), own.get("implied", False)]
            rows.append([row, text, *cells, None, json.dumps([list(map(_mark, cells)), *places, has_opinions])])
    with new_workbook(path) as book:
        sheet = book.add("To check", [*_SHOWN, _SUGGESTED], rows, title_line=_INSTRUCTIONS)
        for name, choices in (("label", [*labels, _NOTHING]), ("checked", ["yes", "no"])):
            book.add_choices(sheet, _SHOWN.index(name), 2 * len(rows) + 100, choices)
        for column in (len(_SHOWN), *[_SHOWN.index("opinion")] * (not has_opinions)):
            sheet.set_column(column, column, None, None, {"hidden": True})


def checked_rows(rows: Iterable[Row], findings: Findings) -> Iterator[Row]:
    """Give a record for each text of such a workbook that is wholly checked. Other tables pass unchanged."""
    rows = list(rows)
    names = {fold_name(name) for _, row in rows[:1] for name in row}
    if not ({*_SHOWN[1:3], *_SHOWN[-2:], _SUGGESTED} <= names or names == set(_SHOWN)):
        yield from rows
        return
    texts: dict[str, list[Row]] = {}
    text, used = "", 0
    for line, row in rows:
        cells = {fold_name(name): "" if is_blank(cell) else cell for name, cell in row.items()}
        text = str(cells["text"] or text)  # An inserted row belongs to the text above it.
        texts.setdefault(text, []).append((line, cells))
    for text, own in texts.items():
        try:
            if all(checks := [_is_checked(cells) for _, cells in own]):
                used += 1
                yield own[0][0], {"text": text, "targets": _targets(cells for _, cells in own)}
            else:
                which = "only some" if any(checks) else "none"
                findings.note(own[0][0], f"texts left out because {which} of their rows are checked: {{count}}.")
        except ValueError as error:
            findings.bad(own[0][0], str(error))
    if not (used or findings.bad_rows):
        raise ValueError(f"{findings.name} has no text whose rows are all checked. Put yes under `checked`.")


def _mark(cell: Any) -> int:
    return zlib.crc32(" ".join(str(cell or "").split()).casefold().encode(errors="replace"))


def _suggested(cells: dict[str, Any]) -> tuple[list[bool], list[Any]]:
    """Tell which of a row's target, opinion and label are as the model gave them, and give the rest of its answer."""
    try:
        marks, *places = json.loads(str(cells.get(_SUGGESTED)))
        names = ("target", "opinion", "label")
        return [_mark(cells.get(name)) == mark for name, mark in zip(names, marks, strict=True)], [
            *places,
            *[None] * 6,
        ][:6]
    except (ValueError, TypeError):
        return [False] * 3, [None] * 6


def _is_checked(cells: dict[str, Any]) -> bool:
    """A row that was edited or added has been looked at."""
    if (answer := fold_name(cells["checked"])) not in _YES | _NO:
        raise ValueError(f"`checked` is {quote(cells['checked'])}. Make it yes, or leave it empty.")
    return answer in _YES or (not answer and _SUGGESTED in cells and not all(_suggested(cells)[0]))


def _targets(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    targets: dict[Any, dict[str, Any]] = {}
    for number, cells in enumerate(rows):
        target, words, label = (as_text(cells.get(name), name) for name in ("target", "opinion", "label"))
        (same_target, same_words, same_label), (start, end, first, stop, implied, has_opinions) = _suggested(cells)
        if fold_name(label) == _NOTHING and same_label and (target or words):
            raise ValueError(f"the label of {quote(target or words)} is still {_NOTHING}. Choose one.")
        if fold_name(label) == _NOTHING or not (target or words or label):
            continue
        place = {"start": start, "end": end} if same_target and target else {"target": target}
        own = targets.setdefault(
            (target, start if same_target else None) if target else number, {**place, "label": label}
        )
        own["label"] = label if fold_name(own["label"]) == fold_name(label) else CONFLICT
        said = {"start": first, "end": stop, "implied": implied} if same_words and words else {"text": words}
        if words or not target:
            own.setdefault("opinions", []).append(
                {**said, "label": label} if words else {"implied": True, "label": label}
            )
        elif has_opinions:
            own.setdefault("opinions", [])
    return list(targets.values())


def write_tasks(picked: Sequence[Picked], labels: Sequence[str], has_opinions: bool, path: Path, config: Path) -> None:
    """Write tasks whose `predictions` hold the model's answers, and the labelling config that shows them."""
    names = [*labels, *(f"Opinion: {label}" for label in labels if has_opinions)]
    choices = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in names)
    view = f'<View>\n  <Labels name="label" toName="text">\n{choices}  </Labels>\n'
    view += '  <Text name="text" value="$text"/>\n</View>\n'
    config.write_text(view, encoding="utf-8")
    tasks = [
        {"data": {"text": own.text, "row": own.row}, "annotations": [], "predictions": [{"result": _result(own)}]}
        for own in picked
    ]
    write_json(path, tasks)


def _result(picked: Picked) -> list[dict[str, Any]]:
    result: dict[Any, dict[str, Any]] = {}

    def region(item: Any, prefix: str) -> str:
        start, end = span_of(item)
        value = {"start": start, "end": end, "text": picked.text[start:end], "labels": [prefix + item["label"]]}
        own = {"id": f"r{len(result)}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
        return result.setdefault((start, end, prefix), own)["id"]

    for item in picked.predictions:
        target = None if item["start"] is None else region(item, "")
        for opinion in (region(own, "Opinion: ") for own in item.get("opinions") or ()):
            if target:
                result[target, opinion] = {
                    "type": "relation",
                    "from_id": target,
                    "to_id": opinion,
                    "direction": "right",
                }
    return list(result.values())
