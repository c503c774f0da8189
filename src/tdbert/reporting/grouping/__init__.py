"""Grouping statements into reasons, reasons into topics, and the spellings of a target into one."""
