"""What people say, with like wordings together. Only words decide: to an encoder, "too hot" is much like "too cold"."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from .wording import NEGATION, WORD, base_words

_FILLERS = """a an the i we you he she it they me us my our your its their them this that these those there be have do
get go make will would could can very really so too quite pretty rather extremely absolutely totally completely super
incredibly truly just way bit little lot much more most even also still again all at of to in on for with by from as
and or up out after about than only ever always kind sort somewhat highly definitely such one two three four five six
few couple second minute min hour hr day week month year"""
_FILLER_SET = frozenset(_FILLERS.split())
_SYNONYMS = """great good excellent amazing awesome fantastic wonderful perfect nice lovely brilliant superb outstanding
exceptional terrific fabulous best incredible
bad poor terrible awful horrible dreadful appalling horrendous atrocious lousy worst abysmal
expensive overpriced pricey pricy costly
rude impolite disrespectful discourteous
dirty filthy unclean grubby
small tiny
big large huge
delicious tasty yummy
bland tasteless flavorless flavourless
comfortable comfy
fast quick quickly prompt promptly speedy
noisy loud
disappoint disappointing disappointment disappointed
break broken broke
delay delayed
cancel cancelled canceled cancellation
cramp cramped""".replace("outstanding\n", "outstanding ")
_SAME = {word: line.split()[0] for line in _SYNONYMS.splitlines() for word in line.split()}
# Verdicts that do not say why.
_GENERAL = frozenset({"great", "bad", "disappoint", "love", "like", "hate", "recommend", "happy", "enjoy"})
_LINKS = """but then when while because before until since though although which what who where why how into over
off down back through any some other another every now here should say tell take give come"""
_NO_REASON = _FILLER_SET | _GENERAL | set(_LINKS.split())
_MAX_WORDS = 10
# The fewest words of a wording that tells of an event, and the fewest reviews that make a shared word a reason.
_EVENT_WORDS, _SHARING_REVIEWS = 4, 3

# Whether a wording is negated, and its words that carry meaning.
_Key = tuple[bool, frozenset[str]]


def find_reasons(items: pd.DataFrame, wordings: Sequence[str], language: str) -> tuple[pd.Series, list[str], set[int]]:
    """Give each item's reason or -1, each reason's commonest wording, and the reasons that are only a verdict.

    A reason has one verdict, and is negated or not. A wording joins a shorter one that it holds and that is as common,
    so that "delayed by three hours on the way out" counts as "delayed".
    """
    counts = items[items.wording >= 0].groupby(["verdict", "wording"]).size().to_dict()
    keys = {wording: _key(wordings[wording], language) for wording in {wording for _, wording in counts}}
    sizes = Counter[tuple[int, _Key]]()
    for (verdict, wording), count in counts.items():
        sizes[verdict, keys[wording]] += count

    leaders: dict[tuple[int, _Key], tuple[int, _Key]] = {}
    for own in sorted(sizes, key=lambda own: len(own[1][1])):
        verdict, (is_negated, words) = own
        # In a long negated clause, there is no telling what the negation is of.
        may_join = len(words) <= (3 if is_negated else _MAX_WORDS)
        parts = (frozenset(part) for size in (2, 1) if size < len(words) for part in combinations(sorted(words), size))
        held = [(verdict, (is_negated, part)) for part in parts if not _is_general(part)] if may_join else []
        held = [other for other in held if sizes.get(other, 0) >= max(2, sizes[own])]
        leaders[own] = leaders[max(held, key=lambda other: (len(other[1][1]), sizes[other]))] if held else own

    numbers = {leader: number for number, leader in enumerate(dict.fromkeys(leaders.values()))}
    spellings: defaultdict[int, Counter[str]] = defaultdict(Counter)
    reasons = {}
    for (verdict, wording), count in counts.items():
        own = verdict, keys[wording]
        reasons[verdict, wording] = numbers[leaders[own]]
        if own in numbers:
            spellings[numbers[own]][re.sub(r"\bi\b", "I", wordings[wording].lower().lstrip("-•* "))] += count
    names = [min(own, key=lambda text: (-own[text], len(text))) for _, own in sorted(spellings.items())]
    general = {number for (_, (_, words)), number in numbers.items() if _is_general(words)}
    found = [reasons.get(pair, -1) for pair in zip(items.verdict.tolist(), items.wording.tolist(), strict=True)]
    return pd.Series(found, items.index, "int32"), names, general


def gather_events(
    items: pd.DataFrame, texts: pd.DataFrame, names: list[str], language: str
) -> tuple[pd.Series, list[str]]:
    """Give the reasons and their names again, with a topic's long, lone wordings gathered by a word that they share.

    No two people tell of an event alike. The word must mark out its topic and verdict, by having most of its uses
    there, so that delays gather under "… delayed …", and not under "… flight …".
    """
    meanings = {text: _meanings(text, language) for text in {*texts.wording, *texts.target}}
    words = [[*meanings[said] | meanings[target]] for said, target in zip(texts.wording, texts.target, strict=True)]
    uses = items[["review", "topic", "verdict"]].assign(word=pd.Series(words, items.index, object))
    uses = uses.explode("word").dropna().rename_axis("item").reset_index()
    keys = ["topic", "verdict", "word"]
    marks_out = 2 * uses.groupby(keys).item.transform("size") > uses.groupby("word").item.transform("size")

    is_lone = (items.reason >= 0) & (items.groupby("reason").review.transform("nunique") == 1)
    events = {item: text for item, text in texts.wording[is_lone].items() if len(WORD.findall(text)) >= _EVENT_WORDS}
    uses = uses[marks_out & uses.item.isin(events)]
    written = [meanings[events[item]].get(word) for item, word in zip(uses.item, uses.word, strict=True)]
    uses = uses.assign(written=written).dropna()
    uses = uses.assign(reviews=uses.groupby(keys).review.transform("nunique"))
    uses = uses.sort_values(["reviews", "word"], ascending=[False, True]).drop_duplicates("item")
    uses = uses[uses.groupby(keys).review.transform("nunique") >= _SHARING_REVIEWS]

    reasons, shared = items.reason.copy(), uses.groupby(keys)
    reasons[uses.item] = (len(names) + shared.ngroup()).to_numpy("int32")
    return reasons, [*names, *(f"… {own.mode()[0]} …" for _, own in shared.written)]


def _meanings(text: str, language: str) -> dict[str, str]:
    """Give the words that could name a reason, as they are written, by their base forms."""
    words = [word.lower() for word in WORD.findall(NEGATION.sub(" ", text)) if len(word) > 2 and word.isalpha()]
    bases = {_SAME.get(base, base): word for word in words for base in base_words(word, language)}
    return {base: word for base, word in bases.items() if base not in _NO_REASON}


def _is_general(words: frozenset[str]) -> bool:
    """An emoji is only a verdict too."""
    return all(word in _GENERAL or not any(map(str.isalnum, word)) for word in words)


def _key(wording: str, language: str) -> _Key:
    # "Clean but not quiet" is about the noise.
    parts = re.split(r"(?i)\sbut\s|,", wording)
    wording = next((part for part in parts if NEGATION.search(part)), wording) if len(wording) < 40 else wording
    words = base_words(NEGATION.sub(" ", wording), language)
    kept = [_SAME.get(word, word) for word in words if word not in _FILLER_SET and not word[0].isdigit()]
    return bool(NEGATION.search(wording)), frozenset(kept or words or [wording])
