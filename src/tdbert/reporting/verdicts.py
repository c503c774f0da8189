"""Which labels are praise and which are criticism."""

from collections.abc import Iterable, Sequence

from tdbert.data.labels import label_key
from tdbert.files.findings import quote, quote_all

# Bits, so that praise and criticism together make mixed.
NEUTRAL, PRAISE, CRITICISM, MIXED = range(4)
VERDICTS = ("neutral", "praise", "criticism", "mixed")

_KNOWN = {
    **dict.fromkeys(("positive", "pos", "very positive"), PRAISE),
    **dict.fromkeys(("negative", "neg", "very negative"), CRITICISM),
    **dict.fromkeys(("neutral", "neu"), NEUTRAL),
    **dict.fromkeys(("conflict", "mixed"), MIXED),
}


def decide_verdicts(
    labels: Iterable[str], praise: str | Sequence[str] | None, criticism: str | Sequence[str] | None
) -> dict[str, int]:
    """Give each label's verdict. Once either flag is given, a user's own labels that neither names are neutral."""
    keys = {label: label_key(label) for label in labels}
    named: dict[str, int] = {}
    for verdict, given in ((PRAISE, praise), (CRITICISM, criticism)):
        for label in filter(str.strip, given.split(",") if isinstance(given, str) else map(str, given or ())):
            if label_key(label) not in keys.values():
                raise ValueError(f"--{VERDICTS[verdict]} names {quote(label)}, but the labels are {quote_all(keys)}.")
            if named.setdefault(label_key(label), verdict) != verdict:
                raise ValueError(f"{quote(label)} is in both --praise and --criticism. Take it out of one.")
    if not named and any(key not in _KNOWN for key in keys.values()):
        raise ValueError(
            f"The labels are {quote_all(keys)}. Say which are praise and which are criticism, as in "
            "--praise good,great --criticism=bad. The rest count as neutral."
        )
    return {label: (_KNOWN | named).get(key, NEUTRAL) for label, key in keys.items()}
