"""Writing an export, checked against its model, into a folder or into the cache of `--precision int8`."""

import json
import operator
from collections.abc import Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import torch
from transformers import PreTrainedTokenizerBase

from tdbert.extras import require_extra
from tdbert.files.outputs import write_json
from tdbert.files.tables import PathLike
from tdbert.files.terminal import logger
from tdbert.modeling.network import TargetDependentNetwork
from tdbert.modeling.pairs import IMPLIED, UNNAMED, PairColumns
from tdbert.modeling.windows import WindowEncoder
from tdbert.runtime.caches import assets_folder, make_once
from tdbert.runtime.identity import digest_model
from tdbert.runtime.tuned_pipeline import TargetSentimentPipeline

from .graphs import write_heads, write_model
from .model import FORMAT_VERSION, MODEL_FILES, VERSION_KEY, OnnxModel
from .quantising import to_int8

# An ONNX file holds at most 2 GiB.
MAX_PARAMETERS = 500_000_000
_TOLERANCE = 1e-3
_LOW_AGREEMENT = 0.97
_LOADER_NAME = "export_tdbert"
_LOADER = '''"""What `transformers` runs for this ONNX export. Importing tdbert teaches it to open one."""

try:
    from tdbert import TargetDependentConfig
except ImportError as error:
    raise ImportError(
        "This is an ONNX export, which transformers opens only where tdbert is installed with its `onnx` extra. "
        "Install that, run model.onnx in onnxruntime, or use the checkpoint that the export was made from."
    ) from error
'''


def write_export(model: TargetDependentNetwork, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Write the graphs, config and tokenizer of a float32 model that is on the CPU."""
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    if (size := model.num_parameters()) > MAX_PARAMETERS:
        raise ValueError(
            f"The model has {size:,} parameters, and the limit for ONNX and int8 is {MAX_PARAMETERS:,}. "
            "Predict with the checkpoint, in fp32 or bf16."
        )
    config = model.config
    encoder = WindowEncoder(tokenizer, config)
    example = _example(encoder, [2, 3, 7], 2)
    try:
        write_model(model, example, folder / MODEL_FILES["fp32"])
        write_heads(model, example, folder)
        # Tracing follows one example, and an encoder may branch on its input.
        others = [_example(encoder, [1], 1), _example(encoder, [4, 200], 3)]
        _compare(model, OnnxModel.load(str(folder), config, "fp32"), others)
        write_model(to_int8(model, _sample_batches(encoder)), example, folder / MODEL_FILES["int8"])
    except (torch.onnx.OnnxExporterError, AssertionError) as error:
        cause = str(error.__cause__ or error).partition("\n")[0][:200]
        raise ValueError(
            f"This {config.encoder_config.model_type} model cannot be exported to ONNX ({cause}). "
            "Predict with the checkpoint, in fp32 or bf16."
        ) from error
    _report_agreement(model, OnnxModel.load(str(folder), config, "int8"), tokenizer)

    tokenizer.save_pretrained(folder)
    settings = json.loads(config.to_json_string())
    settings.pop("custom_pipelines", None)  # It names code that only a checkpoint has.
    settings |= {"auto_map": {"AutoConfig": f"{_LOADER_NAME}.TargetDependentConfig"}}
    (folder / f"{_LOADER_NAME}.py").write_text(_LOADER, encoding="utf-8")
    write_json(folder / "config.json", settings | {VERSION_KEY: FORMAT_VERSION, "max_seq_length": encoder.limit})


def _example(encoder: WindowEncoder, lengths: list[int], slots: int) -> dict[str, torch.Tensor]:
    """A batch of texts with these numbers of words, and `slots` targets each."""
    encoded = encoder.encode(["a " * length for length in lengths], [[(0, 1)]] * len(lengths))
    batch = encoder.pad([window for text in encoded for window in text.windows])
    return batch | {"target_mask": torch.cat([batch["target_mask"].roll(slot, -1) for slot in range(slots)], dim=1)}


def _sample_batches(encoder: WindowEncoder) -> Iterator[dict[str, torch.Tensor]]:
    """Sentences of the built-in sample, alone and joined as in a long review. No label is used."""
    from tdbert.dataset_scripts.corpora import load_corpus  # Only an export needs `datasets`.

    sentences = list(load_corpus("sample")["train"]["text"])[::8]
    for texts in (sentences, [" ".join(sentences[first::4]) for first in range(4)]):
        encoded = encoder.encode(texts, [[(0, 1)]] * len(texts))
        yield encoder.pad([window for text in encoded for window in text.windows])


@torch.no_grad()
def _compare(model: TargetDependentNetwork, exported: OnnxModel, batches: list[dict[str, torch.Tensor]]) -> None:
    for batch in batches:
        expected, actual = (network(**batch).logits.softmax(-1) for network in (model, exported))
        torch.testing.assert_close(actual, expected, atol=_TOLERANCE, rtol=0, msg="the export gives other scores")
        if model.linker is not None:
            whole = {name: value for name, value in batch.items() if name != "target_mask"}
            last_row = len(batch["input_ids"]) - 1
            pairs = torch.tensor([PairColumns(0, 1, 2, 1, 3, IMPLIED), PairColumns(last_row, 0, 0, 1, 2, UNNAMED)])
            expected, actual = (
                network.link(network(**whole).last_hidden_state, pairs).sigmoid() for network in (model, exported)
            )
            torch.testing.assert_close(actual, expected, atol=_TOLERANCE, rtol=0, msg="the export gives other links")


def _report_agreement(model: TargetDependentNetwork, int8: OnnxModel, tokenizer: PreTrainedTokenizerBase) -> None:
    """Say how well int8 suits this model, on other sentences than those that it was fitted to."""
    from tdbert.dataset_scripts.corpora import load_corpus

    records = load_corpus("sample")["test"]
    pipelines = [TargetSentimentPipeline(model=network, tokenizer=tokenizer, device="cpu") for network in (model, int8)]
    exact, rounded = ([item["label"] for item in chain(*classify(records))] for classify in pipelines)
    same = sum(map(operator.eq, exact, rounded))
    message = f"int8 keeps {same} of fp32's {len(exact)} labels on the built-in sample."
    if same < _LOW_AGREEMENT * len(exact):
        logger.warning(f"{message} That is few: check it with `tdbert evaluate --precision int8` before you use it.")
    else:
        logger.info(message)


def cached_int8(
    model: TargetDependentNetwork, tokenizer: PreTrainedTokenizerBase, cache_dir: PathLike | None = None
) -> OnnxModel:
    """Open this model's export. It goes by content, so a retrained model never gets an older one's."""
    config = model.config
    parent = assets_folder(cache_dir) / "int8" / f"{version('tdbert')}-{FORMAT_VERSION}"

    def export(folder: Path) -> None:
        logger.info(f"Exporting the model to int8, once. It is kept in {folder}.")
        write_export(model, tokenizer, folder)
        (folder / MODEL_FILES["fp32"]).unlink()

    folder = parent / digest_model(model, tokenizer)
    make_once(folder, "the model's int8 export", export)
    return OnnxModel.load(str(folder), config, "int8")
