"""Go on training an adapter until "too hot" and "too cold" are different points, and keep all else where it was.

python benchmarks/reasons/part_opposites.py examples.jsonl ENCODER in.safetensors out.safetensors
"""

import argparse
import random
from copy import deepcopy
from typing import NamedTuple

import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import mse_loss, normalize
from train_encoder import PointEncoder, Recipe
from transformers import get_linear_schedule_with_warmup

from examples import LABELS

STEPS, LEARNING_RATE, SCALES_A_STEP, WORDINGS, KEPT_A_STEP, KEEP_WEIGHT = 250, 1e-3, 8, 3, 48, 4.0
# Cosines: the most between opposites, and the least between two wordings of one side.
APART, TOGETHER = 0.1, 0.7
DEGREES = ("", "", "too ", "too ", "way too ", "a bit ", "very ", "so ", "a little too ")
FRAMES = ("_ is {}", "_ was {}", "the _ are {}", "_ {}", "found the _ {}", "_ was {} for me", "my _ felt {}", "{} _")


class Scale(NamedTuple):
    """A line of `opposites.txt`: some things, and the words for each way in which they can be wrong."""

    things: list[str]
    one_side: list[str]
    other_side: list[str]

    def sample(self, rng: random.Random) -> list[str]:
        """Word each side's complaint about one thing. An adjective is put in a frame, and `_` is the thing."""
        thing, sides = rng.choice(self.things), (self.one_side, self.other_side)
        phrases = [phrase for side in sides for phrase in (side[0], *rng.choices(side, k=WORDINGS - 1))]
        frames = [(rng.choice(FRAMES), rng.choice(DEGREES)) for _ in range(WORDINGS)] * 2
        return [
            (phrase if " " in phrase else frame.format(degree + phrase)).replace("_", thing)
            for phrase, (frame, degree) in zip(phrases, frames, strict=True)
        ]


def opposites_loss(vectors: torch.Tensor) -> torch.Tensor:
    """`vectors` has the shape `[scales, 2, wordings, width]`."""
    across, within = vectors[:, 0] @ vectors[:, 1].mT, vectors @ vectors.mT
    return (across - APART).relu().mean() + (TOGETHER - within).relu().mean()


def encode_beside(model: PointEncoder, before: PointEncoder, texts: list[str]) -> tuple[torch.Tensor, ...]:
    """Give the texts' vectors now and before, and a loss for how far their topics and scores have drifted."""
    (vectors, scores), (old_vectors, old_scores) = model(texts), before(texts)
    topics = normalize(vectors @ model.topics) * normalize(old_vectors @ before.topics)
    return vectors, old_vectors, KEEP_WEIGHT * (1 - topics.sum(1).mean()) + 0.05 * mse_loss(scores, old_scores)


def part_opposites(model: PointEncoder, examples: list[str], scales: list[Scale]) -> None:
    """Opposites keep their topic and their scores. Other statements keep their vectors too."""
    rng, before = random.Random(0), deepcopy(model).requires_grad_(False)
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], LEARNING_RATE)
    schedule = get_linear_schedule_with_warmup(optimizer, STEPS // 15, STEPS)
    for _ in range(STEPS):
        opposites = [text for scale in rng.sample(scales, SCALES_A_STEP) for text in scale.sample(rng)]
        vectors, _, drift = encode_beside(model, before, opposites)
        (drift + opposites_loss(vectors.unflatten(0, (SCALES_A_STEP, 2, WORDINGS)))).backward()
        vectors, old_vectors, drift = encode_beside(model, before, rng.sample(examples, KEPT_A_STEP))
        (drift + KEEP_WEIGHT * (1 - (vectors * old_vectors).sum(1).mean())).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("examples", "encoder", "adapter", "output"):
        parser.add_argument(argument)
    args = parser.parse_args()
    lines = (LABELS / "opposites.txt").read_text(encoding="utf-8").splitlines()
    scales = [Scale(*(part.split(", ") for part in line.split(" | "))) for line in lines]
    examples = pd.read_json(args.examples, lines=True, dtype=False)
    names = [*examples.topic.dropna().unique(), *examples.subject.dropna().unique()]
    model = PointEncoder(args.encoder, Recipe.rank).eval()
    stored = load_file(args.adapter)
    for name, weight in model.learnt().items():
        weight.data.copy_(stored[name])
    part_opposites(model, [*examples.text, *names], scales)
    save_file(model.adapter(), args.output)
