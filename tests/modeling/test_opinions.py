"""From tags and links to predictions, with a model whose answers follow from the words."""

import math
import random

import pytest
import torch
from tiny_models import FAMILIES, make_model

import tdbert
from tdbert.modeling.clauses import MAX_CLAUSE_LENGTH, clauses_of
from tdbert.modeling.decoding_opinions import Link, links_of, opinions_of
from tdbert.modeling.network import TargetClassifierOutput
from tdbert.modeling.pairs import IMPLIED, NEAREST, UNNAMED, UNNAMED_IMPLIED, Pair, PairColumns
from tdbert.training.calibration import calibrate_opinions
from tdbert.training.correcting import kept_settings

TARGET_TAGS = {"food": 1, "service": 1, "price": 1}
OPINION_TAGS = {"great": 1, "slow": 1, "tiny": 1, "too": 1, "cold": 2, "price": 1}


class Rigged:
    """Links words within a sentence, except that "tiny" has no target. "never" complains, and "came" narrates."""

    def __init__(self, folder, **options):
        model, self.tokenizer = make_model(folder, opinions=True, **options)
        model.forward, model.classify, model.link = self.forward, self.classify, self.link
        self.pipeline = tdbert.TargetSentimentPipeline(model=model, tokenizer=self.tokenizer, device="cpu")
        self.rows = self.pairs = 0

    def forward(self, input_ids, **_):
        self.rows += len(input_ids)
        words = list(map(self.tokenizer.convert_ids_to_tokens, input_ids))
        targets, opinions = (
            9.0 * torch.eye(3)[torch.tensor([[tags.get(word, 0) for word in row] for row in words])]
            for tags in (TARGET_TAGS, OPINION_TAGS)
        )
        return TargetClassifierOutput(tag_logits=targets, opinion_tag_logits=opinions, last_hidden_state=input_ids)

    def classify(self, _, mask):
        return torch.tensor([0.0, 0, 9]).expand(*mask.shape[:2], 3)

    def link(self, ids, pairs):
        self.pairs += len(pairs)
        rows, logits = list(map(self.tokenizer.convert_ids_to_tokens, ids)), []
        for row, target, _, first, stop, relation in pairs.tolist():
            words, between = rows[row][first:stop], rows[row][min(target, first) : max(target, first)]
            linked = "." not in between and words != ["tiny"]
            linked = {UNNAMED: words == ["tiny"], UNNAMED_IMPLIED: "never" in words, IMPLIED: True}.get(
                relation, linked
            )
            logits.append([9 if linked else -9, *([0, 0, 2] if "great" in words else [2, 0, 0])])
        return torch.tensor(logits, dtype=torch.float32)

    def __call__(self, text, **options):
        predictions = self.pipeline(text, **options)
        for opinion in (opinion for item in predictions for opinion in item["opinions"]):
            assert opinion["text"] == text[opinion["start"] : opinion["end"]]
        return [(item["target"], [opinion["text"] for opinion in item["opinions"]]) for item in predictions]


@pytest.fixture
def find(encoder_dir):
    return Rigged(encoder_dir)


def test_the_fields_of_named_unnamed_and_implied_opinions(find):
    score = pytest.approx(torch.e**2 / (torch.e**2 + 2))
    unnamed = {"target": None, "start": None, "end": None, "label": "negative", "score": score}
    assert find.pipeline("Tiny. Great food. They never came.") == [
        {**unnamed, "opinions": [{"text": "Tiny", "start": 0, "end": 4, "label": "negative", "score": score}]},
        {
            **{"target": "food", "start": 12, "end": 16, "label": "positive", "score": pytest.approx(1, abs=1e-3)},
            "opinions": [{"text": "Great", "start": 6, "end": 11, "label": "positive", "score": score}],
        },
        {
            **unnamed,
            "opinions": [
                {
                    "text": "They never came",
                    "start": 18,
                    "end": 33,
                    "label": "negative",
                    "score": score,
                    "implied": True,
                }
            ],
        },
    ]
    assert find.rows == 1


@pytest.mark.parametrize(
    "text, expected",
    [
        ("great food and service", [("food", ["great"]), ("service", ["great"])]),
        ("the food was great and too cold", [("food", ["great", "too cold"])]),
        ("what a price", [("price", ["price"])]),
        ("We came on a day.", []),
        ("", []),
        ("We had the food. Slow service.", [("food", ["We had the food"]), ("service", ["Slow"])]),
        ("never so tiny", [(None, ["tiny"])]),
        ("never such slow service", [("service", ["slow"])]),
        ("the food never came", [("food", ["the food never came"])]),
        ("great food but they never came", [("food", ["great"]), (None, ["they never came"])]),
    ],
)
def test_shared_overlapping_missing_and_repeated_opinions(find, text, expected):
    assert find(text) == expected


def test_given_targets_get_their_opinions_and_no_unnamed_ones(find):
    text = "Tiny. The bed was great. Slow service.  "
    assert find(text, targets=["service", "lid", "bed"]) == [("service", ["Slow"]), ("lid", []), ("bed", ["great"])]
    assert find.rows == 1
    (blank,) = find.pipeline(text, targets=[{"start": 38, "end": 40}])
    assert (blank["label"], blank["opinions"]) == (None, []) and "blank" in blank["reason"]


def test_a_model_gives_only_the_layers_that_it_has_learnt(encoder_dir):
    text = "Tiny. Great food. We had service. They never came."
    assert Rigged(encoder_dir, opinion_layers=["words"])(text) == [("food", ["Great"]), ("service", [])]


@pytest.mark.parametrize("step", [0.5, 0.25])
def test_an_opinion_is_whole_wherever_a_windows_edge_falls(encoder_dir, step):
    find = Rigged(encoder_dir, max_seq_length=18, window_step=step)
    for before in range(30):
        text = "a . " * (before // 2) + "a " * (before % 2) + "food too cold cold. tiny." + " a." * 12
        assert find(text) == [("food", ["too cold cold"]), (None, ["tiny"])]
        assert find(text, targets=["food"]) == [("food", ["too cold cold"])]


def test_a_thousand_opinions_are_all_found_from_a_bounded_number_of_pairs(find):
    assert find("Great food. Tiny. " * 500) == [("food", ["Great"]), (None, ["Tiny"])] * 500
    assert find.pairs <= 500 * (NEAREST + 1) + 2000  # Each target's, and each opinion and clause with none.


def test_one_given_target_in_a_long_text_takes_only_the_windows_near_it(find):
    assert find("a. " * 3000 + "great bed. " + "a. " * 3000, targets=["bed"]) == [("bed", ["great"])]
    assert find.rows < 20


@pytest.mark.parametrize("family", FAMILIES)
def test_a_targets_opinions_depend_on_neither_the_batch_nor_the_other_targets(encoders, family):
    model, tokenizer = make_model(
        encoders[family], opinions=True, link_threshold=0.25, categories=["a", "b"], max_seq_length=40
    )
    for layer in (model.tagger, model.linker.tagger, model.linker.output):
        torch.nn.init.normal_(layer.weight, std=0.5)
    model.linker.tagger.bias.data[0] = model.tagger.bias.data[0] = -1
    model.linker.output.bias.data[0] = 1
    classify = tdbert.TargetSentimentPipeline(model=model, tokenizer=tokenizer, device="cpu")
    shuffler, words = random.Random(0), ["the", "food", "was", "great.", "crème", "🎉", "but", "房间", "\n", "slow,"]
    texts = [" ".join(shuffler.choices(words, k=shuffler.randint(1, 50))) for _ in range(12)]
    checked = 0
    for text, found in zip(texts, classify(texts), strict=True):
        for item in [item for item in found if item["target"]][:3]:
            (alone,) = classify(text, targets=[item])
            assert alone["opinions"] == [pytest.approx(opinion, abs=1e-4) for opinion in item["opinions"]]
            checked += len(item["opinions"])
    assert checked


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Nice, but slow. Got 3.5 stars!! Why?", ["Nice", "slow", "Got 3.5 stars", "Why"]),
        ("we came - it was shut ; never again", ["we came", "it was shut", "never again"]),
        ('He said "no." We left\nat once', ['He said "no', "We left", "at once"]),
        ("房间干净，早餐很差。再见", ["房间干净，早餐很差", "再见"]),
        (" ... ", []),
    ],
)
def test_clauses(text, expected):
    assert [text[start:end] for start, end in clauses_of(text)] == expected


def test_clauses_are_short_in_order_and_lose_no_word():
    shuffler = random.Random(0)
    for pieces in (["ab", " ", ".", ", ", "\n", "(", '"', " - "], ["ab", " "], ["ab"]):
        for _ in range(30):
            text = "".join(shuffler.choices(pieces, k=shuffler.randint(0, 600)))
            spans = clauses_of(text)
            assert [edge for span in spans for edge in span] == sorted(edge for span in spans for edge in span)
            assert all(0 < end - start <= MAX_CLAUSE_LENGTH for start, end in spans)
            assert sum(text.count("a", *span) for span in spans) == text.count("a")


def true_links(encoder_dir, record, **options):
    model, tokenizer = make_model(encoder_dir, opinions=True, **options)
    batch = tdbert.DataCollatorForTargetClassification(tokenizer, model.config)([record])
    assert model.train()(**batch).loss.isfinite()
    return batch, {(t, first, stop): rest[:3] for _, t, _, first, stop, _, *rest in batch["links"].tolist()}


SOUP = {
    "text": "great slow food. too tiny",
    "targets": [{"start": None, "end": None, "label": "negative", "opinions": [{"start": 17, "end": 25}]}],
    "ignored": [
        {
            **{"start": 11, "end": 15, "label": "conflict"},
            "opinions": [
                {"start": 0, "end": 5, "label": "positive", "category": "b"},
                {"start": 6, "end": 10, "label": 0},
            ],
        }
    ],
}
UNLINKED = [0, -100, -100]


def test_the_true_tags_and_links_of_a_record(encoder_dir):
    batch, links = true_links(encoder_dir, SOUP | {"annotated": ["words", "unnamed"]}, categories=["a", "b"])
    assert batch["labels"].tolist() == [[-100]]
    assert batch["tags"].tolist() == [[-100, 0, 0, 1, 0, 0, 0, -100]]
    assert batch["opinion_tags"].tolist() == [[-100, 1, 1, 0, 0, 1, 2, -100]]
    assert links == {
        **{(3, 1, 2): [1, 2, 1], (3, 2, 3): [1, 0, -100], (3, 5, 7): UNLINKED},
        **{(0, 1, 2): UNLINKED, (0, 2, 3): UNLINKED, (0, 5, 7): [1, 0, -100]},
    }


def test_a_layer_that_a_record_does_not_mark_gives_no_loss(encoder_dir):
    batch, _ = true_links(encoder_dir, {**SOUP, "targets": [], "annotated": ["words"]})
    assert batch["opinion_tags"].tolist() == [[-100, 1, 1, -100, -100, -100, -100, -100]]
    batch, links = true_links(encoder_dir, {"text": "great food", "targets": [{"start": 6, "end": 10, "label": 2}]})
    assert (batch["opinion_tags"].unique().tolist(), links) == ([-100], {})
    bare = {"text": "we came. a day", "targets": []}
    assert true_links(encoder_dir, bare)[1] == {}
    bare["annotated"] = ["unnamed", "implied"]
    assert true_links(encoder_dir, bare)[1] == {(0, 1, 3): UNLINKED, (0, 4, 6): UNLINKED}
    vague = {"start": None, "end": None, "label": 0, "opinions": [{"start": 0, "end": 7, "implied": True}]}
    assert true_links(encoder_dir, bare | {"targets": [vague]})[1] == {(0, 1, 3): [1, 0, -100]}


def test_the_head_reads_the_means_of_a_span_and_of_what_lies_between(encoder_dir):
    head, seen = make_model(encoder_dir, opinions=True)[0].linker, {}
    for name in ("target", "opinion", "between"):
        getattr(head, name).register_forward_pre_hook(lambda _, inputs, name=name: seen.update({name: inputs[0][0]}))
    states = torch.randn(2, 9, 32)
    head(states, torch.tensor([[1, 6, 8, 0, 3, IMPLIED + 2]]))
    row = states[1]
    torch.testing.assert_close(seen["target"], torch.cat([row[6], row[7], row[6:8].mean(0)]))
    torch.testing.assert_close(seen["opinion"], torch.cat([row[0], row[2], row[:3].mean(0)]))
    torch.testing.assert_close(seen["between"], row[3:6].mean(0))


def test_the_threshold_is_on_the_probability_of_a_link_and_its_label(encoder_dir):
    sure = 1 / (1 + math.exp(-9 / 2)) * math.e / (math.e + 2)  # From logits of 9, and of 2, 0 and 0.
    for threshold, opinions in ((sure - 1e-5, ["great"]), (sure + 1e-5, [])):
        assert Rigged(encoder_dir, link_threshold=threshold, opinion_temperature=2.0)("great food") == [
            ("food", opinions)
        ]


@pytest.mark.parametrize("threshold, kept", [(None, []), (0.41, []), (0.39, [0])])
def test_only_a_negative_clause_has_the_lower_threshold_of_complaints(threshold, kept):
    config = tdbert.TargetDependentConfig(opinions=True, complaint_threshold=threshold)
    # Each link is as likely as not, and its label has 0.8.
    negative, positive = [1, 8, 1, 1], [1, 1, 1, 8]
    pairs = [
        Pair(None, (0, 1), PairColumns(0, 0, 0, 1, 2, kind)) for kind in (UNNAMED_IMPLIED, UNNAMED_IMPLIED, UNNAMED)
    ]
    links = links_of(torch.tensor([negative, positive, negative]).log(), pairs, config, 1, None)
    assert [(link.pair, link.fields["label"]) for link in links] == [(pairs[number], "negative") for number in kept]


@pytest.mark.parametrize("target, words, clause", [(None, UNNAMED, UNNAMED_IMPLIED), (0, IMPLIED + 1, IMPLIED)])
@pytest.mark.parametrize(
    "text, opinions",
    [
        ("The screen went black again 😠", ["The screen went black again 😠"]),
        ("The new screen 😠", ["😠"]),
        ("The screen is now really bad", ["bad"]),
    ],
)
def test_an_emoji_gives_way_to_a_clause_that_says_why(text, opinions, target, words, clause):
    whole, last = (0, len(text)), (text.rindex(" ") + 1, len(text))
    pairs = (
        Pair(target, last, PairColumns(0, 0, 0, 0, 0, words)),
        Pair(target, whole, PairColumns(0, 0, 0, 0, 0, clause)),
    )
    found = opinions_of(text, [Link(pair, 1.0, {"label": "negative"}) for pair in pairs], [whole])
    assert [opinion["text"] for opinion in found[target]] == opinions


def test_a_model_that_needs_an_opinion_finds_no_target_without_one_and_keeps_those_given(encoder_dir):
    text = "great food. tiny service"
    plain, strict = (
        Rigged(encoder_dir, opinion_layers=["words", "unnamed"], needs_opinion=needs) for needs in (False, True)
    )
    assert plain(text) == [("food", ["great"]), (None, ["tiny"]), ("service", [])]
    assert strict(text) == [("food", ["great"]), (None, ["tiny"])]
    assert [item["label"] for item in strict.pipeline({"text": text, "targets": ["service"]})] == ["positive"]


@pytest.mark.parametrize("service_counts", [False, True])
def test_calibration_asks_for_an_opinion_only_if_that_finds_targets_better(encoder_dir, service_counts):
    food = {"start": 6, "end": 10, "label": "positive", "opinions": [{"start": 0, "end": 5, "label": "positive"}]}
    service = {"start": 17, "end": 24, "label": "positive", "opinions": []}
    targets = [food, service] if service_counts else [food]
    record = {"text": "great food. tiny service", "targets": targets, "ignored": [], "annotated": ["words"]}
    fitted = calibrate_opinions(Rigged(encoder_dir, opinion_layers=["words", "unnamed"]).pipeline, [record] * 50)
    assert fitted["needs_opinion"] is not service_counts
    config = tdbert.TargetDependentConfig(opinions=True, needs_opinion=True)
    assert kept_settings(config, [record])["needs_opinion"] is not service_counts
