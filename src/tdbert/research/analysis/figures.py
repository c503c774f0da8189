"""Each figure as data. `analysis.js` draws it on the page, and `pictures.py` as a PNG file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .heads import LINK_THRESHOLD, OFFSETS, Head, Ranking, name_head
from .model_analysis import ModelAnalysis
from .probes import Probe
from .views import View

_BLUE, _ORANGE, _GREY, _BLACK = "#1d5699", "#ec8f3c", "#b4bcc8", "#1b2430"
# Groups differ in shape as well as in colour.
_MARKERS = [
    (_BLUE, "circle"),
    (_ORANGE, "triangle-down"),
    ("#3d9970", "square"),
    ("#8f86a8", "diamond"),
    ("#9c4508", "triangle-up"),
    (_BLACK, "x"),
]
_GROUP_MARKERS = {"positive": _MARKERS[0], "negative": _MARKERS[1], "target": _MARKERS[0], "other": (_GREY, "x")}
_KIND_MARKERS = {
    "no-op": ("#8f86a8", "square"),
    "previous": (_ORANGE, "triangle-left"),
    "next": ("#9c4508", "triangle-right"),
    "broadcast": (_BLUE, "circle"),
    "other": ("#d5dae2", "x"),
}
_VIEW_TITLES = {
    "targets_by_domain": "Targets by domain",
    "targets_and_other_words": "Target words and other words",
    "targets_by_polarity": "Targets by polarity",
    "opinions_by_polarity": "Opinion words by polarity",
}
_PROBE_TITLES = {"aspect": "Target word or not", "polarity": "Positive or negative target"}


@dataclass
class Series:
    """One legend entry. `style` is "points", "line", "dashes" or "bars", and `hover` has a text for each mark."""

    name: str
    style: str
    x: Sequence[float]
    y: Sequence[float]
    hover: list[str]
    colour: str
    symbol: str = "circle"
    size: int = 6


@dataclass
class Axis:
    """An axis. With no title and no `ticks` it is not drawn, as where the units mean nothing."""

    title: str = ""
    ticks: list[tuple[float, str]] | None = None
    limits: tuple[float, float] | None = None
    percent: bool = False


@dataclass
class Figure:
    """A chart, in the page's `section`. Two models' versions of it share a `name`."""

    section: str
    name: str
    title: str
    note: str
    series: list[Series]
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    model: str = ""
    file: str = ""


def make_figures(result: ModelAnalysis) -> Iterator[Figure]:
    yield _head_map(result["heads"])
    links = {name: link for name, link in result["links"].items() if link}
    yield from (_ranking(name, link) for name, link in links.items())
    for name, link in links.items():
        yield from (_example(name, link, number) for number in range(len(link["examples"])))
    yield from (_view(name, view) for name, view in result["views"].items() if view)
    for name, probe in result["probes"].items():
        if probe:
            yield from (_layers(name, probe), _weights(name, probe))


def _integer_axis(title: str, first: int, last: int) -> Axis:
    step = 1 + (last - first) // 16
    return Axis(title, [(number, str(number)) for number in range(first, last + 1, step)], (first - 0.6, last + 0.6))


def _head_map(heads: list[Head]) -> Figure:
    def describe(head: Head) -> str:
        return f"{name_head(head)}: " + ", ".join(f"{name} {value:.0%}" for name, value in head["measures"].items())

    series = []
    for kind, marker in _KIND_MARKERS.items():
        if members := [head for head in heads if head["kind"] == kind]:
            x, y = [head["head"] for head in members], [head["layer"] for head in members]
            series.append(Series(f"{kind} ({len(members)})", "points", x, y, list(map(describe, members)), *marker, 12))
    axes = _integer_axis("Head", 1, heads[-1]["head"]), _integer_axis("Layer", 1, heads[-1]["layer"])
    return Figure("kinds", "head_kinds", "Kinds of head", "Previous and next are the offset heads.", series, *axes)


def _ranking(name: str, link: Ranking) -> Figure:
    best = link["best"]
    heads = link["heads"] if best in link["heads"] else [*link["heads"], best]  # Offset heads may fill the ranking.
    hover = [f"{name_head(head)} ({head['kind']}): {head['attention']:.1%}" for head in heads]
    series = []
    for label, colour, is_offset in (("head", _BLUE, False), ("offset head", _ORANGE, True)):
        ranks = [rank for rank, head in enumerate(heads) if (head["kind"] in OFFSETS) == is_offset]
        if ranks:
            shares = [heads[rank]["attention"] for rank in ranks]
            series.append(Series(label, "bars", ranks, shares, [hover[rank] for rank in ranks], colour))
    top = max(0.6, *(1.15 * head["attention"] for head in heads))
    place, height = heads.index(best), best["attention"] + 0.06 * top
    series.append(Series("best", "points", [place], [height], [hover[place]], _BLACK, "star", 13))
    return Figure(
        "links",
        f"{name}_heads",
        f"From a target to its {name} words",
        f"{link['targets']:,} test targets. The best head is {name_head(best)}. "
        f"Heads at {LINK_THRESHOLD} times chance, offset ones aside: {link['linking_heads']}.",
        [*series, _reference_line("chance", link["chance"], -0.5, len(heads) - 0.5)],
        Axis("Layer-head", list(enumerate(map(name_head, heads))), (-0.6, len(heads) - 0.4)),
        Axis("Share of attention", limits=(0, top), percent=True),
    )


def _example(name: str, link: Ranking, number: int) -> Figure:
    example = link["examples"][number]
    words, attention, roles = example["words"], example["attention"], example["roles"]
    series = []
    for role, colour in (("target", _BLUE), ("linked", _ORANGE), ("other", _GREY)):
        places = [place for place in range(len(words)) if roles[place] == role]
        hover = [f"{words[place]}: {attention[place]:.1%}" for place in places]
        label = f"{name} word" if role == "linked" else role
        series.append(Series(label, "bars", places, [attention[place] for place in places], hover, colour))
    marks = {"target": "[{}]", "linked": "*{}*", "other": "{}"}
    return Figure(
        "examples",
        f"{name}_example_{number + 1}",
        f"Head {name_head(link['best'])}, from [target] to *{name} words*",
        f"Special tokens and punctuation get the other {max(0, 1 - sum(attention)):.0%}.",
        series,
        Axis(ticks=[(place, marks[role].format(words[place][:20])) for place, role in enumerate(roles)]),
        Axis("Share of attention", limits=(0, 1), percent=True),
    )


def _view(name: str, view: View) -> Figure:
    points = view["points"]
    series = []
    for group, marker in zip(sorted(set(points["group"])), _MARKERS, strict=False):
        members = [place for place, point_group in enumerate(points["group"]) if point_group == group]
        x, y = [points["x"][place] for place in members], [points["y"][place] for place in members]
        sentences = [points["sentence"][place] for place in members]
        marker = marker if name == "targets_by_domain" else _GROUP_MARKERS[group]
        series.append(Series(f"{group[:30]} ({len(members)})", "points", x, y, sentences, *marker))
    series.sort(key=lambda group: -len(group.x))  # So that a small group is not hidden.
    hidden = f" Smaller groups left out: {view['groups_left_out']:,}." if view["groups_left_out"] else ""
    return Figure("views", name, _VIEW_TITLES[name], f"Separation {view['separation']:.2f}.{hidden}", series)


def _layers(name: str, probe: Probe) -> Figure:
    scores, control = probe["f1_by_layer"], probe["shuffled_labels"]["f1"]
    last, baseline = len(scores) - 1, max(probe["one_class_f1"], control)
    gain = (probe["f1"] - baseline) / max(1 - baseline, 1e-9)  # The share of the way to a perfect score.
    if gain >= 0.5:
        conclusion = "clearly"
    elif gain >= 0.15:
        conclusion = "in part"
    else:
        conclusion = "hardly at all"
    hover = [f"Layer {layer}: {score:.1%}" for layer, score in enumerate(scores)]
    return Figure(
        "probes",
        f"{name}_probe_layers",
        f"{_PROBE_TITLES[name]}: each layer",
        f"{_metric(probe)} on test texts is {probe['f1']:.1%} in the last layer (AUC {probe['auc']:.2f}), against "
        f"{probe['one_class_f1']:.1%} for always one class and {control:.1%} for shuffled labels. "
        f"So that layer holds this {conclusion}, and layer {scores.index(max(scores))} holds it best.",
        [
            Series("probe", "line", list(range(last + 1)), scores, hover, _BLUE),
            _reference_line("always one class", probe["one_class_f1"], 0, last),
            Series("shuffled labels", "points", [last], [control], [f"{control:.1%}"], _ORANGE, "diamond", 10),
        ],
        _integer_axis("Layer (0 is the embeddings)", 0, last),
        Axis(_metric(probe), limits=(-0.04, 1.02), percent=True),
    )


def _weights(name: str, probe: Probe) -> Figure:
    weights, best, heaviest = probe["weights"], probe["best_neuron"], probe["heaviest_neuron"]
    probe_gain, neuron_gain = probe["f1"] - probe["one_class_f1"], best["f1"] - probe["one_class_f1"]
    if probe_gain < 0.05:
        conclusion = "there is little to find in any"
    elif neuron_gain >= 2 / 3 * probe_gain:
        conclusion = "one neuron holds most of it"
    else:
        conclusion = "it is spread over many neurons"

    def marks(label: str, neurons: list[int], colour: str, symbol: str, size: int) -> Series:
        hover = [f"Neuron {neuron}: {weights[neuron]:.3f}" for neuron in neurons]
        return Series(label, "points", neurons, [weights[neuron] for neuron in neurons], hover, colour, symbol, size)

    return Figure(
        "probes",
        f"{name}_probe_weights",
        f"{_PROBE_TITLES[name]}: each neuron",
        f"{_metric(probe)} is {best['f1']:.1%} for the best neuron alone ({best['neuron']}) and {heaviest['f1']:.1%} "
        f"for the heaviest ({heaviest['neuron']}), against {probe['f1']:.1%} for all and {probe['one_class_f1']:.1%} "
        f"for always one class. So {conclusion}.",
        [
            marks(f"neuron ({sum(map(bool, weights))} not zero)", list(range(len(weights))), _BLUE, "circle", 4),
            marks("best alone", [best["neuron"]], _ORANGE, "diamond", 10),
        ],
        Axis("Neuron of the last layer, from 0"),
        Axis("Weight"),
    )


def _metric(probe: Probe) -> str:
    return "F1" if probe["average"] == "binary" else "Macro-F1"


def _reference_line(name: str, value: float, first: float, last: float) -> Series:
    return Series(name, "dashes", [first, last], [value] * 2, [f"{value:.1%}"] * 2, _BLACK)
