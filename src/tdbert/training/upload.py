"""`--push_to_hub`: one upload of the finished checkpoint, in place of `Trainer`'s own pushing."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformers import AutoModel

from tdbert.runtime.hub import Destination, plain_errors

logger = logging.getLogger(__name__)


def withhold_flags(given: Mapping[str, Any]) -> dict[str, Any]:
    """Give the arguments that `Trainer` may see. It would upload pickles, and write the token into one of them."""
    if given.get("hub_always_push") or given.get("hub_strategy", "end") != "end":
        raise ValueError("tdbert uploads once, when training ends. Leave out --hub_strategy and --hub_always_push.")
    return {name: value for name, value in given.items() if name not in ("push_to_hub", "hub_token")}


def log_in(given: Mapping[str, Any], folder: Path) -> Destination | None:
    """Give the repository that the flags ask for, if any, having checked the login."""
    if not given.get("push_to_hub"):
        if given.get("hub_model_id"):
            logger.warning("--hub_model_id is given without --push_to_hub, so nothing will be uploaded.")
        return None
    return Destination.log_in(
        given.get("hub_model_id") or folder.resolve().name,
        "model",
        private=given.get("hub_private_repo"),
        revision=given.get("hub_revision"),
        token=given.get("hub_token"),
    )


def upload(folder: Path, destination: Destination) -> None:
    """Push a finished checkpoint, or say how to do so later."""
    options = {"private": destination.private} | ({"revision": destination.revision} if destination.revision else {})
    keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
    retry = f"import tdbert; tdbert.pipeline({str(folder)!r}).push_to_hub({destination.repo_id!r}, {keywords})"
    afterwards = (
        f"\nThe model is safe in {folder}. To upload it without training again, log in and run in Python:\n  {retry}"
    )
    with plain_errors(f"The upload to {destination.repo_id} failed", afterwards):
        model = AutoModel.from_pretrained(folder, trust_remote_code=False)
        model.push_to_hub(destination.repo_id, token=destination.token, **options)
    print(f"Uploaded to {destination.describe()}")
