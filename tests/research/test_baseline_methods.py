"""What each method feeds its head, and that training it teaches it something."""

import re

import pytest
import torch
import transformers
from sklearn.model_selection import GroupKFold
from torch.testing import assert_close

import tdbert
from tdbert.data.loading import Data
from tdbert.dataset_scripts.records import make_record, make_target
from tdbert.research.baselines import with_heads
from tdbert.research.baselines.catalogue import METHODS
from tdbert.research.baselines.method import Setup, Task
from tdbert.research.baselines.network import predict
from tdbert.research.baselines.svm import NEGATIVE, POSITIVE, features_of, induce_lexicon
from tdbert.training import adapting

LABELS = ["negative", "neutral", "positive"]
RECORD = {
    "text": "the food was good but the service was slow",
    "targets": [{"start": 4, "end": 8}, {"start": 26, "end": 33}],
}
NOUNS = ["food", "service", "screen", "battery", "room", "staff"]
OPINIONS = {"awful": "negative", "there": "neutral", "great": "positive"}


def opinion_task(pairs):
    """Texts of one target or, with `pairs`, of two. Each target's label is decided by the word after its "was"."""
    clauses = [(noun, opinion) for noun in NOUNS for opinion in OPINIONS]
    records = []
    for first in clauses:
        for second in [other for other in clauses if other[0] != first[0]] if pairs else [None]:
            said = list(filter(None, (first, second)))
            text = " , and anyway the ".join(f"{noun} was {opinion}" for noun, opinion in said)
            spans = [make_target(*re.search(noun, text).span(), OPINIONS[word]) for noun, word in said]
            records.append(make_record(text, spans, conflict=False))
    task = Task("opinions")
    if pairs:
        splits = {"train": [record for n, record in enumerate(records) if n % 7], "test": records[::7]}
    else:
        splits = {"train": records, "test": [{**record, "text": f"{record['text']} ."} for record in records]}
    task.data = Data(splits, LABELS)
    return task


def logits_of(key, encoder, records=(RECORD,)):
    network, collator = METHODS[key].build(str(encoder), LABELS, None)
    batch = collator(records)
    index, _ = batch.pop("target_index"), batch.pop("labels")
    return network.eval(), network(**batch)["logits"].flatten(0, 1)[index]


def stock(encoder, *segments):
    tokens = transformers.AutoTokenizer.from_pretrained(encoder)(*segments, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(encoder)(**tokens)


def test_bert_fc_gives_every_target_the_answer_of_berts_own_pooler(encoder_dir):
    network, logits = logits_of("bert-fc", encoder_dir)
    assert_close(logits[0], network.classifier(stock(encoder_dir, RECORD["text"]).pooler_output).expand(2, -1))


@pytest.mark.parametrize(
    ("key", "second"), [("bert-pair-qa-m", "What do you think of the {} of it?"), ("bert-pt", "{}")]
)
def test_a_pair_classifier_reads_the_text_with_a_segment_for_each_target(encoder_dir, key, second):
    network, logits = logits_of(key, encoder_dir)
    pooled = [stock(encoder_dir, RECORD["text"], second.format(target)).pooler_output for target in ("food", "service")]
    assert_close(logits[0], network.classifier(torch.cat(pooled)))


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_head_on_the_encoder_gets_each_target_in_place_and_aen_also_alone(encoders, family):
    network, collator = METHODS["aen-bert"].build(str(encoders[family]), LABELS, None)
    seen = []
    network.head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    predict(network, collator, [{"text": "good food", "targets": [{"start": 5, "end": 9}]}, RECORD])
    (tokens,) = seen
    assert_close(tokens.vectors[0, tokens.text[0]], stock(encoders[family], "good food").last_hidden_state[0, 1:-1])
    ids = collator.tokenizer(RECORD["text"], return_tensors="pt")["input_ids"][0]
    assert [collator.tokenizer.decode(ids[mask]).strip() for mask in tokens.target[1:]] == ["food", "service"]
    alone = tokens.alone.values[2, tokens.alone.mask[2]]
    assert_close(alone, stock(encoders[family], " service").last_hidden_state[0, 1:-1])


@pytest.mark.parametrize(("key", "smoothing"), [("aen-bert", 0.2), ("ram-bert", 0.0)])
def test_the_loss_is_the_mean_over_targets_and_smoothed_only_for_aen(encoder_dir, key, smoothing):
    network, collator = METHODS[key].build(str(encoder_dir), LABELS, None)
    with torch.no_grad():
        network.classifier.weight.zero_()
        network.classifier.bias.copy_(torch.tensor([0.5, 0.25, 0.25]).log())
    batch = collator([RECORD, {**RECORD, "targets": RECORD["targets"][:1]}])
    del batch["target_index"]
    with torch.autocast("cpu", torch.bfloat16):
        loss = network(**{**batch, "labels": torch.tensor([[0, 0], [1, -100]])})["loss"]
    # In bits, the targets cost 1, 1 and 2, and a uniform label costs (1 + 2 + 2) / 3.
    assert loss.item() / 0.693147 == pytest.approx((1 - smoothing) * 4 / 3 + smoothing * 5 / 3, rel=1e-4)


def test_predictions_follow_the_records_order_across_windows(encoder_dir):
    torch.manual_seed(0)
    network, collator = METHODS["memnet-bert"].build(str(encoder_dir), LABELS, 12)
    torch.nn.init.normal_(network.head.carry.weight, std=0.5)  # So that each target has an answer of its own.
    text = "good food bad service slow staff nice room " * 4
    spans = [{"start": n, "end": n + 1} for n in range(1, len(text)) if text[n - 1] == " "]
    spans = spans[::2] + spans[1::2]
    singly = predict(network, collator, [{"text": text, "targets": [span]} for span in spans])
    assert len(set(singly)) > 1
    assert predict(network, collator, [{"text": text, "targets": spans}]) == singly


def test_bert_pt_adapts_on_training_texts_only_and_fine_tunes_the_result(encoder_dir, tmp_path, monkeypatch):
    task, sources, load = opinion_task(pairs=False), [], with_heads.load_encoder
    monkeypatch.setattr(with_heads, "load_encoder", lambda source: sources.append(source) or load(source))
    texts, cut = [], adapting.tokenize_reviews
    monkeypatch.setattr(
        adapting, "tokenize_reviews", lambda read, *rest: texts.extend(r.text for r in read) or cut(read, *rest)
    )
    outcome = METHODS["bert-pt"].run(task, Setup(str(encoder_dir), epochs=1), 1, tmp_path)
    assert texts == [record["text"] for record in task.records("train")]
    before, after = (load(source)[0].get_input_embeddings().weight for source in (encoder_dir, *sources))
    assert not torch.equal(before, after)
    assert outcome.recipe["adaptation"]["recipe"]["learning_rate"] == with_heads._ADAPTING["learning_rate"]


@pytest.mark.parametrize("key", [key for key, method in METHODS.items() if method.group in ("I", "II")])
def test_a_method_on_word_vectors_learns(key, encoder_dir, tmp_path):
    # These three tell targets apart by position, which they learn in a few steps.
    pairs = key in ("svm", "td-lstm", "rec-nn")
    task, setup = opinion_task(pairs), Setup(str(encoder_dir), epochs=3 if pairs else 40)
    predictions = METHODS[key].run(task, setup, 1, tmp_path).predictions
    right = [guess == target["id"] for guess, target in zip(predictions, task.targets("test"), strict=True)]
    assert sum(right) / len(right) > 0.8  # Chance is a third.


def test_the_svm_chooses_its_penalty_on_folds_that_keep_each_training_text_whole(encoder_dir, tmp_path, monkeypatch):
    folds, split = [], GroupKFold.split

    def recorded(*args, **kwargs):
        folds.extend(split(*args, **kwargs))
        return folds

    monkeypatch.setattr(GroupKFold, "split", recorded)
    task = opinion_task(pairs=True)
    METHODS["svm"].run(task, Setup(str(encoder_dir)), 1, tmp_path)
    assert sorted(row for _, held in folds for row in held) == list(range(2 * len(task.records("train"))))
    for fitted, held in folds:
        assert set(fitted // 2).isdisjoint(held // 2)  # Each text has two targets.


def test_svm_features_mark_the_window_negation_and_the_lexicon():
    words = ["good", "start", ",", "but", "the", "battery", "life", "is", "not", "great"]
    features = features_of(words, [5, 6], {"good": 2.0, "great": 3.0, "life": 5.0})

    def kind(name):
        return {key.partition(": ")[2]: value for key, value in features.items() if key.startswith(f"{name}: ")}

    assert kind("target").keys() == {"battery", "life"}
    assert kind("window").keys() == {"start", ",", "but", "the", "is", "not", "not great"}
    assert kind("text").keys() == {"good", *kind("window")}
    assert kind("text pair").keys() - kind("window pair").keys() == {"good start"}
    assert {"the <target>", "<target> is"} < kind("window pair").keys()
    # "good" is 5 words away, and the negated "great" 3. The target's own "life" does not count.
    assert kind("lexicon") == {
        "positive sum": 2 / 4,
        "positive by distance": 2 / 5,
        "negative sum": 3 / 4,
        "negative by distance": 3 / 3,
    }


def test_the_lexicon_holds_the_words_that_lean_towards_one_set_of_seeds():
    words = [*POSITIVE, *NEGATIVE, "tasty", "stale", "table", "chair"]
    vectors = torch.tensor([[1.0, 0]] * len(POSITIVE) + [[-1.0, 0]] * len(NEGATIVE) + [[4, 3], [-8, 6], [0, 1], [0, 0]])
    lexicon = induce_lexicon(words, vectors, seen=words[-4:])
    # The cosines differ by 1.6, -1.6, 0 and 0, whose root mean square is 1.6 / √2.
    assert {word: lexicon[word] for word in words[-4:] if word in lexicon} == pytest.approx(
        {"tasty": 2**0.5, "stale": -(2**0.5)}
    )


def test_baselines_are_not_public():
    assert not [name for name in tdbert.__all__ if "baselines" in getattr(tdbert, name).__module__]
