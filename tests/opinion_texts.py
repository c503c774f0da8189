"""Reviews of a few patterns, which a tiny model can learn, with every layer of opinions."""

import random

TARGETS = {"food": "eating", "service": "staff", "screen": "device"}
WORDS = {"great": "positive", "good": "positive", "slow": "negative", "cold": "negative"}


def make_records(count, seed):
    shuffler = random.Random(seed)
    return [_record(shuffler) for _ in range(count)]


def _record(shuffler):
    text, targets = "", []

    def put(words):
        nonlocal text
        text += words + " "
        return {"start": len(text) - len(words) - 1, "end": len(text) - 1}

    for kind in shuffler.sample(["named", "named", "unnamed", "implied", "narration"], shuffler.randint(1, 2)):
        if kind == "named":
            target, word = shuffler.choice(list(TARGETS)), shuffler.choice(list(WORDS))
            _, span, _, opinion = put("the"), put(target), put("was"), put(word)
            targets.append({**span, "label": WORDS[word], "opinions": [{**opinion, "category": TARGETS[target]}]})
        elif kind == "narration":
            put("we came on a day")
        else:
            opinion = put("too tiny") if kind == "unnamed" else {**put("they never came back"), "implied": True}
            targets.append(
                {"start": None, "end": None, "label": "negative", "opinions": [opinion | {"category": "all"}]}
            )
        text = text[:-1] + ". "
    return {"text": text.strip(), "targets": targets}
