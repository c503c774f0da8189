"""Equal inputs are encoded once, and files are read and written while the model runs."""

import json
import threading
from itertools import count

import pytest
from reading import write_jsonl
from released.comparing import about
from tiny_models import make_statement_pipeline

import tdbert
from tdbert.data import texts as source
from tdbert.modeling import pipeline_inputs
from tdbert.options import as_flag, option, spelling_options
from tdbert.runtime import repeats
from tdbert.runtime.background import read_ahead, write_behind
from tdbert.runtime.redecoding import encode_once
from tdbert.runtime.tuned_pipeline import TunedInference

GOOD, BAD, SLOW = "great food and nice staff", "the screen is dreadful", "the service was slow"


@pytest.fixture
def encoded_rows(monkeypatch):
    """The size of each batch that goes through the encoder."""
    sizes, run = [], TunedInference.run_model
    monkeypatch.setattr(
        TunedInference, "run_model", lambda *given: sizes.append(len(given[1]["input_ids"])) or run(*given)
    )
    return sizes


def test_equal_inputs_are_encoded_once_and_each_gets_a_copy(encoder_dir, encoded_rows, monkeypatch):
    classify = make_statement_pipeline(encoder_dir)
    others = [{"text": GOOD, "heading": "Cons"}, {"text": GOOD, "targets": ["food"]}]
    inputs = [GOOD, GOOD, BAD, *[GOOD, BAD, BAD], *others, {"text": GOOD}, *others]
    expected = [classify(item) for item in inputs]
    assert all(expected)
    monkeypatch.setattr(pipeline_inputs, "_BLOCK_TEXTS", 3)  # So the second block has nothing new.
    encoded_rows.clear()
    for predictions, wanted in zip(classify(item for item in inputs), expected, strict=True):
        assert predictions == about(wanted)
        predictions[0].clear()
    assert sum(encoded_rows) == 4


def test_the_input_that_was_least_recently_seen_is_forgotten(monkeypatch):
    blocks = [[pipeline_inputs.Input(letter, None) for letter in block] for block in ("ab", "ac", "ab", "xyzx")]
    monkeypatch.setattr(repeats, "_REMEMBERED_CHARACTERS", 2 * len(repr(blocks[0][0])))
    fresh = ["".join(item.text for item in block.fresh) for block in repeats.deduplicate(blocks)]
    assert fresh == ["ab", "c", "b", "xyz"]


def test_predict_encodes_a_text_once_in_a_whole_file(extractor, encoded_rows, tmp_path, monkeypatch):
    texts = [GOOD, BAD, BAD, GOOD, SLOW, GOOD]
    expected = about(tdbert.pipeline(extractor)(texts))
    monkeypatch.setitem(source.BLOCK_LIMITS, "rows", 2)
    encoded_rows.clear()
    file = write_jsonl(tmp_path / "in.jsonl", [{"text": text} for text in texts])
    tdbert.predict(extractor, file, output=tmp_path / "out.jsonl", precision="fp32")
    assert [json.loads(line)["predictions"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == expected
    assert sum(encoded_rows) == 3


def test_decoding_again_gives_what_another_pass_would(encoder_dir, encoded_rows):
    classify = make_statement_pipeline(encoder_dir)
    inputs = [GOOD, "<b>The</b> screen is dreadful &amp; dim", " ".join([GOOD, BAD, SLOW] * 12)]
    decode = encode_once(classify, inputs)
    settings = [{}, {"link_threshold": 0.4, "needs_opinion": True}, {"opinion_temperature": 3.0}]
    found, expected = [], []
    for changes in settings:
        classify.model.config.update(changes)
        encoded_rows.clear()
        found.append(decode())
        assert not encoded_rows
        expected.append(classify(inputs, top_k=None))
    assert found == expected
    assert found[0] != found[1] != found[2]


def test_the_next_item_is_read_while_the_caller_holds_this_one():
    second_is_read = threading.Event()

    def items():
        yield option("seed")
        second_is_read.set()
        raise ValueError("bad row")

    with spelling_options(as_flag):
        ahead = read_ahead(items())
        assert next(ahead) == "--seed"
    assert second_is_read.wait(30)
    with pytest.raises(ValueError, match="bad row"):
        next(ahead)


def test_an_item_is_written_while_the_next_is_made():
    written, first_is_written = [], threading.Event()

    def write(items):
        for item in items:
            written.append((item, option("seed")))
            first_is_written.set()

    with spelling_options(as_flag):
        write_behind(write, (number for number in range(3) if not number or first_is_written.wait(30)))
    assert written == [(0, "--seed"), (1, "--seed"), (2, "--seed")]


def test_an_error_on_either_side_stops_the_writing():
    numbers = count(-2)
    with pytest.raises(ZeroDivisionError):
        write_behind(lambda items: [1 / item for item in items], numbers)
    assert next(numbers) <= 3  # Beyond the 0, one was waiting and one was in hand.

    written = []
    with pytest.raises(ZeroDivisionError):
        write_behind(written.extend, (2 // number for number in count(-2)))
    assert written == [-1, -2]
