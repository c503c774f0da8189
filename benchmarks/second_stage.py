"""Give a run of `--preset ready-fast` its second stage, on the kinds of text that it misread.

Run `python benchmarks/second_stage.py runs/first runs/fast`. An interrupted run goes on where it stopped.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

import tdbert
from tdbert.dataset_scripts.everyday_builder import SECOND_STAGE
from tdbert.dataset_scripts.ready_mixture import OPEN_CORPORA, load_ready_mixture

# The other texts keep the model from forgetting real writing.
COPIES, OTHER_TEXTS = 2, 9000
RECIPE = {"lora_rank": 12, "learning_rate": 5e-4, "num_train_epochs": 1, "per_device_train_batch_size": 32}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first_stage", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--lora_int8", action="store_true")
    args = parser.parse_args()
    splits = load_ready_mixture([*OPEN_CORPORA], None)
    misread = [record for record in splits["train"] if record.get("domain") in SECOND_STAGE]
    others = [record for record in splits["train"] if record.get("domain") not in SECOND_STAGE]
    splits["train"] = COPIES * misread + random.Random(0).sample(others, OTHER_TEXTS)
    with tempfile.TemporaryDirectory() as folder:
        files = {f"{name}_file": Path(folder, f"{name}.jsonl") for name in splits}
        for file, records in zip(files.values(), splits.values(), strict=True):
            file.write_text("".join(json.dumps(record) + "\n" for record in records))
        options = {"lora_int8": args.lora_int8, "save_steps": 100, "resume_from_checkpoint": True, **files, **RECIPE}
        tdbert.train(args.output_dir, preset="ready-fast", model_name_or_path=args.first_stage, **options)
