"""Whether a model gives the same labels, scores, spans and links in int8 as in float32."""

from dataclasses import dataclass
from itertools import chain

from transformers import PreTrainedTokenizerBase

from tdbert.files.terminal import logger
from tdbert.modeling.network import TargetDependentNetwork
from tdbert.modeling.schema import span_of
from tdbert.runtime.tuned_pipeline import TargetSentimentPipeline

from .model import OnnxModel

_LEAST_SHARES = {"labels": 0.98, "scores": 0.95, "spans": 0.95, "links": 0.95}
# A model from another field may give the whole sample one label. Its scores still show what int8 does to it.
_SCORE_TOLERANCE = 0.1
_LEAST_ANSWERS = 20  # Fewer would show nothing.


@dataclass(frozen=True)
class Agreement:
    """For each kind of answer: how many both precisions give, and how many the one that gives more of them does."""

    counts: dict[str, list[int]]

    @property
    def passes(self) -> bool:
        return all(
            total >= _LEAST_ANSWERS and same >= _LEAST_SHARES[kind] * total
            for kind, (same, total) in self.counts.items()
        )

    def __str__(self) -> str:
        counts = ", ".join(f"{same} of {total} {kind}" for kind, (same, total) in self.counts.items())
        return f"On the built-in sample, int8 agrees with fp32 on {counts}."

    def report(self) -> None:
        """Tell a user who has asked for int8."""
        if self.passes:
            logger.info(str(self))
        else:
            logger.warning(f"{self} That is few: check it with `tdbert evaluate --precision int8` before you use it.")


def measure_agreement(model: TargetDependentNetwork, int8: OnnxModel, tokenizer: PreTrainedTokenizerBase) -> Agreement:
    """Compare the two on sentences that the scales were not taken from. The sample's own labels are not used."""
    from tdbert.dataset_scripts.corpora import load_corpus

    records = load_corpus("sample")["test"].to_list()
    pipelines = [TargetSentimentPipeline(model=network, tokenizer=tokenizer, device="cpu") for network in (model, int8)]
    given = [(a, b) for a, b in zip(*(chain(*classify(records)) for classify in pipelines), strict=True) if a["label"]]
    counts = {
        "labels": [sum(a["label"] == b["label"] for a, b in given), len(given)],
        "scores": [sum(abs(a["score"] - b["score"]) <= _SCORE_TOLERANCE for a, b in given), len(given)],
    }
    if model.config.extract:
        exact, rounded = (_found(classify, [record["text"] for record in records]) for classify in pipelines)
        for kind in exact:
            counts[kind] = [len(exact[kind] & rounded[kind]), max(len(exact[kind]), len(rounded[kind]))]
    return Agreement(counts)


def _found(classify: TargetSentimentPipeline, texts: list[str]) -> dict[str, set[tuple]]:
    """Give the spans of the targets and opinions that it finds, and the links between those, with their labels."""
    items = [(text, item) for text, predictions in enumerate(classify(texts)) for item in predictions]
    found: dict[str, set[tuple]] = {
        "spans": {(text, "target", span_of(item)) for text, item in items if item["target"]}
    }
    if classify.finds_opinions:
        links = [(text, item, opinion) for text, item in items for opinion in item["opinions"]]
        found["spans"] |= {(text, "opinion", span_of(opinion)) for text, _, opinion in links}
        found["links"] = {(text, span_of(item), span_of(opinion), opinion["label"]) for text, item, opinion in links}
    return found
