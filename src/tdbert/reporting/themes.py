"""What reviews of most things are about. A name alone says too little to an encoder, so a topic borrows these words."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from .embedding import Embedder
from .topics_file import Topic
from .wording import base_words

# The least cosine at which a name that no theme has, as in another language, means the same as one that it has.
_SAME_NAME = 0.75


class Theme(NamedTuple):
    """A line of `themes.txt`."""

    name: str
    aliases: list[str]
    words: list[str]


@cache
def themes() -> list[Theme]:
    """Give the themes. The first is the thing that is reviewed, as a whole, and the second its people."""
    lines = (files(__package__) / "themes.txt").read_text("utf-8").splitlines()
    rows = (line.split(" | ") for line in lines if not line.startswith("#"))
    return [Theme(name, aliases.split(", "), words.split(", ")) for name, aliases, words in rows]


def match_themes(topics: Sequence[Topic], embed: Embedder) -> list[int | None]:
    """Give each theme the topic that has its best name, if any has one."""

    def key(name: str) -> frozenset[str]:
        return frozenset(base_words(name.replace("_", " "), "en")) - {"and", "the"}

    # "Staff and crew" is also known by its parts.
    known = [[key(topic.name), *(frozenset([word]) for word in key(topic.name))] for topic in topics]
    names = [[theme.name, *theme.aliases] for theme in themes()]
    every = {key(name) for own in names for name in own}
    vectors = embed([topic.name for topic in topics])
    owners: list[int | None] = []
    for number, own in enumerate(names):
        keys = list(map(key, own))
        ranks = [(keys.index(mine[0]), at) for at, mine in enumerate(known) if mine[0] in keys]
        loose = [at for at, mine in enumerate(known) if mine[0] not in every]
        ranks += [
            (len(keys) + keys.index(part), at) for at in loose for part in known[at][1:] if number and part in keys
        ]
        near = (vectors[loose] @ embed(own).T).max(1)
        if not ranks and near.size and near.max() >= _SAME_NAME:
            ranks = [(0, loose[int(np.argmax(near))])]
        owners.append(min(ranks)[1] if ranks else None)
    return owners
