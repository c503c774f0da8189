"""Grouping statements into reasons, and reasons into topics."""
