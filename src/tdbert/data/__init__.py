"""Rows to records and predictions: labelled layouts, annotation tools, texts to predict on, prediction files."""
