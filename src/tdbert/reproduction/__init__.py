"""Running the methods of Gao et al. (2019), and setting the results beside the paper's."""

from .job import reproduce

__all__ = ["reproduce"]
