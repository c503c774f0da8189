"""The parts of `label_open_feedback.py`. Only `drawing` and `storing` import tdbert, which is slow to load."""
