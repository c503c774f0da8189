"""`tdbert reproduce`."""

import gc
import math
import os
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated

from tdbert.files.outputs import locked
from tdbert.files.quoting import did_you_mean
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger, summary
from tdbert.options import OptionError, option
from tdbert.research.baselines.catalogue import METHODS
from tdbert.research.baselines.method import PAPER_TASKS, TASKS, Outcome, Setup, Task
from tdbert.research.baselines.word_vectors import check_glove
from tdbert.research.reproduction import FailedRunsError, output_folder
from tdbert.research.reproduction.estimate import describe_estimate
from tdbert.research.reproduction.run_files import PlannedRun, RunFile, read_runs
from tdbert.runtime.loading import find_model
from tdbert.training.recipes import get_preset
from tdbert.training.resuming import CannotResumeError, remove_checkpoints

from .flags import Flag, public

Names = str | Iterable[str]
# The recipes that mean the same for every method.
_PRESET = Flag(choices=("paper", "default"))
_METHODS = Flag(more_help=f"They are {', '.join(METHODS)}.", nargs="+", metavar="NAME")
_CORPORA = Flag(nargs="+", metavar="NAME")
_SEEDS = Flag(valid=lambda seeds: isinstance(seeds, int) and seeds >= 1, wanted="the number of seeds, 1 or more")
_EPOCHS = Flag(valid=lambda epochs: 0 < epochs < math.inf, wanted="more than 0")


@public
def reproduce(
    output_dir: PathLike,
    *,
    methods: Annotated[Names, _METHODS] = tuple(METHODS),
    corpora: Annotated[Names, _CORPORA] = PAPER_TASKS,
    seeds: Annotated[int, _SEEDS] = 10,
    preset: Annotated[str, _PRESET] = "paper",
    model_name_or_path: PathLike | None = None,
    word_vectors: PathLike | None = None,
    num_train_epochs: Annotated[float | None, _EPOCHS] = None,
    dry_run: bool = False,
) -> list[RunFile]:
    """Do the runs that are missing from a folder, and write the paper's Tables 4 to 7 from all its finished runs.

    Args:
        output_dir: The folder for the runs' files and the tables. Several processes may share it.
        methods: The methods to run, by default all.
        corpora: Built-in corpora, with -4way after the name to make conflict a class. By default, the paper's five.
        seeds: How many seeds, counted from 1.
        preset: The recipe of the methods that fine-tune the encoder.
        model_name_or_path: The encoder, BERT-base by default.
        word_vectors: A text file in GloVe's format. Without one, words get vectors from the encoder's embedding table.
        num_train_epochs: Epochs, in place of each recipe's own.
        dry_run: Only estimate the time, and write the tables of the finished runs.

    Returns:
        What the file of each run in `output_dir` holds.

    Raises:
        RuntimeError: At the end, if any run failed. The next call tries those again.
    """
    folder = Path(output_dir).expanduser()
    chosen = [METHODS[key] for key in _choose("methods", methods, METHODS)]
    names = _choose("corpora", corpora, TASKS)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        cure = f"Start it once for each device, with the same {option('output_dir')}."
        raise ValueError(f"`reproduce` takes no launcher. {cure}")
    vectors = None if word_vectors is None else Path(word_vectors).expanduser()
    if vectors:
        check_glove(vectors)
    encoder = os.path.expanduser(model_name_or_path or get_preset(preset).model_name_or_path)
    setup = Setup(encoder, preset, vectors, num_train_epochs)
    tasks = {name: Task(name) for name in TASKS}
    # Seed by seed, so that a job that is stopped early has filled as many cells as it could.
    runs = [
        PlannedRun(method, tasks[name], seed, method.settings(setup))
        for seed in range(1, seeds + 1)
        for name in names
        for method in chosen
    ]
    waiting = [run for run in runs if not run.is_finished(folder)]
    if any("encoder" in run.settings.values for run in waiting):
        find_model(setup.encoder, "encoder")
    output_folder.prepare(folder)
    summary.info(f"Runs: {len(runs) - len(waiting)} finished, {len(waiting)} to do.")
    if waiting:
        summary.info(describe_estimate(waiting, setup))

    failed = []
    try:
        for number, run in enumerate([] if dry_run else waiting, 1):
            summary.info(f"\nRun {number} of {len(waiting)}: {run.name}")
            if not _attempt(run, setup, folder):
                failed.append(run.name)
            gc.collect()  # A finished trainer still holds its model and optimizer.
    finally:
        output_folder.write_tables(folder, tasks)
        summary.info(f"The tables are in {folder / output_folder.PAGE_FILE}")
    if failed:
        raise FailedRunsError(
            f"{len(failed)} of {len(waiting)} runs failed, first {failed[0]}. The causes are above. "
            "The same command tries them again."
        )
    return read_runs(folder)


def _choose(option_name: str, chosen: Names, known: Collection[str]) -> list[str]:
    """Return each name once. Names may also be joined by commas, and have any letter case."""
    names = " ".join([chosen] if isinstance(chosen, str) else chosen).lower().replace(",", " ").split()
    for name in names or [""]:  # An empty choice is refused too.
        if name not in known:
            cure = f"{did_you_mean(name, known)} Choose from: {', '.join(known)}."
            raise OptionError(option_name, f"{option(option_name)} cannot be {name!r}.{cure}")
    return list(dict.fromkeys(names))


def _attempt(run: PlannedRun, setup: Setup, folder: Path) -> bool:
    """Do a run, unless another process has taken it. Return `False` if it failed."""
    scratch = folder / output_folder.WORK_FOLDER / run.name
    with locked(scratch.with_name(f".{run.name}.lock")) as is_ours:
        if not is_ours or run.is_finished(folder):
            summary.info("Another process has taken it.")
            return True
        output_folder.remove_scratch(scratch, keep_model=True, keep_progress=True)  # What a killed process left.
        started = time.monotonic()
        try:
            outcome = _resume_or_start(run, setup, scratch)
            metrics = run.save(folder, outcome, time.monotonic() - started)
        except Exception as error:
            is_expected = isinstance(error, ValueError | OSError | ImportError)
            logger.error("%s failed: %s", run.name, error, exc_info=not is_expected)
            run.save_failure(folder, error)
            output_folder.remove_scratch(scratch, keep_model=True)  # Its checkpoint may be the cause.
            return False
        output_folder.remove_scratch(scratch, keep_model=False)
        summary.info(f"Accuracy {metrics['accuracy']:.2%}, macro-F1 {metrics['macro_f1']:.2%}")
        return True


def _resume_or_start(run: PlannedRun, setup: Setup, scratch: Path) -> Outcome:
    try:
        return run.method.run(run.task, setup, run.seed, scratch)
    except CannotResumeError:
        summary.info("Its checkpoint is damaged, or was trained in another precision: starting again.")
        remove_checkpoints(scratch)
    return run.method.run(run.task, setup, run.seed, scratch)
