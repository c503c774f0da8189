"""Fine-tune an adapter to separate opposites such as "too hot" and "too cold".

A distillation loss against the original adapter keeps everything else in place.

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

STEPS = 250
LEARNING_RATE = 1e-3
SCALES_PER_STEP = 8
WORDINGS = 3  # Of each side of a scale.
DISTILLED_PER_STEP = 48
DISTILLATION_WEIGHT = 4.0
MAX_OPPOSITE_COSINE = 0.1
MIN_SYNONYM_COSINE = 0.7
DEGREES = ("", "", "too ", "too ", "way too ", "a bit ", "very ", "so ", "a little too ")
TEMPLATES = ("_ is {}", "_ was {}", "the _ are {}", "_ {}", "found the _ {}", "_ was {} for me", "my _ felt {}", "{} _")


class Scale(NamedTuple):
    """A line of `opposites.txt`: some things, and the words for each way in which they can be wrong."""

    things: list[str]
    one_side: list[str]
    other_side: list[str]

    def sample(self, rng: random.Random) -> list[str]:
        """Write each side's complaints about one thing. A single word goes in a template. `_` stands for the thing."""
        thing, sides = rng.choice(self.things), (self.one_side, self.other_side)
        phrases = [phrase for side in sides for phrase in (side[0], *rng.choices(side, k=WORDINGS - 1))]
        templates = [(rng.choice(TEMPLATES), rng.choice(DEGREES)) for _ in range(WORDINGS)] * 2
        return [
            (phrase if " " in phrase else template.format(degree + phrase)).replace("_", thing)
            for phrase, (template, degree) in zip(phrases, templates, strict=True)
        ]


def opposites_loss(vectors: torch.Tensor) -> torch.Tensor:
    """`vectors` has the shape `[scales, 2, wordings, width]`."""
    across, within = vectors[:, 0] @ vectors[:, 1].mT, vectors @ vectors.mT
    return (across - MAX_OPPOSITE_COSINE).relu().mean() + (MIN_SYNONYM_COSINE - within).relu().mean()


def encode_with_teacher(model: PointEncoder, teacher: PointEncoder, texts: list[str]) -> tuple[torch.Tensor, ...]:
    """Return the student's and the teacher's embeddings, and a distillation loss on their topics and scores."""
    (vectors, scores), (teacher_vectors, teacher_scores) = model(texts), teacher(texts)
    topics = normalize(vectors @ model.topics) * normalize(teacher_vectors @ teacher.topics)
    drift = DISTILLATION_WEIGHT * (1 - topics.sum(1).mean()) + 0.05 * mse_loss(scores, teacher_scores)
    return vectors, teacher_vectors, drift


def part_opposites(model: PointEncoder, examples: list[str], scales: list[Scale]) -> None:
    """Push opposites apart. Distillation covers their topics and scores, and other statements' embeddings as well."""
    rng, teacher = random.Random(0), deepcopy(model).requires_grad_(False)
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], LEARNING_RATE)
    schedule = get_linear_schedule_with_warmup(optimizer, STEPS // 15, STEPS)
    for _ in range(STEPS):
        opposites = [text for scale in rng.sample(scales, SCALES_PER_STEP) for text in scale.sample(rng)]
        vectors, _, drift = encode_with_teacher(model, teacher, opposites)
        (drift + opposites_loss(vectors.unflatten(0, (SCALES_PER_STEP, 2, WORDINGS)))).backward()
        vectors, teacher_vectors, drift = encode_with_teacher(model, teacher, rng.sample(examples, DISTILLED_PER_STEP))
        (drift + DISTILLATION_WEIGHT * (1 - (vectors * teacher_vectors).sum(1).mean())).backward()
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
    for name, weight in model.trained_weights().items():
        weight.data.copy_(stored[name])
    part_opposites(model, [*examples.text, *names], scales)
    save_file(model.adapter(), args.output)
