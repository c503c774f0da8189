"""Writing built-in corpora as a Hub dataset repository."""

import os
from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet  # type: ignore[import-untyped]
from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete

from tdbert.data.exports import mark_table
from tdbert.dataset_scripts import CORPORA, load_corpus
from tdbert.dataset_scripts.corpora import describe_unknown_corpus
from tdbert.model_cards import dataset_card
from tdbert.modeling.cards import CARD_FILE, Card
from tdbert.runtime.hub import Destination, plain_errors

_FILES = {name: {split: f"{name}/{split}.parquet" for split in corpus.files} for name, corpus in CORPORA.items()}
# Every file that an export can write, and so the only ones that a later export removes.
_OURS = frozenset(path for paths in _FILES.values() for path in paths.values())


def datasets(
    names: str | Sequence[str],
    *,
    output_dir: str | os.PathLike[str],
    conflict: bool = False,
    overwrite: bool = False,
    push_to_hub: bool = False,
    hub_dataset_id: str | None = None,
    hub_private_repo: bool = True,
    hub_token: str | None = None,
    hub_revision: str | None = None,
) -> Path:
    """Write corpora as Parquet files with a card, so that `load_dataset(output_dir, name)` reads them.

    Args:
        names: Built-in corpora. Each becomes a config.
        output_dir: The folder to write.
        conflict: Whether conflict is a class. If not, its spans are in each record's `ignored`.
        overwrite: Whether an earlier export may be replaced, in the folder and on the Hub.
        push_to_hub: Whether to upload the export too.
        hub_dataset_id: The repository, by default the folder's name in your account.
        hub_private_repo: Whether the repository must be private.
        hub_token: A write token, in place of the stored login.
        hub_revision: A branch to upload to.

    Returns:
        The folder.
    """
    names = list(dict.fromkeys([names] if isinstance(names, str) else names))
    if not names:
        raise ValueError(f"Name at least one corpus: {', '.join(CORPORA)}.")
    if unknown := [name for name in names if name not in CORPORA]:
        raise ValueError(describe_unknown_corpus(unknown[0]))
    folder = Path(output_dir).expanduser()
    _check_folder(folder, overwrite)
    if hub_dataset_id and not push_to_hub:
        raise ValueError("--hub_dataset_id names where to upload. Add --push_to_hub, or leave it out.")
    destination = None
    if push_to_hub:
        name = hub_dataset_id or folder.resolve().name
        destination = Destination.log_in(
            name, "dataset", private=hub_private_repo, revision=hub_revision, token=hub_token
        )

    corpora = {name: load_corpus(name, conflict) for name in names}  # All of them, before anything is replaced.
    files = {name: _FILES[name] for name in names}
    for name in names:
        print(f"{name}: {CORPORA[name].credit}.\n  Terms: {CORPORA[name].terms}", flush=True)
    earlier = destination.open() if destination else set()
    if destination and earlier and not overwrite:
        raise FileExistsError(
            f"{destination.repo_id} is not empty. Choose another --hub_dataset_id, or pass --overwrite."
        )

    _remove_export(folder)
    for name, splits in corpora.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for split, rows in splits.items():
            pyarrow.parquet.write_table(mark_table(rows.data.table, name, split), folder / files[name][split])
    dataset_card(corpora, files, conflict=conflict).write(folder)
    print(f"Wrote {', '.join(names)} to {folder}")
    if destination:
        card = dataset_card(corpora, files, conflict=conflict, repo_id=destination.repo_id)
        _upload(folder, [path for paths in files.values() for path in paths.values()], card, destination, earlier)
    return folder


def _check_folder(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. Give --output_dir a folder.")
    if (folder / "config.json").exists():  # Its card would be lost, and --overwrite is meant for an export.
        raise FileExistsError(f"{folder} holds a model. Choose another --output_dir.")
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty. Choose another --output_dir, or pass --overwrite.")


def _remove_export(folder: Path) -> None:
    for file in (folder / path for path in _OURS):
        if file.is_file():
            file.unlink()
            if not any(file.parent.iterdir()):
                file.parent.rmdir()


def _upload(folder: Path, paths: Sequence[str], card: Card, destination: Destination, earlier: set[str]) -> None:
    operations: list[CommitOperation] = [
        CommitOperationAdd(CARD_FILE, card.text.encode()),
        *(CommitOperationAdd(path, folder / path) for path in paths),
        *(CommitOperationDelete(path) for path in sorted(earlier & _OURS - set(paths))),
    ]
    afterwards = f"\nThe export is safe in {folder}. To try again, repeat the command with --overwrite."
    with plain_errors(f"The upload to {destination.repo_id} failed", afterwards):
        destination.api.create_commit(
            destination.repo_id,
            operations,
            repo_type="dataset",
            revision=destination.revision,
            commit_message="Upload corpora",
        )
    print(f"Uploaded to {destination.describe()}")
