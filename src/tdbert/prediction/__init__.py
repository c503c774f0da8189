"""Labelling every text of a file, in a run that streams, resumes and splits over processes."""

from .job import predict

__all__ = ["predict"]
