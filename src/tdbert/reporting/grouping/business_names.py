"""The words for the business itself, such as "Acme" and "app", which say nothing of what is wrong with it."""

import re
from collections.abc import Sequence

import pandas as pd

# "Avoid Acme" is a verdict, and "slow Wi-Fi" is not. So a target needs this count and share of verdicts.
_LEAST_VERDICTS, _LEAST_SHARE = 3, 0.2


def find_business_names(targets: pd.Series, is_verdict: pd.Series) -> list[str]:
    """Return the targets that are often judged as a whole."""
    verdicts = is_verdict.groupby(targets, observed=True).agg(["sum", "mean"])
    return verdicts.index[(verdicts["sum"] >= _LEAST_VERDICTS) & (verdicts["mean"] >= _LEAST_SHARE)].tolist()


def pattern_of(names: Sequence[str]) -> re.Pattern[str]:
    """Match any of the names in a text in lower case, as a whole word, an @handle or a possessive."""
    choices = "|".join(re.escape(name.lower()) for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"(?<!\w)[@#]?(?:{choices})(?:['’]s)?(?!\w)")
