"""How the pipeline batches, reads ahead and picks its kernels."""

import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from released.comparing import about
from tiny_models import FAMILIES, LIMIT, make_pipeline, make_statement_pipeline

import tdbert
from tdbert.modeling import pipeline_inputs
from tdbert.modeling.inference import Inference
from tdbert.modeling.windows import Window
from tdbert.runtime import batches, kernels, threads, tuned_pipeline
from tdbert.runtime.batches import Budget, batches_of, budget_for, round_width


def lengths_of(lengths, budget):
    rows = [(Window({"input_ids": [0] * length}), number) for number, length in enumerate(lengths)]
    return [[len(window) for window, _ in batch] for batch in batches_of(rows, budget)]


def test_a_batch_ends_at_its_tokens_its_padding_or_its_rows():
    expected = [[50], [20, 19], [18], [5, 5, 4], [4]]
    assert lengths_of([4, 20, 5, 50, 19, 5, 18, 4], Budget(rows=3, tokens=40, padding=10)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_every_row_is_in_one_batch_within_the_budget(seed):
    rng = random.Random(seed)
    lengths = [rng.randint(1, rng.choice([10, 200])) for _ in range(rng.randrange(300))]
    budget = Budget(rng.randint(1, 40), rng.randint(50, 600), rng.randint(0, 100))
    found = lengths_of(lengths, budget)
    assert sorted(length for batch in found for length in batch) == sorted(lengths)
    for batch in found:
        assert len(batch) <= budget.rows
        assert len(batch) == 1 or len(batch) * max(batch) <= budget.tokens
        assert len(batch) * max(batch) - sum(batch) <= budget.padding


def test_a_gpu_gets_large_batches():
    assert list(map(len, lengths_of([32] * 1024, budget_for(torch.device("cuda"), None)))) == [512, 512]


def test_a_gpus_batches_have_round_sizes():
    widths = [round_width(tokens) for tokens in (1, 16, 17, 128, 129, 250, 257, 500)]
    assert widths == [16, 16, 32, 128, 160, 256, 320, 512]
    # Rows of 130 tokens take 160, so 102 fit. Near that the round numbers are 16 apart, near 27 they are 4, and then 1.
    assert list(map(len, lengths_of([130] * 123, budget_for(torch.device("cuda"), None)))) == [96, 24, 3]


@pytest.mark.parametrize("family", FAMILIES)
def test_round_widths_change_no_answer(encoders, monkeypatch, family):
    classify, widths = make_statement_pipeline(encoders[family]), set()
    classify.encoder.limit = LIMIT - 3  # No batch may be wider, though this is not round.
    texts = ["great food", "the screen is dreadful, and the service was slow", "very good food. " * 40]
    inputs = [*texts, *({"text": text, "targets": ["food"]} for text in texts)]
    expected = classify(inputs, batch_size=1, explain=True)
    for module in (batches, tuned_pipeline):
        monkeypatch.setattr(module, "rounds_shapes", lambda _: True)
    classify.model.encoder.register_forward_hook(lambda *call: widths.add(call[2].last_hidden_state.shape[1]))
    found = classify(inputs, batch_size=1, explain=True)
    assert widths <= {16, 32, 48, 64, 80, LIMIT - 3} and len(widths) > 1
    assert found == about(expected) and any(found)


def test_a_batch_is_fetched_from_the_device_as_often_for_many_texts_as_for_one(encoder_dir):
    class OnDevice(torch.Tensor):
        """Notes the calls that would wait for a GPU."""

        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            result = super().__torch_function__(func, types, args, kwargs)
            if func.__name__ in ("cpu", "tolist", "item", "numpy", "__bool__", "__int__", "__float__", "__index__"):
                waits.append(func.__name__)
            return result.as_subclass(torch.Tensor) if func.__name__ == "cpu" else result

    def move(module, inputs, output):
        output.last_hidden_state = output.last_hidden_state.as_subclass(OnDevice)

    classify, waits = make_statement_pipeline(encoder_dir), []
    classify.model.encoder.register_forward_hook(move)
    for count in (1, 10):
        waits.clear()
        found = classify([f"the food was too cold {number}" for number in range(count)])
        assert all(any(item["opinions"] for item in predictions) for predictions in found)
        assert waits == ["cpu"] * 4  # The two taggers, the labels and the links.


def test_later_blocks_are_tokenised_in_another_thread_but_read_in_the_callers(extractor, monkeypatch):
    classify = tdbert.pipeline(extractor)
    texts = list(tdbert.load_corpus("sample")["test"]["text"])[:20]
    texts[7] = " ".join(texts)  # It needs a second pass.
    expected = [classify(text) for text in texts]
    monkeypatch.setattr(pipeline_inputs, "_BLOCK_TEXTS", 3)
    seen, tokenise = [], Inference.__init__
    monkeypatch.setattr(Inference, "__init__", lambda *given: seen.append(threading.get_ident()) or tokenise(*given))

    database = sqlite3.connect(":memory:")  # It refuses any other thread.
    found = list(classify(database.execute("select ?", [text]).fetchone()[0] for text in texts))
    assert found == [[item | {"score": pytest.approx(item["score"], abs=1e-4)} for item in text] for text in expected]
    assert [thread == threading.get_ident() for thread in seen] == [True, *[False] * 6]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("family", FAMILIES)
def test_onednn_gives_the_scores_of_the_stock_kernels(encoders, monkeypatch, family):
    classify = make_pipeline(encoders[family], "qa-con")
    item = {"text": "great food but the service was dreadful", "targets": ["food", "service"]}
    scores = {}
    for chosen in (True, False):
        monkeypatch.setattr(kernels, "_is_faster", lambda chosen=chosen: chosen)
        with torch.profiler.profile() as profile:
            scores[chosen] = [prediction["score"] for prediction in classify(item)]
        assert any(event.name == "aten::linear" for event in profile.events()) != chosen
    assert scores[True] == pytest.approx(scores[False], abs=1e-5)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize(
    "name, avx512, chosen", [("AMD EPYC", True, True), ("AMD EPYC", False, False), ("Intel Xeon", True, False)]
)
def test_onednn_is_chosen_only_on_amd_with_avx512(monkeypatch, name, avx512, chosen):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name, "avx512_f": avx512}, raising=False)
    assert kernels._is_faster.__wrapped__() is chosen


def test_bf16_gives_each_core_a_batch_and_the_same_scores_and_leaves_the_threads_as_they_were(checkpoint):
    classify = tdbert.pipeline(checkpoint, precision="bf16", device="cpu", batch_size=2)
    items = [{"text": "very " * count + "good food", "targets": ["food"]} for count in range(20)]
    seen, before = set(), torch.get_num_threads()
    classify.model.register_forward_hook(lambda *_: seen.add((threading.get_ident(), torch.get_num_threads())))
    try:
        torch.set_num_threads(1)
        expected = classify(items)
        torch.set_num_threads(2)
        seen.clear()
        assert classify(items) == expected
        assert all(thread != threading.get_ident() and cores == 1 for thread, cores in seen) and seen
        with ThreadPoolExecutor(1) as later:
            assert (torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == (2, 2)
    finally:
        torch.set_num_threads(before)


def test_a_thread_that_starts_while_bf16_batches_run_has_every_core():
    def work(batch):
        with ThreadPoolExecutor(1) as other:
            seen.append((torch.get_num_threads(), other.submit(torch.get_num_threads).result()))

    seen, before = [], torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        threads.run_batches(SimpleNamespace(device=torch.device("cpu"), dtype=torch.bfloat16), work, range(6))
    finally:
        torch.set_num_threads(before)
    assert seen == [(1, 2)] * 6


def test_a_bad_input_does_not_cost_the_answers_of_the_blocks_before_it(encoder_dir, monkeypatch):
    monkeypatch.setattr(pipeline_inputs, "_BLOCK_TEXTS", 3)
    answers = []
    with pytest.raises(ValueError, match="Input 4"):
        answers.extend(make_pipeline(encoder_dir)((text for text in [*["good food"] * 4, 7]), targets=["food"]))
    assert len(answers) == 3
