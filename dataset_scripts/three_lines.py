"""The three-line format of Dong et al. (2014): a text with `$T$` where the target stands, the target, the label."""

from collections.abc import Callable, Iterable, Iterator

from tdbert.dataset_scripts.records import Annotation, Entry
from tdbert.modeling.spans import MAX_TEXT_LENGTH

MARKER = "$T$"


def parse_three_lines(lines: Iterable[str], report: Callable[[int, str], None]) -> Iterator[Entry]:
    """Read each group of three lines as one text with one target, and `report` the line and cause of a bad one.

    Every `$T$` is filled in, and the first is the span. Blank lines and spaces at a line's end are left out.
    """
    for number, (template, *rest) in _groups(lines):
        if MARKER not in template:
            report(number, f"the text has no {MARKER}. Put {MARKER} where the target stands.")
        elif len(rest) != 2:
            report(
                number,
                f"a text must be followed by two lines, its target and its label, but this one has {len(rest)}. "
                f"Check that no line is missing, and that the next text has its {MARKER}.",
            )
        else:
            target, label = (line.strip() for line in rest)
            # Checked before filling in: many markers times a long target could fill the memory.
            if template.count(MARKER) * len(target) > MAX_TEXT_LENGTH:
                report(number, f"the text is past the limit of {MAX_TEXT_LENGTH:,} characters. Split it.")
                continue
            start = template.index(MARKER)
            annotation = Annotation(number + 2, target, label, start, start + len(target))
            yield Entry(number, template.replace(MARKER, target), [annotation])


def _groups(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Start a group at each line with the marker, so that one missing line does not shift all that follow."""
    first = 0
    group: list[str] = []
    for number, line in enumerate(lines, 1):
        if group and MARKER in line:
            yield first, group
            group = []
        if line.strip():
            if not group:
                first = number
            group.append(line.rstrip())
    if group:
        yield first, group
