"""An encoder whose layers run in int8, in ONNX Runtime. Its embeddings stay in torch."""

from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import nn
from transformers import PreTrainedTokenizerBase
from transformers.modeling_outputs import BaseModelOutput

from tdbert.files.tables import PathLike
from tdbert.runtime.caches import assets_folder

from .sessions import Graph, rows_of_equal_length

LAYERS_FILE = "layers_int8.onnx"
# Texts of many kinds, from which the fixed scales are taken.
_CALIBRATION_FILE = Path(__file__).with_name("calibration.txt")
_CALIBRATION_HEADING = "What could we do better?"
_BERT_LIKE = ("bert", "camembert", "roberta", "xlm-roberta")
_LEAST_WIDTH = 128  # In a narrower encoder, quantising the inputs costs as much time as int8 saves.


class Int8Encoder(nn.Module):
    """Stands in for an encoder in prediction. A row's vectors have the same bits whatever else is in its batch."""

    def __init__(self, encoder: Any, folder: Path) -> None:
        super().__init__()
        self.embeddings = encoder.embeddings.eval()
        self.layers = Graph(folder / LAYERS_FILE)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
        return_dict: bool = True,
    ) -> BaseModelOutput:
        embeddings = self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids)
        states: Any = torch.zeros_like(embeddings)
        for rows, length in rows_of_equal_length(attention_mask):
            outputs = self.layers.run(["last_hidden_state"], embeddings=embeddings[rows, :length])
            states[rows, :length] = outputs["last_hidden_state"]
        return BaseModelOutput(last_hidden_state=states)


def has_bert_layers(encoder_config: Any) -> bool:
    """Whether `Int8Encoder` can stand in for this encoder. Any other must be traced."""
    is_bert_like = encoder_config.model_type in _BERT_LIKE
    return is_bert_like and encoder_config.hidden_act == "gelu" and not encoder_config.is_decoder


def gains_from_int8(encoder_config: Any) -> bool:
    """Whether int8 is quick to prepare for this encoder, and makes it faster."""
    return has_bert_layers(encoder_config) and encoder_config.hidden_size >= _LEAST_WIDTH


@torch.no_grad()
def write_int8_layers(encoder: Any, tokenizer: PreTrainedTokenizerBase, limit: int, folder: Path) -> None:
    """Write the file that `Int8Encoder` needs, for a float32 encoder that takes up to `limit` tokens."""
    from .bert_layers import layers_graph
    from .quantising import quantise_graph

    embed = encoder.embeddings.eval()
    sample = (
        {"embeddings": embed(input_ids=inputs["input_ids"], token_type_ids=inputs.get("token_type_ids"))}
        for inputs in calibration_inputs(tokenizer, limit)
    )
    (folder / LAYERS_FILE).write_bytes(quantise_graph(layers_graph(encoder), sample).serialise())


def calibration_inputs(tokenizer: PreTrainedTokenizerBase, limit: int) -> list[dict[str, torch.Tensor]]:
    """Return a batch of one row for each calibration text, for one under a heading, and for all of them joined.

    Long texts and line breaks bring larger values than sentences do, and clipping those doubles the error.
    """
    texts = _CALIBRATION_FILE.read_text(encoding="utf-8").splitlines()
    rows = [*((text,) for text in texts), (texts[0], _CALIBRATION_HEADING), ("\n\n".join(texts),)]
    encoded = (tokenizer(*row, verbose=False) for row in rows)
    return [{name: torch.tensor([values[:limit]]) for name, values in row.items()} for row in encoded]


def int8_folder(model_key: str, cache_dir: PathLike | None = None) -> Path:
    """Return the folder in the cache for a model's int8 graphs. Its path has a hash of the code that makes them."""
    code = xxhash.xxh3_64()
    for file in (*sorted(Path(__file__).parent.glob("*.py")), _CALIBRATION_FILE):
        code.update(file.read_bytes())
    return assets_folder(cache_dir) / "int8" / code.hexdigest() / model_key
