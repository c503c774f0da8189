"""Judge recipes by cross-validation over all of a corpus's training texts. No test split is scored.

    python benchmarks/held_out.py run runs/held-out/default
    python benchmarks/held_out.py run runs/held-out/averaged --average_epochs 3
    python benchmarks/held_out.py compare runs/held-out/default runs/held-out/averaged

Flags that `run` does not know go to `tdbert train`. An interrupted `run` resumes. Each fold's predictions are kept, but
not its model. On a large corpus, pass `--num_train_epochs`: a fold's smaller size can change the default.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from edited_cases import make_cases
from scipy.stats import bootstrap

import tdbert
from tdbert.dataset_scripts.records import text_key
from tdbert.dataset_scripts.towe import OPINION_FOLDERS, add_opinions
from tdbert.files.outputs import write_json
from tdbert.modeling.schema import Record

CASE_COLUMNS = ["corpus", "fold", "case", "check", "text", "label"]


def assign_folds(records: list[Record], folds: int) -> list[int]:
    """Return each record's fold. Copies of a text share one, and every recipe gets the same."""
    keys = sorted({text_key(record["text"]) for record in records})
    random.Random(0).shuffle(keys)
    fold_of = {key: index % folds for index, key in enumerate(keys)}
    return [fold_of[text_key(record["text"])] for record in records]


def run_fold(result_file: Path, training: list[Record], held_out: list[Record], flags: list[str]) -> None:
    """Train on the other folds, and store the answers for this one."""
    work = result_file.with_suffix("")
    work.mkdir(parents=True, exist_ok=True)
    model, train_file, test_file = work / "model", work / "train.jsonl", work / "held-out.jsonl"
    if not (model / "run.json").exists():
        for file, records in ((train_file, training), (test_file, held_out)):
            file.write_text("".join(json.dumps(record) + "\n" for record in records))
        command = ["train", "--train_file", train_file, "--output_dir", model, "--resume_from_checkpoint", *flags]
        command += ["--test_file", test_file, "--do_predict", "false"]  # So that extra data leaves these texts out.
        subprocess.run([sys.executable, "-m", "tdbert", *command], check=True)
    cases = list(make_cases(held_out))
    inputs = [{"text": case.text, "targets": [{"start": case.start, "end": case.end}]} for case in cases]
    answers = [
        case._asdict() | {"answer": found["label"], "scores": found["scores"]}
        for case, (found,) in zip(cases, tdbert.pipeline(model, top_k=None)(inputs), strict=True)
    ]
    record = json.loads((model / "run.json").read_bytes())
    facts = {key: record[key] for key in ("encoder", "recipe", "hardware")}
    write_json(result_file, {"flags": flags, **facts, "answers": answers})
    shutil.rmtree(work)


def run(folder: Path, corpora: list[str], folds: int, seed: int, flags: list[str]) -> None:
    """Run each fold that has no answers yet. Each has a seed of its own, so that one lucky seed decides nothing."""
    for corpus in corpora:
        records = tdbert.load_corpus(corpus)["train"].to_list()
        with_opinions = add_opinions(records, corpus, "train") if corpus in OPINION_FOLDERS else records
        record_folds = assign_folds(records, folds)
        for fold in range(folds):
            result_file = folder / corpus / f"fold-{fold + 1}-of-{folds}.json"
            fold_flags = [*flags, "--seed", str(seed + fold)]
            if not result_file.exists():
                training = [record for record, n in zip(records, record_folds, strict=True) if n != fold]
                held_out = [record for record, n in zip(with_opinions, record_folds, strict=True) if n == fold]
                run_fold(result_file, training, held_out, fold_flags)
            elif json.loads(result_file.read_bytes())["flags"] != fold_flags:
                sys.exit(f"{result_file} is from a run with other flags. Choose another folder.")


def read_answers(folder: Path) -> pd.DataFrame:
    """Return a row for each case of each finished fold."""
    folds = [
        pd.DataFrame(json.loads(file.read_bytes())["answers"]).assign(corpus=file.parent.name, fold=file.stem)
        for file in sorted(folder.glob("*/fold-*.json"))
    ]
    if not folds:
        sys.exit(f"{folder} has no finished fold.")
    answers = pd.concat(folds).rename_axis("case").reset_index()
    return answers[CASE_COLUMNS].assign(right=answers.answer == answers.label)


def paired_difference(cases: pd.DataFrame) -> dict[str, float]:
    """Return both accuracies, and the gain with its 95% confidence interval.

    The bootstrap resamples whole texts, since errors on the targets of one text are correlated.
    """
    gains = cases.right_candidate.astype(int) - cases.right_baseline
    by_text = gains.groupby(cases.text).agg(["sum", "size"])
    interval = bootstrap(
        (by_text["sum"], by_text["size"]),
        lambda gain, size, axis: gain.sum(axis) / size.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=2000,
        rng=np.random.default_rng(0),
    ).confidence_interval
    shares = {"baseline": cases.right_baseline.mean(), "candidate": cases.right_candidate.mean(), "gain": gains.mean()}
    shares |= {"low": interval.low, "high": interval.high}
    return {"targets": len(cases)} | {name: round(100 * float(share), 2) for name, share in shares.items()}


def compare(baseline: Path, candidate: Path) -> pd.DataFrame:
    """Compare two recipes on the folds that both have finished: by corpus, pooled, and by kind of edit."""
    cases = read_answers(baseline).merge(read_answers(candidate), on=CASE_COLUMNS, suffixes=("_baseline", "_candidate"))
    if cases.empty:
        sys.exit(f"{baseline} and {candidate} have no fold in common.")
    plain = cases[cases.check == "plain"]
    parts = [*plain.groupby("corpus"), ("all", plain), *cases[cases.check != "plain"].groupby("check")]
    return pd.DataFrame([{"cases": name, **paired_difference(part)} for name, part in parts])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    running = commands.add_parser("run", allow_abbrev=False)
    running.add_argument("folder", type=Path, help="Where to store this recipe's predictions.")
    running.add_argument("--corpora", nargs="+", default=["laptop", "restaurant", "mams", "twitter"])
    running.add_argument("--folds", type=int, default=5)
    running.add_argument("--seed", type=int, default=1, help="The first fold's seed. Each later fold adds 1.")
    comparing = commands.add_parser("compare")
    comparing.add_argument("baseline", type=Path)
    comparing.add_argument("candidate", type=Path)
    args, train_flags = parser.parse_known_args()
    if args.command == "run":
        run(args.folder, args.corpora, args.folds, args.seed, train_flags)
    else:
        print(compare(args.baseline, args.candidate).to_string(index=False))
