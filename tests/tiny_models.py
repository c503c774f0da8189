"""Tiny random encoders, with tokenizers that keep the habits of each real family."""

import json
import shutil
import string
from collections import Counter
from importlib.resources import files

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

import tdbert

FAMILIES = ("bert", "roberta", "distilbert", "modernbert", "xlm-roberta")
VARIANTS = {
    "td": tdbert.BertForTargetDependentClassification,
    "qa-mul": tdbert.BertForTargetDependentQAMul,
    "qa-con": tdbert.BertForTargetDependentQAConcat,
}
LIMIT = 96

_LINES = (files("tdbert.dataset_scripts") / "sample" / "train.jsonl").read_text(encoding="utf-8").splitlines()
_TEXTS = [json.loads(line)["text"] for line in _LINES]
_WORDS = [
    word
    for word, count in Counter(w for text in _TEXTS for w in text.lower().split() if w.isalpha()).most_common()
    if count > 1 and len(word) > 1
]
_CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation + "房间干净早餐很差"


def save_encoder(family, folder):
    """Save a masked language model, as the real encoders are published: their keys carry a prefix."""
    tokenizer = _tokenizer(family)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    if family == "distilbert":
        sizes = {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64}
    if family == "modernbert":
        sizes |= {"cls_token_id": 0, "bos_token_id": 0, "sep_token_id": 2, "eos_token_id": 2}
    if "roberta" in family:
        sizes["type_vocab_size"] = 1
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        max_position_embeddings=LIMIT + 2 if "roberta" in family else LIMIT,
        initializer_range=0.2,  # Wide enough for a token's context to show in its scores.
        **sizes,
    )
    torch.manual_seed(0)
    auto = transformers.AutoModelForPreTraining if family == "bert" else transformers.AutoModelForMaskedLM
    auto.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def without_dropout(bert_folder, copy):
    """Copy a BERT encoder, so that a training step on it is a function of its batch alone."""
    shutil.copytree(bert_folder, copy)
    config = transformers.AutoConfig.from_pretrained(copy, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    config.save_pretrained(copy)
    return copy


def make_model(folder, variant="td", **options):
    """A model with a seeded random head, and its tokenizer."""
    torch.manual_seed(1)
    model = VARIANTS[variant].from_encoder(folder, **options).eval()
    torch.nn.init.normal_(model.classifier.weight, std=0.2)
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def make_pipeline(folder, variant="td", **options):
    model, tokenizer = make_model(folder, variant, **options)
    return tdbert.TargetSentimentPipeline(model=model, tokenizer=tokenizer, device="cpu")


def make_statement_pipeline(folder):
    """Random heads that find many opinions, of varied kinds and statements, and read headings."""
    classify = make_pipeline(folder, kinds=True, statements=True, headings=True, link_threshold=0.1)
    for layer in (classify.model.tagger, *classify.model.linker.modules()):
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.normal_(layer.weight, std=2 / layer.in_features**0.5)
    classify.model.linker.statements.stops.bias.data.fill_(-2)
    return classify


def _tokenizer(family):
    if family in ("bert", "distilbert"):
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_CHARACTERS, *(f"##{c}" for c in _CHARACTERS), *_WORDS]
        kind = transformers.BertTokenizer if family == "bert" else transformers.DistilBertTokenizer
        return kind(vocab={token: index for index, token in enumerate(tokens)})
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family == "xlm-roberta":
        pieces = ["▁", *_CHARACTERS, *string.ascii_uppercase, *(f"▁{word}" for word in _WORDS)]
        return transformers.XLMRobertaTokenizer(vocab=[(t, 0.0) for t in special] + [(p, -5.0) for p in pieces])

    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=1200, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(_TEXTS, trainer)
    if family == "roberta":
        learnt = json.loads(backend.to_str())["model"]
        return transformers.RobertaTokenizer(vocab=learnt["vocab"], merges=[tuple(pair) for pair in learnt["merges"]])
    # As in ModernBERT, nothing trims the offsets: a token includes the space before it.
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_input_names=["input_ids", "attention_mask"],
        **dict(zip(("cls_token", "pad_token", "sep_token", "unk_token", "mask_token"), special, strict=True)),
    )
