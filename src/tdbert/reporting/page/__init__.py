"""The report's page."""

from collections.abc import Sequence
from html import escape

from tdbert.reporting.result import Report
from tdbert.reporting.terminal import format_report


def build_page(report: Report, file_names: Sequence[str]) -> bytes:
    """Give the page as plain text, until its scripts and template have moved here."""
    return f'<meta charset="utf-8"><pre>{escape(format_report(report, file_names))}</pre>'.encode()
