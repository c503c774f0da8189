"""What an analysis's folder holds."""

FORMAT_VERSION = 1
PAGE_FILE = "index.html"
RESULT_FILE = "analysis.json"
FIGURES_FOLDER = "figures"
