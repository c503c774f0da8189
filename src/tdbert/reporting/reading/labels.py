"""Which of a model's labels are praise, and which are criticism."""

from collections.abc import Iterable, Sequence

from tdbert.data.label_set import label_key
from tdbert.files.quoting import quote, quote_all
from tdbert.options import OptionError, option

_KNOWN = {
    **dict.fromkeys(("positive", "pos", "very positive"), "praise"),
    **dict.fromkeys(("negative", "neg", "very negative"), "criticism"),
    **dict.fromkeys(("neutral", "neu"), "neutral"),
    **dict.fromkeys(("conflict", "mixed"), "mixed"),
}


def decide_sentiments(
    labels: Iterable[str], praise: str | Sequence[str] | None, criticism: str | Sequence[str] | None
) -> dict[str, str]:
    """Return each label's sentiment. Once either flag is given, a user's own labels that neither names are neutral."""
    keys = {label: label_key(label) for label in labels}
    named: dict[str, str] = {}
    for flag, given in (("praise", praise), ("criticism", criticism)):
        for label in filter(str.strip, given.split(",") if isinstance(given, str) else map(str, given or ())):
            if label_key(label) not in keys.values():
                raise OptionError(flag, f"{option(flag)} names {quote(label)}, but the labels are {quote_all(keys)}.")
            if named.setdefault(label_key(label), flag) != flag:
                raise ValueError(
                    f"{quote(label)} is in both {option('praise')} and {option('criticism')}. Take it out of one."
                )
    if not named and any(key not in _KNOWN for key in keys.values()):
        raise OptionError(
            "praise",
            f"The labels are {quote_all(keys)}.",
            f"Say which are praise and which are criticism, as in {option('praise', 'good,great')} "
            f"{option('criticism', 'bad')}. The rest count as neutral.",
        )
    return {label: (_KNOWN | named).get(key, "neutral") for label, key in keys.items()}
