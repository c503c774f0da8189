"""The card of a trained model, made from the record of its run."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from huggingface_hub import EvalResult, ModelCardData

from tdbert.dataset_scripts.corpora import CORPORA
from tdbert.modeling.configuration_tdbert import TargetDependentConfig

from .card_files import MIXTURE_TYPE, Card
from .plain_card import METADATA, hub_id, limits, overview
from .rendering import render

_METRICS = {
    "accuracy": ("accuracy", "Accuracy"),
    "macro_f1": ("f1", "Macro-F1"),
    "extraction_f1": ("extraction_f1", "Extraction F1"),
    "end_to_end_f1": ("end_to_end_f1", "End-to-end F1"),
}
_OPINION_METRICS = {
    "opinion_f1": "Opinion F1",
    "triplet_f1": "Triplet F1",
    "unnamed_f1": "Triplet F1 of unnamed targets",
    "category_f1": "Category F1",
    "quad_f1": "Quad F1",
}
_METRICS |= {key: (key, name) for key, name in _OPINION_METRICS.items()}
_RECIPE = (
    *("preset", "learning_rate", "num_train_epochs", "max_steps", "per_device_train_batch_size"),
    *("gradient_accumulation_steps", "optim", "lr_scheduler_type", "warmup_steps", "weight_decay"),
    *("lora_rank", "lora_int8", "layer_decay", "join_fraction", "neighbour_fraction", "negated_copies"),
    *("average_epochs", "bf16", "fp16", "seed"),
)


class Source(NamedTuple):
    """Where a split came from, in words that are safe to publish."""

    id: str
    name: str
    credit: str
    language: str | None = None
    is_model_labelled: bool = False

    @property
    def hub_type(self) -> str:
        """Its id in the card's metadata, which the Hub checks."""
        return MIXTURE_TYPE if "+" in self.id else hub_id(self.id) or _USERS_DATA.id


_USERS_DATA = Source("custom", "Own data", "Supplied by whoever trained the model, and not published with it.")


def model_card(
    run: Mapping[str, Any], config: TargetDependentConfig, title: str, *, own_splits: Collection[str] = ()
) -> Card:
    """Make a run's card from `run.json`, which holds no paths or texts. `own_splits` came from the user's files."""
    sources = {split: _source(None if split in own_splits else run["dataset"]) for split in run["data"]}
    if mixture := run.get("mixture"):
        sources = _mixed_sources(sources, mixture["corpora"], mixture["left_out_domain"])
        if "validated_on" in mixture and "validation" not in own_splits:
            sources["validation"] = _source("+".join(mixture["validated_on"]))
    if run["recipe"]["validation_fraction"]:
        sources["validation"] = sources["train"]
    counts = dict(run["data"])
    if extra := run.get("extra_data"):
        sources["extra"], counts["extra"] = _source("+".join(extra["corpora"])), extra
    results = [
        EvalResult(
            task_type=METADATA["pipeline_tag"],
            task_name="Target-dependent sentiment",
            dataset_type=sources[split].hub_type,
            dataset_name=sources[split].name,
            dataset_split=split,
            metric_type=kind,
            metric_name=name,
            metric_value=float(metrics[key]),
            metric_args={"average": "macro"} if key == "macro_f1" else None,
        )
        for split, metrics in run["metrics"].items()
        for key, (kind, name) in _METRICS.items()
        if metrics.get(key) is not None
    ]
    trained_on = sources["train"]
    metadata = ModelCardData(
        **METADATA,
        base_model=hub_id(config.encoder_name),
        language=trained_on.language,
        datasets=[trained_on.hub_type] if "/" in trained_on.hub_type else None,
        model_name=title if results else None,
        eval_results=results or None,
    )
    # `max_steps` overrides the epochs, so only the one in force is shown.
    unused = "num_train_epochs" if run["recipe"]["max_steps"] > 0 else "max_steps"
    text = render(
        "model.md",
        metadata=metadata.to_yaml(),
        overview=overview(config, title),
        run=run,
        sources=sources,
        split_counts=counts,
        recipe={name: run["recipe"][name] for name in _RECIPE if name != unused and name in run["recipe"]},
        main_split="test" if "test" in run["metrics"] else next(iter(run["metrics"]), None),
        has_model_labels=any(sources[split].is_model_labelled for split in run["metrics"]),
        continued=run.get("continued"),
        extracts=config.extract,
        opinion_metrics=_OPINION_METRICS,
        limits=limits(config).rstrip(),
    )
    return Card.stamped(text, run["fingerprint"])


def _mixed_sources(sources: dict[str, Source], corpora: list[str], left_out: str | None) -> dict[str, Source]:
    credit = "Reviews and joined sentences from these corpora."
    credit += "".join(f"\n  - **{name}**: {_source(name).credit}" for name in corpora)
    if left_out:
        sources = {
            split: source if source == _USERS_DATA else source._replace(name=f"{source.name} ({left_out})")
            for split, source in sources.items()
        }
    name = "A mixture of review corpora"
    if left_out:
        name += f", without {left_out}"
    return sources | {"train": Source(MIXTURE_TYPE, name, credit, _source("+".join(corpora)).language)}


def _source(name: str | None) -> Source:
    if name is None:
        return _USERS_DATA
    if len(parts := name.split("+")) > 1:
        credit = "".join(f"\n  - **{part}**: {_source(part).credit}" for part in parts)
        languages = {CORPORA[part].language for part in parts}
        language = None if languages - {"en"} else "en"
        is_model_labelled = not all(CORPORA[part].is_benchmark for part in parts)
        return Source(name, name, f"A mixture of these corpora.{credit}", language, is_model_labelled)
    if name not in CORPORA:
        return Source(name, name, "A dataset on the Hub. Its own card gives the credit and terms.")
    corpus = CORPORA[name]
    return Source(
        id=name,
        name=name if corpus.is_benchmark else f"{name} (model-labelled, not a benchmark)",
        credit=f"{corpus.description} {corpus.credit}. {corpus.terms}",
        language=corpus.language,
        is_model_labelled=not corpus.is_benchmark,
    )
