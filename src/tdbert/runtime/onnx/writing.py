"""Writing an export, which is checked against its model."""

import json
from pathlib import Path

import torch
from transformers import PreTrainedTokenizerBase

from tdbert.extras import require_extra
from tdbert.files.outputs import write_json
from tdbert.files.quoting import first_line
from tdbert.modeling.network import TargetDependentNetwork
from tdbert.modeling.pairs import IMPLIED, UNNAMED, PairColumns
from tdbert.modeling.windows import WindowEncoder

from .agreement import measure_agreement
from .encoder import calibration_inputs
from .model import FORMAT_VERSION, MODEL_FILES, VERSION_KEY, ExportedModel

# An ONNX file holds at most 2 GiB.
MAX_PARAMETERS = 500_000_000
_TOLERANCE = 1e-3
_LOADER_NAME = "export_tdbert"
_LOADER = '''"""What `transformers` runs for this ONNX export. Importing tdbert teaches it to open one."""

try:
    from tdbert import TargetDependentConfig
except ImportError as error:
    raise ImportError(
        "This is an ONNX export, which transformers opens only where tdbert is installed. "
        "Install that, run model.onnx in onnxruntime, or use the checkpoint that the export was made from."
    ) from error
'''


def write_export(model: TargetDependentNetwork, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Write the graphs, config and tokenizer of a float32 model that is on the CPU."""
    config = model.config
    write_graphs(model, tokenizer, folder)
    measure_agreement(model, ExportedModel.load(str(folder), config, "int8"), tokenizer).report()
    tokenizer.save_pretrained(folder)
    settings = json.loads(config.to_json_string())
    settings.pop("custom_pipelines", None)  # It names code that only a checkpoint has.
    settings |= {"auto_map": {"AutoConfig": f"{_LOADER_NAME}.TargetDependentConfig"}}
    (folder / f"{_LOADER_NAME}.py").write_text(_LOADER, encoding="utf-8")
    limit = WindowEncoder(tokenizer, config).limit
    write_json(folder / "config.json", settings | {VERSION_KEY: FORMAT_VERSION, "max_seq_length": limit})


def write_graphs(model: TargetDependentNetwork, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Trace the model and its heads, and write the model in int8 too."""
    require_extra("onnx", "onnxscript")
    from .drafts import Draft
    from .graphs import write_heads, write_model
    from .quantising import quantise_graph

    if (size := model.num_parameters()) > MAX_PARAMETERS:
        raise ValueError(
            f"The model has {size:,} parameters, and the limit for an ONNX export is {MAX_PARAMETERS:,}. "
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
        _compare(model, ExportedModel.load(str(folder), config, "fp32"), others)
    except (torch.onnx.OnnxExporterError, AssertionError) as error:
        cause = first_line(error.__cause__ or error)[:200]
        raise ValueError(
            f"This {config.encoder_config.model_type} model cannot be exported to ONNX ({cause}). "
            "Predict with the checkpoint, in fp32 or bf16."
        ) from error
    sample = (
        inputs | {"target_mask": inputs["attention_mask"].bool()[:, None]}
        for inputs in calibration_inputs(tokenizer, encoder.limit)
    )
    fp32 = Draft.parse((folder / MODEL_FILES["fp32"]).read_bytes())
    (folder / MODEL_FILES["int8"]).write_bytes(quantise_graph(fp32, sample).serialise())


def _example(encoder: WindowEncoder, lengths: list[int], slots: int) -> dict[str, torch.Tensor]:
    """A batch of texts with these numbers of words, and `slots` targets each."""
    encoded = encoder.encode(["a " * length for length in lengths], [[(0, 1)]] * len(lengths))
    batch = encoder.pad([window for text in encoded for window in text.windows])
    return batch | {"target_mask": torch.cat([batch["target_mask"].roll(slot, -1) for slot in range(slots)], dim=1)}


@torch.no_grad()
def _compare(model: TargetDependentNetwork, exported: ExportedModel, batches: list[dict[str, torch.Tensor]]) -> None:
    for batch in batches:
        expected = model(**batch).logits.softmax(-1)
        actual = exported.graphs[0].run(["logits"], **batch)["logits"].softmax(-1)  # Padded, as others may run it.
        torch.testing.assert_close(actual, expected, atol=_TOLERANCE, rtol=0, msg="the export gives other scores")
        if model.linker is not None:
            inputs = {name: value for name, value in batch.items() if name != "target_mask"}
            last_row = len(batch["input_ids"]) - 1
            pairs = torch.tensor([PairColumns(0, 1, 2, 1, 3, IMPLIED), PairColumns(last_row, 0, 0, 1, 2, UNNAMED)])
            expected, actual = (
                network.link(network(**inputs).last_hidden_state, pairs).sigmoid() for network in (model, exported)
            )
            torch.testing.assert_close(actual, expected, atol=_TOLERANCE, rtol=0, msg="the export gives other links")
