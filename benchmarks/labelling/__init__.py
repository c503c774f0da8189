"""The parts of `label_open_feedback.py`."""
