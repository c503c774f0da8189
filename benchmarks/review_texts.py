"""Write the training texts of the review corpora to a JSON Lines file, for `tdbert adapt`.

They are the texts that the general preset trains on, so none is in any corpus's validation or test split.
"""

import argparse
import json

from tdbert.dataset_scripts.mixture import load_mixture

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    with open(parser.parse_args().output, "x", encoding="utf-8") as stream:
        stream.writelines(json.dumps({"text": record["text"]}) + "\n" for record in load_mixture()["train"])
