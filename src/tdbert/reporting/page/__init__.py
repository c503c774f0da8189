"""The report's page: one HTML file that holds the findings, the reviews, and the scripts that show them."""

from .building import build_page

__all__ = ["build_page"]
