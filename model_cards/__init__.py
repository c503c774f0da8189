"""Model and dataset cards: the templates, and what fills them."""

from .dataset_card import dataset_card
from .model_card import model_card

__all__ = ["dataset_card", "model_card"]
