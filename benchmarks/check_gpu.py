"""Check that tdbert trains, predicts and saves correctly on this machine's GPU, and how fast.

Run `python benchmarks/check_gpu.py --output gpu.json`. Nothing is downloaded: the encoder has BERT-base's shape and
random weights, and the texts are the built-in sample's. `--tiny` runs the checks on a CPU, where speeds mean nothing.

Batches vary in width, and each speed is given for a first pass and for a second over the same batches. `share_of_limit`
is the second pass's FLOP/s, not counting padding, as a fraction of the FLOP/s of bare bf16 matrix multiplications.
"""

import argparse
import copy
import gc
import json
import math
import random
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModelForSequenceClassification, BertConfig, BertModel, BertTokenizer, Trainer

import tdbert
from tdbert.dataset_scripts.records import join_records
from tdbert.files.outputs import write_json
from tdbert.modeling.configuration_tdbert import KINDS
from tdbert.modeling.schema import LABELS, Record
from tdbert.runtime.attention import without_cudnn_attention
from tdbert.runtime.devices import choose_device, describe_hardware, describe_versions
from tdbert.runtime.models import TargetDependentModel, variant_class
from tdbert.training.arguments import make_arguments
from tdbert.training.examples import make_examples
from tdbert.training.lora import add_lora
from tdbert.training.recipes import PRESETS
from tdbert.training.trainer import EpochTrainer

Figures = dict[str, Any]

STATEMENTS = {"kinds": True, "statements": True, "headings": True, "link_threshold": 0.1}
MODELS: dict[str, dict[str, Any]] = {
    "td": {},
    "qa-mul": {"variant": "qa-mul"},
    "qa-con": {"variant": "qa-con"},
    "extract": {"extract": True},
    "opinions": {"opinions": True},
    "statements": STATEMENTS,
}
TINY = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
# How far a label's probability may be from the CPU's in fp32.
TOLERANCES = {"fp32": 0.001, "bf16": 0.05}
# The share of texts that must get the CPU's predictions. Random heads give near ties, which rounding can flip.
MIN_SAME_TEXTS = 0.9


def sample_records() -> list[Record]:
    """The sample's texts with targets. Their opinions are made up, since the heads only need something to learn."""
    lines = (files("tdbert.dataset_scripts") / "sample" / "train.jsonl").read_text(encoding="utf-8").splitlines()
    records = []
    for number, row in enumerate(map(json.loads, lines)):
        word = list(re.finditer(r"\w+", row["text"]))[-1]
        opinion = {"start": word.start(), "end": word.end(), "kind": KINDS[number % len(KINDS)]}
        opinion["statement"] = {"start": 0, "end": word.end()}
        targets = [{**target, "opinions": [opinion]} for target in row["targets"] if target["label"] in LABELS[:3]]
        if targets:
            heading = "What do you think?" if number % 2 else None
            records.append({"text": row["text"], "targets": targets, "ignored": [], "heading": heading})
    return records


def pairs_of(records: list[Record]) -> list[tuple[str, str, int]]:
    """Return each target's text, words and label id."""
    return [
        (record["text"], record["text"][target["start"] : target["end"]], LABELS.index(target["label"]))
        for record in records
        for target in record["targets"]
    ]


def without_scores(value: object) -> object:
    if isinstance(value, dict):
        return {key: without_scores(item) for key, item in value.items() if not isinstance(item, float)}
    return list(map(without_scores, value)) if isinstance(value, list) else value


def losses_of(trainer: Trainer) -> Figures:
    steps = [step for step in trainer.state.log_history if "loss" in step]
    bad = [step["step"] for step in steps if not math.isfinite(step["loss"] + step["grad_norm"])]
    losses = " ".join(f"{step['loss']:.3f}" for step in steps)
    return {"passed": bool(steps) and not bad, "steps_not_finite": bad, "losses": losses}


class StepTimer(transformers.TrainerCallback):
    """Times the training steps, without `Trainer`'s setup. Logging each step's loss synchronises the device."""

    started = seconds = 0.0

    def on_train_begin(self, *_: object, **__: object) -> None:
        self.started = time.perf_counter()

    def on_epoch_end(self, *_: object, **__: object) -> None:
        self.seconds = time.perf_counter() - self.started


class Checks:
    """Each public method is a check that returns its figures. It fails if it raises, or returns a false `passed`."""

    def __init__(self, folder: Path, device: torch.device, tiny: bool) -> None:
        self.folder, self.device, self.tiny = folder, device, tiny
        self.batch_size, self.steps, self.timed_steps = (4, 2, 2) if tiny else (64, 4, 16)
        self.sentences = sample_records()
        rng = random.Random(0)
        lengths = rng.choices(range(1, 9), k=16 if tiny else 4096)
        joined = (join_records(rng.sample(self.sentences, length)) for length in lengths)
        # Drop duplicates: the pipeline encodes equal texts once, which would inflate its speed.
        self.records = list({record["text"]: record for record in joined}.values())
        words = {word for record in self.sentences for word in re.findall(r"\w+|\S", record["text"].lower())}
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]
        self.tokenizer = BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})
        self.config = BertConfig(vocab_size=len(tokens), **TINY) if tiny else BertConfig()
        torch.manual_seed(0)
        BertModel(self.config).save_pretrained(folder / "encoder")
        self._untrained: dict[str, TargetDependentModel] = {}

    def machine(self) -> Figures:
        cudnn = torch.backends.cudnn.version()
        return {**describe_hardware(self.device, 1), **describe_versions(), "cudnn": cudnn}

    def matmul_limit(self) -> Figures:
        return {"tflops": round(self._peak_flops / 1e12, 3)}

    def attention(self) -> Figures:
        """Which kernel torch picks for a padded batch, and whether its gradients in bf16 are those of fp32."""
        model = self._model("td").eval()
        batch = tdbert.DataCollatorForTargetClassification(self.tokenizer, model.config)(self.records[:16])
        batch = {name: tensor.to(self.device) for name, tensor in batch.items()}

        def gradient(bf16: bool) -> torch.Tensor:
            model.zero_grad()
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
                loss = model(**batch).loss
            loss.backward()
            return torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])

        exact = gradient(bf16=False)
        with torch.autograd.profiler.profile() as profile:
            rounded = gradient(bf16=True)
        kernels = {event.name for event in profile.function_events if event.name.startswith("aten::_scaled_dot")}
        error = float((rounded - exact).norm() / exact.norm())
        return {"passed": error < 0.2, "gradient_error": f"{error:.4f}", "kernels": sorted(kernels)}

    def training(self, name: str, lora: bool = False) -> Figures:
        trainer = self._trainer(self._model(name), self.records[: self.steps * self.batch_size], self.steps, lora)
        trainer.train()
        return losses_of(trainer)

    def saving(self) -> Figures:
        """A model that was trained and saved on the device opens on a CPU, with the same weights, and predicts."""
        model, folder = self._model("statements"), self.folder / "saved"
        weights = self._trainer(model, self.records[: 2 * self.batch_size], 2).fit()
        model.save_pretrained(folder, state_dict=weights)
        self.tokenizer.save_pretrained(folder)
        classify = tdbert.pipeline(folder, device="cpu")
        loaded = classify.model.state_dict()
        changed = [name for name, weight in weights.items() if not torch.equal(weight.cpu(), loaded[name])]
        scores = [item["score"] for item in classify(self.sentences[0])]
        return {"passed": not changed and all(map(math.isfinite, scores)), "weights": len(weights), "changed": changed}

    def agreement(self, name: str, precision: str) -> Figures:
        """Compare with the CPU in fp32: the scores of given targets and, in fp32, all that the model finds."""
        on_cpu, on_device = self._pipeline(name, "fp32", torch.device("cpu")), self._pipeline(name, precision)

        def probabilities(classify: tdbert.TargetSentimentPipeline) -> torch.Tensor:
            results = classify(self.records[:4], top_k=None)
            return torch.tensor([[item["scores"][label] for label in LABELS[:3]] for row in results for item in row])

        difference = float((probabilities(on_cpu) - probabilities(on_device)).abs().max())
        figures = {"passed": difference <= TOLERANCES[precision], "largest_difference": f"{difference:.6f}"}
        if on_cpu.extracts and precision == "fp32":
            texts = [{"text": record["text"], "heading": record["heading"]} for record in self.sentences[:20]]
            expected, found = on_cpu(texts), on_device(texts)
            same = sum(without_scores(a) == without_scores(b) for a, b in zip(expected, found, strict=True))
            figures |= {"texts": len(texts), "same_texts": same, "predictions": sum(map(len, expected))}
            figures["passed"] = figures["passed"] and any(expected) and same >= MIN_SAME_TEXTS * len(texts)
        return figures

    def prediction_speed(self) -> Figures:
        classify, results = self._pipeline("td", "bf16"), []
        seconds = [self._seconds(lambda: results.extend(classify(self.records))) for _ in range(2)]
        speed = self._speed(seconds, len(pairs_of(self.records)), self._lengths(self.records))
        return {"passed": all(math.isfinite(item["score"]) for row in results for item in row), **speed}

    def stock_prediction_speed(self) -> Figures:
        model = self._stock_model(torch.bfloat16)
        classify = transformers.pipeline("text-classification", model, tokenizer=self.tokenizer, device=self.device)
        pairs = pairs_of(self.records)[: self.timed_steps * 2 * self.batch_size]
        inputs = [{"text": text, "text_pair": target} for text, target, _ in pairs]
        seconds = [self._seconds(partial(classify, inputs, batch_size=2 * self.batch_size)) for _ in range(2)]
        return self._speed(seconds, len(pairs), [len(self.tokenizer(*pair[:2])["input_ids"]) for pair in pairs])

    def training_speed(self) -> Figures:
        records = self.records[: self.timed_steps * self.batch_size]
        trainers = [self._trainer(self._model("td"), records, self.timed_steps) for _ in range(2)]
        return self._time_training(trainers, len(pairs_of(records)), self._lengths(records))

    def stock_training_speed(self) -> Figures:
        pairs = pairs_of(self.records)
        pairs = random.Random(0).sample(pairs, self.timed_steps * self.batch_size)
        rows = [{**self.tokenizer(text, target), "label": label} for text, target, label in pairs]
        args = transformers.TrainingArguments(**self._settings(self.timed_steps))
        trainers = [
            Trainer(self._stock_model(torch.float32), args, train_dataset=rows, processing_class=self.tokenizer)
            for _ in range(2)
        ]
        return self._time_training(trainers, len(rows), [len(row["input_ids"]) for row in rows])

    def _model(self, name: str, device: torch.device | None = None) -> TargetDependentModel:
        if name not in self._untrained:
            torch.manual_seed(1)
            model_class = variant_class(MODELS[name].get("variant", "td"))
            self._untrained[name] = model_class.from_encoder(self.folder / "encoder", **MODELS[name])
        return copy.deepcopy(self._untrained[name]).to(device or self.device)

    def _stock_model(self, dtype: torch.dtype) -> transformers.PreTrainedModel:
        return AutoModelForSequenceClassification.from_pretrained(self.folder / "encoder", num_labels=3, dtype=dtype)

    def _pipeline(
        self, name: str, precision: str, device: torch.device | None = None
    ) -> tdbert.TargetSentimentPipeline:
        folder = self.folder / name
        if not folder.exists():
            self._model(name).save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
        return tdbert.pipeline(folder, precision=precision, device=device or self.device)

    def _settings(self, steps: int) -> dict[str, Any]:
        return {
            "output_dir": str(self.folder / "run"),
            "use_cpu": self.device.type == "cpu",
            "bf16": True,
            "max_steps": steps,
            "per_device_train_batch_size": self.batch_size,
            "save_strategy": "no",
            "disable_tqdm": True,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,  # It would log an average in the place of a NaN.
        }

    def _trainer(
        self, model: TargetDependentModel, records: list[Record], steps: int, lora: bool = False
    ) -> EpochTrainer:
        args = make_arguments(PRESETS["default"], self._settings(steps), can_validate=False)
        if lora:
            add_lora(model, 16, args)
        collator = tdbert.DataCollatorForTargetClassification(self.tokenizer, model.config)
        return EpochTrainer(model, args, [make_examples(records, collator, PRESETS["default"])], collator)

    def _time_training(self, trainers: list[Trainer], targets: int, lengths: list[int]) -> Figures:
        seconds = []
        for trainer in trainers:
            trainer.remove_callback(transformers.PrinterCallback)
            timer = StepTimer()
            trainer.add_callback(timer)
            trainer.train()
            seconds.append(timer.seconds)
        speed = self._speed(seconds, targets, lengths, passes=3)  # The backward pass has twice the arithmetic.
        return speed | losses_of(trainers[0])

    def _lengths(self, records: list[Record]) -> list[int]:
        return list(map(len, self.tokenizer([record["text"] for record in records])["input_ids"]))

    def _speed(self, seconds: list[float], targets: int, lengths: list[int], passes: int = 1) -> Figures:
        """`seconds` has the two runs' times, and `passes` is their cost in forward passes over `lengths` tokens."""
        per_token = 2 * sum(map(math.prod, self._layer_shapes))
        per_layer = sum(per_token * length + 4 * self.config.hidden_size * length**2 for length in lengths)
        operations = passes * self.config.num_hidden_layers * per_layer
        return {
            "targets": targets,
            "targets_a_second_first_pass": round(targets / seconds[0]),
            "targets_a_second": round(targets / seconds[1]),
            "share_of_limit": round(operations / seconds[1] / self._peak_flops, 4),
        }

    @property
    def _layer_shapes(self) -> list[tuple[int, int]]:
        width, inner = self.config.hidden_size, self.config.intermediate_size
        return [(width, width)] * 4 + [(inner, width), (width, inner)]

    @cached_property
    def _peak_flops(self) -> float:
        """FLOP/s in the fastest of five runs of one layer's matrix multiplications on a full batch."""
        tokens, repeats = (64, 1) if self.tiny else (16_384, 20)
        noise = partial(torch.randn, dtype=torch.bfloat16, device=self.device)
        operands = [(noise(tokens, inputs), noise(outputs, inputs)) for outputs, inputs in self._layer_shapes]

        def multiply() -> None:
            for rows, weight in operands * repeats:
                torch.nn.functional.linear(rows, weight)

        seconds = min(self._seconds(multiply) for _ in range(5))
        return 2 * tokens * repeats * sum(map(math.prod, self._layer_shapes)) / seconds

    def _seconds(self, work: Callable[[], object]) -> float:
        wait = torch.get_device_module(self.device).synchronize
        wait()
        started = time.perf_counter()
        work()
        wait()
        return time.perf_counter() - started


def plan(checks: Checks) -> Iterator[tuple[str, Callable[[], Figures]]]:
    """Yield each check in turn."""
    yield "machine", checks.machine
    yield "bf16 matmul limit", checks.matmul_limit
    yield "saving, and loading on a CPU", checks.saving
    for name in ("qa-mul", "statements"):
        yield f"agreement of {name} in fp32", partial(checks.agreement, name, "fp32")
    yield "training speed", checks.training_speed
    yield "prediction speed", checks.prediction_speed
    yield "attention", checks.attention
    yield "agreement of statements in bf16", partial(checks.agreement, "statements", "bf16")
    yield "training statements with LoRA", partial(checks.training, "statements", lora=True)
    for name in MODELS:
        yield f"training {name}", partial(checks.training, name)
    yield "stock prediction speed", checks.stock_prediction_speed
    yield "stock training speed", checks.stock_training_speed


def run_check(check: Callable[[], Figures]) -> Figures:
    started = time.perf_counter()
    try:
        figures = check()
    except Exception as error:
        figures = {"passed": False, "error": repr(error), "traceback": traceback.format_exc()}
    status = "ok" if figures.pop("passed", True) else "FAILED"
    return {"status": status, "seconds": round(time.perf_counter() - started, 1), **figures}


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, help="A new JSON file, which is written again after each check.")
    parser.add_argument("--tiny", action="store_true", help="Use a tiny encoder, on the CPU.")
    parser.add_argument("--seconds", type=float, default=110, help="Skip the checks that have not begun by then.")
    args = parser.parse_args(argv)
    if args.output and args.output.exists():
        parser.error(f"{args.output} already exists.")
    device = choose_device("cpu" if args.tiny else None, "bf16", is_export=False)
    if device.type == "cpu" and not args.tiny:
        parser.error("torch finds no GPU. To try the checks on a CPU, add --tiny.")

    deadline, results = time.monotonic() + args.seconds, {}
    # tdbert turns off cuDNN's attention, which is slow to start. To be fair, turn it off for the stock tools too.
    with tempfile.TemporaryDirectory() as folder, without_cudnn_attention():
        for name, check in plan(Checks(Path(folder), device, args.tiny)):
            result = results[name] = run_check(check) if time.monotonic() < deadline else {"status": "SKIPPED"}
            if name.startswith("stock ") and result.get("targets_a_second"):
                ours = results[name.removeprefix("stock ")].get("targets_a_second")
                result["tdbert_times_as_fast"] = round(ours / result["targets_a_second"], 1) if ours else None
            shown = (f"{key}={value}" for key, value in result.items() if key not in ("status", "traceback"))
            print(f"{result['status']:7} {name}: {', '.join(shown)}", flush=True)
            if args.output:
                write_json(args.output, results)
    return int(any(result["status"] != "ok" for result in results.values()))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    gc.freeze()  # `Trainer` collects garbage at each start, and would search all that was imported.
    sys.exit(main())
