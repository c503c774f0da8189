import json
import random

import pytest
import torch
import transformers
from tiny_models import FAMILIES, LIMIT, make_model, make_pipeline
from venvs import run

import tdbert
from tdbert.modeling.collator_labels import tags_of
from tdbert.modeling.decoding import best_tags, spans_of
from tdbert.modeling.heads import BEGIN, INSIDE, OUTSIDE
from tdbert.scoring.metrics import extraction_metrics

LABELS = ["negative", "neutral", "positive"]
TAG = {"O": OUTSIDE, "B": BEGIN, "I": INSIDE, "-": -100}


def offsets_of(pieces):
    """The text and offsets of tokens that are written with | between them."""
    text, offsets = "", []
    for piece in pieces.split("|"):
        offsets.append((len(text), len(text + piece)))
        text += piece
    return text, offsets


def span(start, end, label="positive"):
    return {"start": start, "end": end, "label": label}


@pytest.mark.parametrize(
    ("pieces", "tags", "expected"),
    [
        ("rear| cam|era| charger| cable", "BIIBB", ["rear camera", "charger", "cable"]),
        ("the| bat|ter|y| died", "OBOOO", ["battery"]),  # A word goes by its first token,
        ("the| bat|ter|y| died", "OOBIO", []),
        ("the| bat|ter|y| died", "OBBBO", ["battery"]),
        ("soup| and| bread", "IOI", ["soup", "bread"]),
        ("wi|-|fi|!", "BIIB", ["wi-fi"]),
        ("bad| check|-|in| desk", "OOIII", ["check-in desk"]),
        ("bad| check|-|in|side", "OBIOO", ["check-inside"]),
        ("bad| check|-|in", "OBOB", ["check-in"]),
        ("check|-|in", "BBI", ["check-in"]),
        ("food|-|wise", "BOO", ["food"]),
        ("soup| -| bread", "BOB", ["soup", "bread"]),
        ("screen|\n|battery", "BII", ["screen", "battery"]),
        ("cafe|\u0301 ok", "BO", ["cafe\u0301"]),
        ("早|餐|很|差", "BIOO", ["早餐"]),
    ],
)
def test_spans_hold_whole_words(pieces, tags, expected):
    text, offsets = offsets_of(pieces)
    assert [text[start:end] for start, end in spans_of(text, offsets, [TAG[tag] for tag in tags])] == expected


def test_ignored_spans_have_no_tags_and_the_longer_of_two_nested_targets_wins():
    text, offsets = offsets_of("battery| life| and| fan| ok")
    assert tags_of(text, offsets, [(0, 7), (0, 12)], [(17, 20)]) == [TAG[tag] for tag in "BIO-O"]


def test_a_token_that_is_probably_in_a_target_is_kept_though_outside_is_its_likeliest_tag():
    probabilities = torch.tensor([[[0.4, 0.25, 0.35], [0.6, 0.4, 0.0], [0.2, 0.7, 0.1]]])
    assert best_tags(probabilities.log()).tolist() == [[INSIDE, OUTSIDE, BEGIN]]


def test_a_text_without_targets_is_trained_on_and_adds_its_tags_to_the_loss(encoder_dir):
    model, tokenizer = make_model(encoder_dir, extract=True)
    records = [
        {"text": "great food and service", "targets": [span(6, 10)], "ignored": [span(15, 22, "conflict")]},
        {"text": "the", "targets": []},
    ]
    batch = tdbert.DataCollatorForTargetClassification(tokenizer, model.config)(records)
    assert batch["tags"].tolist() == [[TAG[tag] for tag in row] for row in ("-OBO--", "-O----")]
    output = model(**batch)
    tags = output.tag_logits.log_softmax(-1)
    true = [tags[0, 1, 0], tags[0, 2, 1], tags[0, 3, 0], tags[1, 1, 0], output.logits.log_softmax(-1)[0, 0, 2]]
    torch.testing.assert_close(output.loss, -sum(true))


@pytest.mark.parametrize("family", FAMILIES)
def test_no_span_is_lost_or_doubled_at_a_seam(encoders, family):
    """The tagger is replaced by one that knows the answer from a token's id, wherever in a window it is."""
    classify = make_pipeline(encoders[family], extract=True, max_seq_length=24)
    first, second = (classify.tokenizer(word, add_special_tokens=False).input_ids for word in (" food", " service"))
    assert len(first) == len(second) == 1

    def tag(_, args, kwargs, output):
        if output.last_hidden_state is not None:
            ids = kwargs["input_ids"]
            tags = (ids == first[0]) * BEGIN + (ids == second[0]) * INSIDE
            output.tag_logits = 9.0 * torch.nn.functional.one_hot(tags, 3)

    classify.model.register_forward_hook(tag, with_kwargs=True)
    shuffler = random.Random(0)
    texts, expected = [], []
    for length in range(1, 80, 2):
        text, spans = "the", []
        for words in shuffler.choices(["the", "and", "🎉", "food", "food service", "food service service"], k=length):
            text += f" {words}"
            spans += [(len(text) - len(words), len(text))] * words.startswith("food")
        texts.append(text)
        expected.append(spans)
    results = classify(texts, batch_size=5)
    assert [[(item["start"], item["end"]) for item in predictions] for predictions in results] == expected
    assert {item["label"] for predictions in results for item in predictions} <= set(LABELS)


@pytest.mark.parametrize("family", FAMILIES)
def test_in_training_each_token_of_a_long_text_is_tagged_once(encoders, family):
    model, tokenizer = make_model(encoders[family], extract=True, max_seq_length=24)
    collator = tdbert.DataCollatorForTargetClassification(tokenizer, model.config)
    for count in range(0, 90, 7):
        text = "the " * count + "food service" + " and" * 30
        batch = collator([{"text": text, "targets": [span(4 * count, 4 * count + 12)]}])
        tagged = batch["tags"] != -100
        assert batch["input_ids"][tagged].tolist() == tokenizer(text, add_special_tokens=False).input_ids
        assert tokenizer.decode(batch["input_ids"][batch["tags"] > 0]).strip() == "food service"


def test_a_found_target_scores_as_if_it_had_been_given_and_costs_no_second_pass(extractor):
    classify = tdbert.pipeline(extractor)
    short = [record["text"] for record in tdbert.load_corpus("sample")["train"] if len(record["text"]) < LIMIT - 2][:40]
    rows = []
    classify.model.encoder.register_forward_hook(lambda _, args, output: rows.append(len(output.last_hidden_state)))
    assert sum(map(len, classify(short))) > 20
    assert sum(rows) == 40

    for text in [*short[:10], " ".join(short)]:
        found = classify(text)
        assert all(item["target"] == text[item["start"] : item["end"]] for item in found)
        given = classify({"text": text, "targets": found})
        assert found == [{**item, "score": pytest.approx(item["score"], abs=1e-5)} for item in given]
    assert found[-1]["start"] > len(text) - 300
    assert "window" in found[-1]


def test_given_and_missing_targets_mix_in_one_batch_and_no_target_is_an_empty_list(encoder_dir):
    classify = make_pipeline(encoder_dir, extract=True)
    inputs = ["We arrived on a Tuesday.", {"text": "great food", "targets": ["food"]}, "", None, "\u200b"]
    inputs.append({"text": "great food", "targets": []})
    for favoured, count in ((OUTSIDE, 0), (BEGIN, 5)):
        classify.model.tagger.bias.data = 99.0 * torch.eye(3)[favoured]
        assert [len(predictions) for predictions in classify(inputs)] == [count, 1, 0, 0, 0, 0]


def test_joint_training_learns_planted_spans_and_labels(encoder_dir, tmp_path):
    planted = {"food": "positive", "service": "negative", "battery life": "neutral"}
    shuffler = random.Random(0)
    for split, count in (("train", 300), ("test", 40)):
        records = []
        for _ in range(count):
            text, targets = "the", []
            for words in shuffler.choices([*planted, "the", "and", "was", "but"], k=7):
                text += f" {words}"
                targets += [span(len(text) - len(words), len(text), planted[words])] if words in planted else []
            records.append({"text": text, "targets": targets})
        (tmp_path / f"{split}.jsonl").write_text("\n".join(map(json.dumps, records)))
    options = {"max_steps": 100, "learning_rate": 5e-3, "bf16": False, "save_strategy": "no", "extract": True}
    options |= {"train_file": tmp_path / "train.jsonl", "test_file": tmp_path / "test.jsonl"}
    metrics = tdbert.train(tmp_path / "out", model_name_or_path=encoder_dir, **options)["metrics"]["test"]
    assert metrics["end_to_end_f1"] > 0.98


def test_the_card_reports_extraction(extractor):
    tested = json.loads((extractor / "metrics.json").read_text())
    assert tested["extraction_f1"] > tested["end_to_end_f1"] > 0
    assert f"{100 * tested['end_to_end_f1']:.1f}% for exact spans with" in (extractor / "README.md").read_text()


def test_plain_transformers_extracts_with_the_same_calibrated_scores(extractor, bare_python, tmp_path):
    text = tdbert.load_corpus("sample")["train"].filter(lambda record: len(record["targets"]) > 2)[0]["text"]
    script = "import json, sys, transformers as t; _, m, x = sys.argv\n"
    script += "print(json.dumps(t.pipeline(model=m, trust_remote_code=True)(x)))"
    found = json.loads(run(bare_python, "-c", script, extractor, text, cwd=tmp_path).splitlines()[-1])
    assert found
    assert found == [{**item, "score": pytest.approx(item["score"])} for item in tdbert.pipeline(extractor)(text)]


def test_training_further_keeps_the_tagger_even_with_other_labels_but_not_the_temperature(extractor, tmp_path):
    (tmp_path / "own.csv").write_text("text,target,label\ngreat food,food,good\nslow service,service,bad\n")
    options = {"train_file": tmp_path / "own.csv", "learning_rate": 0.0, "max_steps": 1}
    tdbert.train(tmp_path / "out", model_name_or_path=extractor, **options)
    before, after = (transformers.AutoModel.from_pretrained(folder) for folder in (extractor, tmp_path / "out"))
    assert torch.equal(before.tagger.weight, after.tagger.weight)
    assert before.config.temperature != after.config.temperature == 1


def test_a_plain_trainer_predicts_only_the_logits(encoder_dir, tmp_path):
    model, tokenizer = make_model(encoder_dir, extract=True)
    args = transformers.TrainingArguments(tmp_path, remove_unused_columns=False, use_cpu=True)
    trainer = transformers.Trainer(model, args, tdbert.DataCollatorForTargetClassification(tokenizer, model.config))
    records = [{"text": "great food", "targets": [span(6, 10)]}, {"text": "the", "targets": []}]
    assert trainer.predict(records).predictions.shape == (2, 1, 3)
    with pytest.raises(ValueError, match="Give the collator the model's config"):
        model(**tdbert.DataCollatorForTargetClassification(tokenizer)(records))


def test_the_qa_variants_cannot_extract(encoder_dir):
    with pytest.raises(ValueError, match="so it cannot extract"):
        make_model(encoder_dir, "qa-mul", extract=True)


def test_part_of_a_span_is_no_hit():
    record = {"text": "fan noise, fan", "targets": [span(0, 3), span(11, 14)], "ignored": []}
    assert set(extraction_metrics([record], [[span(0, 9)]], LABELS).values()) == {0}


def test_spans_match_one_to_one_and_ignored_ones_count_neither_way():
    records = [
        {"targets": [span(0, 3), span(5, 8), span(9, 12, "odd")], "ignored": [span(20, 24, "conflict")]},
        {"targets": [span(0, 4)], "ignored": []},
        {"targets": [], "ignored": []},
    ]
    found = [[span(0, 3), span(0, 3), span(5, 8, "negative"), span(9, 12), span(20, 24)], [], [span(0, 4)]]
    # 3 true spans and 4 predicted ones count. Two of them match, and one of those has the right label.
    assert extraction_metrics(records, found, LABELS) == {
        "extraction_precision": 2 / 4,
        "extraction_recall": 2 / 3,
        "extraction_f1": 4 / 7,
        "end_to_end_precision": 1 / 4,
        "end_to_end_recall": 1 / 3,
        "end_to_end_f1": 2 / 7,
    }
