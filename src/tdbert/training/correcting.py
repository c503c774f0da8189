"""Going on from a trained model with a few texts of the user's, without forgetting, and telling whether that helped."""

import random
from collections.abc import Sequence
from typing import Any

from tdbert.dataset_scripts import load_corpus
from tdbert.modeling.pipeline_tdbert import TargetSentimentPipeline
from tdbert.modeling.schema import Record, named
from tdbert.scoring.comparison import compare_answers
from tdbert.scoring.evaluation import answer

# An epoch has this many of the texts that keep a model as it was, or half as many as the user's if that is more.
_LEAST_REMINDERS = 60
# Of a model's settings, those that were fitted. Few texts cannot fit them again.
_FITTED = ("temperature", "opinion_temperature", "link_threshold")


def kept_settings(config: Any, records: Sequence[Record]) -> dict[str, Any]:
    """Give what a model keeps of its start's calibration. It may find targets without opinions if it is taught some."""
    judged = (target for record in records for target in named(record["targets"]) if target["label"] != "neutral")
    needs_opinion = config.needs_opinion and all(target.get("opinions") for target in judged)
    return {name: getattr(config, name) for name in _FITTED} | {"needs_opinion": needs_opinion}


def make_reminders(classify: TargetSentimentPipeline, own_texts: int, draws: int) -> list[list[Record]]:
    """Give, for each draw, texts of `everyday` with the labels that the model gives their targets now.

    They keep alive what the user's texts lack, such as the neutral label, and say nothing of what to find.
    """
    size, records = max(_LEAST_REMINDERS, own_texts // 2), load_corpus("everyday")["train"].to_list()
    records = [record for record in records if named(record["targets"]) and len(record["text"]) < 200]
    chosen = random.Random(0).sample(records, min(len(records), size * draws))
    inputs = [{"text": record["text"], "targets": named(record["targets"])} for record in chosen]
    reminders: list[Any] = [
        {
            "text": record["text"],
            "targets": [{key: item[key] for key in ("start", "end", "label")} for item in found if item["label"]],
            "ignored": [],
            "annotated": [],
            "unknown": [{"start": 0, "end": len(record["text"]), "of": "targets"}],
        }
        for record, found in zip(chosen, classify(inputs), strict=True)
    ]
    return [reminders[draw::draws] for draw in range(draws)]


def compare_with_start(
    start: TargetSentimentPipeline, corrected: TargetSentimentPipeline, held_out: Sequence[Record]
) -> dict[str, Any]:
    """Compare the two on texts that neither was trained on."""
    find = start.extracts and corrected.extracts
    return compare_answers(held_out, answer(start, held_out, find), answer(corrected, held_out, find), start.labels)
