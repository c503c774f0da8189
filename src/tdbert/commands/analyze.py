"""`tdbert analyze`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from tdbert.data.read_options import ReadOptions
from tdbert.extras import require_extra
from tdbert.files.outputs import claim_folder
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger
from tdbert.research.analysis.observing import Observer
from tdbert.research.analysis.sample import load_sample
from tdbert.runtime.devices import choose_device, describe_hardware, describe_versions
from tdbert.runtime.loading import find_model

from .flags import COUNT, REPEATED, SEED, public


@public
def analyze(
    model: PathLike,
    *,
    output_dir: PathLike,
    compare: PathLike | None = None,
    dataset_name: Annotated[str | Sequence[str] | None, REPEATED] = None,
    dataset_config_name: str | None = None,
    train_file: Annotated[PathLike | Sequence[PathLike] | None, REPEATED] = None,
    test_file: Annotated[PathLike | Sequence[PathLike] | None, REPEATED] = None,
    max_characters: Annotated[int, COUNT] = 200_000,
    seed: Annotated[int, SEED] = 42,
    batch_size: Annotated[int | None, COUNT] = None,
    device: str | None = None,
    overwrite: bool = False,
    **read_options: Annotated[Any, ReadOptions],
) -> dict[str, Any]:
    """Look inside a frozen encoder, and write a page with its figures.

    Args:
        model: The folder or Hub id of an encoder or a checkpoint.
        output_dir: The folder for `index.html`, `analysis.json` and `figures/`.
        compare: Another model, to compare with the first.
        dataset_name: One or more corpora, Hub dataset ids or exported folders. By default laptop and restaurant.
        dataset_config_name: Which config of a Hub dataset or an exported folder.
        train_file: Labelled files, each a domain. On the command line, repeat the flag.
        test_file: A labelled file for each training file. By default, a share of each is held out.
        max_characters: Texts are sampled from each split until they have this many characters.
        seed: The seed for that sample, the probes and t-SNE.
        batch_size: The most rows that go through the encoder at once.
        device: Where to run, such as cpu or cuda:1. By default, the first GPU if there is one.
        overwrite: Replace an earlier analysis in the folder.
        **read_options: How to read the files, such as `text_column`.

    Returns:
        What `analysis.json` holds.
    """
    require_extra("analysis", "matplotlib")
    from tdbert.research.analysis.model_analysis import analyse_model
    from tdbert.research.analysis.output import earlier_analysis, write_analysis

    options, folder = ReadOptions(**read_options), Path(output_dir).expanduser()
    with claim_folder(folder, overwrite=overwrite, holds=earlier_analysis) as output:
        sources = [find_model(name, "encoder", "checkpoint") for name in (model, compare) if name is not None]
        for source in sources:
            source.tokenizer()  # So that the second model does not fail after the first is done.
        names = filter(None, (name.strip() for name in ",".join(_listed(dataset_name)).split(",")))
        sample = load_sample(
            list(dict.fromkeys(names)),
            dataset_config_name,
            _listed(train_file),
            _listed(test_file),
            options,
            max_characters=max_characters,
            seed=seed,
        )
        for note in sample.notes:
            logger.warning(f"Note: {note}")

        chosen_device = choose_device(device, "fp32", is_export=False)
        results = []
        are_distinct = len({source.name for source in sources}) == len(sources)
        for number, source in enumerate(sources, 1):
            name = source.name if are_distinct else f"{source.name} ({number})"
            logger.info("Analysing %s on %s training and %s test texts.", name, *map(len, sample.splits.values()))
            results.append(analyse_model(name, Observer(source, chosen_device, batch_size), sample, seed))
        facts = {
            "seed": seed,
            "data": sample.describe(),
            "notes": sample.notes,
            "versions": describe_versions("scikit-learn"),
            "hardware": describe_hardware(chosen_device, 1),
        }
        return write_analysis(output, results, facts)


def _listed(value: PathLike | Sequence[PathLike] | None) -> list[str]:
    return [os.fspath(value)] if isinstance(value, str | os.PathLike) else [os.fspath(path) for path in value or ()]
