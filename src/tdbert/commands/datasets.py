"""`tdbert datasets`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import pyarrow.parquet
from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete

from tdbert.data.hub_datasets import mark_table
from tdbert.dataset_scripts.corpora import CORPORA, describe_unknown_corpus, load_corpus
from tdbert.files.outputs import claim_folder
from tdbert.files.tables import PathLike
from tdbert.files.terminal import summary
from tdbert.model_cards.card_files import CARD_FILE, Card
from tdbert.model_cards.dataset_card import dataset_card
from tdbert.options import OptionError, option
from tdbert.runtime.hub import Destination, plain_errors

from .dataset_flag import DATASET
from .flags import SWITCH, Flag, public

_FILES = {name: {split: f"{name}/{split}.parquet" for split in corpus.files} for name, corpus in CORPORA.items()}
# Every file that an export can write, and so the only ones that a later export removes.
_EXPORTED_FILES = frozenset(path for paths in _FILES.values() for path in paths.values())


@public
def datasets(
    names: Annotated[str | Sequence[str], Flag(more_help=DATASET.more_help, nargs="+")],
    *,
    output_dir: PathLike,
    conflict: bool = False,
    opinions: Annotated[bool | None, SWITCH] = None,
    overwrite: bool = False,
    push_to_hub: Annotated[bool, SWITCH] = False,
    hub_dataset_id: str | None = None,
    hub_private_repo: Annotated[bool, SWITCH] = True,
    hub_token: str | None = None,
    hub_revision: str | None = None,
) -> Path:
    """Write corpora as Parquet files with a card, so that `load_dataset(output_dir, name)` reads them.

    Args:
        names: Built-in corpora. Each becomes a config.
        output_dir: The folder to write.
        conflict: Make conflict a fourth class, instead of listing its spans under `ignored`.
        opinions: Whether to keep a corpus's opinions. By default yes, except in `products` and `restaurant16`.
        overwrite: Replace an earlier export, in the folder and on the Hub.
        push_to_hub: Upload the export too. The login is checked first.
        hub_dataset_id: The repository, by default the folder's name in your account.
        hub_private_repo: Whether the repository must be private.
        hub_token: A write token, in place of `hf auth login` or HF_TOKEN.
        hub_revision: A branch to upload to.
    """
    names = list(dict.fromkeys([names] if isinstance(names, str) else names))
    if not names:
        raise ValueError(f"Name at least one corpus: {', '.join(CORPORA)}.")
    if unknown := [name for name in names if name not in CORPORA]:
        raise ValueError(describe_unknown_corpus(unknown[0]))
    folder = Path(output_dir).expanduser()
    if (folder / "config.json").exists():  # Its card would be lost, and `overwrite` is meant for an export.
        raise FileExistsError(f"{folder} holds a model. Choose another {option('output_dir')}.")
    if hub_dataset_id and not push_to_hub:
        cure = f"Add {option('push_to_hub', True)}, or leave it out."
        raise OptionError("hub_dataset_id", f"{option('hub_dataset_id')} names where to upload.", cure)
    with claim_folder(folder, overwrite=overwrite) as output:
        destination = None
        if push_to_hub:
            name = hub_dataset_id or folder.resolve().name
            destination = Destination.log_in(name, "dataset", hub_private_repo, hub_revision, hub_token)
        corpora = {name: load_corpus(name, conflict, opinions) for name in names}
        files = {name: _FILES[name] for name in names}
        for name, splits in corpora.items():
            summary.info(f"{name}: {CORPORA[name].credit}.\n  Terms: {CORPORA[name].terms}")
            (output.draft / name).mkdir()
            for split, rows in splits.items():
                pyarrow.parquet.write_table(mark_table(rows.data.table, name, split), output.draft / files[name][split])
        dataset_card(corpora, files, conflict=conflict).write(output.draft)
        earlier = destination.open() if destination else set()
        if destination and earlier and not overwrite:
            cure = f"Choose another {option('hub_dataset_id')}, or pass {option('overwrite', True)}."
            raise FileExistsError(f"{destination.repo_id} is not empty. {cure}")
        output.commit(CARD_FILE, stale=_EXPORTED_FILES)
        summary.info(f"Wrote {', '.join(names)} to {folder}")
        if destination:
            card = dataset_card(corpora, files, conflict=conflict, repo_id=destination.repo_id)
            _upload(folder, [path for paths in files.values() for path in paths.values()], card, destination, earlier)
    return folder


def _upload(folder: Path, paths: Sequence[str], card: Card, destination: Destination, earlier: set[str]) -> None:
    operations: list[CommitOperation] = [
        CommitOperationAdd(CARD_FILE, card.text.encode()),
        *(CommitOperationAdd(path, folder / path) for path in paths),
        *(CommitOperationDelete(path) for path in sorted(earlier & _EXPORTED_FILES - set(paths))),
    ]
    afterwards = f"\nThe export is safe in {folder}. To try again, repeat the command with {option('overwrite', True)}."
    with plain_errors(f"The upload to {destination.repo_id} failed", afterwards):
        destination.api.create_commit(
            destination.repo_id,
            operations,
            repo_type="dataset",
            revision=destination.revision,
            commit_message="Upload corpora",
        )
    summary.info(f"Uploaded to {destination.describe()}")
