"""An LRU cache of predictions, so that a repeated input goes through the model only once."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tdbert.modeling.pipeline_inputs import Block
from tdbert.modeling.schema import Prediction

# The total length of the cached inputs: about 15,000 reviews.
_REMEMBERED_CHARACTERS = 4_000_000


@dataclass(slots=True)
class _Answer:
    """A cache entry, empty until its input is predicted. JSON is compact, and a caller cannot mutate it."""

    json: str | None = None


class DeduplicatedBlock(NamedTuple):
    """`fresh` has the block's inputs that are not cached. `answers` has a cache entry for every input."""

    fresh: Block
    answers: list[_Answer]

    def predictions(self, fresh_predictions: Iterable[list[Prediction]]) -> Iterator[list[Prediction]]:
        """Yield every input's predictions, from those for `fresh`. Earlier blocks must have been read to their end."""
        fresh_predictions = iter(fresh_predictions)
        for answer in self.answers:
            if answer.json is None:
                predictions = next(fresh_predictions)
                answer.json = json.dumps(predictions, default=str)
                yield predictions
            else:
                yield json.loads(answer.json)


def deduplicate(blocks: Iterable[Block]) -> Iterator[DeduplicatedBlock]:
    """Take out each input that has the text, the targets and the heading of a recent one."""
    recent: OrderedDict[str, _Answer] = OrderedDict()
    characters = 0
    for block in blocks:
        result = DeduplicatedBlock([], [])
        for item in block:
            if (key := repr(item)) in recent:
                recent.move_to_end(key)
            else:
                recent[key] = _Answer()
                characters += len(key)
                result.fresh.append(item)
            result.answers.append(recent[key])
        while characters > _REMEMBERED_CHARACTERS:
            characters -= len(recent.popitem(last=False)[0])
        yield result
