"""The output folder: the tables, and the scratch folders by which processes share the runs."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from tdbert.files.outputs import check_folder, locked, replacing
from tdbert.files.terminal import logger
from tdbert.files.writing_csv import write_csv
from tdbert.model_cards.card_files import RUN_FILE
from tdbert.options import option
from tdbert.research.baselines.method import Task
from tdbert.training.resuming import list_checkpoints

from .plot import write_plot
from .run_files import read_runs
from .tables import TABLES, make_sections
from .writing import TITLE, render_markdown, table_rows

PAGE_FILE = "tables.md"
PLOT_FILE = "accuracy.png"
WORK_FOLDER = "work"
_CSV_FILES = {table: f"table{table.number}.csv" for table in TABLES}


def prepare(folder: Path) -> None:
    """Refuse a folder in which the tables would replace somebody's own files, or whose runs cannot be read."""
    check_folder(folder)
    page = folder / PAGE_FILE
    if not (page.is_file() and page.read_bytes().startswith(TITLE.encode())):
        for name in (PAGE_FILE, PLOT_FILE, *_CSV_FILES.values()):
            if (folder / name).exists():
                raise FileExistsError(
                    f"{folder / name} would be replaced, and may be your own. "
                    f"Move it, or choose another {option('output_dir')}."
                )
    read_runs(folder)
    (folder / WORK_FOLDER).mkdir(parents=True, exist_ok=True)
    if not any((folder / WORK_FOLDER).iterdir()):  # Otherwise it may be the user's, with files that git should see.
        (folder / WORK_FOLDER / ".gitignore").write_text("*\n", encoding="utf-8")


def remove_scratch(scratch: Path, *, keep_model: bool, keep_progress: bool = False) -> None:
    """Remove a run's scratch folder, unless it has a trained model or a mid-training checkpoint that is to be kept."""
    if (keep_model and (scratch / RUN_FILE).exists()) or (keep_progress and list_checkpoints(scratch, resumable=True)):
        return
    if scratch.exists():
        shutil.rmtree(scratch)


def write_tables(folder: Path, tasks: Mapping[str, Task]) -> None:
    """Write the page, the CSV files and the plot, from every run in the folder."""
    with locked(folder / WORK_FOLDER / ".tables.lock", wait=True):
        sections = make_sections(read_runs(folder), tasks)
        _write_page(folder, render_markdown(sections, None))  # First, because it marks the other files as ours.
        for table, name in _CSV_FILES.items():
            with replacing(folder / name) as part:
                write_csv(part, table_rows(section for section in sections if section.table == table), line_end="\n")
        try:
            with replacing(folder / PLOT_FILE) as part:
                write_plot(sections, part)
        except ImportError as error:
            logger.warning("%s was not drawn. %s", PLOT_FILE, error)
        else:
            _write_page(folder, render_markdown(sections, PLOT_FILE))


def _write_page(folder: Path, page: str) -> None:
    with replacing(folder / PAGE_FILE) as part:
        part.write_text(page, encoding="utf-8")
