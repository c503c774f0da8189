"""The README's figures, and their rows in the docs, are those of the result files."""

import json
import statistics
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def read(name):
    return json.loads((ROOT / "results" / name).read_text(encoding="utf-8"))


def read_lines(name):
    return [json.loads(line) for line in (ROOT / "results" / name).read_bytes().splitlines()]


def over_seeds(stem, key="accuracy"):
    return spread([read(f"{stem}-seed{seed}.json")["metrics"]["test"][key] for seed in (1, 2, 3)])


def on_arts(stem, key):
    return spread([read(f"{stem}-arts-seed{seed}.json")[key] for seed in (1, 2, 3)])


def spread(shares):
    return f"{100 * statistics.mean(shares):.1f} ± {100 * statistics.stdev(shares):.1f}"


def of_one_run(stem, *keys):
    metrics = read(f"{stem}-seed1.json")["metrics"]["test"]
    return " | ".join(f"{100 * metrics[key]:.1f}" for key in keys)


def changed_texts(run):
    parts = {"join_fraction": "pairs", "neighbour_fraction": "neighbours", "negated_copies": "negated copies"}
    return ", ".join(name for key, name in parts.items() if run["recipe"].get(key)).capitalize() or "None"


def speed_up(file, tool, peer):
    turns = read(file)["turns"]
    ours, theirs = (statistics.median(turn["restaurant"] for turn in turns[name]) for name in (tool, peer))
    return ours / theirs


def claims():
    unseen = read("general-without-electronics-seed1-test.json")
    accuracy, macro, found = (f"{100 * unseen[key]:.1f}" for key in ("accuracy", "macro_f1", "end_to_end_f1"))
    always = f"{100 * unseen['per_class']['positive']['support'] / unseen['num_targets']:.1f}"
    yield "docs/results.md", f"| {accuracy} | {macro} | {always}, 29.4 | {found} |"

    yield "README.md", f"**{over_seeds('restaurant-td')}% accuracy** on SemEval-2014 restaurant"
    yield "README.md", f"gives {over_seeds('best/restaurant')} there and {over_seeds('best/laptop')} on laptop"
    yield "README.md", f"**{on_arts('best/restaurant', 'ars')}%** and **{on_arts('best/laptop', 'ars')}%**"
    for stem in ("restaurant-td", "laptop-td-fp32"):
        yield "docs/results.md", f"| 1, 2, 3 | {over_seeds(stem)} | {over_seeds(stem, 'macro_f1')} |"
    for stem in ("best/restaurant", "best/laptop", "best/pairs/restaurant", "best/pairs/laptop"):
        cells = over_seeds(stem), over_seeds(stem, "macro_f1"), on_arts(stem, "accuracy"), on_arts(stem, "ars")
        yield "docs/results.md", f"| 1, 2, 3 | {' | '.join(cells)} |"
    yield "docs/results.md", f"| 1 | {of_one_run('twitter-td-epochs2', 'accuracy', 'macro_f1', 'neutral_accuracy')} |"
    for stem in ("restaurant-extract", "laptop-extract", "laptop-extract-validation0.2"):
        yield "docs/results.md", f"| {of_one_run(stem, 'end_to_end_f1', 'extraction_f1', 'accuracy')} |"
    for stem in ("large/laptop", "large/restaurant"):
        plain, arts = of_one_run(stem, "accuracy", "macro_f1", "neutral_accuracy"), read(f"{stem}-arts-seed1.json")
        yield "docs/results.md", f"| {plain} | {100 * arts['accuracy']:.1f} | {100 * arts['ars']:.1f} |"
    for stem in ("general", "best/twitter", "best/mams", "best/pairs/twitter", "best/pairs/mams", "best/pairs/news"):
        yield "docs/results.md", f"| {of_one_run(stem, 'accuracy', 'macro_f1')} |"

    for run in read_lines("held-out.jsonl"):
        names = ("plain", "clause_before", "clause_after", "own_negated", "neighbour_negated")
        checks = filter(None, map(run["checks"].get, names))
        cells = " | ".join(f"{100 * own['right'] / own['targets']:.1f}" for own in checks)
        yield "docs/results.md", f"| `{run['corpus']}` | {changed_texts(run)} | {run['seed']} | {cells} |"

    fp32, int8 = (speed_up("speed.json", tool, "stock fp32") for tool in ("tdbert fp32", "tdbert export int8"))
    bf16 = speed_up("speed-bf16.json", "tdbert bf16", "stock bf16")
    yield "README.md", f"**{fp32:.1f} times** as fast as the stock pair pipeline, or **{int8:.0f} times** in int8"
    yield "README.md", f"it is {bf16:.1f} times as fast as that pipeline in bf16"
    for ratio in (fp32, int8, bf16):
        yield "docs/speed.md", f"({ratio:.1f}×)"

    for corpus, key in (
        ("laptop-aste", "triplet_f1"),
        ("restaurant-aste", "triplet_f1"),
        ("laptop-acos", "quad_f1"),
        ("restaurant-acos", "quad_f1"),
        ("products", "triplet_f1"),
    ):
        runs = (read(f"opinions/{file.name}") for file in sorted(ROOT.glob(f"results/opinions/{corpus}-seed?.json")))
        scores = [(run["metrics"].get("test") or read(f"opinions/{corpus}-seed1-test.json"))[key] for run in runs]
        yield "docs/opinions.md", f"| {', '.join(f'{100 * score:.1f}' for score in scores)} |"

    for name in ("fast", "accurate"):
        result, card = read(f"ready/{name}.json"), f"model_cards/ready/{name}.md"
        for corpus in ("products", "restaurant", "laptop"):
            own = result[corpus] | {"neutral": result[corpus]["per_class"]["neutral"]["f1"]}
            keys = ("accuracy", "macro_f1", "neutral", "ece", "end_to_end_f1", "triplet_f1")
            yield card, " | ".join([f"`{corpus}`", *(f"{100 * own[key]:.1f}" for key in keys if own.get(key))])
        for own in result["held_out_fields"].values():
            yield card, f"| {own['texts']} | {100 * own['share']:.1f} |"
    for name, own in read("ready/multilingual.json").items():
        if name.startswith(("mabsa", "products")):
            cells = (f"{100 * own[key]:.1f}" for key in ("accuracy", "macro_f1", "ece", "end_to_end_f1"))
            yield "model_cards/ready/multilingual.md", " | ".join([f"`{name}`", *cells])
    books = read("ready/fast-without-books.json")["metrics"]["test"]
    keys = ("accuracy", "macro_f1", "ece", "end_to_end_f1", "triplet_f1")
    yield "docs/ready-models.md", " | ".join(f"{100 * books[key]:.1f}" for key in keys)
    runs = read_lines("few-shot.jsonl")
    for texts in (25, 100, 400):
        cells = (
            spread([run[key] for run in runs if (run["method"], run["texts"]) == (method, texts)])
            for key in ("end_to_end_f1", "restaurant_macro_f1")
            for method in ("picked", "random")
        )
        yield "docs/correcting.md", f"| {texts} | {' | '.join(cells)} |"
    for texts in (25, 100):
        first = {run["method"]: run["end_to_end_f1"] for run in runs if (run["texts"], run["seed"]) == (texts, 1)}
        yield "docs/correcting.md", f"| {texts} | {100 * first['random']:.1f} | {100 * first['setfit']:.1f} |"
    fast = read("ready/fast.json")
    accuracy, macro, triplets = (f"{100 * fast['products'][key]:.1f}" for key in ("accuracy", "macro_f1", "triplet_f1"))
    yield "README.md", f"**{accuracy}%** of the given targets in product reviews rightly (macro-F1 {macro})"
    yield "README.md", f"together with F1 {triplets}."
    for own in map(read("topics.json").get, ("hotels", "dining")):
        yield (
            "docs/results.md",
            f"| {100 * own['right']:.1f} | {100 * own['right_unnamed']:.1f} | {own['auto']['topics']},",
        )
    for precision in ("fp32", "int8"):
        yield "docs/opinions.md", f"{read('opinions/speed.json')[precision]['ratio']:.2f} times"


@pytest.mark.parametrize("page, claim", list(claims()))
def test_a_page_gives_the_measured_figure(page, claim):
    assert claim in " ".join((ROOT / page).read_text(encoding="utf-8").split())
