"""Finding the files of a dataset on the Hub, or in a folder laid out like one."""

from collections.abc import Callable
from pathlib import Path

import datasets
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from tdbert.dataset_scripts.corpora import describe_unknown_corpus


def find_dataset_files(name: str, config: str | None, wanted: Callable[[str], bool]) -> dict[str, dict[str, Path]]:
    """Give the local files of each wanted split, by what to call them, downloading those on the Hub.

    `datasets` only finds and fetches the files. Its CSV loader would turn "NA" into a null and shift the columns of
    a malformed row, so they are read like any other file of the user's.
    """
    folder = Path(name).expanduser()
    is_local = folder.is_dir()
    if folder.is_file():
        raise ValueError(f"{name} is a file, not a dataset. Give it as --train_file or --test_file.")
    if not (is_local or _is_hub_id(name)):
        if "/" in name or "\\" in name:
            raise FileNotFoundError(f"There is no folder {name}, and a Hub dataset is named like owner/name.")
        raise ValueError(f"{describe_unknown_corpus(name)} A folder or a Hub dataset (owner/name) works too.")
    # A bare folder name such as "csv" would name one of the library's own loaders.
    source = str(folder.resolve()) if is_local else name
    try:
        if config is None:
            config = _default_config(name, source)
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
        raise OSError(f"The dataset {name} could not be loaded ({str(error).splitlines()[0]}). {cure}") from None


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
        raise ValueError(f"{name} holds several datasets. Choose with --dataset_config_name: {', '.join(configs)}.")
    return default


def _display_name(name: str, source: str, file: str) -> str:
    # A file on the Hub is hf://datasets/owner/name@revision/path.
    inside = file.partition(source)[2].partition("/")[2]
    return f"{name.rstrip('/')}/{inside}" if inside else file
