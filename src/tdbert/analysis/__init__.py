"""What an encoder knows about targets: the analyses of Xu et al. (2020). These need the extra `analysis`."""

from .job import analyze

__all__ = ["analyze"]
