"""Whether a model gives the same labels, scores, spans and links in int8 as in float32."""

from dataclasses import dataclass
from itertools import chain

from transformers import PreTrainedTokenizerBase

from tdbert.files.terminal import logger
from tdbert.modeling.network import TargetDependentNetwork
from tdbert.modeling.schema import span_of
from tdbert.runtime.tuned_pipeline import TargetSentimentPipeline

from .model import OnnxModel

_MIN_SHARES = {"labels": 0.98, "scores": 0.95, "spans": 0.95, "links": 0.95}
# A model from another domain may give the whole sample one label. Its scores still show what int8 does to it.
_SCORE_TOLERANCE = 0.1
_MIN_ANSWERS = 20  # Fewer would show nothing.


@dataclass(frozen=True)
class Agreement:
    """`counts` has `[same, total]` for each kind of answer. `total` is the larger of the two precisions' counts."""

    counts: dict[str, list[int]]

    @property
    def passes(self) -> bool:
        return all(
            total >= _MIN_ANSWERS and same >= _MIN_SHARES[kind] * total for kind, (same, total) in self.counts.items()
        )

    def __str__(self) -> str:
        counts = ", ".join(f"{same} of {total} {kind}" for kind, (same, total) in self.counts.items())
        return f"On the built-in sample, int8 agrees with fp32 on {counts}."

    def report(self) -> None:
        """Tell a user who has asked for int8."""
        if self.passes:
            logger.info(str(self))
        else:
            logger.warning(f"{self} That is low: check it with `tdbert evaluate --precision int8` before you use it.")


def measure_agreement(model: TargetDependentNetwork, int8: OnnxModel, tokenizer: PreTrainedTokenizerBase) -> Agreement:
    """Compare the two on sentences that int8 was not calibrated on. The sample's own labels are not used."""
    from tdbert.dataset_scripts.corpora import load_corpus

    records = load_corpus("sample")["test"].to_list()
    pipelines = [TargetSentimentPipeline(model=network, tokenizer=tokenizer, device="cpu") for network in (model, int8)]
    in_fp32, in_int8 = (chain.from_iterable(classify(records)) for classify in pipelines)
    given = [(a, b) for a, b in zip(in_fp32, in_int8, strict=True) if a["label"]]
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
    """Return the spans of the targets and opinions that it finds, and the links between those, with their labels."""
    items = [(row, item) for row, predictions in enumerate(classify(texts)) for item in predictions]
    found: dict[str, set[tuple]] = {"spans": {(row, "target", span_of(item)) for row, item in items if item["target"]}}
    if classify.finds_opinions:
        links = [(row, item, opinion) for row, item in items for opinion in item["opinions"]]
        found["spans"] |= {(row, "opinion", span_of(opinion)) for row, _, opinion in links}
        found["links"] = {(row, span_of(item), span_of(opinion), opinion["label"]) for row, item, opinion in links}
    return found
