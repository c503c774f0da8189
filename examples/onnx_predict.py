"""Run a TD-BERT export with only onnxruntime, tokenizers and numpy.

    python examples/onnx_predict.py runs/fast-onnx/model_int8.onnx "great food but slow service" food service

With no targets, a model that extracts finds them. This is the plain case: one text that fits in one window.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

OUTSIDE, BEGIN, INSIDE = range(3)


def tagged_spans(tag_logits: np.ndarray, offsets: list[tuple[int, int]], words: list[int | None]) -> list[list[int]]:
    """Join tagged words into spans. A word takes the tag of its first token."""
    spans: list[list[int]] = []
    tag = OUTSIDE
    for token, (outside, begin, inside) in enumerate(tag_logits):
        if words[token] is not None and (token == 0 or words[token] != words[token - 1]):
            follows_target = tag != OUTSIDE
            if outside >= np.logaddexp(begin, inside):  # OUTSIDE is at least as likely as the other two together.
                tag = OUTSIDE
            elif begin >= inside:
                tag = BEGIN
            else:
                tag = INSIDE
            if tag == BEGIN or (tag == INSIDE and not follows_target):
                spans.append(list(offsets[token]))
        if words[token] is not None and tag != OUTSIDE:
            spans[-1][1] = offsets[token][1]
    return spans


def main(file: Path, text: str, targets: list[str]) -> None:
    config = json.loads(file.with_name("config.json").read_bytes())
    tokenizer = Tokenizer.from_file(str(file.with_name("tokenizer.json")))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # A typed "[SEP]" is text.
    tokens = tokenizer.encode(text)
    if config["variant"] != "td" or len(tokens) > config["max_seq_length"] or not (targets or config["extract"]):
        sys.exit("This example needs a TD-BERT, a text that fits in one window, and targets unless the model extracts.")

    def mask_of(spans: list[list[int]]) -> np.ndarray:
        """Mark the tokens that overlap each span, shape `[1, targets, tokens]`, with room for one target at least."""
        starts, ends = np.array(tokens.offsets).T
        return np.array([[(starts < end) & (ends > start) for start, end in spans or [[0, 0]]]])

    spans = []
    for target in targets:
        mentions = [list(match.span()) for match in re.finditer(rf"(?i)(?<!\w){re.escape(target)}(?!\w)", text)]
        if not mentions:
            sys.exit(f"{target!r} is not in the text.")
        spans += mentions
    model = InferenceSession(file)
    inputs = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
    needed = {node.name for node in model.get_inputs()}
    feed = {name: np.array([values], dtype=np.int64) for name, values in inputs.items() if name in needed}
    logits, *extraction = model.run(None, feed | {"target_mask": mask_of(spans)})
    if not targets:
        tag_logits, states = extraction[:2]  # A model with opinions has a third output, unused here.
        spans = tagged_spans(tag_logits[0], tokens.offsets, tokens.word_ids)
        head = InferenceSession(file.with_name("head.onnx"))
        (logits,) = head.run(None, {"last_hidden_state": states, "target_mask": mask_of(spans)})

    for (start, end), row in zip(spans, logits[0], strict=False):
        score = np.exp(row.max() - np.logaddexp.reduce(row))
        print(f"{text[start:end].strip()}: {config['id2label'][str(row.argmax())]} ({score:.3f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
