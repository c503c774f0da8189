"""One model's analysis, as `analysis.json` holds it, and its headline figures."""

from typing import TypedDict

from tdbert.options import option

from .heads import OFFSETS, Head, Ranking, classify_heads, name_head, rank_heads
from .observing import Observer
from .probes import MIN_TEXTS, Examples, Probe, probe
from .sample import Sample
from .views import POLARITIES, View, make_views

_OPINIONS = "only the laptop and restaurant corpora have labelled opinion words"
_POLARITY = "targets labelled positive and negative. Name your own with {labels}, as in good=positive,bad=negative"
_WHY_LEFT_OUT = {
    "opinion": f"No ranking of heads by opinion words: {_OPINIONS}.",
    "context": "No ranking of heads by context words: it needs training and test targets with one nearby.",
    "targets_by_domain": "No view by domain: it needs test texts from two corpora or files.",
    "targets_and_other_words": "No view of target words: the test texts have too few words.",
    "targets_by_polarity": f"No view by polarity: it needs more test {_POLARITY}.",
    "opinions_by_polarity": f"No view of opinion words: {_OPINIONS}.",
    "aspect": f"No target probe: it needs {MIN_TEXTS} training texts with targets and other words.",
    "polarity": f"No polarity probe: it needs {MIN_TEXTS} training texts each for {_POLARITY}.",
}


class ModelAnalysis(TypedDict):
    """What the data does not allow is `None`, and `left_out` says why."""

    model: str
    aspect_probe_f1: float | None
    single_neuron_f1: float | None
    polarity_probe_f1: float | None
    left_out: list[str]
    probes: dict[str, Probe | None]
    heads: list[Head]
    links: dict[str, Ranking | None]
    views: dict[str, View | None]


def analyse_model(model_name: str, observer: Observer, sample: Sample, seed: int) -> ModelAnalysis:
    """Run every analysis that the data allows."""
    train, test = (observer.observe(sample.splits[split], seed) for split in ("train", "test"))
    heads, views = classify_heads(train.kinds), make_views(test, seed)

    def run_probe(sort: str, labels: tuple[str, str], average: str) -> Probe | None:
        return probe(Examples.of(train, sort, labels), Examples.of(test, sort, labels), average=average, seed=seed)

    aspect = run_probe("word", ("other", "target"), "binary")
    polarity = run_probe("target", POLARITIES, "macro")
    probes = {"aspect": aspect, "polarity": polarity}
    links = {name: rank_heads(link, test.links[name], heads) for name, link in train.links.items()}
    missing = [name for name, part in {**links, **views, **probes}.items() if part is None]
    left_out = [_WHY_LEFT_OUT[name].format(labels=option("labels")) for name in missing]
    if unplaced := train.unplaced + test.unplaced:
        left_out.append(f"Targets that are blank, or longer than a window: {unplaced:,}.")
    return {
        "model": model_name,
        "aspect_probe_f1": aspect["f1"] if aspect else None,
        "single_neuron_f1": aspect["best_neuron"]["f1"] if aspect else None,
        "polarity_probe_f1": polarity["f1"] if polarity else None,
        "left_out": left_out,
        "probes": probes,
        "heads": heads,
        "links": links,
        "views": views,
    }


def headlines(result: ModelAnalysis) -> dict[str, str]:
    """Return the figures to read first, by their titles."""
    kinds = ["offset" if head["kind"] in OFFSETS else head["kind"] for head in result["heads"]]
    lines = {}
    for kind in ("no-op", "offset", "broadcast"):
        lines[f"{kind.capitalize()} heads"] = f"{kinds.count(kind)} of {len(kinds)}"
    for name, link in result["links"].items():
        if link:
            shares = f"{link['best']['attention']:.0%} (chance {link['chance']:.0%})"
            lines[f"Best head to {name} words"] = f"{name_head(link['best'])}: {shares}"
    for name, view in result["views"].items():
        if view:
            lines[f"Separation of {name.replace('_', ' ')}"] = f"{view['separation']:.2f}"
    scores = {
        "Target probe, F1": result["aspect_probe_f1"],
        "Its best single neuron, F1": result["single_neuron_f1"],
        "Polarity probe, macro-F1": result["polarity_probe_f1"],
    }
    return lines | {title: f"{score:.1%}" for title, score in scores.items() if score is not None}
