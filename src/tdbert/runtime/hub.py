"""Where a command uploads to: checked before the work is done, with the Hub's errors put in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from huggingface_hub import HfApi, constants, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, validate_repo_id

from tdbert.files.quoting import first_line
from tdbert.files.terminal import summary
from tdbert.options import OptionError, option

from .loading import find_model
from .publishing import open_repository


@dataclass(frozen=True)
class Destination:
    """A repository that the user is logged in for. `kind` is "model" or "dataset"."""

    repo_id: str
    kind: str
    private: bool
    revision: str | None
    api: HfApi

    @classmethod
    def log_in(cls, name: str, kind: str, private: bool | None, revision: str | None, token: str | None) -> Self:
        """Check the name and the login, changing nothing on the Hub. It is private unless `private` is False."""
        try:
            validate_repo_id(name)
        except HFValidationError:
            keyword = f"hub_{kind}_id"
            cure = f"Give {option(keyword)} a name or owner/name, made of letters, digits, '-', '_' and '.'."
            raise OptionError(keyword, f"{name!r} cannot name a Hub repository. {cure}") from None
        token = token or get_token()
        if not token:
            cure = "Run `hf auth login`, or set HF_TOKEN to a write token."
            raise OptionError("push_to_hub", f"{option('push_to_hub')} needs a login. {cure}")
        api = HfApi(token=token)
        with plain_errors("The login could not be checked"):
            user = api.whoami()
        if user.get("auth", {}).get("accessToken", {}).get("role") == "read":
            raise ValueError("The Hub token is read-only. Run `hf auth login` with a write token, or set HF_TOKEN.")
        return cls(name if "/" in name else f"{user['name']}/{name}", kind, private is not False, revision, api)

    def open(self) -> set[str]:
        """Make the repository if need be, check that it can take the upload, and give the files that it holds."""
        with plain_errors(f"Cannot write to {self.repo_id}"):
            cure = option("hub_private_repo", False)
            _, files = open_repository(
                self.api, self.repo_id, private=self.private, revision=self.revision, kind=self.kind, to_publish=cure
            )
            try:  # Making a repository that exists succeeds for anyone who can read it.
                self.api.auth_check(self.repo_id, repo_type=self.kind, write=True)
            except HfHubHTTPError as error:
                if error.response.status_code != 404:  # A mirror may lack this route; the upload will tell.
                    raise
        return files

    def describe(self) -> str:
        """Give the address, and say who can see it."""
        branch = f"/tree/{self.revision}" if self.revision else ""
        path = f"datasets/{self.repo_id}" if self.kind == "dataset" else self.repo_id
        audience = "private" if self.private else "public, unless it already was private"
        return f"{constants.ENDPOINT}/{path}{branch} ({audience})"


@contextmanager
def plain_errors(what: str, afterwards: str = "") -> Iterator[None]:
    """Turn a failure to reach or use the Hub into an `OSError` that says what failed, why, and what to do.

    `afterwards` is advice to append. Without it, a `ValueError` passes unchanged, since it is already a plain message.
    """
    try:
        yield
    except (OSError, ValueError, RuntimeError, httpx.HTTPError) as error:  # Xet uploads raise RuntimeError.
        if isinstance(error, ValueError) and not afterwards:
            raise
        raise OSError(f"{what}: {_cause(error)}{afterwards}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set. Unset it."
    if isinstance(error, httpx.TransportError):
        return f"{constants.ENDPOINT} cannot be reached ({type(error).__name__}). Check your connection."
    if not isinstance(error, HfHubHTTPError):
        return first_line(error)
    status = error.response.status_code
    if status == 401:
        return "the Hub rejected the token (401). Run `hf auth login`; if HF_TOKEN is set, it is used instead."
    if status == 403:
        said = f": {error.server_message}" if error.server_message else ""
        return f"the Hub refused (403{said}). Check the owner's name, and that the token may write there."
    if status == 429 or status >= 500:
        return f"the Hub is busy or down ({status}). Try again later."
    return f"the Hub answered {status} ({error.server_message or 'no reason given'})."


def upload_checkpoint(folder: Path, destination: Destination) -> None:
    """Push a finished checkpoint, or say how to do so later."""
    options = {"private": destination.private} | ({"revision": destination.revision} if destination.revision else {})
    keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
    retry = f"import tdbert; tdbert.pipeline({str(folder)!r}).push_to_hub({destination.repo_id!r}, {keywords})"
    afterwards = (
        f"\nThe model is safe in {folder}. To upload it without training again, log in and run in Python:\n  {retry}"
    )
    with plain_errors(f"The upload to {destination.repo_id} failed", afterwards):
        model = find_model(folder, "checkpoint").model()
        model.push_to_hub(destination.repo_id, token=destination.api.token, **options)
    summary.info(f"Uploaded to {destination.describe()}")
