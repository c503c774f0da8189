"""Pushing a whole checkpoint to the Hub: weights, code, tokenizer, and a card that describes those weights."""

import fnmatch
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard
from transformers import AutoTokenizer, PreTrainedTokenizerBase
from transformers.utils import hub, logging

from tdbert.model_cards.card_files import CARD_FILE, METRICS_FILE, RUN_FILE, Card, fingerprint, run_fingerprint
from tdbert.modeling.configuration_tdbert import TargetDependentConfig
from tdbert.modeling.modeling_tdbert import WEIGHT_FILES, TargetDependentModel

logger = logging.get_logger("transformers")

_DESCRIPTIONS = (CARD_FILE, RUN_FILE, METRICS_FILE)


class Origin(NamedTuple):
    """The folder or Hub commit that a model was loaded from. It holds no token, because models get copied.

    `vocab_size` is the size at loading. If the model's has changed since, that checkpoint's tokenizer no longer fits.
    """

    name: str
    options: dict[str, Any]
    vocab_size: int | None

    @classmethod
    def of(
        cls, name: str | os.PathLike[str], options: dict[str, Any], config: TargetDependentConfig
    ) -> "Origin | None":
        """Note where a model has just been loaded from, without a request."""
        if os.path.isdir(name):
            return cls(os.path.abspath(name), options, _vocab_size(config))
        try:
            # The branch may move on to other weights and another tokenizer before the push.
            cached = hub.cached_file(name, "config.json", local_files_only=True, **options)
        except OSError:
            return None
        return cls(str(name), {**options, "revision": hub.extract_commit_hash(cached, None)}, _vocab_size(config))

    def fetch(self, token: bool | str | None) -> Path | None:
        """Return the checkpoint's folder, with its card and results, if it is still there."""
        if os.path.isabs(self.name):
            return Path(self.name, self.options.get("subfolder", ""))
        options = {**self.options, "token": token, "_raise_exceptions_for_missing_entries": False}
        try:
            paths = [hub.cached_file(self.name, file, **options) for file in ("config.json", *_DESCRIPTIONS)]
        except OSError:
            logger.warning("The card of %s could not be read, so its results are not uploaded.", self.name)
            return None
        return Path(paths[0]).parent if paths[0] else None


def is_first_process() -> bool:
    """Whether this is the process that writes and uploads."""
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    return not is_distributed or torch.distributed.get_rank() == 0


def push_model(
    model: TargetDependentModel,
    repo_id: str,
    origins: list[Origin],
    *,
    tokenizer: PreTrainedTokenizerBase | None = None,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    commit_message: str | None = None,
    commit_description: str | None = None,
    tags: Sequence[str] | str | None = None,
    max_shard_size: int | str | None = None,
    state_dict: dict[str, torch.Tensor] | None = None,
) -> CommitInfo | None:
    """Upload a model. `origins` may hold its tokenizer and its results; the rest is as in `push_to_hub`."""
    tokenizer = _choose_tokenizer(model.config, tokenizer, origins, token)
    # A new folder is the allow-list: nothing is uploaded but what is put there below.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model.save_pretrained(folder, state_dict=state_dict, max_shard_size=max_shard_size or "50GB")
        if not is_first_process():
            return None
        tokenizer.save_pretrained(folder)
        weights = fingerprint(folder)
        for origin in origins:
            _carry_results(origin.fetch(token), folder, weights)

        api = HfApi(token=token)
        repo_id, files = open_repository(api, repo_id, private=private, revision=revision)
        card = Card((folder / CARD_FILE).read_text(encoding="utf-8"))
        earlier = None
        if CARD_FILE in files:
            earlier = Card.read(api.hf_hub_download(repo_id, CARD_FILE, revision=revision))
        tags = [*(model.model_tags or ()), *([tags] if isinstance(tags, str) else tags or ())]
        card = _choose_card(card, earlier, weights, repo_id).loading_from(repo_id, revision)
        (_with_metadata(card, {"tags": tags}) if tags else card).write(folder)

        # In a repository that never held a tdbert model, files with these names are someone else's.
        has_stale_results = "modeling_tdbert.py" in files and not (earlier and earlier.weights == weights)
        names = {file.name for file in folder.iterdir()} - {".gitignore"}
        patterns = [*WEIGHT_FILES, RUN_FILE, METRICS_FILE] if has_stale_results else WEIGHT_FILES
        stale = [name for pattern in patterns for name in fnmatch.filter(files - names, pattern)]
        additions = [CommitOperationAdd(name, folder / name) for name in sorted(names)]
        # Not `upload_folder`, whose pull requests can only be for the main branch.
        return api.create_commit(
            repo_id,
            [*additions, *map(CommitOperationDelete, stale)],
            revision=revision,
            create_pr=create_pr and not _is_pull_request(revision),
            commit_message=commit_message or "Upload model",
            commit_description=commit_description,
        )


def open_repository(
    api: HfApi,
    repo_id: str,
    *,
    private: bool | None,
    revision: str | None,
    kind: str = "model",
    to_publish: str = "`private=False`",
) -> tuple[str, set[str]]:
    """Make a repository and its branch if need be, and give its full id and the files on that branch."""
    repo_id = api.create_repo(repo_id, repo_type=kind, private=private, exist_ok=True).repo_id
    info = api.repo_info(repo_id, repo_type=kind)
    if private and not info.private:  # The Hub ignores `private` for a repository that exists.
        raise ValueError(
            f"{repo_id} exists and is public, so nothing was uploaded. Make it private in its settings, choose "
            f"another name, or publish with {to_publish}."
        )
    if revision and revision != "main":
        if not _is_pull_request(revision):  # With `exist_ok`, anyone may ask for a branch that is there.
            api.create_branch(repo_id, repo_type=kind, branch=revision, exist_ok=True)
        info = api.repo_info(repo_id, repo_type=kind, revision=revision)
    return repo_id, {file.rfilename for file in getattr(info, "siblings", None) or ()} - {".gitattributes"}


def _is_pull_request(revision: str | None) -> bool:
    return str(revision).startswith("refs/pr/")


def _vocab_size(config: TargetDependentConfig) -> int | None:
    return getattr(config.encoder_config, "vocab_size", None)


def _choose_tokenizer(
    config: TargetDependentConfig,
    tokenizer: PreTrainedTokenizerBase | None,
    origins: list[Origin],
    token: bool | str | None,
) -> PreTrainedTokenizerBase:
    size = _vocab_size(config)
    if tokenizer is not None:
        if not hasattr(tokenizer, "save_pretrained"):
            raise ValueError(
                f"`tokenizer` is {tokenizer!r}. Pass the tokenizer itself, from AutoTokenizer.from_pretrained."
            )
        if size and len(tokenizer) > size:
            raise ValueError(
                f"The tokenizer has {len(tokenizer):,} tokens and the model {size:,}. Pass the model's own."
            )
        return tokenizer
    cause, failure = "this one did not come from a checkpoint that has one", None
    if any(origin.vocab_size != size for origin in origins):
        cause, origins = "its vocabulary has been resized, so its checkpoint's tokenizer no longer fits", []
    for origin in origins:
        try:
            stored = AutoTokenizer.from_pretrained(
                origin.name, config=config, trust_remote_code=False, token=token, **origin.options
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            failure = error
            continue
        # Without its files, transformers may make a tokenizer that reads every word as unknown.
        if len(stored.all_special_ids) < len(stored) <= (size or len(stored)):
            return stored
    raise ValueError(
        f"Nothing was uploaded: a model holds no tokenizer, and {cause}. "
        'Pass it, as in model.push_to_hub("name", tokenizer=tokenizer).'
    ) from failure


def _carry_results(source: Path | None, folder: Path, weights: str) -> None:
    """Copy a checkpoint's card and result files, each only if it describes the weights that are being pushed."""
    if source is None:
        return
    same_run = run_fingerprint(source) == weights
    for name in (RUN_FILE, METRICS_FILE):
        if same_run and (source / name).is_file():
            shutil.copyfile(source / name, folder / name)
    card = Card.read(source / CARD_FILE)
    if card is None or not (card.weights or card.is_users):
        return
    if card.weights:
        fits = card.weights == weights
    else:  # The user's own words, which carry no fingerprint.
        fits = same_run or (not card.may_mislead(weights) and fingerprint(source) == weights)
    if fits:
        card.with_valid_dataset_types().write(folder)
    else:
        logger.warning("The card in %s may describe other weights than these, so it is not uploaded.", source)


def _choose_card(card: Card, earlier: Card | None, weights: str, repo_id: str) -> Card:
    """Choose between the checkpoint's card and the one in the repository."""
    if earlier is None or card.is_users:
        return card
    # A repository made on the website starts with a README that holds only metadata, such as its licence.
    if re.fullmatch(r"---\n(.(?!\n---))*.\n---\s*", earlier.text, re.DOTALL) and not earlier.may_mislead(weights):
        return _with_metadata(card, ModelCard(earlier.text).data.to_dict())
    if earlier.may_mislead(weights):
        if earlier.is_users:
            logger.warning(
                "Replacing the card of %s, which shows results of other weights. Its history keeps it.", repo_id
            )
        return card
    if earlier.is_users:
        logger.warning("Keeping the card that was written for %s. Check that it describes the new model.", repo_id)
    return earlier if earlier.is_users or (earlier.weights and not card.weights) else card


def _with_metadata(card: Card, metadata: dict[str, Any]) -> Card:
    parsed = ModelCard(card.text)
    tags = list(dict.fromkeys([*(parsed.data.get("tags") or ()), *metadata.get("tags", ())]))
    for name, value in {**metadata, "tags": tags}.items():
        parsed.data[name] = value
    return Card(str(parsed)) if card.is_users else Card.stamped(str(parsed), card.weights)
