import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import FAMILIES, VARIANTS, make_model
from transformers import AutoModel

import tdbert
from tdbert import DataCollatorForTargetClassification, TargetDependentConfig
from tdbert.modeling.heads import pool_targets

RECORDS = [
    {
        "text": "great food but the service was slow",
        "targets": [{"start": 6, "end": 10, "label": "positive"}, {"start": 15, "end": 26, "label": "negative"}],
    },
    {"text": "we came at noon", "targets": []},
    {"text": "the room", "targets": [{"start": 4, "end": 8, "label": 1}]},
]


def test_pooling_takes_each_targets_own_maximum_even_below_zero():
    hidden_states = torch.tensor([[[8.0, 8.0], [-4.0, -1.0], [-3.0, -6.0]], [[1.0, 2.0], [5.0, 0.0], [7.0, 7.0]]])
    mask = torch.tensor([[[0, 1, 1], [0, 0, 0]], [[1, 1, 0], [0, 1, 0]]])
    expected = torch.tensor([[[-3.0, -1.0], [0.0, 0.0]], [[5.0, 2.0], [5.0, 0.0]]])
    torch.testing.assert_close(pool_targets(hidden_states, mask), expected)


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_follow_the_papers_formulas_on_the_stock_encoder(encoder_dir, variant):
    model, tokenizer = make_model(encoder_dir, variant)
    question = [] if variant == "td" else ["What do you think of the the service of it?"]
    stock = AutoModel.from_pretrained(encoder_dir)(**tokenizer(RECORDS[0]["text"], *question, return_tensors="pt"))
    # [CLS] great food but | the service | was slow
    v, p = stock.last_hidden_state[0, 4:6].amax(0), stock.pooler_output[0]
    features = {
        "td": v,
        "qa-mul": (v - v.mean()) / (v.var(correction=0) + 1e-5).sqrt() * p,
        "qa-con": torch.cat([v, p]),
    }

    logits = model(**DataCollatorForTargetClassification(tokenizer, model.config)(RECORDS)).logits

    assert logits.shape == (3, 2, 3)
    torch.testing.assert_close(logits[0, 1], model.classifier.weight @ features[variant] + model.classifier.bias)


@pytest.mark.parametrize(("variant", "rows"), [("td", 2), ("qa-mul", 3), ("qa-con", 3)])
def test_td_bert_has_a_row_per_text_and_the_qa_variants_a_row_per_target(encoder_dir, variant, rows):
    model, tokenizer = make_model(encoder_dir, variant)
    batch = DataCollatorForTargetClassification(tokenizer, model.config)(RECORDS)
    assert len(batch["input_ids"]) == rows
    assert batch["labels"].tolist() == [[2, 0], [-100, -100], [1, -100]]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_loss_is_the_mean_over_targets_and_reaches_every_weight(encoders, family, variant):
    model, tokenizer = make_model(encoders[family], variant)
    output = model(**DataCollatorForTargetClassification(tokenizer, model.config)(RECORDS))
    log_scores = output.logits.log_softmax(-1)
    torch.testing.assert_close(output.loss, -(log_scores[0, 0, 2] + log_scores[0, 1, 0] + log_scores[2, 0, 1]) / 3)
    output.loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_batch_without_targets_has_a_loss_of_zero(encoder_dir, variant):
    model, tokenizer = make_model(encoder_dir, variant)
    loss = model(**DataCollatorForTargetClassification(tokenizer, model.config)([RECORDS[1]])).loss
    loss.backward()
    assert loss == 0
    assert not any(weight.grad.any() for weight in model.parameters())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_model_holds_the_encoders_pretrained_weights(encoders, family):
    saved = {
        name.partition(".")[2]: weight for name, weight in load_file(encoders[family] / "model.safetensors").items()
    }
    model, _ = make_model(encoders[family])
    weights = model.encoder.state_dict()
    assert len(weights) > 10
    for name, weight in weights.items():
        assert torch.equal(weight, saved[name]), name
    assert model.encoder.config._attn_implementation == "sdpa"


def test_a_half_precision_encoder_starts_in_float32(encoder_dir, tmp_path):
    AutoModel.from_pretrained(encoder_dir).half().save_pretrained(tmp_path)
    model = VARIANTS["td"].from_encoder(tmp_path)
    assert {weight.dtype for weight in model.parameters()} == {torch.float32}


def test_an_encoder_with_missing_weights_is_refused(encoder_dir, tmp_path):
    AutoModel.from_pretrained(encoder_dir).save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, tmp_path / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(ValueError, match="lacks 1 of its encoder's weights"):
        VARIANTS["td"].from_encoder(tmp_path)


def test_from_pretrained_on_a_plain_encoder_points_to_from_encoder(encoder_dir):
    with pytest.raises(ValueError, match="from_encoder"):
        VARIANTS["td"].from_pretrained(encoder_dir)


def test_a_misspelt_option_is_refused(encoder_dir):
    with pytest.raises(TypeError, match="num_lables"):
        VARIANTS["td"].from_encoder(encoder_dir, num_lables=4)


def test_the_wrong_class_for_a_checkpoint_names_the_right_one(encoder_dir, tmp_path):
    make_model(encoder_dir, "qa-con")[0].save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="Use BertForTargetDependentQAConcat"):
        VARIANTS["td"].from_pretrained(tmp_path)


@pytest.mark.parametrize("variant", VARIANTS)
def test_auto_model_builds_the_configs_variant(encoder_dir, variant):
    assert type(AutoModel.from_config(make_model(encoder_dir, variant)[0].config)) is VARIANTS[variant]


def test_a_resized_vocabulary_survives_saving(encoder_dir, tmp_path):
    model, tokenizer = make_model(encoder_dir)
    model.resize_token_embeddings(len(tokenizer) + 3, mean_resizing=False)
    model.save_pretrained(tmp_path)
    assert AutoModel.from_pretrained(tmp_path).get_input_embeddings().num_embeddings == len(tokenizer) + 3


def test_attention_maps_come_with_eager_attention(encoder_dir):
    model, tokenizer = make_model(encoder_dir, attn_implementation="eager")
    output = model(**DataCollatorForTargetClassification(tokenizer)(RECORDS[:1]), output_attentions=True)
    assert [tuple(layer.shape) for layer in output.attentions] == [(1, 2, 9, 9)] * 2


def test_a_checkpoint_from_a_later_format_asks_for_an_upgrade(encoder_dir, tmp_path):
    make_model(encoder_dir)[0].save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["format_version"] == 2
    (tmp_path / "config.json").write_text(json.dumps({**config, "format_version": 99}))
    with pytest.raises(ValueError, match="Upgrade tdbert"):
        tdbert.pipeline(tmp_path)


def test_configs_compare_by_their_own_fields():
    assert TargetDependentConfig() == TargetDependentConfig()
    assert TargetDependentConfig() != TargetDependentConfig(variant="qa-mul")
    assert TargetDependentConfig(num_labels=4).label2id == {"negative": 0, "neutral": 1, "positive": 2, "conflict": 3}


def test_labels_come_from_either_map_and_must_count_from_zero():
    assert TargetDependentConfig(label2id={"good": 1, "bad": 0}).label_names == ["bad", "good"]
    for id2label in ({-1: "bad", 0: "fine", 1: "good"}, {0: "bad", 1: "bad"}):
        with pytest.raises(ValueError, match="from 0 without gaps"):
            TargetDependentConfig(id2label=id2label)


def test_a_three_way_model_refuses_a_conflict_label(encoder_dir):
    model, tokenizer = make_model(encoder_dir)
    record = {"text": "food", "targets": [{"start": 0, "end": 4, "label": "conflict"}]}
    with pytest.raises(ValueError, match="num_labels=4"):
        model(**DataCollatorForTargetClassification(tokenizer)([record]))


@pytest.mark.parametrize(
    "options",
    [{"variant": "qa-mul"}, {"id2label": {0: "positive", 1: "neutral", 2: "negative"}}, {"max_seq_length": 8}],
)
def test_a_model_that_the_default_collator_does_not_suit_refuses_its_batches(encoder_dir, options):
    model, tokenizer = make_model(encoder_dir, **options)
    with pytest.raises(ValueError, match=r"model\.config"):
        model(**DataCollatorForTargetClassification(tokenizer)(RECORDS))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({}, "remove_unused_columns=False"),
        ({"text": "a b", "targets": [{"start": 0, "end": 1, "label": "postive"}]}, "'postive'. Use one of negative, "),
        ({"text": "a b", "targets": [{"start": 0, "end": 1, "label": -1}]}, "unknown label -1"),
        ({"text": "a b", "targets": [{"start": 0, "end": 1, "label": "conflict"}]}, "unknown label 'conflict'"),
        ({"text": "a b", "targets": [{"start": 2, "end": 9, "label": 0}]}, "'a b': the offsets 2 to 9.*Set `start`"),
        ({"text": "a b", "targets": [{"start": 1, "end": 2, "label": 0}]}, "no tokens.*remove the target"),
        ({"text": "a b", "targets": [{"start": 0, "end": 1, "polarity": "positive"}]}, "polarity but no `label`"),
        ({"text": "a b", "targets": ["a"]}, "must be a span"),
    ],
)
def test_the_collator_names_the_cause_and_the_cure(encoder_dir, record, message):
    model, tokenizer = make_model(encoder_dir)
    with pytest.raises(ValueError, match=message):
        DataCollatorForTargetClassification(tokenizer, model.config)([record])
