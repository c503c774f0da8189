"""The span exports of Label Studio and doccano."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tdbert.dataset_scripts.records import Annotation, StatedOpinion
from tdbert.files.reading_log import ReadingLog

from .cells import as_list
from .label_studio_regions import is_opinion_label, is_sentiment, read_regions, without_role
from .target_spans import is_whole_words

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
        trusted = [each for each in done if each.get("ground_truth")] or done
        versions = [read_regions(each["result"], opinions, declared) for each in trusted]
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its `annotations` are not as Label Studio writes them. Export again as JSON.") from None
    if any(_meaning(version) != _meaning(versions[0]) for version in versions[1:]):
        raise ValueError(describe_disagreement(len(versions)))
    return versions[0] if versions else None


def without_relations(spans: list[Any], opinions: bool, declared: str | None) -> list[Any]:
    """Give the spans of a JSON-MIN or CSV export, which drops relations, unless they make no sense without those."""
    labels = [span.get("labels") if isinstance(span, dict) else None for span in spans]
    names = [list(map(str, each)) if isinstance(each, list) else [] for each in labels]
    marks_opinion = [any(map(is_opinion_label, each)) for each in names]
    if not any(marks_opinion):
        return spans
    targets = [each for each, is_opinion in zip(names, marks_opinion, strict=True) if not is_opinion]
    if targets and (opinions or not all(any(map(without_role, each)) for each in targets)):
        raise ValueError(
            "it marks targets and opinions, but JSON-MIN and CSV exports drop the relations that join them. "
            "In Label Studio, export as JSON."
        )
    if not (targets or any(without_role(name) for each in names for name in each)):
        return spans  # Their sentiments can only be choices, in a field of their own.
    try:
        results = [{"id": str(number), "value": span} for number, span in enumerate(spans)]
        return read_regions(results, opinions, declared)
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its spans are not as Label Studio writes them. Export again as JSON.") from None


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


def _meaning(spans: list[dict[str, Any]]) -> list[str]:
    """Give what an annotation says, whatever the order and the ids of its regions."""
    return sorted(repr((span.get("start"), span.get("end"), span["labels"], span.get("opinions"))) for span in spans)


def mend_browser_offsets(text: str, annotations: list[Annotation], log: ReadingLog) -> list[Annotation]:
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
                    log.note(annotation.line, _COUNTED_EMOJI_TWICE)
                    annotation = other
                elif as_units == as_given and annotation.target is None:
                    log.note(annotation.line, _UNCERTAIN_OFFSETS)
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
