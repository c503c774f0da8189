"""Writing a model's answers as tasks that a person corrects in Label Studio."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from tdbert.files.columns import Cells
from tdbert.files.outputs import write_json
from tdbert.modeling.schema import span_of

from .labelled_rows import PARTIAL_COLUMN
from .picking import Picked

_WORDS, _CLAUSE = "Opinion: ", "Implied opinion: "


def write_tasks(picked: Sequence[Picked], labels: Sequence[str], has_opinions: bool, path: Path, config: Path) -> None:
    """Write tasks whose `predictions` hold the model's answers, and the labelling config that shows them."""
    names = [*labels, *(role + label for role in (_WORDS, _CLAUSE) for label in labels if has_opinions)]
    choices = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in names)
    view = f'<View>\n  <Labels name="label" toName="text">\n{choices}  </Labels>\n'
    view += '  <Text name="text" value="$text"/>\n</View>\n'
    config.write_text(view, encoding="utf-8")
    write_json(path, list(map(_task, picked)))


def _task(picked: Picked) -> Cells:
    data = {"text": picked.text, "row": picked.row}
    if picked.is_partial:
        data[PARTIAL_COLUMN] = True
    return {"data": data, "annotations": [], "predictions": [{"result": _result(picked)}]}


def _result(picked: Picked) -> list[Cells]:
    regions: dict[tuple[int, int, str, bool], Cells] = {}
    relations: dict[tuple[object, object], None] = {}

    def region(item: Any, role: str, is_unnamed: bool = False) -> object:
        """Give its id. Targets share an opinion's region only if they share its label, and unnamed ones never do."""
        (start, end), label = span_of(item), role + item["label"]
        value = {"start": start, "end": end, "text": picked.text[start:end], "labels": [label]}
        new: Cells = {"id": f"r{len(regions)}", "from_name": "label", "to_name": "text", "type": "labels"}
        return regions.setdefault((start, end, label, is_unnamed), new | {"value": value})["id"]

    for item in picked.predictions:
        target = None if item["start"] is None else region(item, "")
        for opinion in item.get("opinions") or ():
            said = region(opinion, _CLAUSE if opinion.get("implied") else _WORDS, is_unnamed=target is None)
            if target:
                relations[target, said] = None
    links: list[Cells] = [{"type": "relation", "from_id": a, "to_id": b, "direction": "right"} for a, b in relations]
    return [*regions.values(), *links]
