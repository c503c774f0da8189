"""Each analysis, on input that was built to hold a known answer."""

import random

import numpy as np
import pytest
import torch
import transformers
from reading import write_jsonl
from sklearn.metrics import f1_score
from tiny_models import FAMILIES

from tdbert.data.read_options import ReadOptions
from tdbert.research.analysis.heads import Link, classify_heads, measure_kinds, rank_heads
from tdbert.research.analysis.observing import Observer
from tdbert.research.analysis.probes import Examples, _best_rule, probe
from tdbert.research.analysis.sample import load_sample
from tdbert.research.analysis.views import separation
from tdbert.runtime.loading import find_model

CPU = torch.device("cpu")


def span(text, words, **more):
    return {"start": text.index(words), "end": text.index(words) + len(words), **more}


def record(text, target, opinion):
    targets = [span(text, target, label="positive", opinions=[span(text, opinion)])]
    return {"text": text, "targets": targets, "ignored": [], "domain": "d"}


def test_hand_built_attention_maps_are_classed_rightly():
    eye = torch.eye(10)
    maps = {
        "no-op": 0.3 * eye[[0] * 10] + 0.6 * eye[[9] * 10] + 0.1 * eye,
        "previous": eye.roll(1, 0),
        "next": eye.roll(-1, 0),
        "broadcast": torch.full((10, 10), 0.1),
        "other": eye,
    }
    measures = measure_kinds(torch.stack(list(maps.values()))[None], torch.tensor([False, *[True] * 8, False]))
    assert [head["kind"] for head in classify_heads(measures)] == list(maps)
    # Of 8 words, the first looks back at [CLS]: that is a no-op. Even attention gives a tenth to each of 7 neighbours.
    assert measures[0, 1].tolist() == pytest.approx([1 / 8, 7 / 8, 0, 0.1])
    assert measures[0, 3].tolist() == pytest.approx([0.2, 0.7 / 8, 0.7 / 8, 1])


def test_a_head_planted_to_attend_to_opinion_words_ranks_first(encoder_dir):
    observer = Observer(find_model(str(encoder_dir), "encoder"), CPU, None)
    great, real = observer.encoder.tokenizer.convert_tokens_to_ids("great"), observer._run

    def planted(rows):
        for window, number, states, attention in real(rows):
            attention = torch.full_like(attention, 1 / len(window))
            attention[1, 0] = (torch.tensor(window.inputs["input_ids"]) == great).float()
            yield window, number, states, attention

    observer._run = planted
    texts = ["the food was great", "great food with a room of the hotel"]
    short, long = map(len, observer.encoder.tokenizer(texts)["input_ids"])
    seen = observer.observe([record(text, "food", "great") for text in texts], 0)
    heads = classify_heads(seen.kinds)
    opinion, context = (rank_heads(link, link, heads) for link in seen.links.values())
    assert opinion["best"] == opinion["heads"][0] == {"layer": 2, "head": 1, "kind": "other", "attention": 1}
    assert (opinion["chance"], opinion["linking_heads"]) == (pytest.approx((1 / short + 1 / long) / 2), 1)
    assert opinion["examples"] == [
        {"words": texts[1].split(), "roles": ["linked", "target", *["other"] * 6], "attention": [1, *[0] * 7]}
    ]
    # "with" is a context word, and "of" is too far away.
    assert (context["targets"], context["chance"], context["heads"][-1]["attention"]) == (1, 1 / long, 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_vector_is_the_mean_of_its_own_tokens_whatever_the_padding(encoders, family):
    text = "the xylophone room was great"
    records = [record(text, "xylophone room", "great"), record(f"{text} and so was the bed", "bed", "great")]
    seen = Observer(find_model(str(encoders[family]), "encoder"), CPU, None).observe(records, 0)
    tokens = transformers.AutoTokenizer.from_pretrained(encoders[family])(text, return_offsets_mapping=True)
    offsets = tokens.pop("offset_mapping")
    positions = [n for n, (start, end) in enumerate(offsets) if text[max(start, 4) : min(end, 18)].strip()]
    states = transformers.AutoModel.from_pretrained(encoders[family])(**tokens.convert_to_tensors("pt", True))[0]
    (slot,) = seen.items.index[seen.items.words == "xylophone room"]
    np.testing.assert_allclose(seen.vectors[-1, slot], states[0, positions].mean(0).detach(), atol=1e-4)
    words = seen.items[(seen.items["sort"] == "word") & (seen.items.text == 0)]
    assert sorted(words.words[words.label == "target"]) == ["room", "xylophone"]


def test_an_offset_head_is_ranked_but_is_never_the_best():
    heads = [{"layer": 1, "head": n, "kind": kind} for n, kind in enumerate(["other", "previous", "no-op"], 1)]
    train, test = (Link(torch.tensor([shares]), chance=0.1, targets=1) for shares in ([0.5, 0.75, 0], [0.25, 0, 1]))
    link = rank_heads(train, test, heads)
    assert [(head["head"], head["attention"]) for head in link["heads"]] == [(2, 0), (1, 0.25), (3, 1)]
    assert (link["best"]["head"], link["linking_heads"]) == (1, 1)


def test_every_word_of_a_long_text_is_seen_once(encoder_dir):
    text = " ".join(f"w{n}" for n in range(300)) + " food great"
    seen = Observer(find_model(str(encoder_dir), "encoder"), CPU, None).observe([record(text, "food", "great")], 0)
    assert sorted(seen.items.words[seen.items["sort"] == "word"]) == sorted(text.split())
    assert seen.links["opinion"].targets == 1


def examples(seed, shift=0.0):
    """Noise in two layers. In the last, neuron 17 is lower by `shift` for the class True."""
    generator = np.random.default_rng(seed)
    classes, vectors = generator.random(800) < 0.4, generator.normal(size=(2, 800, 32))
    vectors[1, :, 17] -= shift * classes
    vectors[1, :, 3] *= 0.001  # Unscaled, it would need the largest weight.
    return Examples(vectors, np.arange(800), classes, np.arange(800) // 4)


@pytest.mark.parametrize("average", ["binary", "macro"])
def test_a_planted_neuron_is_found_and_shuffled_labels_score_at_chance(average):
    result = probe(examples(1, shift=6), examples(2, shift=6), average=average, seed=0)
    assert result["best_neuron"]["neuron"] == result["heaviest_neuron"]["neuron"] == 17
    assert min(result["f1"], result["best_neuron"]["f1"]) > 0.98
    assert result["weights"][17] < 0
    chance = {"binary": 2 * 0.4 / 1.4, "macro": 0.5}[average]  # Always guessing True, and tossing a coin.
    assert result["f1_by_layer"][0] < chance + 0.05
    assert result["shuffled_labels"]["auc"] == pytest.approx(0.5, abs=0.1)
    assert result["shuffled_labels"]["f1"] < chance + 0.05


def test_nothing_is_chosen_on_the_test_examples():
    result = probe(examples(1), examples(2, shift=6), average="macro", seed=0)
    other = probe(examples(1), examples(3), average="macro", seed=0)
    assert (result["c"], result["weights"]) == (other["c"], other["weights"])
    assert result["best_neuron"]["neuron"] == other["best_neuron"]["neuron"] != 17


@pytest.mark.parametrize("average", ["binary", "macro"])
@pytest.mark.parametrize("seed", range(3))
def test_a_neurons_threshold_is_the_best_of_all(average, seed):
    generator = np.random.default_rng(seed)
    values, classes = generator.integers(6, size=30).astype(float), generator.random(30) < 0.4
    best = max(f1_score(classes, sign * values >= sign * cut, average=average) for sign in (1, -1) for cut in range(6))
    f1, sign, threshold = _best_rule(values, classes, average)
    assert (f1, f1_score(classes, sign * values > threshold, average=average)) == pytest.approx((best, best))


def test_separation_is_one_for_clusters_and_zero_for_noise_even_if_a_texts_points_are_alike():
    generator = np.random.default_rng(0)
    texts = np.arange(3000) // 3
    groups, noise = texts % 5 == 0, generator.normal(size=(1000, 16))[texts]
    assert separation(noise + 20 * groups[:, None], groups, texts) == 1
    assert separation(noise, groups, texts) == pytest.approx(0, abs=0.08)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_test_files", [False, True])
def test_no_text_is_in_both_training_and_test(tmp_path, seed, has_test_files):
    shuffler = random.Random(seed)

    def write(name):
        forms = ("soup number {}", "Soup number {}!", "soup  number {} .")
        texts = {shuffler.choice(forms).format(shuffler.randrange(150)) for _ in range(40)}
        return write_jsonl(
            tmp_path / name, [{"text": t, "target": "soup", "label": len(t) % 3 - 1} for t in sorted(texts)]
        )

    files = [write("a.jsonl"), write("b.jsonl")], [write("c.jsonl"), write("d.jsonl")] if has_test_files else []
    sample = load_sample([], None, *files, ReadOptions(), max_characters=10_000, seed=seed)
    numbers = [int("".join(filter(str.isdigit, row["text"]))) for split in sample.splits.values() for row in split]
    assert len(numbers) == len(set(numbers)) > 50
    assert [sample.describe()[split]["domains"] for split in ("train", "test")] == [["a", "b"]] * 2


def test_records_of_one_text_are_merged_and_dropped_copies_are_counted(tmp_path):
    def write(folder, texts):
        (tmp_path / folder).mkdir()
        pairs = [(text, *pair) for text in texts for pair in (("soup", "positive"), ("bed", "negative"))]
        rows = [{"text": text, "targets": [span(text, target, label=label)]} for text, target, label in pairs]
        return write_jsonl(tmp_path / folder / "train.jsonl", rows)

    train = [write("hotels", ["soup bed 1", "soup bed 2"]), write("inns", ["soup bed 3", "soup, bed 4!"])]
    test = [write("a", ["soup bed 4"]), write("b", ["soup bed 5"])]
    sample = load_sample([], None, train, test, ReadOptions(), max_characters=1000, seed=0)
    counts = sample.describe()["train"]
    assert (counts["texts"], counts["targets"], counts["domains"]) == (3, 6, ["hotels/train.jsonl", "inns/train.jsonl"])
    assert sample.notes == ["Left out of the train split, as copies of a test text or of each other: 1."]
