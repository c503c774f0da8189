"""Datasets on the Hub, or in a folder laid out like one: finding their files, and recognising an exported corpus."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path

import datasets
import pyarrow.parquet
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from tdbert.dataset_scripts.corpora import CORPORA, describe_unknown_corpus
from tdbert.files.quoting import first_line
from tdbert.options import OptionError, option

_KEY = b"tdbert"


def find_dataset_files(name: str, config: str | None, wanted: Callable[[str], bool]) -> dict[str, dict[str, Path]]:
    """Return the files of each wanted split, as {split: {display name: local path}}, downloading them if need be.

    `datasets` only finds and fetches the files. Its CSV loader would turn "NA" into a null and shift the columns of
    a malformed row, so they are read like any other file of the user's.
    """
    folder = Path(name).expanduser()
    is_local = folder.is_dir()
    if folder.is_file():
        cure = f"Give it as {option('train_file')} or {option('test_file')}."
        raise OptionError("dataset_name", f"{name} is a file, not a dataset. {cure}")
    if not (is_local or _is_hub_id(name)):
        if "/" in name or "\\" in name:
            raise FileNotFoundError(f"There is no folder {name}, and a Hub dataset is named like owner/name.")
        others = "A folder or a Hub dataset (owner/name) works too."
        raise OptionError("dataset_name", f"{describe_unknown_corpus(name)} {others}")
    # A bare folder name such as "csv" would name one of the library's own loaders.
    source = str(folder.resolve()) if is_local else name
    try:
        config = _default_config(name, source) if config is None else config
        splits = datasets.load_dataset_builder(source, config).config.data_files
        downloader = datasets.DownloadManager(download_config=datasets.DownloadConfig(disable_tqdm=True))
        return {
            str(split): {_display_name(name, source, file): Path(downloader.download(file)) for file in files}
            for split, files in splits.items()
            if wanted(str(split))
        }
    except (OSError, RuntimeError) as error:
        cure = (
            "It needs files named after their splits, such as train.parquet, or a README.md that lists `configs`."
            if is_local
            else "Nor is it a folder here. Check the name and the network; if it is private, run `hf auth login`."
        )
        raise OSError(f"The dataset {name} could not be loaded ({first_line(error)}). {cure}") from None


def _is_hub_id(name: str) -> bool:
    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return "/" in name and not name.startswith(".")


def _default_config(name: str, source: str) -> str | None:
    configs = datasets.get_dataset_config_names(source)
    default = datasets.get_dataset_default_config_name(source)
    if default is None and len(configs) > 1:
        cure = f"Choose with {option('dataset_config_name')}: {', '.join(configs)}."
        raise OptionError("dataset_config_name", f"{name} holds several datasets. {cure}")
    return default


def _display_name(name: str, source: str, file: str) -> str:
    # A file on the Hub is hf://datasets/owner/name@revision/path.
    inside = file.partition(source)[2].partition("/")[2]
    return f"{name.rstrip('/')}/{inside}" if inside else file


def mark_table(table: pyarrow.Table, corpus: str, split: str) -> pyarrow.Table:
    """Return an Arrow table whose metadata says that its rows are this split of a built-in corpus."""
    return table.replace_schema_metadata({**(table.schema.metadata or {}), _KEY: _mark(table, corpus, split)})


def find_exported_corpus(files: Mapping[str, Mapping[str, Path]]) -> str:
    """Return the corpus that each split's files hold, or "" unless all are just as they were exported."""
    if any(len(paths) > 1 for paths in files.values()):
        return ""
    corpora = {_corpus(path, split) for split, paths in files.items() for path in paths.values()}
    return corpora.pop() if len(corpora) == 1 else ""


def _corpus(path: Path, split: str) -> str:
    if path.suffix != ".parquet":
        return ""
    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        mark = (file.schema_arrow.metadata or {}).get(_KEY, b"")
        corpus = mark.decode(errors="replace").partition(" ")[0]
        # Metadata survives filtering and editing, so the hash of the rows is checked too.
        return corpus if corpus in CORPORA and mark == _mark(file.read(), corpus, split) else ""


def _mark(table: pyarrow.Table, corpus: str, split: str) -> bytes:
    rows = json.dumps(table.to_pylist(), default=str).encode()
    return f"{corpus} {split} {hashlib.sha256(rows).hexdigest()}".encode()
