"""Deciding what the labels in a run's files mean, once for all of its splits."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tdbert.files.quoting import quote, quote_all
from tdbert.modeling.schema import CONFLICT, LABELS
from tdbert.options import OptionError, option

# More than this, undeclared, is a sign of the wrong column.
MAX_UNDECLARED_LABELS = 100

_STANDARD = {name: name for name in LABELS} | {"neg": "negative", "neu": "neutral", "pos": "positive"}
_SIGNED = {"-1": "negative", "0": "neutral", "1": "positive"}
_IDS = {"0", "1", "2"}
# Non-standard labels on a smaller share of the targets than this are treated as mistakes, not as a custom label set.
_CUSTOM_SHARE = 0.2
_SCALE = {"very negative": -2, "negative": -1, "neutral": 0, "positive": 1, "very positive": 2}
_INTEGER = re.compile(r"(-?)\+?(0|[1-9][0-9]{0,17})(?:[.,]0{1,2}|\.0+)?(?:e\+?00?)?")
_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")


@dataclass(frozen=True)
class LabelSet:
    """The classes of a run, and how the labels in its files map to them.

    Attributes:
        names: The classes, in id order.
        meanings: The class of each `label_key`. It has conflict even if that is not one of `names`.
        cure: The fix that an error suggests for an unknown label.
    """

    names: list[str]
    meanings: Mapping[str, str]
    cure: str

    def name(self, label: str) -> str:
        """Return the class that a label stands for."""
        key = label_key(label)
        if key in self.meanings:
            return self.meanings[key]
        nearest = look_alike(key, self.names)
        hint = f" Did you mean {nearest!r}?" if nearest else ""
        raise ValueError(f"the label {quote(label)} is not one of {', '.join(self.names)}.{hint} {self.cure}")


def label_key(label: str) -> str:
    """Return the form in which labels are compared: "Very  Good" as "very good", and "+1" and "1.0" as "1"."""
    key = " ".join(unicodedata.normalize("NFKC", label).split()).casefold()
    key = key.replace("\u2212", "-").replace("\u2013", "-")
    return match[1] + match[2] if (match := _INTEGER.fullmatch(key)) else key


def look_alike(label: str, others: Iterable[str]) -> str | None:
    """Return the one of `others` that a label could be a misspelling of."""
    keys = {label_key(other): other for other in others}
    nearest = difflib.get_close_matches(label_key(label)[:100], keys, n=1, cutoff=0.8)
    return keys[nearest[0]] if nearest else None


def decide_labels(
    counted: Mapping[str, Counter[str]], *, declared: str | None, model_labels: Sequence[str] | None, conflict: bool
) -> LabelSet:
    """Decide the label set from how often each split has each label, the `labels` option and a model's own."""
    by_split = {split: _count_keys(labels) for split, labels in counted.items()}
    counts = sum(by_split.values(), Counter[str]())
    cure = f"Correct it, or list all of your labels with {option('labels')}."
    if declared is not None:
        names, meanings = _declared(declared, counts)
        cure = f"Correct it, or add it to {option('labels')}."
    elif model_labels is not None and not _are_standard(model_labels):
        names, meanings = [], {}
    elif model_labels is None and _is_custom_set(counts):
        names = _custom_names(counted.get("train") or sum(counted.values(), Counter[str]()))
        meanings = {label_key(name): name for name in names}
        if "train" in counted:
            cure = "Those are the labels of the training data. "
            cure += f"Correct it, or list all of yours with {option('labels')}."
    else:
        names, meanings = list(LABELS), _STANDARD | _numbers_as_standard(by_split, counts)

    if model_labels is not None:
        known = {label_key(name): name for name in model_labels}
        if _are_standard(model_labels):
            standard = {_STANDARD[key]: name for key, name in known.items()}
            known = {key: standard[name] for key, name in _STANDARD.items() if name in standard}
        known = {CONFLICT: CONFLICT} | known
        if declared is not None and (unknown := [name for name in names if label_key(name) not in known]):
            cause = f"{option('labels')} names {quote_all(unknown)}"
            raise OptionError("labels", f"{cause}, but the model has {', '.join(model_labels)}.")
        meanings = known | {key: known[label_key(name)] for key, name in meanings.items() if label_key(name) in known}
        example = option("labels", "yours=its,...")
        cure = f"Those are the model's labels. Correct it, or say which it stands for with {example}"
        return LabelSet(list(model_labels), meanings, cure)
    if _are_standard(names):
        standard = {key: _STANDARD[label_key(name)] for key, name in meanings.items()}
        return LabelSet(list(LABELS[: 4 if conflict else 3]), _STANDARD | standard, cure)
    names = [name for name in names if label_key(name) != CONFLICT]
    meanings = {key: CONFLICT if label_key(name) == CONFLICT else name for key, name in meanings.items()}
    return LabelSet([*names, CONFLICT] if conflict else names, {CONFLICT: CONFLICT} | meanings, cure)


def _count_keys(labels: Counter[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for label, count in labels.items():
        counts[label_key(label)] += count
    return counts


def _are_standard(names: Iterable[str]) -> bool:
    return all(label_key(name) in _STANDARD for name in names)


def _declared(listed: str, counts: Counter[str]) -> tuple[list[str], dict[str, str]]:
    """Read the `labels` option, and give its names in order and the meaning of each label."""
    items = [[part.strip() for part in item.split("=", 1)] for item in listed.split(",") if item.strip()]
    keys = [label_key(item[0]) for item in items]
    if len(items) < 2 or not all(all(item) for item in items) or len(set(keys)) < len(keys):
        cause = f"{option('labels', listed)} must list two labels or more, each once"
        raise OptionError("labels", f"{cause}, as in 'bad,fine,good' or '0=negative,1=neutral,2=positive'.")
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(label_key(item[-1]), item[-1]) for item in items]
    meanings = spellings | dict(zip(keys, names, strict=True))
    numbers = {int(key) for key in counts if _INTEGER.fullmatch(key)}
    if numbers and "=" not in listed and not any(map(_INTEGER.fullmatch, keys)):
        if -1 in numbers and numbers <= {-1, 0, 1} and _are_standard(names):
            meanings |= _SIGNED
        elif min(numbers) == 0 or (min(numbers) > 0 and max(numbers) < len(names)):
            meanings |= {str(number): name for number, name in enumerate(names)}
        else:
            example = ",".join(f"{number}={name}" for number, name in enumerate(names, min(numbers)))
            cause = f"A plain list in {option('labels')} names the numbers from 0, but the data has"
            cure = f"Pair each number with its name, as in {option('labels', example)}"
            raise OptionError("labels", f"{cause} {quote_all(sorted(numbers))}. {cure}")
    return list(spellings.values()), meanings


def _is_custom_set(counts: Counter[str]) -> bool:
    """Whether these are the user's own labels, rather than the standard ones or 0/1/2 with a few mistakes."""
    standard = {*_STANDARD, *(_SIGNED if "-1" in counts else ())}
    if standard.isdisjoint(counts):
        counts = _without_words_among_numbers(counts)
        others = sum(count for key, count in counts.items() if key not in _IDS)
        return others > 0 and ("0" not in counts or others >= _CUSTOM_SHARE * counts.total())
    # Typos do not make a set one's own, and neither do 0/1/2 beside names.
    unusual = [key for key in counts if key not in standard and (key not in _IDS or "-1" in counts)]
    if len(unusual) > MAX_UNDECLARED_LABELS:
        return False
    if "-1" in counts and unusual == ["2"]:
        return False  # More likely 0/1/2 in one of the files than a scale from -1 to 2.
    custom = [counts[key] for key in unusual if not look_alike(key, [name for name in LABELS if name in counts])]
    return sum(custom) >= _CUSTOM_SHARE * counts.total() and max(custom) > 1


def _without_words_among_numbers(counts: Counter[str]) -> Counter[str]:
    """If most labels are numbers, drop the others, such as "n/a", "#DIV/0!" or an accountant's "(1)"."""
    numbers = Counter({key: count for key, count in counts.items() if _NUMBER.fullmatch(key)})
    return numbers if 2 * numbers.total() > counts.total() else counts


def _custom_names(labels: Counter[str]) -> list[str]:
    """Return a user's labels in order, each in its commonest spelling."""
    spellings: dict[str, str] = {}
    for label, _ in labels.most_common():
        key = label_key(label)
        spellings.setdefault(key, key if _INTEGER.fullmatch(key) else " ".join(label.split()))
    if len(spellings) > MAX_UNDECLARED_LABELS:
        raise ValueError(
            f"The data has {len(spellings):,} different labels ({quote_all(spellings.values(), limit=5)}). Name the "
            f"right column with {option('label_column')} or, if these are meant, list them with {option('labels')}."
        )
    standard = [name for name in LABELS if name in spellings]
    candidates = _without_words_among_numbers(_count_keys(labels))
    keys = [key for key in candidates if key in standard or not look_alike(key, standard)]
    return [spellings[key] for key in sorted(keys, key=_rank)]


def _rank(key: str) -> tuple[float, str]:
    number = _NUMBER.search(key)
    return float(number[0].replace(",", ".")) if number else _SCALE.get(key, 0), key


def _numbers_as_standard(by_split: Mapping[str, Counter[str]], counts: Counter[str]) -> dict[str, str]:
    """Return the meanings of -1/0/1 if the data uses them, and refuse a split that is mostly 0/1/2."""
    for split, labels in by_split.items():
        ids = sorted(_IDS.intersection(labels))
        could_be_signed = "-1" in labels or ("-1" in counts and "2" not in labels)
        if not could_be_signed and 2 * sum(labels[key] for key in ids) > labels.total():
            others = quote_all((key for key in labels if key not in _IDS), limit=5)
            listed = ", ".join(ids) + (f" and {others}" if len(labels) > len(ids) else "")
            cause = f"The labels of the {split} data are {listed}, and datasets differ in what those mean."
            raise OptionError("labels", f"{cause} Name them, as in {' or '.join(_ways_to_name(labels))}")
    return _SIGNED if "-1" in counts else {}


def _ways_to_name(keys: Iterable[str]) -> list[str]:
    """Suggest a `labels` option for each likely meaning of numeric labels. People paste a lone suggestion unchecked."""
    numbers = sorted(int(key) for key in keys if _INTEGER.fullmatch(key))
    ways = [option("labels", "0=negative,1=neutral,2=positive")]
    if set(numbers) <= {0, 1}:
        ways += [option("labels", "-1=negative,0=neutral,1=positive"), option("labels", "0=negative,1=positive")]
    elif 1 < len(numbers) <= MAX_UNDECLARED_LABELS:
        ways.append(option("labels", ",".join(map(str, numbers))) + " to keep the numbers")
    return ways
