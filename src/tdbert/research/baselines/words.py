"""Texts as words, for the methods that have no encoder."""

from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tdbert.modeling.collator import DataCollatorForTargetClassification
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.schema import Record

# As GloVe's texts were split: "isn't" is "is" and "n't".
_WORD = r"\w+(?=n't)|n't|'(?:s|re|ve|ll|d|m)\b|\w+|[^\w\s]"
# No text gives this word. It is padding too.
_UNKNOWN = "[UNK]"


def word_collator(
    records: Sequence[Record], labels: Sequence[str], extra_words: Sequence[str] = ()
) -> tuple[DataCollatorForTargetClassification, list[str]]:
    """Give a collator whose tokens are the records' lower-case words, and the word that each id stands for."""
    normalizer = normalizers.Sequence([normalizers.Replace("’", "'"), normalizers.Lowercase()])
    splitter = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)
    texts = (normalizer.normalize_str(record["text"]) for record in records)
    words = [
        _UNKNOWN,
        *sorted({word for text in texts for word, _ in splitter.pre_tokenize_str(text)} | {*extra_words}),
    ]
    backend = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, _UNKNOWN))
    backend.normalizer, backend.pre_tokenizer = normalizer, splitter
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, unk_token=_UNKNOWN, model_input_names=["input_ids"])
    config = TargetDependentConfig(id2label=dict(enumerate(labels)), max_seq_length=512)
    return DataCollatorForTargetClassification(tokenizer, config), words
