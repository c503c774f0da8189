"""Fine-tune a ready model's adapter for one more epoch, on a sample of its data that is rich in texts with headings.

Run `python benchmarks/second_stage.py fast runs/fast`. It stands in for a whole run where there is no GPU.
"""

import argparse
import random
from functools import partial
from pathlib import Path
from unittest.mock import patch

from safetensors.torch import load_file

import tdbert
from tdbert.dataset_scripts.ready_mixture import load_ready_mixture
from tdbert.runtime.adapters import ADAPTER_FILE
from tdbert.runtime.ready import MODELS
from tdbert.training.lora import FACTORS, add_lora

# The sample's size: short texts that have a heading, and all others.
SHORT_ANSWERS, OTHER_TEXTS = 5000, 13000
SHORT_TEXT = 90  # Characters.
RECIPE = {"learning_rate": 5e-4, "num_train_epochs": 1, "per_device_train_batch_size": 32}


def load_sample(*args, **kwargs):
    splits, rng = load_ready_mixture(*args, **kwargs), random.Random(0)
    answers, others = [], []
    for record in splits["train"]:
        if record.get("heading") and len(record["text"]) < SHORT_TEXT:
            answers.append(record)
        else:
            others.append(record)
    return splits | {"train": rng.sample(answers, SHORT_ANSWERS) + rng.sample(others, OTHER_TEXTS)}


def add_shipped_lora(ready_model, model, *args, **kwargs):
    """Add LoRA layers as training does, then load the ready model's weights into them and the heads."""
    add_lora(model, *args, **kwargs)
    weights = load_file(MODELS / ready_model / ADAPTER_FILE)
    for in_training, as_stored in FACTORS.items():
        weights = {name.replace(as_stored, in_training): weight for name, weight in weights.items()}
    if unknown := model.load_state_dict(weights, strict=False).unexpected_keys:
        raise ValueError(f"The model has no {unknown[0]}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=["fast", "accurate", "multilingual"])
    parser.add_argument("output_dir", type=Path)
    options = parser.parse_args()
    with (
        patch("tdbert.data.splits.load_ready_mixture", load_sample),
        patch("tdbert.training.fine_tuning.add_lora", partial(add_shipped_lora, options.name)),
    ):
        tdbert.train(options.output_dir, preset=f"ready-{options.name}", **RECIPE)
