"""Time every interface with its default flags, in this install and in another, taking turns.

    python benchmarks/interfaces.py reviews.csv --text_column Review --against old-venv/bin/python --output times.json

It needs Linux, the extra `demo`, and a machine that is doing nothing else. See docs/speed.md for the method.
"""

import argparse
import csv
import json
import os
import random
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

# The seconds of each thing that was timed, and the peak MiB of a whole process.
Figures = dict[str, float]

MODEL = "tdbert:fast"
CHECKED = Path(__file__).resolve().parents[1] / "examples" / "airline_checked.csv"
# What the `tdbert` script does. `python -m tdbert` would import the package before the command line does.
COMMAND = "from tdbert_cli import main; main()"
PIPELINE = """
import json, statistics, sys, time
started = time.perf_counter()
import tdbert
classify, texts = tdbert.pipeline(), json.loads(open(sys.argv[1], "rb").read())
classify(texts.pop())
figures = {"load": time.perf_counter() - started}
def seconds(inputs):
    started = time.perf_counter()
    classify(inputs)
    return time.perf_counter() - started
print(json.dumps(figures | {"one text": statistics.median(map(seconds, texts[:50])), "list": seconds(texts)}))
"""
MACHINE = """
import json, torch
from tdbert.runtime.devices import describe_hardware, describe_versions
print(json.dumps({"hardware": describe_hardware(torch.device("cpu"), 1), "versions": describe_versions()}))
"""
API_CALLS, DEMO_SECONDS = 50, 300


class Reviews:
    """The distinct reviews of a file, in a seeded order. If it has too few, pairs are joined to make more."""

    def __init__(self, path: Path, text_column: str, rating_column: str | None) -> None:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            rows = [row for row in csv.DictReader(stream) if row[text_column].strip()]
        self.ratings = {row[text_column]: row[rating_column] if rating_column else None for row in rows}
        self.flags = ["--rating_column", "rating"] if rating_column else []

    def take(self, count: int) -> list[tuple[str, str | None]]:
        rows, rng = list(self.ratings.items()), random.Random(0)
        if count <= len(rows):
            return rng.sample(rows, count)
        pairs = (divmod(number, len(rows)) for number in rng.sample(range(len(rows) ** 2), count))
        return [(f"{rows[first][0]} {rows[second][0]}", rows[first][1]) for first, second in pairs]

    def write(self, count: int, folder: Path) -> Path:
        path = folder / f"reviews-{count}.csv"
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([("text", "rating"), *self.take(count)])
        return path


class Install:
    """One installation of tdbert. Each interface runs in a new process, and writes under `folder`."""

    def __init__(self, python: list[str], folder: Path, reviews: Reviews) -> None:
        self.python, self.folder, self.reviews = python, folder, reviews
        folder.mkdir()

    def report(self, count: int, **variables: str) -> Figures:
        """Time a report on raw reviews, with no cached predictions or embeddings."""
        folder = self._empty_folder(f"report-{count}")
        flags = ["--output", folder / "report.html", *self.reviews.flags]
        variables["TDBERT_VECTOR_CACHE"] = str(folder / "vectors")
        return self._command("report", self.reviews.write(count, self.folder), *flags, **variables)

    def first_report(self, count: int) -> Figures:
        """Time a report as on first use, except that the encoders are already downloaded."""
        return self.report(count, HF_ASSETS_CACHE=str(self._empty_folder("assets")))

    def second_report(self, count: int) -> Figures:
        """Time a report that reuses an earlier one's predictions and embeddings."""
        predictions = self._predictions(count)
        flags = ["--output", self._empty_folder("second") / "report.html", *self.reviews.flags]
        return self._command("report", predictions, *flags, TDBERT_VECTOR_CACHE=str(predictions.with_name("vectors")))

    def predict(self, count: int) -> Figures:
        output = self._empty_folder("predict") / "predictions.jsonl"
        return self._command("predict", MODEL, self.reviews.write(count, self.folder), "--output", output)

    def pick(self, count: int) -> Figures:
        return self._command("pick", self._predictions(count), "--output", self._empty_folder("pick") / "to_check.xlsx")

    def evaluate(self, corpus: str) -> Figures:
        return self._command("evaluate", MODEL, "--dataset_name", corpus)

    def correct(self) -> Figures:
        flags = ["--preset", "correct", "--train_file", CHECKED]
        return self._command("train", *flags, "--output_dir", self._empty_folder("correct"))

    def train(self, corpus: str, steps: int) -> Figures:
        flags = ["--dataset_name", corpus, "--max_steps", steps]
        return self._command("train", *flags, "--output_dir", self._empty_folder("train"))

    def pipeline(self, count: int) -> Figures:
        file = self.folder / "texts.json"
        file.write_text(json.dumps([text for text, _ in self.reviews.take(count + 1)]), encoding="utf-8")
        return self.run_script(PIPELINE, file)

    def demo(self) -> Figures:
        """Time the start until the first answer, and then a call with one text."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        first, *texts = (text for text, _ in self.reviews.take(API_CALLS + 1))
        started = time.perf_counter()
        with self._start(COMMAND, "demo", "--port", port) as server:
            try:
                while not _is_listening(port):
                    if server.poll() is not None or time.perf_counter() - started > DEMO_SECONDS:
                        raise self._failure()
                    time.sleep(0.1)
                _call_api(port, first)
                start = time.perf_counter() - started
                return {"start": start, "one text": statistics.median(_call_api(port, text) for text in texts)}
            finally:
                server.terminate()

    def run_script(self, script: str, *arguments: object) -> dict:
        """Run a script, and give the JSON that it prints last."""
        if self._start(script, *arguments).wait():
            raise self._failure()
        return json.loads((self.folder / "out.log").read_bytes().splitlines()[-1])

    def _predictions(self, count: int) -> Path:
        path = self.folder / f"report-{count}" / "report.predictions.jsonl"
        if not path.exists():
            self.report(count)
        return path

    def _command(self, *arguments: object, **variables: str) -> Figures:
        started = time.perf_counter()
        process = self._start(COMMAND, *arguments, **variables)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise self._failure()
        return {"seconds": time.perf_counter() - started, "MiB": usage.ru_maxrss / 1024}

    def _start(self, script: str, *arguments: object, **variables: str) -> subprocess.Popen:
        command = [*self.python, "-P", "-c", script, *map(str, arguments)]
        with (self.folder / "out.log").open("wb") as out, (self.folder / "errors.log").open("wb") as errors:
            return subprocess.Popen(command, env=os.environ | variables, stdout=out, stderr=errors)

    def _failure(self) -> ChildProcessError:
        return ChildProcessError((self.folder / "errors.log").read_text(errors="replace")[-2000:])

    def _empty_folder(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _call_api(port: int, text: str) -> float:
    address, body = f"http://127.0.0.1:{port}/gradio_api/run/predict", json.dumps({"data": [text]}).encode()
    request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    started = time.perf_counter()
    with direct.open(request, timeout=DEMO_SECONDS) as reply:
        reply.read()
    return time.perf_counter() - started


class Job(NamedTuple):
    interface: str
    size: str
    run: Callable[[Install], Figures]
    turns: int


INTERFACES = (
    *("small_report", "first_report", "report", "second_report", "predict", "pick"),
    *("pipeline", "demo", "evaluate", "correct", "train"),
)


def list_jobs(args: argparse.Namespace) -> Iterator[Job]:
    quick, slow, few = args.turns, args.slow_turns, f"{args.few} reviews"
    yield Job("small_report", few, partial(Install.report, count=args.few), quick)
    yield Job("first_report", few, partial(Install.first_report, count=args.few), slow)
    for count in args.reviews:
        for name in ("report", "second_report", "predict", "pick"):
            yield Job(name, f"{count:,} reviews", partial(getattr(Install, name), count=count), slow)
    yield Job("pipeline", f"{args.listed:,} reviews", partial(Install.pipeline, count=args.listed), slow)
    yield Job("demo", f"{API_CALLS} calls", Install.demo, slow)
    yield Job("evaluate", args.corpus, partial(Install.evaluate, corpus=args.corpus), slow)
    yield Job("correct", CHECKED.name, Install.correct, slow)
    train = partial(Install.train, corpus=args.corpus, steps=args.steps)
    yield Job("train", f"{args.corpus}, {args.steps} steps", train, slow)


def take_turns(job: Job, installs: dict[str, Install]) -> dict[str, dict[str, list[float]]]:
    """Return each measure's figures by install, and print their medians. The installs alternate in going first."""
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in installs})
    for turn in range(job.turns):
        order = reversed(installs) if turn % 2 else installs
        for name in order:
            for measure, value in job.run(installs[name]).items():
                figures[measure][name].append(value)
    for measure, by_install in figures.items():
        medians = [statistics.median(values) for values in by_install.values()]
        cells = [f"{name} {median:9.3f}" for name, median in zip(installs, medians, strict=True)]
        cells += [f"other / this {other / medians[0]:5.2f}" for other in medians[1:]]
        print(f"{job.interface:14}{job.size:21}{measure:10}", "   ".join(cells), flush=True)
    return figures


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("file", type=Path, help="A CSV file of English reviews that nothing was tuned on.")
    add("--text_column", default="text")
    add("--rating_column", help="Give the reports these ratings too.")
    add("--against", type=shlex.split, help="The Python of another install, or a command that ends in one.")
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES, metavar="NAME", help="Any of %(choices)s.")
    add("--few", type=int, default=30, help="Reviews in small_report and first_report.")
    add("--reviews", type=int, nargs="+", default=[4000], help="Sizes of report, second_report, predict and pick.")
    add("--listed", type=int, default=200, help="Reviews in the pipeline's list.")
    add("--corpus", default="laptop", help="The corpus for evaluate and train.")
    add("--steps", type=int, default=10, help="Training steps in train.")
    add("--turns", type=int, default=3, help="Timed runs of small_report.")
    add("--slow_turns", type=int, default=1, help="Timed runs of each other interface.")
    add("--output", type=Path, help="A new JSON file for every figure. It is saved after each interface.")
    args = parser.parse_args()
    if args.output and args.output.exists():
        parser.error(f"{args.output} already exists.")
    return args


def main() -> int:
    args = parse_arguments()
    reviews = Reviews(args.file, args.text_column, args.rating_column)
    pythons = {"this": [sys.executable]} | ({"other": args.against} if args.against else {})
    has_failed = False
    with tempfile.TemporaryDirectory() as scratch:
        installs = {name: Install(python, Path(scratch, name), reviews) for name, python in pythons.items()}
        for install in installs.values():
            install.report(args.few)  # It downloads and builds what later runs find in the caches.
        results = {"file": args.file.name, **installs["this"].run_script(MACHINE), "interfaces": {}}
        print(results["hardware"], flush=True)
        for job in (job for job in list_jobs(args) if job.interface in args.interfaces):
            try:
                results["interfaces"][f"{job.interface}: {job.size}"] = take_turns(job, installs)
            except OSError as error:  # Go on to time the other interfaces.
                print(f"{job.interface} failed:\n{error}", file=sys.stderr)
                has_failed = True
            if args.output:
                args.output.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
