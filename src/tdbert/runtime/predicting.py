"""Labelling every text of a table, in a run that streams, resumes and splits over processes."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from tdbert.data.placeholders import is_no_answer
from tdbert.data.reading_predictions import FORMAT_VERSION, facts_path
from tdbert.data.texts import BLOCK_LIMITS, InputRow, TableProfile, Texts, profile_texts
from tdbert.data.writing_predictions import Blocks, find_writer, plan_layout
from tdbert.files.columns import fold_name
from tdbert.files.outputs import claim_files, work_folder, write_json
from tdbert.files.quoting import quote_all
from tdbert.files.tables import PathLike, Table
from tdbert.files.terminal import logger, progress
from tdbert.modeling.pipeline_inputs import Options
from tdbert.modeling.schema import Prediction
from tdbert.options import OptionError, option

from .background import read_ahead, write_behind
from .devices import choose_device, describe_hardware, describe_versions
from .identity import digest_code, digest_model
from .languages import knows_only_english
from .loading import find_model, pipeline
from .processes import Processes
from .saved_blocks import SavedBlocks

# A block of the input, and the predictions for each of its rows.
PredictedBlock = tuple[list[InputRow], list[list[Prediction]]]


def predict_table(
    model: PathLike,
    texts: Texts,
    path: Path,
    options: Options,
    *,
    precision: str,
    batch_size: int | None,
    device: str | None,
    skip_bad_rows: bool,
    overwrite: bool,
    warns_of_languages: bool = True,
) -> dict[str, Any]:
    """Check the input, then predict and write it block by block. Give the facts that are written beside the output."""
    write, table = find_writer(path), texts.table
    source = find_model(model, "checkpoint", "export")
    processes = Processes(choose_device(device, precision, source.kind == "export"))
    with ExitStack() as stack:
        claims = []  # Only the first process locks the output. A lock cannot be broadcast, so it is kept here.
        claim = claim_files([path], overwrite=overwrite, inputs=table.paths)
        processes.on_first_process(lambda: claims.append(stack.enter_context(claim)))
        classify = pipeline(model, precision=precision, device=processes.device)
        classify.watch = classify.watch if warns_of_languages else None
        profile = profile_texts(texts, skip_bad_rows)
        if texts.targets:
            origin = "targets"
        elif profile.target_column is not None:
            origin = "target_column"
        else:
            origin = "extraction"
        if origin == "extraction" and not classify.extracts:
            naming = f"as in {option('targets', 'food,service')}, or name their column with {option('target_column')}"
            cure = f"Name them, {naming}, or use a model that was trained with {option('extract', True)}."
            raise OptionError("targets", f"{model} cannot find targets itself. {cure}")
        extra_fields = ["columns"] if len(texts.text_names) > 1 else []
        layout = plan_layout(profile, table, path, classify.fields(options, *extra_fields))
        text_columns = [layout.names[name] for name in profile.text_columns]
        settings = {
            "format_version": FORMAT_VERSION,
            "input_sha256": table.digest(),
            "model_sha256": digest_model(classify.model, classify.tokenizer),
            "code_sha256": digest_code(),
            "precision": classify.precision,
            "text_column": text_columns if len(text_columns) > 1 else text_columns[0],
            "heading": texts.heading,
            "targets": texts.targets,
            "target_column": profile.target_column and layout.names[profile.target_column],
            "min_score": options.min_score,
            "explain": options.explain or None,
            "encoding": table.encoding,
            "sheet": table.sheet,
        }
        facts: dict[str, Any] = {
            **settings,
            "model": source.name,
            "english_encoder": knows_only_english(source.config),
            "labels": classify.labels,
            "batch_size": batch_size,
            "input": table.short_name,
            "targets_from": origin,
            "headings": _headings_read(profile, text_columns) if classify.model.config.headings else [],
            "renamed_columns": {column: name for column, name in layout.names.items() if column != name},
            "rows": profile.rows,
            "skipped_rows": profile.skipped_rows,
            "remarks": [table.without_folders(remark) for remark in profile.remarks],
            "complete": False,
            "hardware": describe_hardware(classify.device, processes.count),
            "versions": describe_versions(),
        }
        saved = SavedBlocks(work_folder(path))

        def start() -> set[int]:
            done = saved.open(path, {**settings, "block_limits": BLOCK_LIMITS}, overwrite)
            if not path.exists():
                write_json(facts_path(path), facts)
            logger.info("\n".join(_describe_plan(facts, profile)))
            return done

        def finish(predicted: Iterable[PredictedBlock]) -> dict[str, Any]:
            counts = dict.fromkeys(("predictions", "rows_without_predictions", "unscored", "doubtful"), 0)
            draft = claims[0].draft / path.name
            write_behind(lambda blocks: write(draft, _count(blocks, counts), layout), predicted)
            facts.update(counts=counts, complete=True, output_sha256=Table(draft).digest())
            if getattr(classify.watch, "warning", None):
                facts["other_languages"] = True
            write_json(facts_path(draft), facts)
            claims[0].commit(path.name)
            saved.clear()
            logger.info(_describe_result(facts, path))
            return facts

        run = partial(classify.run, options=replace(options, batch_size=batch_size))
        done = processes.on_first_process(start)
        predicted = _predict(run, texts, facts, done, saved, processes)
        if done or processes.count > 1:  # This process does not predict every block, so the output waits for them all.
            for _ in predicted:  # Each block is saved as it is predicted.
                pass
            predicted = ((block, saved.load_block(number)) for number, block in enumerate(texts.blocks()))
        with closing(predicted):
            return processes.on_first_process(partial(finish, predicted))


def _headings_read(profile: TableProfile, text_columns: list[str]) -> list[dict[str, object]]:
    return [
        {"first_row": row, "by_column": dict(zip(text_columns, headings, strict=True))}
        for row, headings in profile.headings.items()
    ]


def _predict(
    run: Callable[..., Iterator[list[Prediction]]],
    texts: Texts,
    facts: dict[str, Any],
    done: set[int],
    saved: SavedBlocks,
    processes: Processes,
) -> Generator[PredictedBlock, None, None]:
    """Predict and save this process's share of the blocks that are left. The processes take them in turn."""
    done_rows = sum(len(saved.load_block(number)) for number in done)
    is_main = processes.index == 0
    if done and is_main:
        logger.info(f"Resuming: {done_rows:,} rows are done already.")
    pending = ((number, block) for number, block in enumerate(read_ahead(texts.blocks())) if number not in done)
    started: deque[tuple[int, list[InputRow]]] = deque()  # The blocks that have been read ahead, with their numbers.
    extracts = facts["targets_from"] == "extraction"
    bar: tqdm[None] = progress("Predicting", total=facts["rows"], initial=done_rows, unit=" rows", disable=not is_main)

    def inputs_by_block() -> Iterator[list[dict[str, object]]]:
        for turn, (number, block) in enumerate(pending):
            if turn % processes.count == processes.index:
                started.append((number, block))
                yield [text_input for item in block for text_input in _inputs_of(item, extracts)]
            else:
                bar.update(len(block))

    with bar:
        # Block by block, so that each is saved without waiting for rows of the next.
        results = run(inputs_by_block())
        for first in results:  # Asking for a block's first result is what puts the block in `started`.
            number, block = started.popleft()
            answers = chain([first], results)
            rows = [_join_columns(facts["text_column"], answers) if item.parts else next(answers) for item in block]
            saved.save_block(number, rows)
            bar.update(len(block))
            yield block, rows


def _inputs_of(item: InputRow, extracts: bool) -> list[dict[str, object]]:
    """Return the pipeline's input for each of a row's text columns."""
    texts = [text for _, text in item.parts] or [item.text]
    if extracts:
        texts = ["" if is_no_answer(text) else text for text in texts]
    return [
        {"text": text, "targets": None if extracts else item.targets, "heading": heading}
        for text, heading in zip(texts, item.headings, strict=True)
    ]


def _join_columns(columns: list[str], results: Iterator[list[Prediction]]) -> list[Prediction]:
    """Give a row the predictions of all its text columns. A target is absent only if it is in none."""
    present: list[Prediction] = []
    absent: dict[str | None, list[Prediction]] = defaultdict(list)
    for column in columns:
        for prediction in next(results):
            if prediction["start"] is None and "reason" in prediction:
                absent[prediction["target"]].append(prediction)
            else:
                present.append({**prediction, "column": column})
    return present + [misses[-1] for misses in absent.values() if len(misses) >= len(columns)]


def _count(predicted: Iterable[PredictedBlock], counts: dict[str, int]) -> Blocks:
    """Pair each row's cells with its predictions, and add those to the counts."""
    for block, by_row in predicted:
        for predictions in by_row:
            scored = [prediction for prediction in predictions if prediction["label"] is not None]
            counts["predictions"] += len(scored)
            counts["rows_without_predictions"] += not scored
            counts["unscored"] += len(predictions) - len(scored)
            counts["doubtful"] += sum(map(_count_doubtful, scored))
        yield list(zip((item.cells for item in block), by_row, strict=True))


def _count_doubtful(prediction: Prediction) -> int:
    """Return 1 for a doubtful prediction. For any other, return the number of its doubtful opinions."""
    opinions = prediction.get("opinions") or ()
    return 1 if prediction.get("doubtful") else sum(opinion.get("doubtful", False) for opinion in opinions)


def _describe_plan(facts: dict[str, Any], profile: TableProfile) -> Iterable[str]:
    origin = {
        "targets": f"given by {option('targets')}",
        "target_column": f"from the column {profile.target_column!r}",
        "extraction": "found by the model (extraction)",
    }[facts["targets_from"]]
    hardware = facts["hardware"]
    yield (
        f"{facts['input']}: {facts['rows']:,} rows, with texts from {quote_all(profile.text_columns)} "
        f"and targets {origin}.\n"
        f"Running {facts['model']} in {facts['precision']} on {hardware['device']}"
        + (f", in {hardware['processes']} processes." if hardware["processes"] > 1 else ".")
    )
    if headings := dict.fromkeys(filter(None, chain(*(run["by_column"].values() for run in facts["headings"])))):
        yield f"The texts are read as answers to {quote_all(headings)}."
    elif facts["heading"] and not facts["headings"]:
        yield f"This model was trained without headings, so it ignores {option('heading')}."
    if facts["headings"] and "heading" in map(fold_name, profile.columns.keys() - profile.text_columns):
        yield f"The column `heading` is copied, not read. To give the texts a heading, pass {option('heading')}."
    yield from profile.remarks
    if profile.empty_rows:
        yield f"Rows with an empty text, which keep their place: {profile.empty_rows:,}."
    for column, name in facts["renamed_columns"].items():
        yield f"The input's column {column!r} is written as {name!r}, since the output has one of that name."


def _describe_result(facts: dict[str, Any], output: Path) -> str:
    counts = facts["counts"]
    lines = [
        f"Wrote {output}: {counts['predictions']:,} predictions for {facts['rows']:,} rows.",
        f"Rows with none: {counts['rows_without_predictions']:,}.",
    ]
    if counts["unscored"]:
        lines.append(f"Targets with a `reason` in place of a label, such as not in the text: {counts['unscored']:,}.")
    if facts["min_score"] is not None:
        lines.append(f"Doubtful, with a score under {facts['min_score']}: {counts['doubtful']:,}.")
    return " ".join(lines)
