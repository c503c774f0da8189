"""Answering an input that has come before with a copy of its predictions, in bounded memory."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tdbert.modeling.pipeline_inputs import Block
from tdbert.modeling.schema import Prediction

# Of the inputs that are remembered, counting the least recently seen out first. It is some 15,000 reviews.
_REMEMBERED_CHARACTERS = 4_000_000


@dataclass(slots=True)
class _Answer:
    """What equal inputs share. As JSON, it is small, and safe from a caller who changes the predictions."""

    json: str | None = None


class SiftedBlock(NamedTuple):
    """The inputs of a block that the model must read, and a place for the answer to each of the whole block."""

    fresh: Block
    answers: list[_Answer]

    def predictions(self, of_fresh: Iterable[list[Prediction]]) -> Iterator[list[Prediction]]:
        """Give the whole block's predictions. Those of the blocks before it must have been taken."""
        of_fresh = iter(of_fresh)
        for answer in self.answers:
            if answer.json is None:
                predictions = next(of_fresh)
                answer.json = json.dumps(predictions, default=str)
                yield predictions
            else:
                yield json.loads(answer.json)


def sift(blocks: Iterable[Block]) -> Iterator[SiftedBlock]:
    """Take out each input that has the text, the targets and the heading of a recent one."""
    recent: OrderedDict[str, _Answer] = OrderedDict()
    characters = 0
    for block in blocks:
        sifted = SiftedBlock([], [])
        for item in block:
            if (key := repr(item)) in recent:
                recent.move_to_end(key)
            else:
                recent[key] = _Answer()
                characters += len(key)
                sifted.fresh.append(item)
            sifted.answers.append(recent[key])
        while characters > _REMEMBERED_CHARACTERS:
            characters -= len(recent.popitem(last=False)[0])
        yield sifted
