"""Stands in for `tdbert_cli.demo_report`, and starts at once. The upload's last line says what it does."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

options = json.loads(sys.argv[1])["options"]
upload = Path(options.pop("predictions"))
action, _, argument = upload.read_text("utf-8", "replace").splitlines()[-1].partition(" ")
if action == "send":  # Events in JSON, with | between them.
    print(argument.replace("|", "\n"))
if action == "crash":
    print(json.dumps(["crash", "KeyError"]))
if action == "die":
    sys.exit(f"Fatal error in {Path.cwd()}")
if action == "follow":  # Sends the event in a file of the test's, until the test deletes it.
    with suppress(FileNotFoundError):
        while True:
            print(Path(argument).read_text(encoding="utf-8"), flush=True)
            time.sleep(0.02)
topics = options.pop("topics", None)
written = {"name": upload.name, "options": options, "topics": topics and Path(topics).read_text(encoding="utf-8")}
for ending in ("html", "xlsx", "predictions.jsonl", "summary.csv"):
    Path(f"../report.{ending}").write_text(json.dumps(written))
