"""The errors and warnings from reading a file: its bad rows, and notes on how other rows were interpreted."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

_MAX_CAUSES = 100  # Further bad rows are listed without their causes.
_MAX_RANGES = 200  # Further lines are only counted.
_MAX_NOTED_RANGES = 5  # The same, for a note.
_MAX_SEPARATE_LINES = 3  # More rows than this with one cause share a line of the message.
# With several files, a row's position is its file's index times this, plus its line number.
_PART_SIZE = 10**12

LOW_HEADER = "this is taken for the header, so what is above it is left out."
REPEATED_HEADER = "this repeats the header, as where files were joined. It is left out, and names the columns below it."


@dataclass
class ReadingLog:
    """Collects the problems that are found while a file is read.

    Attributes:
        unit: What messages call a position: "line", "row", "item" or "record".
        bad_rows: The positions of the rows that cannot be used, by error message.
        notes: The positions that each warning applies to.
        parts: With several files, the log of each. A part's `offset` is added to its line numbers.
        wordings: The question of each column, if the file has a survey's header.
    """

    name: str
    unit: str = "line"
    bad_rows: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    notes: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    parts: list["ReadingLog"] = field(default_factory=list)
    offset: int = 0
    wordings: dict[str, str] = field(default_factory=dict)

    def part(self, name: str) -> "ReadingLog":
        """Start the log of one of several files. It shares this log's `bad_rows` and `notes`."""
        self.parts.append(ReadingLog(name, "line", self.bad_rows, self.notes, offset=len(self.parts) * _PART_SIZE))
        return self.parts[-1]

    def bad(self, line: int, cause: str) -> None:
        """Record a row that cannot be used. `cause` starts in lower case, and ends with the cure."""
        self.bad_rows[cause].append(self.offset + line)

    def note(self, line: int, remark: str) -> None:
        """Record something that the user should know about a row that is not bad. `remark` may hold "{count}"."""
        self.notes[remark].append(self.offset + line)

    def count_bad_rows(self) -> int:
        """Count the bad rows, each once however many faults it has."""
        return len({line for lines in self.bad_rows.values() for line in lines})

    def where(self, *lines: int, limit: int = _MAX_RANGES) -> str:
        """Name some positions, as in "a.csv, lines 2-5, 9"."""
        distinct = sorted(set(lines))
        if self.parts:
            places = []
            for index, positions in groupby(distinct, lambda line: line // _PART_SIZE):
                part = self.parts[index]
                places.append(part.where(*(position - part.offset for position in positions), limit=limit))
            more = f"; and {len(places) - limit:,} more files" if len(places) > limit else ""
            return "; ".join(places[:limit]) + more
        runs = [[line for _, line in run] for _, run in groupby(enumerate(distinct), lambda pair: pair[1] - pair[0])]
        listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:limit])
        rest = f" and {sum(map(len, runs[limit:])):,} more" if len(runs) > limit else ""
        return f"{self.name}, {self.unit}{'s' if len(distinct) > 1 else ''} {listed}{rest}"

    def describe_bad_rows(self) -> list[str]:
        """Return a line for each bad row, in the file's order. Many rows with one cause share a line."""
        faults: list[tuple[list[int], str]] = []
        for cause, lines in self.bad_rows.items():
            distinct = sorted(set(lines))
            groups = [distinct] if len(distinct) > _MAX_SEPARATE_LINES else [[line] for line in distinct]
            faults += [(group, cause) for group in groups]
        faults.sort(key=lambda fault: fault[0][0])
        described = [f"{self.where(*lines)}: {cause}" for lines, cause in faults[:_MAX_CAUSES]]
        if rest := [line for lines, _ in faults[_MAX_CAUSES:] for line in lines]:
            described.append(f"{self.where(*rest)}: also bad. Their causes are shown once those above are mended.")
        return described

    def stop_at_bad_rows(self) -> None:
        """Refuse a file that has bad rows, where none can be skipped."""
        if self.bad_rows:
            raise ValueError("\n".join(self.describe_bad_rows()))

    def describe_notes(self) -> list[str]:
        """Return a line for each remark, with how often it applies and the first places."""
        return [
            f"{self.where(*lines, limit=_MAX_NOTED_RANGES)}: {remark.replace('{count}', f'{len(lines):,}')}"
            for remark, lines in self.notes.items()
        ]
