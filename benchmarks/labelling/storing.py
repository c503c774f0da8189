"""Adding checked answers to the corpus, as offsets alone."""

import json
from pathlib import Path

from tdbert.dataset_scripts.open_labels import LABELS_FOLDER, StoredLabels, read_stored
from tdbert.dataset_scripts.open_texts import read_texts
from tdbert.files.outputs import replacing

from .answers import Answer
from .batches import Item
from .drawing import make_item


def store_answers(
    answered: list[tuple[Item, Answer]], round_number: int, *, replace: bool, folder: Path = LABELS_FOLDER
) -> None:
    """Write every answer, or none if a text is not its source's or has labels that may not be replaced."""
    sources = {item.source for item, _ in answered}
    texts = {source: read_texts(source) for source in sources}
    stored = {
        source: {(labels["row"], *labels["passage"]): labels for labels in read_stored(source, folder)}
        for source in sources
    }
    for item, answer in answered:
        key = (item.row, *item.passage)
        if item != make_item(item.source, texts[item.source], item.row, item.passage):
            raise SystemExit(f"{item.source}, row {item.row}: the batch's text is not the source's. Was it edited?")
        if key in stored[item.source] and not replace:
            raise SystemExit(f"{item.source}, row {item.row} has labels already. Pass --replace to overwrite them.")
        labels: StoredLabels = {"row": item.row, "passage": item.passage, "round": round_number}
        if answer.opinions:
            labels["opinions"] = list(answer.opinions)
        if answer.mentions:
            labels["mentions"] = answer.mentions
        if answer.skipped:
            labels["skipped"] = True
        stored[item.source][key] = labels
    for source, by_key in stored.items():
        lines = [json.dumps(by_key[key], separators=(",", ":")) + "\n" for key in sorted(by_key)]
        with replacing(folder / f"{source}.jsonl") as draft:
            draft.write_text("".join(lines), encoding="utf-8", newline="\n")
