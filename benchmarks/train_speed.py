"""Compare `tdbert.train` with a stock `Trainer` on (text, target) pairs with dynamic padding, in targets a second.

Run `python benchmarks/train_speed.py --output train-speed.json` on a machine that is doing nothing else. Each trains
for one epoch on the same seeded sample of restaurant, in a process of its own. Only the training loop is timed.
"""

import argparse
import json
import random
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

import tdbert
from tdbert.files.outputs import write_json
from tdbert.modeling.schema import LABELS, Record, span_of
from tdbert.runtime.devices import (
    describe_hardware,
    describe_versions,
    has_accelerator,
    has_native_bf16,
    keep_freed_memory,
)

# The paper's batch size. It is also about the number of targets in one of tdbert's batches of 20 texts.
STOCK_BATCH_SIZE = 32


def train_stock(encoder: str, records: list[Record], bf16: bool, folder: str, sampling: str = "random") -> float:
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    pairs = [
        {**tokenizer(record["text"], record["text"][slice(*span_of(target))]), "label": LABELS.index(target["label"])}
        for record in records
        for target in record["targets"]
    ]
    settings = {"num_train_epochs": 1, "per_device_train_batch_size": STOCK_BATCH_SIZE, "save_strategy": "no"}
    trainer = Trainer(
        AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=3, dtype=torch.float32),
        TrainingArguments(
            folder, bf16=bf16, use_cpu=not has_accelerator(), train_sampling_strategy=sampling, **settings
        ),
        train_dataset=pairs,
        processing_class=tokenizer,  # So each batch is padded to its longest pair.
    )
    return trainer.train().metrics["train_runtime"]


def train_tdbert(encoder: str, records: list[Record], bf16: bool, folder: str) -> float:
    file, output = Path(folder, "train.jsonl"), Path(folder, "model")
    file.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    tdbert.train(output, model_name_or_path=encoder, train_file=file, num_train_epochs=1, bf16=bf16, save_strategy="no")
    return json.loads((output / "run.json").read_bytes())["history"][-1]["train_runtime"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--texts", type=int, default=240)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=Path, help="A new JSON file for every figure.")
    args = parser.parse_args()
    if args.output and args.output.exists():
        parser.error(f"{args.output} already exists.")
    records = [record for record in tdbert.load_corpus("restaurant")["train"] if record["targets"]]
    records = random.Random(0).sample(records, args.texts)
    targets = sum(len(record["targets"]) for record in records)
    precisions = ["fp32", "bf16"] if has_native_bf16(not has_accelerator()) else ["fp32"]

    rates: dict[str, list[float]] = {}
    grouped = partial(train_stock, sampling="group_by_length")
    contenders = {"stock": train_stock, "stock grouped": grouped, "tdbert": train_tdbert}
    # All get the allocator setting of `tdbert train`.
    with ProcessPoolExecutor(1, get_context("spawn"), keep_freed_memory, max_tasks_per_child=1) as pool:
        for precision in precisions * args.repeats:
            for name, train in contenders.items():
                with tempfile.TemporaryDirectory() as folder:
                    seconds = pool.submit(train, args.encoder, records, precision == "bf16", folder).result()
                rates.setdefault(f"{name} {precision}", []).append(targets / seconds)
    for precision in precisions:
        medians = {name: statistics.median(rates[f"{name} {precision}"]) for name in contenders}
        for name, rate in medians.items():
            print(f"{name} {precision}: {rate:.1f} targets a second ({rate / medians['stock']:.1f} times stock)")
    if args.output:
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        facts = {"hardware": describe_hardware(device, 1), "versions": describe_versions()}
        result = {"encoder": args.encoder, "texts": args.texts, "targets": targets, "targets_a_second": rates, **facts}
        write_json(args.output, result)


if __name__ == "__main__":
    main()
