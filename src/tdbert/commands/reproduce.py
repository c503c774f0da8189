"""Methods by corpora by seeds, from the flags to the tables."""

import gc
import logging
import time
from pathlib import Path

from tdbert.research.baselines.catalogue import METHODS
from tdbert.research.baselines.settings import Setup
from tdbert.research.baselines.task import PAPER_TASKS, TASKS, Task
from tdbert.research.reproduction import output_folder
from tdbert.research.reproduction.choices import Names, PathLike, check_encoder, choose, make_setup
from tdbert.research.reproduction.estimate import describe_estimate
from tdbert.research.reproduction.run_files import Run, RunFile, read_runs

logger = logging.getLogger(__name__)


class FailedRunsError(RuntimeError):
    """Some runs failed. The others are finished, and the tables are written."""


def reproduce(
    output_dir: PathLike,
    *,
    methods: Names = tuple(METHODS),
    corpora: Names = PAPER_TASKS,
    seeds: int = 10,
    preset: str = "paper",
    model_name_or_path: PathLike | None = None,
    word_vectors: PathLike | None = None,
    num_train_epochs: float | None = None,
    dry_run: bool = False,
) -> list[RunFile]:
    """Do the runs that `output_dir` lacks, and write the paper's Tables 4 to 7 from all that it then holds.

    Args:
        output_dir: The folder for the runs' files and the tables. Several processes may share it.
        methods: Names such as "td-bert" or "ram". By default, all.
        corpora: Built-in corpora, with "-4way" after the name to make conflict a class. By default, the paper's five.
        seeds: How many seeds, counted from 1.
        preset: The recipe of the methods that fine-tune the encoder, "paper" or "default".
        model_name_or_path: The encoder, BERT-base by default.
        word_vectors: A text file in GloVe's format. Without one, words get vectors from the encoder's embedding table.
        num_train_epochs: Epochs, in place of each recipe's own.
        dry_run: Whether only to estimate the time and write the tables.

    Returns:
        What the file of each run in `output_dir` holds.

    Raises:
        RuntimeError: At the end, if any run failed. The next call tries those again.
    """
    folder = Path(output_dir).expanduser()
    chosen = [METHODS[key] for key in choose("methods", methods, METHODS)]
    names = choose("corpora", corpora, TASKS)
    if not isinstance(seeds, int) or seeds < 1:
        raise ValueError(f"--seeds is {seeds}. Make it the number of seeds, 1 or more.")
    setup = make_setup(model_name_or_path, preset, word_vectors, num_train_epochs)
    tasks = {name: Task(name) for name in TASKS}
    # Seed by seed, so that a job that is stopped early has filled as many cells as it could.
    runs = [
        Run(method, tasks[name], seed, method.settings(setup))
        for seed in range(1, seeds + 1)
        for name in names
        for method in chosen
    ]
    waiting = [run for run in runs if not run.is_finished(folder)]
    if any("encoder" in run.settings.values for run in waiting):
        check_encoder(setup.encoder)
    output_folder.prepare(folder)
    print(f"Runs: {len(runs) - len(waiting)} finished, {len(waiting)} to do.", flush=True)
    if waiting:
        print(describe_estimate(waiting, setup), flush=True)

    failed = []
    try:
        for number, run in enumerate([] if dry_run else waiting, 1):
            print(f"\nRun {number} of {len(waiting)}: {run.name}", flush=True)
            if not _attempt(run, setup, folder):
                failed.append(run.name)
            gc.collect()  # A finished trainer still holds its model and optimizer.
    finally:
        output_folder.write_tables(folder, tasks)
        print(f"The tables are in {folder / output_folder.PAGE_FILE}")
    if failed:
        raise FailedRunsError(
            f"{len(failed)} of {len(waiting)} runs failed, first {failed[0]}. The causes are above. "
            "The same command tries them again."
        )
    return read_runs(folder)


def _attempt(run: Run, setup: Setup, folder: Path) -> bool:
    """Do a run unless another process has, and tell whether all is well."""
    with output_folder.claim(folder, run.name) as scratch:
        if scratch is None or run.is_finished(folder):
            print("Another process has taken it.")
            return True
        output_folder.remove_scratch(scratch, keep_checkpoint=True)  # What a killed process left.
        started = time.monotonic()
        try:
            outcome = run.method.run(run.task, setup, run.seed, scratch)
            metrics = run.save(folder, outcome, time.monotonic() - started)["metrics"]
        except Exception as error:
            is_expected = isinstance(error, ValueError | OSError | ImportError)
            logger.error("%s failed: %s", run.name, error, exc_info=not is_expected)
            run.save_failure(folder, error)
            return False
        finally:
            output_folder.remove_scratch(scratch, keep_checkpoint=not run.is_finished(folder))
        print(f"Accuracy {metrics['accuracy']:.2%}, macro-F1 {metrics['macro_f1']:.2%}", flush=True)
        return True
