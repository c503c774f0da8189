"""Compare recipes on the training texts that their runs held out. No test split is scored.

    python benchmarks/held_out.py RUN... [--average N] [--output_dir D]

Each run comes from `tdbert train --dataset_name CORPUS --validation_fraction F --do_predict false`. With --average, the
weights are the mean of the run's last N mid-training checkpoints.
"""

import argparse
import json
import math
import statistics
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

import tdbert
from tdbert.commands.evaluate import predict_targets, write_json
from tdbert.training.joining import join_unlike
from tdbert.training.rows import hold_out


def average_weights(folder: Path, count: int) -> dict[str, torch.Tensor]:
    checkpoints = sorted(folder.glob("checkpoint-*"), key=lambda path: int(path.name.partition("-")[2]))
    if len(checkpoints) < count:
        raise SystemExit(f"{folder} has {len(checkpoints)} checkpoints. Train with --save_strategy epoch.")
    weights = [load_file(path / "model.safetensors") for path in checkpoints[-count:]]
    return {name: torch.stack([each[name] for each in weights]).mean(0) for name in weights[0]}


def score(classify: Any, records: list[Any]) -> dict[str, float]:
    """Accuracy, and the log loss of the calibrated scores, which is less noisy."""
    targets, predictions = predict_targets(classify, records, top_k=None)
    pairs = [(target["label"], prediction) for target, prediction in zip(targets, predictions, strict=True)]
    return {
        "accuracy": statistics.fmean(prediction["label"] == label for label, prediction in pairs),
        "loss": statistics.fmean(-math.log(prediction["scores"][label]) for label, prediction in pairs),
        "num_targets": len(pairs),
    }


def measure(folder: Path, average: int | None) -> dict[str, Any]:
    run = json.loads((folder / "run.json").read_bytes())
    recipe = run["recipe"]
    seed = run["seed"] if recipe["data_seed"] is None else recipe["data_seed"]
    _, held = hold_out(tdbert.load_corpus(run["dataset"])["train"].to_list(), recipe["validation_fraction"], seed)
    classify = tdbert.pipeline(folder)
    if average:
        classify.model.load_state_dict(average_weights(folder, average))
    figures = {"alone": score(classify, held), "joined": score(classify, join_unlike(held, 1, "held out"))}
    return {"held_out": figures, "averaged_checkpoints": average, "run": run}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--average", type=int)
    parser.add_argument("--output_dir", type=Path, help="A folder for a new JSON file for each run.")
    args = parser.parse_args()
    for folder in args.runs:
        name = folder.name + (f"-average{args.average}" if args.average else "")
        if args.output_dir and (args.output_dir / f"{name}.json").exists():
            parser.error(f"{args.output_dir / name}.json already exists.")
        result = measure(folder, args.average)
        for kind, own in result["held_out"].items():
            print(f"{name}, {kind}: accuracy {own['accuracy']:.1%}, loss {own['loss']:.3f}")
        if args.output_dir:
            write_json(args.output_dir / f"{name}.json", result)


if __name__ == "__main__":
    main()
