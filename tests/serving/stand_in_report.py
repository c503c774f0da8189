"""Stands in for `tdbert report`, and starts at once. The upload's last line says what it does."""

import json
import os
import sys
import time
from pathlib import Path

*flags, name = sys.argv[1:]
action, _, argument = Path(name).read_text("utf-8", "replace").splitlines()[-1].partition(" ")
if action == "refuse":
    sys.exit(f"tdbert report: {argument}")
if action == "say":
    print(argument.replace("|", "\n"))
if action == "crash":
    raise KeyError(os.getcwd())
if action == "follow":  # Copies a file of the test's to standard error, until the test deletes it.
    said = ""
    try:
        while True:
            if (text := Path(argument).read_text(encoding="utf-8")) != said:
                print(said := text, end="", file=sys.stderr, flush=True)
            time.sleep(0.02)
    except FileNotFoundError:
        pass
topics = Path("../topics.txt")
written = {"name": Path(name).name, "flags": flags, "topics": topics.exists() and topics.read_text(encoding="utf-8")}
for ending in ("html", "xlsx", "predictions.jsonl", "summary.csv"):
    Path(f"../report.{ending}").write_text(json.dumps(written))
