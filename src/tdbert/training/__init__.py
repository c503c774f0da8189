"""Fine-tuning on `Trainer`."""

from .job import train

__all__ = ["train"]
