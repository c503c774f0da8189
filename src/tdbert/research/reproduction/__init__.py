"""Running those methods, and setting the results beside the paper's."""
