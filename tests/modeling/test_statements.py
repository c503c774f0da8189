"""Kinds, statements and headings: what is learnt, and how it is decoded."""

import json
import math
import random

import pytest
import torch
import transformers
from tiny_models import FAMILIES, make_model, make_statement_pipeline

import tdbert
from tdbert.modeling.headings import read_heading
from tdbert.modeling.heads import STATEMENT_REACH, StatementHead
from tdbert.modeling.network import TargetClassifierOutput
from tdbert.modeling.pairs import IMPLIED, PAIR_WIDTH, UNNAMED, PairColumns
from tdbert.modeling.spans import is_word_edge
from tdbert.training.calibration import calibrate_statements

NONE = -100
UNLINKED = [0, *[NONE] * 6]
# The words are at positions 1 to 11 of the row.
TEXT = "the food was too cold and they never came . great"
COLD = {"start": 13, "end": 21, "kind": "request", "statement": {"start": 0, "end": 21}}
NEVER = {"start": 31, "end": 36, "implied": True, "kind": "specific", "statement": {"start": 26, "end": 41}}
GREAT = {"start": 44, "end": 49}


def record_with(cold=COLD, never=NEVER, **fields):
    targets = [
        {"start": 4, "end": 8, "label": "negative", "opinions": [cold]},
        {"start": None, "end": None, "label": "negative", "opinions": [never]},
        {"start": None, "end": None, "label": "positive", "opinions": [GREAT]},
    ]
    return {"text": TEXT, "targets": targets, **fields}


def batch_of(encoder_dir, record, **options):
    model, tokenizer = make_model(encoder_dir, **{"kinds": True, "statements": True} | options)
    return model, tdbert.DataCollatorForTargetClassification(tokenizer, model.config)([record])


def truths(batch):
    """By the first position of the target, or 0, and that of the opinion."""
    return {(link[1], link[3]): link[PAIR_WIDTH:] for link in batch["links"].tolist()}


def test_the_true_tags_and_links_of_a_record(encoder_dir):
    _, batch = batch_of(encoder_dir, record_with())
    assert batch["opinion_tags"].tolist() == [[NONE, 0, 0, 0, 1, 2, 0, 0, 1, 0, 0, 1, NONE]]
    # Linked, label, category, kind, implied, and the statement's tokens before and after the opinion's.
    assert truths(batch) == {
        (2, 4): [1, 0, NONE, 2, 0, 3, 0],
        (0, 4): [0, 0, NONE, 2, 0, 3, 0],
        (0, 8): [1, 0, NONE, 0, 1, 1, 1],
        (0, 11): [1, 2, NONE, NONE, 0, NONE, NONE],
        **{(2, 8): UNLINKED, (2, 11): UNLINKED},
    }


def test_a_record_that_marks_no_events_does_not_teach_that_an_opinion_is_none(encoder_dir):
    plain = {"start": 31, "end": 36}
    _, batch = batch_of(encoder_dir, record_with(never=plain, annotated=["words", "unnamed"]))
    assert truths(batch)[0, 8] == [1, 0, NONE, NONE, NONE, NONE, NONE]


def test_a_clause_that_stands_for_an_event_is_neither_tagged_nor_linked(encoder_dir):
    _, batch = batch_of(encoder_dir, record_with(never={"start": 26, "end": 41, "implied": True}))
    assert batch["opinion_tags"].tolist() == [[NONE, 0, 0, 0, 1, 2, 0, NONE, NONE, NONE, 0, 1, NONE]]
    assert {opinion for _, opinion in truths(batch)} == {4, 11}


@pytest.mark.parametrize("before, learnt", [(STATEMENT_REACH - 1, STATEMENT_REACH - 1), (STATEMENT_REACH, NONE)])
def test_an_end_that_is_out_of_reach_is_not_learnt(encoder_dir, before, learnt):
    text = "a " * before + "great"
    opinion = {"start": 2 * before, "end": len(text), "statement": {"start": 0, "end": len(text)}}
    target = {"start": None, "end": None, "label": "positive", "opinions": [opinion]}
    assert truths(batch_of(encoder_dir, {"text": text, "targets": [target]})[1])[0, before + 1][-2:] == [learnt, 0]


@pytest.mark.parametrize("field, layer", [("kind", "kind_classifier"), ("statement", "statements.stops")])
@pytest.mark.parametrize("is_marked", [True, False])
def test_what_a_record_lacks_gives_no_loss(encoder_dir, field, layer, is_marked):
    cold, never = (opinion if is_marked else opinion | {field: None} for opinion in (COLD, NEVER))
    model, batch = batch_of(encoder_dir, record_with(cold, never))
    model(**batch).loss.backward()
    assert bool(model.linker.get_submodule(layer).weight.grad.any()) is is_marked


@pytest.mark.parametrize(
    "change, cause",
    [({"kind": "wish"}, "unknown kind 'wish'"), ({"statement": {"start": 0, "end": 16}}, "does not hold its opinion")],
)
def test_a_bad_kind_or_statement_is_refused(encoder_dir, change, cause):
    with pytest.raises(ValueError, match=f"In the text 'the food.*{cause}"):
        batch_of(encoder_dir, record_with(COLD | change))


@pytest.mark.parametrize("pair", [PairColumns(1, 2, 4, 6, 8, IMPLIED + 3), PairColumns(0, 0, 0, 3, 4, UNNAMED)])
@torch.no_grad()
def test_the_statement_head_agrees_with_a_plain_loop(pair):
    torch.manual_seed(0)
    head, states, vector = StatementHead(8), torch.randn(2, 12, 8), torch.randn(256)
    expected = head.implied(vector).tolist()
    sides = [(-1, pair.opinion_first, pair.target_first), (1, pair.opinion_stop - 1, pair.target_stop - 1)]
    for side, (direction, edge, target_edge) in enumerate(sides):
        half, passed = slice(64 * side, 64 * side + 64), 1.0
        for step in range(STATEMENT_REACH):
            position = edge + direction * step
            beyond = direction * (position - target_edge)
            place = 2 if pair.relation == UNNAMED or beyond > 0 else 1 if beyond == 0 else 0
            features = head.token(states[pair.row, min(max(position, 0), 11)])[half] + head.pair(vector)[half]
            features += head.distance.weight[STATEMENT_REACH * side + step] + head.place.weight[place]
            stops = float(head.stops(features.relu()).sigmoid())
            expected.append(math.log(passed * stops))
            passed *= 1 - stops
    given = head(states, PairColumns(*torch.tensor([pair]).unbind(1)), vector[None])
    assert given[0].tolist() == pytest.approx(expected, abs=1e-4)


class Rigged:
    """Tags words with these probabilities, links them within a sentence, and takes that for their statement.

    "great" is positive and the others negative, at 0.8. "never" is implied. The likeliest kind is always a request.
    """

    def __init__(self, folder, **options):
        self.presence = {"great": 0.9, "slow": 0.75, "never": 0.7, "too": 0.4, "cold": 0.95, "tiny": 0.35}
        model, self.tokenizer = make_model(folder, kinds=True, statements=True, **options)
        model.forward, model.classify, model.link = self.forward, self.classify, self.link
        self.pipeline = tdbert.TargetSentimentPipeline(model=model, tokenizer=self.tokenizer, device="cpu")
        self.words_read = []

    def forward(self, input_ids, **_):
        def opinion_tag(word):
            presence = self.presence.get(word, 0.0)
            return [1 - presence, 0, presence] if word == "cold" else [1 - presence, presence, 0]

        rows = list(map(self.tokenizer.convert_ids_to_tokens, input_ids))
        targets = 9.0 * torch.eye(3)[torch.tensor([[int(word == "food") for word in row] for row in rows])]
        opinions = torch.tensor([list(map(opinion_tag, row)) for row in rows]).clamp(min=1e-9).log()
        return TargetClassifierOutput(tag_logits=targets, opinion_tag_logits=opinions, last_hidden_state=input_ids)

    def classify(self, _, mask):
        return torch.tensor([0.0, 0, 9]).expand(*mask.shape[:2], 3)

    def link(self, ids, pairs):
        rows, logits = list(map(self.tokenizer.convert_ids_to_tokens, ids)), []
        for row, target, _, first, stop, _ in pairs.tolist():
            row = rows[row]
            words, between = row[first:stop], row[min(target, first) : max(target, first)]
            self.words_read += words
            ends = []
            for outwards in (row[:first][::-1], row[stop:]):
                steps = next((step for step, word in enumerate(outwards) if word in (".", "[CLS]", "[SEP]")), 0)
                ends += [-abs(step - steps) for step in range(STATEMENT_REACH)]
            labels = [0, 0, math.log(8)] if "great" in words else [math.log(8), 0, 0]
            implied = [0, 1] if "never" in words else [1, 0]
            logits.append([-9 if "." in between else 9, *labels, 0, 1, 2, *implied, *ends])
        return torch.tensor(logits, dtype=torch.float32)

    def __call__(self, text, **options):
        return [
            (item["target"], opinion["text"], text[opinion["statement"]["start"] : opinion["statement"]["end"]])
            for item in self.pipeline(text, **options)
            for opinion in item["opinions"]
        ]


def test_the_fields_of_named_and_unnamed_opinions(encoder_dir):
    food, unnamed = Rigged(encoder_dir).pipeline("The food was great. They never came.")
    great = {"text": "great", "start": 13, "end": 18, "label": "positive", "score": pytest.approx(0.9 * 0.8)}
    # Praise is no request, so it has the next kind.
    assert food["opinions"] == [great | {"kind": "verdict", "statement": {"start": 0, "end": 18}}]
    complaint = {"label": "negative", "score": pytest.approx(0.7 * 0.8)}
    never = {"text": "never", "start": 25, "end": 30, **complaint, "implied": True, "kind": "request"}
    never["statement"] = {"start": 20, "end": 35}
    assert unnamed == {"target": None, "start": None, "end": None, **complaint, "opinions": [never]}


@pytest.mark.parametrize(
    "options, word, score",
    [
        ({}, "too cold", 0.95 * 0.8),  # Its surest token counts.
        ({}, "tiny", None),
        ({"link_threshold": 0.27}, "tiny", 0.35 * 0.8),
        ({"link_threshold": 0.29}, "tiny", None),
        ({"presence_calibration": [2.0, -math.log(3)]}, "slow", 0.75 * 0.8),  # Odds of 3 become 3 * 3 / 3.
        ({"presence_calibration": [2.0, 0.0]}, "slow", 0.9 * 0.8),
        ({"opinion_temperature": 3.0, "link_threshold": 0.3}, "slow", 0.75 * 0.5),  # Odds of 8 become 2.
    ],
)
def test_the_score_is_the_probability_of_being_there_times_that_of_the_label(encoder_dir, options, word, score):
    (food,) = Rigged(encoder_dir, **options).pipeline(f"{word} food")
    assert [opinion["score"] for opinion in food["opinions"]] == ([pytest.approx(score)] if score else [])


def test_doubt_shows_in_an_opinions_scores(encoder_dir):
    (food,) = Rigged(encoder_dir).pipeline("slow food", top_k=None, min_score=0.7)
    (slow,) = food["opinions"]
    assert slow["scores"] == pytest.approx({"negative": 0.6, "neutral": 0.075, "positive": 0.075})
    assert slow["doubtful"] and not food["doubtful"]


def test_an_opinion_that_no_target_has_is_given_unnamed_unless_targets_were_given(encoder_dir):
    find, text = Rigged(encoder_dir), "Great food. It was slow."
    assert find(text) == [("food", "Great", "Great food"), (None, "slow", "It was slow")]
    assert find(text, targets=["food"]) == [("food", "Great", "Great food")]


@pytest.mark.parametrize("options", [{"max_seq_length": 26}, {"passage_length": 60}])
def test_a_statement_is_whole_wherever_a_long_text_is_cut(encoder_dir, options):
    find = Rigged(encoder_dir, headings=True, **options)
    for before in range(20):
        text = "a. " * before + "The <b>food</b> was too cold. It was slow." + " a." * 12
        expected = [("food", "too cold", "The <b>food</b> was too cold"), (None, "slow", "It was slow")]
        assert find(text, heading="great food") == expected


def test_a_headings_tokens_are_never_read_as_an_opinions_words(encoder_dir):
    find = Rigged(encoder_dir, headings=True, max_seq_length=16)
    find("food" + " slow" * 20, heading="the service was great")
    assert set(find.words_read) - {"[SEP]"} == {"slow"}


def close_to(predictions):
    def loosened(item):
        return item | {"score": pytest.approx(item["score"], abs=1e-4)}

    return [loosened(item) | {"opinions": list(map(loosened, item["opinions"]))} for item in predictions]


@pytest.mark.parametrize("family", FAMILIES)
def test_statements_hold_their_opinions_lie_on_word_edges_and_do_not_depend_on_the_batch(encoders, family):
    classify, shuffler = make_statement_pipeline(encoders[family]), random.Random(0)
    classify.model.config.passage_length = 250
    words = ["the", "food", "was", "great.", "crème", "🎉", "房间", "\n", "slow,", "<b>", "&amp;", "unheardof", "  "]
    inputs = [
        {"text": " ".join(shuffler.choices(words, k=length)), "heading": shuffler.choice([None, "Cons", "What else?"])}
        for length in (1, 3, 8, 15, 30, 70)
    ]
    wider = 0
    for item, found in zip(inputs, classify(inputs, batch_size=8), strict=True):
        assert classify(item, batch_size=1) == close_to(found)
        text = item["text"]
        for opinion in (opinion for prediction in found for opinion in prediction["opinions"]):
            start, end = opinion["statement"]["start"], opinion["statement"]["end"]
            assert 0 <= start <= opinion["start"] < opinion["end"] <= end <= len(text)
            assert is_word_edge(text, start) and is_word_edge(text, end) and text[start:end] == text[start:end].strip()
            assert opinion["kind"] != "request" or opinion["label"] == "negative"
            wider += end - start > len(opinion["text"])
    assert wider


@pytest.mark.parametrize(
    "heading, read",
    [
        *((plain, None) for plain in (None, "", " ", "text", "Q7", "review_body", "Unnamed: 3", "openEndedResponse")),
        *((plain, None) for plain in ("QID5_TEXT", "txt", "text_en", "Comments (optional)")),
        ("How is the iPhone app?", "How is the iPhone app?"),
        ("what_went_well", "what went well"),
        ("whatWentWell", "what Went Well"),
        ("Q7 Cons", "Q7 Cons"),
        ("缺点", "缺点"),
    ],
)
def test_a_heading_is_read_in_words_unless_it_is_a_plain_name(heading, read):
    assert read_heading(heading) == read


def test_a_heading_follows_the_text_as_its_second_segment_and_has_no_tags(encoder_dir):
    record = {"text": "slow food", "targets": [], "annotated": ["words", "unnamed"], "heading": "great_service"}
    _, batch = batch_of(encoder_dir, record, headings=True)
    pair = transformers.AutoTokenizer.from_pretrained(encoder_dir)("slow food", "great service")
    assert [batch[name][0].tolist() for name in pair] == list(pair.values())
    assert batch["tags"].tolist() == batch["opinion_tags"].tolist() == [[NONE, 0, 0, NONE, NONE, NONE, NONE]]


def test_a_heading_is_context_and_a_plain_name_changes_nothing(encoder_dir):
    classify = make_statement_pipeline(encoder_dir)
    bare, headed = classify(TEXT), classify(TEXT, heading="Cons")
    assert bare != headed == classify({"text": TEXT, "heading": "Cons"}, heading="Pros")
    assert classify(TEXT, heading="Q7") == classify({"text": TEXT, "heading": float("nan")}) == bare
    assert classify("", heading="The food was great") == []
    with pytest.raises(ValueError, match="heading is of type int"):
        classify({"text": TEXT, "heading": 7})


@pytest.mark.parametrize("heading", ["Cons", 7])
def test_a_model_without_headings_ignores_them(encoder_dir, heading):
    classify = make_statement_pipeline(encoder_dir)
    classify.model.config.headings = False
    classify = tdbert.TargetSentimentPipeline(model=classify.model, tokenizer=classify.tokenizer, device="cpu")
    assert classify({"text": TEXT, "heading": heading}) == classify(TEXT)
    assert batch_of(encoder_dir, record_with(heading=heading))[1]["input_ids"].shape == (1, 13)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_long_heading_takes_about_a_quarter_of_the_window(encoders, family):
    model, tokenizer = make_model(encoders[family], headings=True, max_seq_length=40)
    collator = tdbert.DataCollatorForTargetClassification(tokenizer, model.config)
    record = {"text": "great food", "targets": [{"start": 6, "end": 10, "label": "positive"}]}
    headings = [None, "the service " * 500, "cons " + "🎉" * 500, "cons " + tokenizer.sep_token * 500]
    (bare,), *headed = collator.windows_of([record | {"heading": heading} for heading in headings])
    for (window,) in headed:
        # Beside the quarter come the separators, and the rest of a character or a control token that was cut.
        assert window.targets == bare.targets and 0 < len(window) - len(bare) <= 10 + 2 + 3


@pytest.mark.parametrize("option, version", [("kinds", 3), ("statements", 3), ("headings", 3), ("opinions", 2)])
def test_only_a_checkpoint_with_the_new_fields_has_format_3(option, version):
    assert json.loads(tdbert.TargetDependentConfig(**{option: True}).to_json_string())["format_version"] == version


def test_a_saved_checkpoint_gives_the_same_with_its_own_code(encoder_dir, tmp_path):
    classify, item = make_statement_pipeline(encoder_dir), {"text": TEXT, "heading": "Cons"}
    classify.save_pretrained(tmp_path)
    remote = transformers.pipeline("target-sentiment", model=tmp_path, trust_remote_code=True, device="cpu")
    assert type(remote).__module__.startswith("transformers_modules")
    assert any(prediction["opinions"] for prediction in classify(item))
    assert remote(item) == close_to(classify(item)) == tdbert.pipeline(tmp_path, device="cpu")(item)


def one_word_record(word, label):
    opinion = {"start": 0, "end": len(word), "label": label}
    targets = [{"start": None, "end": None, "label": label, "opinions": [opinion]}] if label else []
    return {"text": word, "targets": targets, "ignored": [], "annotated": ["words", "unnamed", "implied"]}


def test_calibration_makes_a_score_the_share_of_such_opinions_that_are_right(encoder_dir):
    # "cold" is there 4 times in 5, and "tiny" 1 in 2. Of those, 2 in 3 have the label that is given.
    counts = {"cold": {"negative": 80, "positive": 40, None: 30}, "tiny": {"negative": 50, "positive": 25, None: 75}}
    records = [
        one_word_record(word, label) for word in counts for label, count in counts[word].items() for _ in range(count)
    ]
    unmarked = [one_word_record("cold", None) | {"annotated": ["words"]}] * 50
    classify = Rigged(encoder_dir).pipeline
    fitted = calibrate_statements(classify, records + unmarked)
    # Odds of 8 to 1 to 1 become 4 to 1 to 1. With "tiny" the F1 is 260 / 495, and without it 160 / 345.
    assert (fitted["opinion_temperature"], fitted["link_threshold"]) == (pytest.approx(1.5, rel=0.01), 0.3)
    classify.model.config.update(fitted)
    assert [item["score"] for (item,) in classify(["cold", "tiny"])] == pytest.approx([80 / 150, 50 / 150], abs=0.01)


def test_calibration_on_too_few_opinions_changes_nothing(encoder_dir):
    classify = Rigged(encoder_dir).pipeline
    before = classify.model.config.to_dict()
    assert calibrate_statements(classify, [one_word_record("cold", "negative"), one_word_record("tiny", None)]) == {}
    assert calibrate_statements(classify, []) == {}
    assert classify.model.config.to_dict() == before
