"""Loading by Hub id on a bad connection: the cached copy if there is one, and else a plain message."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, is_offline_mode, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx, validate_repo_id
from transformers.utils import logging

from tdbert.files.quoting import first_line

logger = logging.get_logger("transformers")

HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")
_SECONDS_TO_ANSWER = 3


def is_on_hub(name: str | os.PathLike[str]) -> bool:
    """Whether transformers would look for this name on the Hub."""
    try:
        validate_repo_id(name)  # type: ignore[arg-type]
    except HFValidationError:
        return False
    return not os.path.exists(name)


def cached_if_unreachable(name: str | os.PathLike[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Add `local_files_only` to the options for a cached model, unless the Hub answers one quick request.

    By itself, transformers would wait and retry at each file before it turned to the cache.
    """
    if not is_on_hub(name) or options.get("local_files_only") or is_offline_mode():
        return dict(options)
    config = "/".join(filter(None, [options.get("subfolder"), "config.json"]))
    revision = options.get("revision")
    if not isinstance(try_to_load_from_cache(str(name), config, options.get("cache_dir"), revision), str):
        return dict(options)
    if _hub_answers(hf_hub_url(str(name), config, revision=revision), options.get("token")):
        return dict(options)
    logger.warning(f"The Hub cannot be reached, so the cached copy of {name} is used.")
    return {**options, "local_files_only": True}


def _hub_answers(url: str, token: str | bool | None) -> bool:
    try:
        # A captive portal, such as a hotel's login page, answers too, but without a commit hash.
        return get_hf_file_metadata(url, token=token, timeout=_SECONDS_TO_ANSWER).commit_hash is not None
    except HfHubHTTPError as error:
        return error.response.status_code < 500 and error.response.status_code != 429
    except httpx.HTTPError:
        return False


@contextmanager
def download_errors(name: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a failure to load from the Hub into an `OSError` with its cause. Xet's are `RuntimeError`s."""
    try:
        yield
    except (OSError, RuntimeError, httpx.HTTPError) as error:
        if not is_on_hub(name):
            raise
        raise OSError(
            f"{name} could not be loaded from the Hub ({download_failure(error)}). Check your connection."
        ) from error


def download_failure(error: BaseException) -> str:
    """Say in a few words why a download failed. transformers hides that behind errors of its own."""
    chain = [error]
    while earlier := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(earlier)
    for link in chain:
        if isinstance(link, httpx.TransportError):
            return f"the connection to {constants.ENDPOINT} failed"
        if isinstance(link, HfHubHTTPError):
            return f"the Hub answered {link.response.status_code}"
    cause = next((link for link in chain if isinstance(link, RuntimeError)), error)
    return first_line(cause).removesuffix(".")
