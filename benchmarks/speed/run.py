"""Run tdbert and its peers in turn, on the same encoder, texts and threads, and print the ratios.

    python benchmarks/speed/run.py CHECKPOINT --output speed.json [--setfit_python VENV/bin/python]

It needs Linux, the extra `onnx`, and a machine that is doing nothing else. See docs/results.md for the method.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from contenders import Records, spans_of
from limits import operations_per_target, product_rate

import tdbert
from tdbert.files.outputs import write_json
from tdbert.runtime.devices import describe_hardware, describe_versions, has_native_bf16

# Test texts of each corpus: all of restaurant, and seeded samples of the others, since the peers are slow.
WORKLOADS = {"restaurant": None, "mams": 100, "twitter": 200, "products": 100}


def new_file(name: str) -> Path:
    if Path(name).exists():
        raise argparse.ArgumentTypeError(f"{name} already exists.")
    return Path(name)


def load_workloads(others: list[str], whole: bool) -> dict[str, Records]:
    workloads = {}
    for name in dict.fromkeys(["restaurant", *others]):
        count = WORKLOADS[name]
        records = [
            {"text": record["text"], "targets": [{"start": t["start"], "end": t["end"]} for t in record["targets"]]}
            for record in tdbert.load_corpus(name)["test"]
            if record["targets"]
        ]
        workloads[name] = records if whole or count is None else random.Random(0).sample(records, count)
    return workloads


def take_turn(python: str, job: dict[str, object], folder: Path) -> dict[str, Any]:
    """Run one job in a new process, and give its figures."""
    file = folder / "job.json"
    file.write_text(json.dumps({**job, "started": time.time()}), encoding="utf-8")
    environment = {**os.environ, "OMP_NUM_THREADS": str(torch.get_num_threads())}
    done = subprocess.run([python, Path(__file__).with_name("turn.py"), file], env=environment, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(file.read_bytes())


def measure(args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    on_cpu = args.device == "cpu"
    if args.only_bf16:
        precisions = ["bf16"]
    elif has_native_bf16(on_cpu):
        precisions = ["fp32", "bf16"]
    else:
        precisions = ["fp32"]
    workloads = load_workloads(args.workloads, args.whole)
    encoder = args.encoder or tdbert.TargetDependentConfig.from_pretrained(args.checkpoint).encoder_name
    if not encoder:
        sys.exit(f"{args.checkpoint} does not say which encoder it started from. Name it with --encoder.")
    shared = {"encoder": encoder, "device": args.device, "workloads": workloads, "batch_sizes": {}}
    jobs = {f"stock {precision}": {"tool": "stock", "precision": precision} for precision in precisions}
    # A stock job without batch sizes tries several, and returns their speeds.
    trials = {name: take_turn(sys.executable, shared | job, folder) for name, job in jobs.items()}
    for name, trial in trials.items():
        jobs[name]["batch_sizes"] = {workload: int(max(rates, key=rates.get)) for workload, rates in trial.items()}
    # Pairs sorted by length have little padding at any batch size, so theirs is not tuned.
    sizes = {"restaurant": 16 if on_cpu else 256}
    restaurant = {"restaurant": workloads["restaurant"]}
    sorting = {"sorted": True, "workloads": restaurant, "batch_sizes": sizes}
    if not args.only_bf16:
        jobs["stock sorted fp32"] = jobs["stock fp32"] | sorting
    if args.setfit_python:
        jobs["setfit fp32"] = {"tool": "setfit", "precision": "fp32"}
    for precision in precisions:
        jobs[f"tdbert {precision}"] = {"tool": "tdbert", "precision": precision, "model": args.checkpoint}
    if on_cpu and not args.only_bf16:
        export = str(tdbert.export(args.checkpoint, output_dir=folder / "export"))
        for precision in ("fp32", "int8"):
            jobs[f"tdbert export {precision}"] = {"tool": "tdbert", "precision": precision, "model": export}

    operations, shapes = operations_per_target(args.checkpoint, workloads)
    turns: dict[str, list[dict[str, float]]] = {}
    for repeat in range(args.repeats):
        for name, job in jobs.items():
            python = args.setfit_python if job["tool"] == "setfit" else sys.executable
            turns.setdefault(name, []).append(take_turn(python, shared | job, folder))
            print(f"{repeat + 1}/{args.repeats} {name}: {turns[name][-1]['restaurant']:.1f}", file=sys.stderr)
        for precision in dict.fromkeys(job["precision"] for job in jobs.values()):
            rate = product_rate(shapes, precision, args.device)
            limits = {name: rate / count for name, count in operations.items()}
            turns.setdefault(f"limit {precision}", []).append({"giga_operations": rate / 1e9, **limits})
    return {
        "encoder": encoder,
        "workloads": {name: {"texts": len(rows), "targets": len(spans_of(rows))} for name, rows in workloads.items()},
        "batch_size_trials": trials,
        "batch_sizes": {name: jobs[name]["batch_sizes"] for name in trials},
        "turns": turns,
        "hardware": describe_hardware(torch.device(args.device), 1),
        "versions": describe_versions("onnxruntime"),
    }


def print_tables(result: dict[str, Any]) -> None:
    """Print the medians of the repeats, as Markdown."""
    medians = {
        name: {key: statistics.median(turn[key] for turn in turns) for key in turns[0]}
        for name, turns in result["turns"].items()
    }
    stock = medians.get("stock fp32") or medians["stock bf16"]

    def table(header: list[str], rows: list[list[str]]) -> None:
        print("", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), sep="\n")

    def speeds(median: dict[str, float]) -> list[str]:
        names = result["workloads"]
        return [f"{median[key]:.0f} ({median[key] / stock[key]:.1f}×)" if key in median else "" for key in names]

    def details(name: str, median: dict[str, float]) -> list[str]:
        precision = name.split()[-1]
        rates = [turn["restaurant"] for turn in result["turns"][name]]
        peer = medians.get(f"stock {precision}", stock)
        return [
            f"{min(rates):.0f} to {max(rates):.0f}",
            f"{median['restaurant'] / peer['restaurant']:.1f}×",
            f"{median['restaurant'] / medians[f'limit {precision}']['restaurant']:.0%}",
            f"{median['on_a_list']:.0f}" if "on_a_list" in median else "",
            *(f"{median['start_up_seconds']:.1f} s", f"{median['latency_ms']:.0f} ms", f"{median['peak_mib']:.0f} MiB"),
        ]

    table(["Targets a second", *result["workloads"]], [[name, *speeds(median)] for name, median in medians.items()])
    table(
        ["On restaurant", "Range", "Against stock", "Of the limit", "On a list", "Start-up", "One text", "Peak memory"],
        [[name, *details(name, median)] for name, median in medians.items() if not name.startswith("limit")],
    )
    print(f"\nStock batch sizes: {result['batch_sizes']}\n{result['hardware']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", help="A trained TD-BERT.")
    parser.add_argument("--encoder", help="What the peers load. By default the one that the checkpoint started from.")
    parser.add_argument("--setfit_python", help="The Python of a venv with setfit[absa] and spaCy's en_core_web_sm.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="restaurant always runs.")
    parser.add_argument("--whole", action="store_true", help="Use every test text of every corpus.")
    parser.add_argument("--only_bf16", action="store_true", help="Leave out fp32 and int8, which take the most time.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", type=new_file, help="A new JSON file for every figure.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = measure(args, Path(folder))
    if args.output:
        write_json(args.output, result)
    print_tables(result)


if __name__ == "__main__":
    main()
