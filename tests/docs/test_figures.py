"""The figures in the manual and in the ready models' cards are those of the result files."""

import json
import math
import statistics
from pathlib import Path

import pytest
from scipy.stats import t

ROOT = Path(__file__).parents[2]
SEEDS = (1, 2, 3)
# The recipes that were run with those seeds, by what they were scored on.
REPEATED = (
    ("restaurant-td", "best/restaurant", "best/restaurant-extra"),
    ("laptop-td-fp32", "best/laptop", "best/laptop-extra", "adaptation/laptop-adapted"),
    ("twitter-td",),
    ("best/restaurant-arts", "best/restaurant-extra-arts"),
    ("best/laptop-arts", "best/laptop-extra-arts"),
)


def read(name):
    return json.loads((ROOT / "results" / f"{name}.json").read_text(encoding="utf-8"))


def scores(name):
    """The test metrics in a file from `train`, or in one from `evaluate`."""
    result = read(name)
    return result["metrics"]["test"] if "metrics" in result else result


def percent(share):
    return f"{100 * share:.1f}"


def percents(metrics, *keys):
    return [percent(metrics[key]) for key in keys]


def spread(shares, groups):
    """The mean, with the 95% prediction interval of one more run. The variance is pooled over equally large groups."""
    deviation = math.sqrt(statistics.mean(map(statistics.variance, groups)))
    margin = t.ppf(0.975, len(groups) * (len(shares) - 1)) * deviation * math.sqrt(1 + 1 / len(shares))
    return f"{percent(statistics.mean(shares))} ± {percent(margin)}"


def over_seeds(stem, key="accuracy"):
    (stems,) = (stems for stems in REPEATED if stem in stems)
    runs = {name: [scores(f"{name}-seed{seed}")[key] for seed in SEEDS] for name in stems}
    return spread(runs[stem], list(runs.values()))


def three_seeds(stem):
    """Accuracy, macro-F1 and ARS, each with its interval."""
    return over_seeds(stem), over_seeds(stem, "macro_f1"), over_seeds(f"{stem}-arts", "ars")


def one_seed(stem):
    """Accuracy, macro-F1 and ARS."""
    return *percents(scores(f"{stem}-seed1"), "accuracy", "macro_f1"), percent(scores(f"{stem}-arts-seed1")["ars"])


def cells(*values):
    return f"| {' | '.join(map(str, values))} |"


def speed(file, tool, measure="restaurant"):
    return statistics.median(turn[measure] for turn in read(file)["turns"][tool])


def speed_up(tool):
    return speed("speed", tool) / speed("speed", "stock fp32")


def readme_claims():
    feedback = read("ready/fast-feedback")
    yield f"an F1 of **{percent(feedback['fabsa']['complaint_f1'])}**"
    yield f"It finds {feedback['labelled']['overlap_recall']:.0%} of the opinions"
    yield f"an opinion in {feedback['nothing']['with_an_opinion']:.0%} of the texts that have none"
    yield f"labels **{percent(read('ready/fast')['products']['accuracy'])}%** of them correctly"
    yield f"**{over_seeds('restaurant-td')}%** accuracy on SemEval-2014 restaurant"
    yield f"On laptop it reaches {over_seeds('laptop-td-fp32')},"
    yield f"reaches {over_seeds('best/restaurant')} on restaurant and {over_seeds('best/laptop')} on laptop."
    yield f"**{speed_up('tdbert fp32'):.1f} times** as fast"
    yield f"**{read('ready/speed')['times_stock']['stock fp32']:.0f} times** as fast"


def given_target_claims():
    neutral = []
    for corpus, default in (("restaurant", "restaurant-td"), ("laptop", "laptop-td-fp32")):
        name = f"`{corpus}`"
        yield cells(name, "`default`", over_seeds(default), over_seeds(default, "macro_f1"))
        yield cells(name, "`best`", *three_seeds(f"best/{corpus}"))
        yield cells(name, "`large`", *one_seed(f"large/{corpus}"))
        yield cells(name, "`best`, extra data", *three_seeds(f"best/{corpus}-extra"))
        yield cells(name, "`large`, extra data", *one_seed(f"large/{corpus}-extra"))
        neutral.append(statistics.mean(scores(f"{default}-seed{seed}")["neutral_accuracy"] for seed in SEEDS))
    yield f"{percent(neutral[0])}% of them right on `restaurant`, and {percent(neutral[1])}% on `laptop`"
    yield cells("`twitter`", "`default`", over_seeds("twitter-td"), over_seeds("twitter-td", "macro_f1"))
    yield "seeds give {}, {} and {}".format(*(percent(scores(f"twitter-td-seed{seed}")["accuracy"]) for seed in SEEDS))
    for corpus in ("twitter", "mams"):
        yield cells(f"`{corpus}`", "`best`", *percents(scores(f"best/{corpus}-seed1"), "accuracy", "macro_f1"))
    yield "gave {}, {} and {}".format(*one_seed("best/laptop-other-extra"))
    yield f"it scores {over_seeds('adaptation/laptop-adapted')},"


def extraction_claims():
    general = ("general-seed1", "general-without-electronics-seed1-test")
    for name in ("restaurant-extract-seed1", "laptop-extract-seed1", *general):
        yield cells(*percents(scores(name), "end_to_end_f1", "accuracy", "macro_f1", "ece"))
    for metrics in map(scores, general):
        yield f"about {metrics['per_class']['positive']['support'] / metrics['num_targets']:.0%} accuracy"
    for key, names in (
        ("triplet_f1", ["laptop-aste-seed1-test", "laptop-aste-seed2", "laptop-aste-seed3"]),
        ("triplet_f1", [f"restaurant-aste-seed{seed}" for seed in SEEDS]),
        ("quad_f1", ["laptop-acos-seed1"]),
        ("quad_f1", ["restaurant-acos-seed1"]),
        ("triplet_f1", ["products-seed1"]),
    ):
        yield cells(", ".join(percent(scores(f"opinions/{name}")[key]) for name in names))


def correction_claims():
    start = scores("ready/fast-without-books")
    accuracy, macro_f1, triplet_f1 = percents(start, "accuracy", "macro_f1", "triplet_f1")
    yield f"(accuracy {accuracy}, macro-F1 {macro_f1})"
    yield f"(triplet F1 {triplet_f1})"
    yield cells(0, percent(start["end_to_end_f1"]))

    runs = [json.loads(line) for line in (ROOT / "results/few-shot.jsonl").read_bytes().splitlines()]

    def values(method, texts, key="end_to_end_f1"):
        return [run[key] for run in runs if (run["method"], run["texts"]) == (method, texts)]

    retained = []
    groups = [values(method, texts) for method in ("picked", "random") for texts in (25, 100, 400)]
    for texts in (25, 100, 400):
        setfit = map(percent, values("setfit", texts))
        yield cells(texts, *(spread(values(method, texts), groups) for method in ("picked", "random")), *setfit)
        retained += [statistics.mean(values(method, texts, "restaurant_macro_f1")) for method in ("picked", "random")]
    (before,) = values("none", 0, "restaurant_macro_f1")
    yield f"`restaurant` starts at {percent(before)},"
    yield f"its mean stays between {percent(min(retained))} and {percent(max(retained))}."


def inspection_claims():
    topics = read("topics")
    files, tweets = [topics[name] for name in ("energy", "fabsa_549", "fabsa_685")], topics["tweets"]
    for key, show in {"in_first_10": str, "in_first_30": str, "precision": percent, "recall": percent}.items():
        yield cells(*(show(file[key]) for file in files))
    yield cells(*(file["halves"]["intervals_overlap"] for file in files))
    yield f"cover {tweets['coverage']:.1%} at a purity of {tweets['purity']:.1%}"
    yield f"covers {tweets['bertopic']['coverage']:.1%} at {tweets['bertopic']['purity']:.1%}"
    yield f"on FABSA is {percent(topics['fabsa']['f1'])}"
    for corpus, words in {"dining": "of opinions in", "hotels": "in"}.items():
        yield f"{topics[corpus]['right']:.1%} {words} `{corpus}`"

    restaurant, laptop = (read(f"explanations/{corpus}")["is_opinion_word"] for corpus in ("restaurant", "laptop"))
    yield f"{restaurant['top_word']:.1%} on `restaurant` and {laptop['top_word']:.1%} on `laptop`"
    yield f"gives {restaurant['nearest_word']:.1%} and {laptop['nearest_word']:.1%}."

    analyses = [read(f"analysis/{name}") for name in ("plain", "adapted", "fine-tuned")]
    for view in ("targets_by_domain", "targets_by_polarity"):
        yield cells(*(f"{analysis['views'][view]['separation']:.2f}" for analysis in analyses))
    for key in ("aspect_probe_f1", "single_neuron_f1", "polarity_probe_f1"):
        yield cells(*(percent(analysis[key]) for analysis in analyses))


def speed_claims():
    for tool in ("stock fp32", "setfit fp32", "tdbert fp32", "tdbert export fp32"):
        rates = [f"{speed('speed', tool, corpus):.0f}" for corpus in ("restaurant", "mams", "twitter", "products")]
        if tool == "tdbert fp32":
            rates[0] += f" ({speed_up(tool):.1f}×)"
        yield cells(*rates)

    ours, baseline = speed("speed-bf16", "tdbert bf16"), speed("speed-bf16", "stock bf16")
    yield f"{ours:.0f} targets per second ({ours / baseline:.1f}×) on the Zen 4, against the baseline's {baseline:.0f}"
    ready = read("ready/speed")
    yield f"{ready['reviews_a_second']:.0f} `products` reviews per second"
    yield f"{ready['times_stock']['stock fp32']:.0f} times the baseline"
    for precision in ("fp32", "int8"):
        yield f"{read('opinions/speed')[precision]['ratio']:.2f} times"
    for model in ("fast", "accurate", "multilingual"):
        result = read(f"int8/{model}")
        same = percents(result, "same_as_fp32", "same_alone_as_among_others")
        yield cells(f"`tdbert:{model}`", *percents(result["overlap_f1"], "fp32", "int8"), *same)
    training = {tool: statistics.mean(rates) for tool, rates in read("train-speed")["targets_a_second"].items()}
    yield f"runs at {training['tdbert fp32']:.1f} targets per second"
    yield f"gives {training['stock fp32']:.1f}, or {training['stock grouped fp32']:.1f} grouped"


def interface_claims():
    for measures in (read("interfaces")["interfaces"] | read("interfaces-100000")["interfaces"]).values():
        for measure, by_install in measures.items():
            if measure == "seconds":
                yield f"| {statistics.median(by_install['this']):.1f} s |"
    gpu = read("gpu")
    for job in ("prediction", "training"):
        ours, stock = (gpu[f"{tool}{job} speed"] for tool in ("", "stock "))
        yield cells(f"{ours['targets_a_second']:,}", f"{stock['targets_a_second']:,}", f"{ours['share_of_limit']:.0%}")


def english_card_claims(model):
    result, feedback = read(f"ready/{model}"), read(f"ready/{model}-feedback")
    for corpus in ("products", "restaurant", "laptop"):
        metrics = result[corpus] | {"neutral": result[corpus]["per_class"]["neutral"]["f1"]}
        yield cells(f"`{corpus}`", *percents(metrics, "accuracy", "macro_f1", "neutral", "ece"))
    for measure, texts, key in (
        ('F1 of "has a complaint"', "fabsa", "complaint_f1"),
        ('F1 of "has praise"', "fabsa", "praise_f1"),
        ("With a complaint", "tweets", "with_a_complaint"),
        ("With a false complaint", "tweets", "happy_with_a_complaint"),
        ("Recall of opinions, by overlap and label", "labelled", "overlap_recall"),
        ("Their precision", "labelled", "overlap_precision"),
        ("Their precision at a score of 0.9 or more", "labelled", "sure_and_right"),
        ("The right `kind`", "labelled", "kind_accuracy"),
        ("With a false opinion", "nothing", "with_an_opinion"),
    ):
        yield cells(measure, percent(feedback[texts][key]))


def multilingual_card_claims():
    for corpus, metrics in read("ready/multilingual").items():
        if corpus.startswith(("mabsa", "products")):
            yield cells(f"`{corpus}`", *percents(metrics, "accuracy", "macro_f1", "ece"))


CLAIMS = {
    "README.md": [*readme_claims()],
    "docs/results.md": [
        *given_target_claims(),
        *extraction_claims(),
        *correction_claims(),
        *inspection_claims(),
        *speed_claims(),
    ],
    "docs/speed.md": [*interface_claims()],
    "model_cards/ready/fast.md": [*english_card_claims("fast")],
    "model_cards/ready/accurate.md": [*english_card_claims("accurate")],
    "model_cards/ready/multilingual.md": [*multilingual_card_claims()],
}


@pytest.mark.parametrize("page", CLAIMS)
def test_a_page_gives_the_measured_figures(page):
    text = " ".join((ROOT / page).read_text(encoding="utf-8").split())
    assert [claim for claim in CLAIMS[page] if claim not in text] == []
