"""Each tool under test, behind one interface. Nothing is imported until it is needed, since start-up is measured.

A contender is loaded from a job's settings, and gives a function from records to a label for each target.
"""

from collections.abc import Callable
from typing import Any

Records = list[dict[str, Any]]
Scorer = Callable[[Records, int | None], list[str]]


def load_stock(job: dict[str, Any]) -> Scorer:
    """The `text-classification` pipeline on (text, target) pairs. Its head is untrained, which costs the same."""
    import torch
    from transformers import pipeline

    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[job["precision"]]
    classify = pipeline(
        "text-classification", job["encoder"], dtype=dtype, device=job["device"], model_kwargs={"num_labels": 3}
    )

    def score(records: Records, batch_size: int | None) -> list[str]:
        pairs = [{"text": text, "text_pair": text[start:end]} for text, start, end in spans_of(records)]
        if job.get("sorted"):
            pairs.sort(key=lambda pair: len(pair["text"]) + len(pair["text_pair"]))
        return [result["label"] for result in classify(pairs, batch_size=batch_size, truncation=True)]

    return score


def load_setfit(job: dict[str, Any]) -> Scorer:
    """SetFit-ABSA on given spans, so only spaCy and the polarity model run. Its head is fitted to noise."""
    import numpy as np
    from datasets import Dataset
    from setfit import AbsaModel

    model = AbsaModel.from_pretrained(job["encoder"], spacy_model="en_core_web_sm", device=job["device"])
    width = model.polarity_model.encode(["a"]).shape[1]
    model.polarity_model.model_head.fit(np.random.default_rng(0).normal(size=(3, width)), ["a", "b", "c"])

    def score(records: Records, _: int | None) -> list[str]:
        rows = [
            {"text": text, "span": text[start:end], "ordinal": text[:start].count(text[start:end])}
            for text, start, end in spans_of(records)
        ]
        return list(model.predict(Dataset.from_list(rows))["pred_polarity"])

    return score


def load_tdbert(job: dict[str, Any]) -> Scorer:
    """The `target-sentiment` pipeline on a list."""
    import tdbert

    classify = tdbert.pipeline(job["model"], precision=job["precision"], device=job["device"])
    return lambda records, _: [item["label"] for predictions in classify(records) for item in predictions]


def spans_of(records: Records) -> list[tuple[str, int, int]]:
    """Return each target's text and offsets."""
    return [(record["text"], target["start"], target["end"]) for record in records for target in record["targets"]]


LOADERS = {"stock": load_stock, "setfit": load_setfit, "tdbert": load_tdbert}
