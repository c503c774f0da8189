"""A vector for each word, from the user's file or else from the encoder's embedding table."""

from collections.abc import Sequence

import torch

from tdbert.files.terminal import summary
from tdbert.modeling.encoders import load_encoder
from tdbert.research.baselines.glove import read_glove
from tdbert.research.baselines.settings import Setup
from tdbert.runtime.loading import find_model

# The size of GloVe's usual vectors, and about the size of their numbers.
TABLE_SIZE = 300
_SCALE = 0.4


def load_vectors(words: Sequence[str], setup: Setup) -> torch.Tensor:
    """Give `[words, size]`. A word that the file lacks gets zeros."""
    if setup.word_vectors is None:
        return from_embedding_table(words, setup.encoder)
    found = read_glove(setup.word_vectors, set(words))
    if not found:
        raise ValueError(f"{setup.word_vectors} has none of the corpus's words. Give --word_vectors English vectors.")
    summary.info(f"{setup.word_vectors.name} has {len(found):,} of the {len(words):,} words")
    zeros = [0.0] * len(next(iter(found.values())))
    return torch.tensor([found.get(word, zeros) for word in words])


def from_embedding_table(words: Sequence[str], encoder: str, size: int = TABLE_SIZE) -> torch.Tensor:
    """Average each word's pieces, and keep the table's `size` principal components, which makes training cheap."""
    table = load_encoder(encoder)[0].get_input_embeddings().weight.detach()
    table = table - table.mean(0)
    components = torch.linalg.eigh(table.T @ table).eigenvectors[:, -size:]
    # An eigenvector's sign is up to the library that finds it.
    components = components * components.gather(0, components.abs().argmax(0, keepdim=True)).sign()
    table = table @ components
    table *= _SCALE / table.square().mean().sqrt()
    # With the space, RoBERTa gives the pieces that a word has within a sentence.
    tokenizer = find_model(encoder, "encoder").tokenizer()
    pieces = tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
    return torch.stack([table[ids].sum(0) / max(1, len(ids)) for ids in pieces])
