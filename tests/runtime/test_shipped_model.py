"""The real `tdbert:fast`, on its real encoder. Every other test would pass if a change to decoding ruined it."""

import json
import os
import sys

import pytest
from venvs import run

# For each text, the target, words and label of each opinion, and whether it is only implied.
ANSWERS = {
    "The mattress was lovely but the shower was filthy.": [
        ["mattress", "lovely", "positive", False],
        ["shower", "filthy", "negative", False],
    ],
    "Way too expensive.": [[None, "too expensive", "negative", False]],
    "Nobody rang back, and it has been three weeks.": [[None, "Nobody rang back", "negative", True]],
    "I can't fault the driver.": [["driver", "can't fault", "positive", False]],
    "I donâ€™t like the kettle.": [["kettle", "donâ€™t like", "negative", False]],
    "We came on a Monday.": [],
    "Rude receptionist &amp; slow wifi": [
        ["receptionist", "Rude", "negative", False],
        ["wifi", "slow", "negative", False],
    ],
    "The app isn't easy to use, though support was quick.": [
        ["app", "isn't easy to use", "negative", False],
        ["support", "quick", "positive", False],
    ],
}
SCRIPT = """
import json, sys, tdbert
try:
    classify = tdbert.pipeline("tdbert:fast")
except OSError as error:
    print(json.dumps(str(error)))
else:
    print(json.dumps(classify(json.loads(sys.argv[1]))))
"""


def test_the_default_model_reads_plain_reviews_rightly(users_environment, tmp_path):
    environment = users_environment | {"HF_ASSETS_CACHE": str(tmp_path), "OMP_NUM_THREADS": "1"}  # Merged afresh.
    printed = run(sys.executable, "-c", SCRIPT, json.dumps(list(ANSWERS)), env=environment)
    if isinstance(results := json.loads(printed.splitlines()[-1]), str):
        (pytest.fail if os.environ.get("TDBERT_REQUIRE_READY_MODEL") else pytest.skip)(results)

    for (text, expected), predictions in zip(ANSWERS.items(), results, strict=True):
        found = [(item["target"], opinion) for item in predictions for opinion in item["opinions"]]
        assert [[target, said["text"], said["label"], said.get("implied", False)] for target, said in found] == expected
        assert all(text[said["start"] : said["end"]] == said["text"] for _, said in found)
        assert all(said["score"] > 0.9 for _, said in found if not said.get("implied"))
