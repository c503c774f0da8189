"""A `datasets` builder for each format whose rows link a target to an opinion."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from tdbert.files.terminal import logger
from tdbert.modeling.schema import OPINION_LAYERS, Record, Span, Target
from tdbert.modeling.spans import find_mentions, is_word_edge

from .builders import CorpusBuilder, lines_of, sentences_of
from .links import ASTE_MARK, SHORT_LABELS, Clauses, Link, Words, make_opinion, parse_acos, parse_aste
from .records import merge_opinions

# Apostrophes in a target are not escaped, so `ast.literal_eval` cannot read these rows.
_MABSA_ROW = re.compile(r"""\[\s*['"](.*?)['"],\s*['"]([^'"]*)['"],\s*['"](positive|negative|neutral)['"]\s*\]""")


class LinkBuilder(CorpusBuilder):
    """Merges the rows of one target, which is labelled conflict if they disagree.

    These formats give no span for an implied opinion, so it gets a whole clause.
    """

    def _record_from_links(self, text: str, links: list[Link], domain: str | None = None) -> Record:
        clauses = Clauses(text, [span for link in links for span in (link.target, link.words) if span])
        targets: list[Target] = []
        for target, words, label, category in links:
            start, end = target or (None, None)
            opinion = make_opinion(words or clauses.of(target), label, category, implied=words is None)
            targets.append({"start": start, "end": end, "label": label, "opinions": [opinion]})
        return self._record(text, merge_opinions(targets), domain)


class SemEval2016(LinkBuilder):
    """SemEval-2016 task 5: a target or none, a category and a label. Opinion words are not marked."""

    layers = ("unnamed", "implied")
    has_categories = True

    def _read(self, path: Path) -> Iterator[Record]:
        for entry in sentences_of(path, unnamed=True):
            links = []
            for row in entry.annotations:
                span = None if row.target is None else (int(row.start), int(row.end))
                links.append(Link(span, None, row.label, row.opinions[0].category))
            yield self._record_from_links(entry.text, links)


class Aste(LinkBuilder):
    """ASTE-Data-V2: the opinion words of named targets."""

    layers: ClassVar[tuple[str, ...]] = ("words",)

    def _read(self, path: Path) -> Iterator[Record]:
        for line in lines_of(path):
            yield self._record_from_links(*parse_aste(line), domain=path.parent.name if self.has_domains else None)


class Dmaste(Aste):
    """DMASTE: ASTE's lines with unnamed targets too, in a folder per domain."""

    layers = ("words", "unnamed")
    has_domains = True


class Acos(LinkBuilder):
    """ACOS: a target or none, opinion words or none, a category and a label."""

    layers = OPINION_LAYERS
    has_categories = True

    def _read(self, path: Path) -> Iterator[Record]:
        for line in lines_of(path):
            if "\t" in line:
                # One published opinion has an empty span, such as `3,3`. Read it as implied.
                line = re.sub(r" (\d+),\1(?=\s|$)", " -1,-1", line)
            yield self._record_from_links(*parse_acos(line))


class Memd(Acos):
    """MEMD-ABSA: the annotations of ACOS, in JSON."""

    def _read(self, path: Path) -> Iterator[Record]:
        for review in json.loads(path.read_text(encoding="utf-8")):
            words, links = Words(review["raw_words"]), []
            for row in review["quadruples"]:
                target, opinion = (words.span(row[part]["from"], row[part]["to"]) for part in ("aspect", "opinion"))
                links.append(Link(target, opinion, SHORT_LABELS[row["sentiment"]], row["category"]))
            yield self._record_from_links(review["raw_words"], links)


class Mabsa(SemEval2016):
    """M-ABSA: SemEval-2016's rows with strings for targets, in a folder per domain and language."""

    has_domains = True

    def _read(self, path: Path) -> Iterator[Record]:
        not_found = 0
        for line in lines_of(path):
            text, rows = line.rsplit(ASTE_MARK, 1)
            links = []
            for target, category, label in _MABSA_ROW.findall(rows):
                span = None if target == "NULL" else _find(text, target)
                if span is None and target != "NULL":
                    not_found += 1
                links.append(Link(span, None, label, category))
            yield self._record_from_links(text, links, domain=path.parents[1].name)
        if not_found:
            name = "/".join(path.parts[-3:])
            logger.warning("%s: %d targets are not in their sentence, and are read as unnamed.", name, not_found)


def _find(text: str, target: str) -> Span | None:
    """Return a target's first mention or, where translation has joined it to other letters, the word that holds it."""
    if mentions := find_mentions(text, target):
        return mentions[0]
    if not target.strip() or not (match := re.search(re.escape(target.strip()), text, re.IGNORECASE)):
        return None
    start = next(offset for offset in range(match.start(), -1, -1) if is_word_edge(text, offset))
    return start, next(offset for offset in range(match.end(), len(text) + 1) if is_word_edge(text, offset))
