"""A `datasets` builder for each corpus format."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NoReturn

import datasets

from tdbert.dataset_scripts.records import Entry, make_record, make_target
from tdbert.dataset_scripts.semeval import parse_semeval
from tdbert.dataset_scripts.three_lines import parse_three_lines
from tdbert.files.terminal import logger
from tdbert.modeling.schema import Record, Target, named, span_of
from tdbert.modeling.spans import check_span


@dataclass
class CorpusConfig(datasets.BuilderConfig):
    """The local files of each split, whether conflict is a class, and whether opinions are wanted."""

    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    conflict: bool = False
    opinions: bool = False


class CorpusBuilder(datasets.GeneratorBasedBuilder):
    """Gives a record for each text of the source. Repeats are kept, so that the counts are the published ones.

    `layers` lists the parts of an opinion that the format annotates, out of `OPINION_LAYERS`.
    """

    BUILDER_CONFIG_CLASS = CorpusConfig
    has_groups: ClassVar[bool] = False
    has_domains: ClassVar[bool] = False
    has_categories: ClassVar[bool] = False
    has_statements: ClassVar[bool] = False  # If so, opinions also have a `kind`, and records a `heading`.
    layers: ClassVar[tuple[str, ...]] = ()

    def _read(self, path: Path) -> Iterator[Record]:
        raise NotImplementedError

    def _record(
        self, text: str, targets: Sequence[Target], domain: str | None = None, heading: str | None = None
    ) -> Record:
        for target in named(targets):
            check_span(text, *span_of(target))
        layers = self.layers if self.config.opinions else None
        return make_record(text, targets, conflict=self.config.conflict, domain=domain, layers=layers, heading=heading)

    def _info(self) -> datasets.DatasetInfo:
        string = datasets.Value("string")
        extent = {"start": datasets.Value("int32"), "end": datasets.Value("int32")}
        span = extent | {"label": string}
        if self.config.opinions:
            opinion = dict(span)
            if self.has_categories:
                opinion["category"] = string
            if "implied" in self.layers:
                opinion["implied"] = datasets.Value("bool")
            if self.has_statements:
                opinion |= {"kind": string, "statement": extent}
            span = span | {"opinions": datasets.List(opinion)}
        target = span | {"hard": datasets.Value("bool")}
        if self.has_groups:
            target["group"] = string
        features = {"text": string, "targets": datasets.List(target), "ignored": datasets.List(span)}
        if self.has_domains:
            features["domain"] = string
        if self.has_statements:
            features["heading"] = string
        if self.config.opinions:
            features["annotated"] = datasets.List(string)
        return datasets.DatasetInfo(features=datasets.Features(features))

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        # `datasets` would treat a list in `gen_kwargs` as shards, but passes a tuple through unchanged.
        return [datasets.SplitGenerator(split, {"paths": tuple(paths)}) for split, paths in self.config.files.items()]

    def _generate_examples(self, paths: Sequence[Path]) -> Iterator[tuple[str, Record]]:
        for shard, path in enumerate(paths):
            try:
                for index, record in enumerate(self._read(path)):
                    yield f"{shard}-{index}", record
            except (ValueError, LookupError, TypeError, SyntaxError) as error:
                raise ValueError(
                    f"{path} is not in this corpus's format ({error}). Replace it with the published file."
                ) from error


class SemEval2014(CorpusBuilder):
    """SemEval-2014 task 4 and MAMS: a label for each aspect term."""

    def _read(self, path: Path) -> Iterator[Record]:
        for entry in sentences_of(path):
            yield self._record(entry.text, _targets(entry))


class Twitter(CorpusBuilder):
    """Three lines for each tweet, labelled -1, 0 or 1."""

    def _read(self, path: Path) -> Iterator[Record]:
        def refuse(line: int, cause: str) -> NoReturn:
            raise ValueError(f"line {line}: {cause}")

        names = {"-1": "negative", "0": "neutral", "1": "positive"}
        with path.open(encoding="utf-8") as lines:
            for entry in parse_three_lines(lines, refuse):
                targets = [make_target(*span_of(target), names[target["label"]]) for target in _targets(entry)]
                yield self._record(entry.text, targets)


class Arts(CorpusBuilder):
    """The Aspect Robustness Test Set: a test target and its rewritten variants share a `group`."""

    has_groups = True

    def _read(self, path: Path) -> Iterator[Record]:
        mismatches = 0
        for row in json.loads(path.read_text(encoding="utf-8")).values():
            if row["sentence"][row["from"] : row["to"]] != row["term"]:
                mismatches += 1
            yield self._record(row["sentence"], [make_target(row["from"], row["to"], row["polarity"], row["id"])])
        if mismatches:
            problem = f"in {mismatches} records the term differs from the text at its offsets"
            logger.warning("%s: %s. The offsets are used.", path.name, problem)


class NewsMtsc(CorpusBuilder):
    """NewsMTSC: JSON Lines, with polarities on a scale of 1 to 7."""

    def _read(self, path: Path) -> Iterator[Record]:
        names = {2: "negative", 4: "neutral", 6: "positive"}
        for row in map(json.loads, lines_of(path)):
            targets = [
                make_target(target["from"], target["to"], names[target["polarity"]]) for target in row["targets"]
            ]
            yield self._record(row["sentence_normalized"], targets)


class TsaMd(CorpusBuilder):
    """TSA-MD: JSON, with character offsets."""

    def _read(self, path: Path) -> Iterator[Record]:
        for row in json.loads(path.read_text(encoding="utf-8")):
            targets = [
                make_target(target["location"]["begin"], target["location"]["end"], target["sentiment"])
                for target in row["targets"]
            ]
            yield self._record(row["text"], targets)


class Sample(CorpusBuilder):
    """The sample that ships with the package: JSON Lines of records."""

    has_domains = True

    def _read(self, path: Path) -> Iterator[Record]:
        for row in map(json.loads, lines_of(path)):
            yield self._record(row["text"], row["targets"], domain=row["domain"])


def lines_of(path: Path) -> Iterator[str]:
    """Yield the lines that are not blank."""
    with path.open(encoding="utf-8") as lines:
        yield from (line for line in lines if line.strip())


def sentences_of(path: Path, unnamed: bool = False) -> list[Entry]:
    """Read a SemEval XML file. `unnamed` keeps the opinions that have no target."""
    with path.open("rb") as stream:
        return parse_semeval(stream, path.name, unnamed)


def _targets(entry: Entry) -> list[Target]:
    return [make_target(int(term.start), int(term.end), term.label) for term in entry.annotations]
