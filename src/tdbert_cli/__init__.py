"""The `tdbert` command, which only parses and calls.

It is outside the `tdbert` package so that `tdbert --help` is fast. Importing `tdbert` registers the models with
transformers, which takes seconds.
"""

import argparse
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version

COMMANDS = {
    "train": "Fine-tune a model on a corpus or your own labelled file.",
    "evaluate": "Score a model on a corpus or a labelled file.",
    "predict": "Label the targets of every text in a file.",
    "report": "Turn a file of reviews into a page and a workbook on what to fix first.",
    "pick": "Choose the predictions that are most worth checking, and write them to be corrected.",
    "compare": "Score two models on the same texts, with paired confidence intervals.",
    "demo": "Serve a local page that reads a text or reports on a file, and an HTTP API.",
    "export": "Write a model as ONNX, or as a checkpoint for use offline.",
    "datasets": "Write built-in corpora as a Hub dataset repository, and upload it if asked to.",
    "adapt": "Train an encoder further on your own unlabelled texts.",
    "analyze": "Look inside an encoder: its heads, its vectors, and what probes can read from them.",
    "reproduce": "Run the methods of the TD-BERT paper, and compare the results with its tables.",
}


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="tdbert", description="Target-dependent sentiment with Hugging Face models.")
    release = f"tdbert {version('tdbert')}"
    parser.add_argument("--version", action="version", version=release, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    first = parser.parse_args(argv[:1])
    if first.command is None:
        parser.error(f"choose a command: {', '.join(COMMANDS)}")

    try:
        with _importing():
            from .commands import run

            getattr(import_module("tdbert"), first.command)  # Triggers the command's lazy import.
        run(first.command, argv[1:])
    except ImportError as error:
        sys.exit(f"tdbert {first.command}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def _importing() -> Iterator[None]:
    """Keep the garbage collector away from what is imported here, which lives as long as the process.

    torch and transformers make some 400,000 objects. Walking them takes a fifth of the time of the imports, and then
    some tenths of a second in every full collection.
    """
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
