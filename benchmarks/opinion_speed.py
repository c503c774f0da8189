"""Time a model with opinions beside the same weights without them, on the test texts of `products`.

    python benchmarks/opinion_speed.py CHECKPOINT --output opinion-speed.json

It needs a machine that is doing nothing else.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import torch

import tdbert
from tdbert.runtime.devices import describe_hardware, describe_versions, keep_freed_memory


def save_without_opinions(checkpoint: str, folder: Path) -> None:
    """Save a model that finds and labels the same targets, and nothing else."""
    original = tdbert.pipeline(checkpoint)
    model = tdbert.BertForTargetDependentClassification.from_encoder(checkpoint, extract=True)
    model.load_state_dict(original.model.state_dict(), strict=False)
    model.save_pretrained(folder)
    original.tokenizer.save_pretrained(folder)


def measure(models: dict[str, str], texts: list[str], precision: str, repeats: int) -> dict[str, object]:
    pipelines = {name: tdbert.pipeline(model, precision=precision, device="cpu") for name, model in models.items()}
    seconds: dict[str, list[float]] = {name: [] for name in pipelines}
    for classify in pipelines.values():
        classify(texts[:50])
    for _ in range(repeats):
        for name, classify in pipelines.items():
            started = time.perf_counter()
            classify(texts)
            seconds[name].append(time.perf_counter() - started)
    ratio = statistics.median(seconds["opinions"]) / statistics.median(seconds["extraction"])
    print(f"{precision}: opinions take {ratio:.2f} times as long. Seconds: {seconds}")
    return {"seconds": seconds, "ratio": ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", help="A model that was trained with --opinions.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=Path, help="A new JSON file for the figures.")
    args = parser.parse_args()
    if args.output and args.output.exists():
        parser.error(f"{args.output} already exists.")
    keep_freed_memory()
    texts = list(tdbert.load_corpus("products")["test"]["text"])
    with tempfile.TemporaryDirectory() as folder:
        save_without_opinions(args.checkpoint, Path(folder))
        models = {"extraction": folder, "opinions": args.checkpoint}
        result = {precision: measure(models, texts, precision, args.repeats) for precision in ("fp32", "int8")}
    config = tdbert.TargetDependentConfig.from_pretrained(args.checkpoint)
    result |= {"encoder": config.encoder_name, "opinion_layers": config.opinion_layers, "texts": len(texts)}
    result |= {"hardware": describe_hardware(torch.device("cpu"), 1), "versions": describe_versions("onnxruntime")}
    if args.output:
        args.output.write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
