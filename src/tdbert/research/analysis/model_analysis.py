"""One model's analysis, as `analysis.json` holds it, and its headline figures."""

from typing import Any

from tdbert.options import option

from .figures import name_head
from .heads import OFFSETS, classify_heads, rank_heads
from .observing import LINKS, Observer
from .probes import MIN_TEXTS, Examples, probe
from .sample import Sample
from .views import POLARITIES, make_views

_OPINIONS = "only the laptop and restaurant corpora have labelled opinion words"
_POLARITY = "targets labelled positive and negative. Name your own with {labels}, as in good=positive,bad=negative"
_GAPS = {
    ("links", "opinion"): f"No ranking of heads by opinion words: {_OPINIONS}.",
    ("links", "context"): "No ranking of heads by context words: it needs training and test targets with one nearby.",
    ("views", "targets_by_domain"): "No view by domain: it needs test texts from two corpora or files.",
    ("views", "targets_and_other_words"): "No view of target words: the test texts have too few words.",
    ("views", "targets_by_polarity"): f"No view by polarity: it needs more test {_POLARITY}.",
    ("views", "opinions_by_polarity"): f"No view of opinion words: {_OPINIONS}.",
    ("probes", "aspect"): f"No target probe: it needs {MIN_TEXTS} training texts with targets and other words.",
    ("probes", "polarity"): f"No polarity probe: it needs {MIN_TEXTS} training texts each for {_POLARITY}.",
}


def analyse_model(observer: Observer, sample: Sample, seed: int) -> dict[str, Any]:
    """Run every analysis that the data allows. The others are `None`, and `left_out` says why."""
    train, test = (observer.observe(sample.splits[split], seed) for split in ("train", "test"))
    heads = classify_heads(train.kinds)
    aspect, polarity = (
        probe(Examples.of(train, sort, labels), Examples.of(test, sort, labels), average=average, seed=seed)
        for sort, labels, average in (("word", ("other", "target"), "binary"), ("target", POLARITIES, "macro"))
    )
    pairs = {name: (train.links[name], test.links[name]) for name in LINKS}
    parts: dict[str, Any] = {
        "probes": {"aspect": aspect, "polarity": polarity},
        "heads": heads,
        "links": {name: rank_heads(a, b, heads) if a.targets and b.targets else None for name, (a, b) in pairs.items()},
        "views": make_views(test, seed),
    }
    left_out = [
        reason.format(labels=option("labels")) for (part, name), reason in _GAPS.items() if parts[part][name] is None
    ]
    if unplaced := train.unplaced + test.unplaced:
        left_out.append(f"Targets that are blank, or longer than a window: {unplaced:,}.")
    return {
        "aspect_probe_f1": aspect and aspect["f1"],
        "single_neuron_f1": aspect and aspect["best_neuron"]["f1"],
        "polarity_probe_f1": polarity and polarity["f1"],
        "left_out": left_out,
        **parts,
    }


def headlines(result: dict[str, Any]) -> dict[str, str]:
    """Give the figures to read first, by their titles."""
    kinds = ["offset" if head["kind"] in OFFSETS else head["kind"] for head in result["heads"]]
    counts = {kind: kinds.count(kind) for kind in ("no-op", "offset", "broadcast")}
    lines = {f"{kind.capitalize()} heads": f"{count} of {len(kinds)}" for kind, count in counts.items()}
    for name, link in result["links"].items():
        if link:
            best = link["best"]
            lines[f"Best head to {name} words"] = (
                f"{name_head(best)}: {best['attention']:.0%} (chance {link['chance']:.0%})"
            )
    for name, view in result["views"].items():
        if view:
            lines[f"Separation of {name.replace('_', ' ')}"] = f"{view['separation']:.2f}"
    titles = {
        "aspect_probe_f1": "Target probe, F1",
        "single_neuron_f1": "Its best single neuron, F1",
        "polarity_probe_f1": "Polarity probe, macro-F1",
    }
    return lines | {title: f"{result[key]:.1%}" for key, title in titles.items() if result[key] is not None}
