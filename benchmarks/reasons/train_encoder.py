"""Train a LoRA adapter that gives similar embeddings to statements that make the same point.

README.md, beside this file, defines "point", "headline" and "field".

python benchmarks/reasons/examples.py examples.jsonl
python benchmarks/reasons/train_encoder.py examples.jsonl sentence-transformers/all-MiniLM-L6-v2 english.safetensors
"""

import argparse
import random
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import save_file
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

MAX_TOKENS = 32
SYLLABLES = ["go", "city", "star", "my", "blue", "net", "north", "ra", "lo", "zen", "uk", "help", "first", "global"]
Example = dict[str, str | bool | None]


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters. A step has `fields` fields, each with `points` points of up to `members` statements."""

    steps: int = 500
    fields: int = 4
    points: int = 28
    members: int = 3
    learning_rate: float = 1e-3
    rank: int = 16
    scale: float = 12.0  # Multiplies cosines to make logits.
    pair_weight: float = 1.0
    topic_weight: float = 0.5
    handle_share: float = 0.08  # The share of statements that get an invented @handle in front.
    size_power: float = 0.7  # A field is sampled in proportion to its size to this power.
    seed: int = 0


class PointEncoder(nn.Module):
    """An encoder with LoRA, a projection for topics, and two binary scores: `makes_point` and `is_headline`."""

    def __init__(self, name: str, rank: int) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        encoder = AutoModel.from_pretrained(name, add_pooling_layer=False, dtype=torch.float32)
        self.encoder = get_peft_model(encoder, LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear"))
        width = encoder.config.hidden_size
        self.topics = nn.Parameter(torch.eye(width))
        self.scores = nn.Linear(width, 2)

    def forward(self, texts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return unit vectors `[texts, width]`, and the scores' logits `[texts, 2]`."""
        inputs = self.tokenizer(
            [text.lower() for text in texts], padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        ).to(self.topics.device)
        with torch.autocast("cuda", torch.bfloat16, enabled=self.topics.is_cuda):
            states = self.encoder(**inputs).last_hidden_state.float()
        return normalize((states * inputs["attention_mask"][..., None]).sum(1)), self.scores(states[:, 0])

    def trained_weights(self) -> dict[str, torch.Tensor]:
        """Return the weights that are trained, under the names that `tdbert.runtime.adapters` merges."""
        weights = {"topics": self.topics, "scores.weight": self.scores.weight, "scores.bias": self.scores.bias}
        for name, layer in self.encoder.get_base_model().named_modules():
            if isinstance(layer, LoraLayer):
                weights[f"{name}.weight.down"] = layer.lora_A["default"].weight
                weights[f"{name}.weight.up"] = layer.lora_B["default"].weight
        return weights

    def adapter(self) -> dict[str, torch.Tensor]:
        """Return the trained weights in float16, ready to save."""
        return {name: weight.detach().half().cpu().contiguous() for name, weight in self.trained_weights().items()}


class Field:
    """One field's examples. Points are only compared within a field, since two fields may have the same one."""

    def __init__(self, examples: pd.DataFrame) -> None:
        records = examples.astype(object).where(examples.notna(), None).to_dict("records")
        self.points = [[records[row] for row in rows] for rows in examples.groupby("point").indices.values()]
        self.without_point = [record for record in records if record["makes_point"] is False]
        self.truncated = [record for record in records if record["makes_point"] is None]
        # People file verdicts under a word such as "overall", or under the thing that is reviewed.
        name = examples.field.iloc[0]
        self.overall_names = ["Overall", "General", "Overall experience", name, name, name.split()[-1]]
        self.size = sum(map(len, self.points))

    def sample(self, recipe: Recipe, rng: random.Random) -> list[Example]:
        """Sample points in proportion to their size, plus some statements that make no point and some truncated."""
        points = sorted(self.points, key=lambda point: rng.expovariate(len(point)))[: recipe.points]
        groups = [*((point, recipe.members) for point in points), (self.without_point, 14), (self.truncated, 8)]
        drawn = [example for group, most in groups for example in rng.sample(group, min(most, len(group)))]
        overall = rng.choice(self.overall_names)
        drawn = [example | {"topic": overall} if example["topic"] == "Overall" else example for example in drawn]
        handle = "@" + "".join(rng.choices(SYLLABLES, k=3))  # A post to a firm starts with its name.
        return [
            example | {"text": f"{handle} {example['text']}", "is_headline": False}
            if rng.random() < recipe.handle_share
            else example
            for example in drawn
        ]


def point_loss(vectors: torch.Tensor, points: list[str | None], recipe: Recipe) -> torch.Tensor:
    """A supervised contrastive loss, plus a binary loss on pairs so that one cosine threshold suits every field."""
    # A statement without a point gets the code -1. It is never an anchor, only a negative.
    codes = torch.tensor(pd.factorize(pd.Series(points))[0], device=vectors.device)
    others = ~torch.eye(len(codes), dtype=torch.bool, device=vectors.device)[codes >= 0]
    same = (codes[codes >= 0, None] == codes) & others
    cosines = vectors[codes >= 0] @ vectors.T
    log_probs = (recipe.scale * cosines).masked_fill(~others, -1e4).log_softmax(1)
    contrastive = -((log_probs * same).sum(1) / same.sum(1).clamp(min=1)).mean()
    pairs = binary_cross_entropy_with_logits(recipe.scale * (cosines - 0.5), same.float(), reduction="none")
    return contrastive + recipe.pair_weight * (pairs * others).sum() / same.sum()


def field_loss(
    batch: list[Example], encode: Callable[[list[str]], tuple[torch.Tensor, ...]], model: PointEncoder, recipe: Recipe
) -> torch.Tensor:
    """Sum the losses for points, for topics at two levels, and for the two scores."""
    vectors, logits = encode([example["text"] for example in batch])
    complete = [row for row, example in enumerate(batch) if example["makes_point"] is not None]
    loss = point_loss(vectors[complete], [batch[row]["point"] for row in complete], recipe)
    for level in ("topic", "subject"):
        rows = [row for row, example in enumerate(batch) if example[level]]
        if not rows:
            continue
        names = sorted({batch[row][level] for row in rows})
        cosines = normalize(vectors[rows] @ model.topics) @ normalize(encode(names)[0] @ model.topics).T
        truth = torch.tensor([names.index(batch[row][level]) for row in rows], device=vectors.device)
        loss += recipe.topic_weight * cross_entropy(recipe.scale * cosines, truth)
    for column, score in enumerate(("makes_point", "is_headline")):
        rows = [row for row, example in enumerate(batch) if example[score] is not None]
        truth = torch.tensor([float(batch[row][score]) for row in rows], device=vectors.device)
        loss += binary_cross_entropy_with_logits(logits[rows, column], truth)
    return loss


def train(examples: pd.DataFrame, encoder: str, recipe: Recipe) -> PointEncoder:
    """Fit a `PointEncoder`, on a GPU if there is one."""
    torch.manual_seed(recipe.seed)
    rng = random.Random(recipe.seed)
    model = PointEncoder(encoder, recipe.rank).to("cuda" if torch.cuda.is_available() else "cpu").train()
    fields = [Field(rows) for _, rows in examples.groupby("field")]
    weights = [field.size**recipe.size_power for field in fields]
    adapted = [weight for name, weight in model.named_parameters() if weight.requires_grad and name != "topics"]
    groups = [{"params": adapted}, {"params": [model.topics], "lr": recipe.learning_rate / 3}]
    optimizer = torch.optim.AdamW(groups, lr=recipe.learning_rate)
    schedule = get_linear_schedule_with_warmup(optimizer, recipe.steps // 15, recipe.steps)
    for _ in range(recipe.steps):
        batches = [field.sample(recipe, rng) for field in rng.choices(fields, weights, k=recipe.fields)]
        texts = {example[key] for batch in batches for example in batch for key in ("text", "topic", "subject")}
        row_of = {text: row for row, text in enumerate(sorted(texts - {None}))}
        outputs = model(list(row_of))

        def encode(texts, row_of=row_of, outputs=outputs):
            rows = torch.tensor([row_of[text] for text in texts], device=outputs[0].device)
            return tuple(output[rows] for output in outputs)

        sum(field_loss(batch, encode, model, recipe) for batch in batches).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.eval()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("examples", "encoder", "output"):
        parser.add_argument(argument)
    parser.add_argument("--steps", type=int, default=Recipe.steps)
    parser.add_argument("--fields", type=int, default=Recipe.fields)
    args = parser.parse_args()
    examples = pd.read_json(args.examples, lines=True, dtype=False)
    trained = train(examples, args.encoder, Recipe(steps=args.steps, fields=args.fields))
    save_file(trained.adapter(), args.output)
