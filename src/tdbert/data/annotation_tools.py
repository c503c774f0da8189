"""The span exports of Label Studio and doccano."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from tdbert.dataset_scripts.records import Annotation, StatedOpinion
from tdbert.files.findings import Findings
from tdbert.modeling.schema import LABELS, span_of

from .cells import as_list
from .labels import label_key
from .locating import is_whole_words

_ROLE = re.compile(
    r"[\W_]*(?:(?:implied )?opinion|aspect|target)s?(?:[ _-]?(?:term|word)s?)?(?:[\s:_/]|-(?!\d))*", re.IGNORECASE
)
_SENTIMENT = re.compile(r"(?:very )?(?:posit\w+|n[eé]gat\w+|neutr\w+|pos|neg|neu|conflict|mixed|good|bad)")
NOT_ANNOTATED = "tasks left out because nobody has annotated them: {count}."
_COUNTED_EMOJI_TWICE = (
    "spans whose offsets count an emoji as two characters, as browsers do, and were converted: {count}."
)
_UNCERTAIN_OFFSETS = (
    "spans after an emoji, which some annotation tools count as two characters and which was taken as one: {count}. "
    "Check that these mark the right words."
)


def is_label_studio_task(row: Mapping[str, Any]) -> bool:
    """Whether this is an item of Label Studio's full JSON export. Old ones call annotations `completions`."""
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations", row.get("completions")), list)


def label_studio_spans(task: Mapping[str, Any], opinions: bool, declared: str | None) -> list[dict[str, Any]] | None:
    """Give the spans of a task as the JSON-MIN export has them, or `None` if nobody has annotated it."""
    try:
        done = [each for each in task.get("annotations", task.get("completions")) if not _was_skipped(each)]
        read: Any = partial(_linked_regions if opinions else _regions, declared=declared)
        versions = [read(each["result"]) for each in [each for each in done if each.get("ground_truth")] or done]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its `annotations` are not as Label Studio writes them. Export again as JSON.") from None
    labelled = [{span: (own["labels"], own.get("opinions")) for span, own in version.items()} for version in versions]
    if any(each != labelled[0] for each in labelled):
        raise ValueError(describe_disagreement(len(versions)))
    return list(versions[0].values()) if versions else None


def is_sentiment(name: str, declared: str | None) -> bool:
    """Whether a label or a choice is a sentiment: by its name, or because --labels has it."""
    key = label_key(_ROLE.sub("", name))
    return bool(_SENTIMENT.fullmatch(key) or (key and key in map(label_key, re.split("[,=]", declared or ""))))


def with_chosen_sentiments(spans: list[Any], row: Mapping[str, Any], declared: str | None) -> list[Any]:
    """In JSON-MIN and CSV, a region's choice is a field of its own. Take it where the labels are no sentiments."""
    names = [own.get("labels") if isinstance(own, dict) else None for own in spans]
    if not names or not all(
        isinstance(own, list) and not any(is_sentiment(str(n), declared) for n in own) for own in names
    ):
        return spans
    for field, cell in row.items():
        listed = [cell]
        with suppress(ValueError):
            listed = as_list(cell) or listed
        choices = [own.get("choices") if isinstance(own, dict) else own for own in listed]
        choices = [own[0] if isinstance(own, list) and len(own) == 1 else own for own in choices]
        if field != "text" and all(isinstance(own, str) and is_sentiment(own, declared) for own in choices):
            places = [(own.get("start"), own.get("end")) if isinstance(own, dict) else None for own in listed]
            chosen = [
                [
                    choice
                    for choice, place in zip(choices, places, strict=True)
                    if place in (None, (own.get("start"), own.get("end")))
                ]
                for own in spans
            ]
            if (None in places and len(choices) != len(spans)) or any(len(set(own)) != 1 for own in chosen):
                raise ValueError(f"the sentiments are in {field!r}, which does not say whose each is. Export as JSON.")
            return [{**span, "labels": own[:1]} for span, own in zip(spans, chosen, strict=True)]
    return spans


def describe_disagreement(count: int) -> str:
    """Say what is wrong with a task that people have labelled differently."""
    return f"its {count} annotations disagree. Delete all but one, or mark one as ground truth and export as JSON."


def _was_skipped(annotation: Mapping[str, Any]) -> bool:
    return bool(annotation.get("was_cancelled") or annotation.get("skipped"))


def _regions(results: list[dict[str, Any]], declared: str | None) -> dict[tuple[int, int], dict[str, Any]]:
    regions: dict[tuple[int, int], dict[str, Any]] = {}
    values = [result["value"] for result in results if "start" in result.get("value", {})]
    given = {name for value in values for key in ("labels", "choices") for name in value.get(key, ())}
    # A span may have a label and a choice, of which either is its sentiment, and the other "Aspect" or "Food".
    wanted = {name for name in given if is_sentiment(name, declared)}
    if wanted:
        wanted |= {
            name
            for own in values
            for key in ("labels", "choices")
            if wanted.intersection(own.get(key, ()))
            for name in own[key]
        }
    else:
        key = "choices" if any("choices" in value for value in values) else "labels"
        asked = [own["value"] for own in results if re.search("senti|polar", str(own.get("from_name")), re.IGNORECASE)]
        wanted = {name for own in asked for name in (*own.get("labels", ()), *own.get("choices", ()))} & given
        wanted = wanted or {name for own in values for name in own.get(key, ())}
    for value in values:
        region = regions.setdefault((value["start"], value["end"]), {**value, "labels": []})
        region["labels"] = sorted(
            {*region["labels"], *wanted.intersection((*value.get("labels", ()), *value.get("choices", ())))}
        )
    return regions


def _linked_regions(results: list[dict[str, Any]], declared: str | None) -> dict[Any, dict[str, Any]]:
    """Give targets with the opinions that relations join to them, either way round. One with no relation is unnamed."""
    marked = [result for result in results if "start" in result.get("value", {})]
    values = [result["value"] for result in marked]
    categories: dict[Any, Any] = {}
    if any(_ROLE.sub("", name).lower() in LABELS for value in values for name in value.get("labels", ())):
        # The labels have the sentiment, so a choice that is none is a category.
        categories = {
            span_of(own): name for own in values for name in own.get("choices", ()) if name.lower() not in LABELS
        }
    regions = _regions([own for own in marked if not (categories and "choices" in own["value"])], declared)
    for span, name in categories.items():
        regions[span]["category"] = name
    spans = {result.get("id"): span_of(result["value"]) for result in marked}
    words = {span_of(own["value"]) for own in marked if "opinion" in str(own["value"].get("labels")).lower()}
    clauses = {span_of(own) for own in values if "implied opinion" in str(own.get("labels")).lower()}
    for region in regions.values():  # What is left of "Aspect" or "Opinion: positive" is the sentiment.
        region["labels"] = [rest for name in region["labels"] if (rest := _ROLE.sub("", name))]

    def opinion(span: tuple[int, int], labels: list[str]) -> dict[str, Any]:
        labels = regions[span]["labels"] or labels
        label = labels[0] if len(labels) == 1 else labels or None
        return {**regions[span], "labels": label, "implied": span in clauses}

    targets: dict[Any, Any] = {span: {**own, "opinions": []} for span, own in regions.items() if span not in words}
    linked = set()
    for relation in (result for result in results if result.get("type") == "relation"):
        target, other = sorted((spans[relation["from_id"]], spans[relation["to_id"]]), key=words.__contains__)
        if target in words or other not in words:
            raise ValueError('a relation must join a target to an opinion. Label the opinion\'s region "Opinion".')
        # Beside a target's own sentiment, a relation's label may only say what kind of relation it is.
        has_own = bool(targets[target]["labels"])
        labels = [name for name in relation.get("labels") or () if not has_own or name.lower() in LABELS]
        targets[target]["opinions"].append(opinion(other, labels))
        linked.add(other)
    for own in targets.values():
        own["opinions"].sort(key=span_of)
    return targets | {span: {"labels": [], "opinions": [opinion(span, [])]} for span in sorted(words - linked)}


def mend_browser_offsets(text: str, annotations: list[Annotation], findings: Findings) -> list[Annotation]:
    """Convert offsets that count UTF-16 units, as JavaScript does, where the text shows that they do."""
    if text.isascii() or max(text) <= "\uffff":
        return annotations
    positions, units = {0: 0}, 0
    for position, character in enumerate(text, 1):
        units += 1 if character <= "\uffff" else 2
        positions[units] = position

    def mend(annotation: Annotation) -> Annotation:
        if isinstance(annotation.start, int) and isinstance(annotation.end, int):
            other = annotation._replace(start=positions.get(annotation.start), end=positions.get(annotation.end))
            if other != annotation and other.start is not None and other.end is not None:
                as_given, as_units = _fits(text, annotation), _fits(text, other)
                if as_units and not as_given:
                    findings.note(annotation.line, _COUNTED_EMOJI_TWICE)
                    annotation = other
                elif as_units == as_given and annotation.target is None:
                    findings.note(annotation.line, _UNCERTAIN_OFFSETS)
        return annotation

    def mend_opinion(line: int, opinion: StatedOpinion) -> StatedOpinion:
        mended = mend(Annotation(line, opinion.words, None, opinion.start, opinion.end))
        return opinion._replace(start=mended.start, end=mended.end)

    return [mend(own)._replace(opinions=[mend_opinion(own.line, each) for each in own.opinions]) for own in annotations]


def _fits(text: str, annotation: Annotation) -> bool:
    """Whether the offsets give the target or, where the export does not hold it (doccano), whole words."""
    start, end = annotation.start, annotation.end
    if not 0 <= start < end <= len(text):
        return False
    if annotation.target is not None:
        return bool(text[start:end] == annotation.target)
    return is_whole_words(text, start, end)
