"""Running those methods, and setting the results beside the paper's."""


class FailedRunsError(RuntimeError):
    """Some runs failed. The others are finished, and the tables are written."""
