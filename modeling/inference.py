"""From a block of inputs to their predictions: which passes of the model they need, and in what order."""

from collections.abc import Callable, Sequence

import torch

from .clauses import clauses_of
from .decoding import best_labels, best_tags, probabilities_of, spans_of
from .decoding_opinions import Link, as_prediction, links_of, opinions_of, with_opinions
from .decoding_statements import TAG_THRESHOLD, statement_links, statement_opinions
from .heads import OUTSIDE
from .network import TargetClassifierOutput, TargetDependentNetwork
from .pairs import UNNAMED, UNNAMED_IMPLIED, Candidates, Pair
from .passages import Document, Passage
from .pipeline_inputs import Block, Options, unscored
from .predictions import Prediction, Span, span_of
from .windows import EncodedText, Window, WindowEncoder, target_mask, tokens_of

# Rows of the encoder's input, each with the passage that it is from.
Rows = list[tuple[Window, Passage]]
_TAG_LOGITS = {"tag_logits", "opinion_tag_logits"}


class Inference:
    """One block of inputs, which is tokenised at once.

    A passage that fits in a window takes one pass of the encoder. A longer one is tagged first, since a span may cross
    two windows, and is labelled in a second pass, since keeping every window's vectors would take too much memory.
    """

    def __init__(self, model: TargetDependentNetwork, encoder: WindowEncoder, block: Block, options: Options) -> None:
        self.model, self.config, self.encoder, self.options = model, model.config, encoder, options
        self.documents = [Document(*item, self.config.passage_length) for item in block]
        self.passages = [passage for document in self.documents for passage in document.passages]
        self._to_tag, to_label = [], []
        for passage in self.passages:
            passage.targets = [target for target in passage.given or () if "reason" not in target]
            if passage.given is None or (self.config.opinions and passage.targets):
                self._to_tag.append(passage)
            elif passage.targets:
                to_label.append(passage)
        self._label_rows, self._tag_rows = self._rows_to_label(to_label), self.rows_to_tag(self._to_tag)

    def first_pass(self) -> None:
        """Run the model on every passage."""
        self.for_each_batch(self._label_rows, self._label)
        self.for_each_batch(self._tag_rows, self._tag)

    def second_pass(self) -> None:
        """Label and link the long passages, give the reason for any target without a label, and add opinions."""
        for passage in self._to_tag:
            if passage.is_long:
                self._read_tags(passage)
        left = [p for p in self._to_tag if p.is_long or any(target["label"] is None for target in p.targets)]
        rows = [(window, passage) for window, passage in self._rows_to_label(left) if passage.is_long]
        self.for_each_batch([row for row in rows if row[0].targets or _pairs([row])], self._label)
        for passage in self.passages:
            passage.predictions = passage.targets if passage.given is None else passage.given
            if self.config.opinions:
                self.add_opinions(passage)

    def for_each_batch(self, rows: list[tuple], work: Callable[[list], None]) -> None:
        """Call `work` on batches of rows of similar length. A CPU is fastest with small ones, and a GPU with large."""
        tokens = 512 if self.model.device.type == "cpu" else 16_384
        rows = sorted(rows, key=lambda row: -len(row[0]))
        while rows:
            size = self.options.batch_size or max(1, tokens // len(rows[0][0]))
            work(rows[:size])
            del rows[:size]

    def run_model(self, inputs: dict[str, torch.Tensor]) -> TargetClassifierOutput:
        """Return the model's output, on the model's device."""
        return self.model(**{name: tensor.to(self.model.device) for name, tensor in inputs.items()})

    def encode(self, passages: list[Passage], spans: Sequence[Sequence[Span]], cover: bool) -> list[EncodedText]:
        """Return each passage's windows, under its heading."""
        texts, headings = [passage.text for passage in passages], [passage.heading for passage in passages]
        return self.encoder.encode(texts, spans, cover, headings)

    def _rows_to_label(self, passages: list[Passage]) -> Rows:
        spans = [list(map(span_of, passage.targets)) for passage in passages]
        texts = self.encode(passages, spans, cover=self.config.opinions)
        rows: Rows = []
        for passage, encoded in zip(passages, texts, strict=True):
            for target, reason in encoded.refused.items():
                passage.targets[target]["reason"] = reason
            rows += [(window, passage) for window in encoded.windows]
        return rows

    def rows_to_tag(self, passages: list[Passage]) -> Rows:
        """Return the windows that cover each passage."""
        texts = self.encode(passages, [()] * len(passages), cover=True)
        rows: Rows = []
        for passage, encoded in zip(passages, texts, strict=True):
            passage.offsets, passage.is_long = encoded.offsets, len(encoded.windows) > 1
            passage.tags = {name: [OUTSIDE] * len(encoded.offsets) for name in _TAG_LOGITS}
            passage.presence = [0.0] * len(encoded.offsets)
            rows += [(window, passage) for window in encoded.windows]
        return rows

    @torch.no_grad()
    def _tag(self, batch: Rows) -> None:
        """Tag each row. A short passage's spans are also labelled and linked here, from the same hidden states."""
        inputs = self.encoder.pad([window for window, _ in batch])
        del inputs["target_mask"]
        outputs = self.run_model(inputs)
        for name in _TAG_LOGITS & outputs.keys():
            logits, has_statements = outputs[name].cpu(), self.config.statements and name == "opinion_tag_logits"
            tags = best_tags(logits, TAG_THRESHOLD) if has_statements else best_tags(logits)
            _keep_tagged(tags, batch, [passage.tags[name] for _, passage in batch])
            if has_statements:
                presence = 1 - probabilities_of(logits)[..., OUTSIDE]
                _keep_tagged(presence, batch, [passage.presence for _, passage in batch])
        for window, passage in batch:
            if not passage.is_long:
                self._read_tags(passage)
                for number, target in enumerate(passage.targets):
                    if tokens := tokens_of(span_of(target), passage.text, passage.offsets):
                        window.targets[number] = [token + window.shift for token in tokens]
        self._run_heads(batch, outputs["last_hidden_state"])

    def _read_tags(self, passage: Passage) -> None:
        """From a whole passage's tags, find its targets unless they were given, and what they might be linked to."""
        text, offsets, config = passage.text, passage.offsets, self.config
        if passage.given is None:
            passage.targets = unscored(text, spans_of(text, offsets, passage.tags["tag_logits"]))
        if config.opinions:
            tags_words = config.has_layer("words") or config.statements
            words = spans_of(text, offsets, passage.tags["opinion_tag_logits"], opinions=True) if tags_words else []
            clauses = clauses_of(text) if config.has_layer("implied") and not config.statements else []
            # Words are also paired with no target when targets are given, or those would take unnamed opinions.
            relations = [UNNAMED, UNNAMED_IMPLIED] if passage.given is None else [UNNAMED]
            unnamed = relations if config.has_layer("unnamed") else []
            passage.candidates = Candidates(offsets, list(map(span_of, passage.targets)), words, clauses, unnamed)

    @torch.no_grad()
    def _label(self, batch: Rows) -> None:
        """Label and link rows whose targets are known."""
        inputs = self.encoder.pad([window for window, _ in batch])
        if self.config.opinions:
            del inputs["target_mask"]
            self._run_heads(batch, self.run_model(inputs)["last_hidden_state"])
        else:
            self._keep_labels(batch, self.run_model(inputs)["logits"])

    def _run_heads(self, batch: Rows, states: torch.Tensor) -> None:
        mask = target_mask([window for window, _ in batch])
        self._keep_labels(batch, self.model.classify(states, mask.to(states.device)))
        if pairs := _pairs(batch):
            logits = self.model.link(states, torch.tensor([pair.columns for pair in pairs], device=states.device))
            self.keep_links(batch, pairs, logits.cpu())

    def keep_links(self, batch: Rows, pairs: list[Pair], logits: torch.Tensor) -> None:
        """Decode the logits of a batch's pairs, and give each link to its passage."""
        if self.config.statements:
            links = statement_links(logits, pairs, batch, self.config, self.options)
        else:
            links = links_of(logits, pairs, self.config, self.options.top_k, self.options.min_score)
        for link in links:
            _, passage = batch[link.pair.columns.row]
            passage.links.append(link)

    def _keep_labels(self, batch: Rows, logits: torch.Tensor) -> None:
        probabilities = probabilities_of(logits.cpu())
        labels = best_labels(probabilities, self.config.label_names, self.options.top_k, self.options.min_score)
        for (window, passage), row in zip(batch, labels, strict=True):
            for target, fields in zip(window.targets, row, strict=False):  # The rest is padding.
                passage.targets[target].update(fields)  # type: ignore[typeddict-item]
                if window.extent:
                    passage.targets[target]["window"] = {"start": window.extent[0], "end": window.extent[1]}

    def add_opinions(self, passage: Passage) -> None:
        """Give each prediction its opinions and, if targets were extracted, add one for each opinion without any."""
        links = [link for link in passage.links if _is_allowed(link, passage.targets)]
        if self.config.statements:
            opinions = statement_opinions(passage.text, links)
        else:
            opinions = opinions_of(passage.text, links, passage.candidates.clause_spans if passage.candidates else [])
        for prediction in passage.given or ():
            prediction["opinions"] = []
        for number, target in enumerate(passage.targets):
            target["opinions"] = opinions.get(number, [])
        if passage.given is None:
            predictions = [*passage.targets, *map(as_prediction, opinions.get(None, []))]
            predictions.sort(key=lambda item: span_of(item["opinions"][0] if item["start"] is None else item))
            passage.predictions = with_opinions(predictions) if self.config.needs_opinion else predictions


def _keep_tagged(values: torch.Tensor, batch: Rows, by_token: list[list]) -> None:
    """Copy the values of the tokens that each row tags, from `[rows, tokens]` into its passage's list."""
    for row, (window, _), kept in zip(values.tolist(), batch, by_token, strict=True):
        first, stop = window.tagged.start, window.tagged.stop
        kept[first:stop] = row[first + window.shift : stop + window.shift]


def _pairs(batch: Rows) -> list[Pair]:
    rows = [(row, window, passage.candidates) for row, (window, passage) in enumerate(batch)]
    return [pair for row, window, candidates in rows if candidates for pair in candidates.pairs_in(window, row)]


def _is_allowed(link: Link, targets: list[Prediction]) -> bool:
    """An unscored target gets no opinion. A neutral one gets no implied opinion, since its clause only narrates."""
    if link.pair.target is None:
        return True
    label = targets[link.pair.target]["label"]
    return label is not None and not (link.pair.is_implied and label == "neutral")
