"""`tdbert analyze`, from its flags to its files."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tdbert.data.options import ReadOptions
from tdbert.extras import require_extra
from tdbert.research.analysis.layout import FIGURES_FOLDER, FORMAT_VERSION, PAGE_FILE, RESULT_FILE
from tdbert.research.analysis.observing import Observer
from tdbert.research.analysis.sample import PathLike, load_sample
from tdbert.runtime.devices import choose_device
from tdbert.runtime.hardware import describe_hardware, describe_versions
from tdbert.runtime.identity import name_model
from tdbert.runtime.loading import load_config, load_tokenizer
from tdbert.runtime.onnx.layout import is_export

logger = logging.getLogger(__name__)


def analyze(
    model: PathLike,
    *,
    output_dir: PathLike,
    compare: PathLike | None = None,
    dataset_name: str | Sequence[str] | None = None,
    dataset_config_name: str | None = None,
    train_file: PathLike | Sequence[PathLike] | None = None,
    test_file: PathLike | Sequence[PathLike] | None = None,
    max_characters: int = 200_000,
    seed: int = 42,
    batch_size: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    **read_options: Any,
) -> dict[str, Any]:
    """Look inside a frozen encoder, write a page with its figures, and give what `analysis.json` holds.

    Args:
        model: The folder or Hub id of an encoder or a checkpoint.
        output_dir: The folder for `index.html`, `analysis.json` and `figures/`.
        compare: Another model, to set beside the first.
        dataset_name: One or more corpora, Hub dataset ids or exported folders. By default laptop and restaurant.
        dataset_config_name: Which config of a Hub dataset or an exported folder.
        train_file: One or more labelled files, each a domain.
        test_file: A labelled file for each `train_file`. Without, a share of each is held out.
        max_characters: Texts are drawn from each split until they have this many characters.
        seed: For that draw, the probes and t-SNE.
        batch_size: The most rows that go through the encoder at once.
        device: Where to run, such as "cpu" or "cuda:1". By default, the first GPU if there is one.
        overwrite: Whether an earlier analysis in `output_dir` may be replaced.
        **read_options: How to read the files, such as `text_column`.
    """
    require_extra("analysis", "sklearn", "matplotlib")
    from tdbert.research.analysis.findings import analyse_model
    from tdbert.research.analysis.output import format_summary, write_analysis

    options, folder = ReadOptions(**read_options), Path(output_dir).expanduser()
    _check_folder(folder, overwrite)
    if max_characters < 1:
        raise ValueError(f"--max_characters is {max_characters}. Make it 1 or more.")
    if not 0 <= seed < 2**32:
        raise ValueError(f"--seed is {seed}. Make it 0 or more, and less than 2**32.")
    sources = [os.path.expanduser(each) for each in (model, compare) if each is not None]
    for source in sources:
        if is_export(load_config(source)):
            raise ValueError(
                f"{source} is an ONNX export, which shows no attention. Give the checkpoint it was made from."
            )
        load_tokenizer(source)  # So that the second model does not fail after the first is done.
    names = list(
        dict.fromkeys(filter(None, (name.strip() for each in _listed(dataset_name) for name in each.split(","))))
    )
    files = _listed(train_file), _listed(test_file)
    sample = load_sample(names, dataset_config_name, *files, options, max_characters=max_characters, seed=seed)
    for note in sample.notes:
        logger.warning("Note: %s", note)

    folder.mkdir(parents=True, exist_ok=True)
    chosen_device = choose_device(device, "fp32", is_export=False)
    results = []
    for source, name in zip(sources, _distinct_names(sources), strict=True):
        logger.info("Analysing %s on %s training and %s test texts.", name, *map(len, sample.splits.values()))
        results.append({"model": name, **analyse_model(Observer(source, chosen_device, batch_size), sample, seed)})
    analysis = {
        "format_version": FORMAT_VERSION,
        **results[0],
        "compared": results[1] if compare is not None else None,
        "seed": seed,
        "data": sample.describe(),
        "notes": sample.notes,
        "versions": describe_versions("scikit-learn"),
        "hardware": describe_hardware(chosen_device, 1),
    }
    write_analysis(folder, analysis)
    print(f"\n{format_summary(analysis)}\n\nOpen {folder / PAGE_FILE} in a browser.")
    return analysis


def _listed(value: Any) -> list[str]:
    values: Any = [value] if isinstance(value, str | os.PathLike) else value or ()
    return [os.fspath(each) for each in values]


def _distinct_names(sources: list[str]) -> list[str]:
    names = list(map(name_model, sources))
    return names if len(set(names)) == len(names) else [f"{name} ({n})" for n, name in enumerate(names, 1)]


def _check_folder(folder: Path, overwrite: bool) -> None:
    for path in (folder, folder / FIGURES_FOLDER):
        if path.exists() and not path.is_dir():
            raise FileExistsError(f"{path} is a file, where a folder is needed. Choose another --output_dir.")
    for name in (RESULT_FILE, PAGE_FILE, FIGURES_FOLDER):
        if (folder / name).exists() and not overwrite:
            raise FileExistsError(f"{folder / name} already exists. Choose another --output_dir, or pass --overwrite.")
