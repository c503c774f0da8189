"""Writing a model's answers as tasks that a person corrects in Label Studio."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from tdbert.files.columns import Cells
from tdbert.files.outputs import write_json
from tdbert.modeling.schema import KINDS, span_of

from .label_studio_statements import KIND, STATEMENT, STATEMENT_LABEL
from .labelled_rows import PARTIAL_COLUMN
from .picking import Picked, opinion_fields

_WORDS, _CLAUSE = "Opinion: ", "Implied opinion: "


def write_tasks(picked: Sequence[Picked], labels: Sequence[str], has_opinions: bool, path: Path, config: Path) -> None:
    """Write tasks whose `predictions` hold the model's answers, and the labelling config that shows them."""
    names = [*labels, *(role + label for role in (_WORDS, _CLAUSE) for label in labels if has_opinions)]
    choices = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in names)
    view = f'<View>\n  <Labels name="label" toName="text">\n{choices}  </Labels>\n'
    fields = opinion_fields(picked)
    if "statement" in fields:
        view += f'  <Labels name="{STATEMENT}" toName="text">\n    <Label value="{STATEMENT_LABEL}"/>\n  </Labels>\n'
    if "kind" in fields:
        kinds = "".join(f'    <Choice value="{kind}"/>\n' for kind in KINDS)
        view += f'  <Choices name="{KIND}" toName="text" perRegion="true">\n{kinds}  </Choices>\n'
    has_headings = any(text.heading for text in picked)
    if has_headings:
        view += '  <Header value="$heading"/>\n'
    view += '  <Text name="text" value="$text"/>\n</View>\n'
    config.write_text(view, encoding="utf-8")
    write_json(path, [_task(text, has_headings) for text in picked])


def _task(picked: Picked, has_headings: bool) -> Cells:
    data = {"text": picked.text, "row": picked.row}
    if has_headings:  # Label Studio refuses a task that lacks what its config shows.
        data["heading"] = picked.heading or ""
    if picked.is_partial:
        data[PARTIAL_COLUMN] = True
    return {"data": data, "annotations": [], "predictions": [{"result": _result(picked)}]}


def _result(picked: Picked) -> list[Cells]:
    regions: dict[object, Cells] = {}
    kinds: dict[object, Cells] = {}
    relations: dict[tuple[object, object], None] = {}

    def value_of(item: Any) -> Cells:
        start, end = span_of(item)
        return {"start": start, "end": end, "text": picked.text[start:end]}

    def region(item: Any, label: str, control: str = "label", is_unnamed: bool = False) -> object:
        """Add a region, or reuse an identical one, and return its id. Named and unnamed targets never share one."""
        key = span_of(item), label, is_unnamed, item.get("kind"), str(item.get("statement"))
        new: Cells = {"id": f"r{len(regions)}", "from_name": control, "to_name": "text", "type": "labels"}
        return regions.setdefault(key, new | {"value": value_of(item) | {"labels": [label]}})["id"]

    for item in picked.predictions:
        target = None if item["start"] is None else region(item, item["label"])
        for opinion in item.get("opinions") or ():
            role = _CLAUSE if opinion.get("implied") else _WORDS
            opinion_id = region(opinion, role + opinion["label"], is_unnamed=target is None)
            if target:
                relations[target, opinion_id] = None
            if "statement" in opinion:
                relations[opinion_id, region(opinion["statement"], STATEMENT_LABEL, STATEMENT)] = None
            if "kind" in opinion:
                choice = value_of(opinion) | {"choices": [opinion["kind"]]}
                kinds[opinion_id] = {
                    "id": opinion_id,
                    "from_name": KIND,
                    "to_name": "text",
                    "type": "choices",
                    "value": choice,
                }
    links: list[Cells] = [{"type": "relation", "from_id": a, "to_id": b, "direction": "right"} for a, b in relations]
    return [*regions.values(), *kinds.values(), *links]
