import random

import pytest
from tiny_models import FAMILIES, LIMIT, make_model
from transformers import AutoTokenizer

from tdbert import TargetDependentConfig
from tdbert.modeling.windows import WindowEncoder


def make_encoder(folder, **options):
    return WindowEncoder(AutoTokenizer.from_pretrained(folder), TargetDependentConfig(**options))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", ["td", "qa-mul"])
def test_a_short_text_gets_the_row_that_the_tokenizer_itself_makes(encoders, family, variant):
    encoder = make_encoder(encoders[family], variant=variant)
    question = ["What do you think of the food of it?"] if variant != "td" else []
    expected = dict(encoder.tokenizer("great food here", *question))
    del expected["attention_mask"]

    (window,) = encoder.encode(["great food here"], [[(6, 10)]])[0].windows

    assert window.inputs == expected
    # The word in the text, after the first special token and "great"; never its copy in the question.
    assert window.targets == {0: [1 + len(encoder.tokenizer.tokenize("great"))]}
    assert window.extent is None


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", ["td", "qa-con"])
def test_every_target_of_a_random_text_lies_whole_in_exactly_one_window(encoders, family, variant):
    encoder = make_encoder(encoders[family], variant=variant, max_seq_length=48, question="{target}?")
    rng = random.Random(family)
    for _ in range(25):
        text, spans = "", []
        for _ in range(rng.randint(1, 120)):
            word = rng.choice(["food", "battery life", "zq", "the", "早餐", "x9"])
            if rng.random() < 0.3:
                spans.append((len(text), len(text) + len(word)))
            text += word + rng.choice([" ", "  ", " 🎉 ", "\n", ", "])
        rng.shuffle(spans)

        (encoded,) = encoder.encode([text], [spans])

        assert sorted(target for window in encoded.windows for target in window.targets) == list(range(len(spans)))
        for window in encoded.windows:
            assert len(window) <= 48
            for target, positions in window.targets.items():
                start, end = spans[target]
                decoded = encoder.tokenizer.decode([window.inputs["input_ids"][p] for p in positions])
                assert decoded.replace(" ", "").replace("##", "") == text[start:end].replace(" ", "")
                assert window.extent is None or window.extent[0] <= start < end <= window.extent[1]


def test_a_target_has_a_quarter_of_a_window_on_each_side(encoder_dir):
    encoder = make_encoder(encoder_dir, max_seq_length=42)
    spans = [(5 * word, 5 * word + 4) for word in range(200)]

    (encoded,) = encoder.encode(["food " * 200], [spans])

    assert len(encoded.windows) == 9  # 40 tokens each, starting at 0, 20, ... 160.
    for window in encoded.windows:
        for word, (position,) in window.targets.items():
            assert position - 1 >= min(word, 9)
            assert 40 - position >= min(199 - word, 9)


def test_a_target_as_long_as_a_window_fits_and_a_longer_one_is_refused(encoder_dir):
    encoder = make_encoder(encoder_dir, max_seq_length=12)

    (encoded,) = encoder.encode(["food " * 40], [[(35, 84), (35, 89)]])

    assert [window.targets for window in encoded.windows] == [{0: list(range(1, 11))}]
    assert encoded.refused == {1: "the target does not fit in one window of 12 tokens"}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", ["td", "qa-mul"])
def test_typed_special_tokens_stay_text(encoders, family, variant):
    encoder = make_encoder(encoders[family], variant=variant)
    tokenizer = encoder.tokenizer
    typed = f"{tokenizer.sep_token} {tokenizer.pad_token}"
    control = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}

    plain, odd = encoder.encode(["a b", f"{typed} food"], [[(0, 1)], [(0, len(typed))]])

    assert [i for i in odd.windows[0].inputs["input_ids"] if i in control] == [
        i for i in plain.windows[0].inputs["input_ids"] if i in control
    ]
    ids = [odd.windows[0].inputs["input_ids"][position] for position in odd.windows[0].targets[0]]
    assert tokenizer.decode(ids).replace(" ", "") == typed.lower().replace(" ", "")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_window_is_as_long_as_the_encoders_positions_allow(encoders, family):
    assert make_model(encoders[family])[0].config.max_seq_length == LIMIT
    assert make_model(encoders[family], max_seq_length=10_000)[0].config.max_seq_length == LIMIT


def test_a_long_targets_copy_in_the_question_leaves_room_for_the_target(encoder_dir):
    encoder = make_encoder(encoder_dir, variant="qa-con", max_seq_length=20, question="{target}?")
    (window,) = encoder.encode(["food " * 10], [[(0, 49)]])[0].windows
    assert encoder.tokenizer.decode(window.inputs["input_ids"]).split("[SEP]")[1].count("food") == 5
    assert window.targets == {0: list(range(1, 11))}
