"""What the server refuses. Left alone, Gradio would serve anything in its cache, and fetch any public address."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from fastapi import Depends, HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

API_NAME = "predict"
_FORM_OVERHEAD = 65_536
_FILE_ROUTES = ("/gradio_api/file=", "/gradio_api/file/")
_UNUSED_ROUTES = ("/gradio_api/proxy=", "/gradio_api/process_recording", "/gradio_api/run-history")


class _BadCallError(Exception):
    """An API call whose `data` does not hold exactly one input."""


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a server on this host."""
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def guard_options(
    host: str, max_bytes: int, uploads: Path, is_result: Callable[[str], bool], api_index: int
) -> dict[str, object]:
    """Return the options of the FastAPI app that limit the server to its own files, and the API to one input.

    `api_index` is the number by which Gradio's clients call the API.
    """

    async def check(request: Request) -> None:
        route = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        is_foreign = route.startswith(_FILE_ROUTES) and not is_result(route[len(_FILE_ROUTES[0]) :])
        if is_foreign or route.startswith(_UNUSED_ROUTES):
            raise HTTPException(403, "The demo serves no file but its own results.")
        if request.method == "POST" and route != "/gradio_api/upload":
            with suppress(ValueError):  # What is not JSON names no file.
                if _names_other_file(body := await request.json(), uploads):
                    raise HTTPException(403, "The demo reads no file but those that are uploaded to it.")
                if isinstance(body, dict) and (
                    request.path_params.get("api_name") == API_NAME or body.get("fn_index") == api_index
                ):
                    _check_one_input(body.get("data"))

    middleware = [Middleware(RequestBodyLimitMiddleware, max_body_size=max_bytes + _FORM_OVERHEAD)]
    if is_loopback(host):  # Prevents DNS rebinding, by which any web page could reach the server.
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", host]))
    handlers = {_BadCallError: _refuse_call}
    return {"dependencies": [Depends(check)], "middleware": middleware, "exception_handlers": handlers}


def _check_one_input(data: object) -> None:
    """Gradio would pass on the first item, and silently drop the others."""
    if isinstance(data, list) and len(data) != 1:
        raise _BadCallError(
            f"`data` must hold one input, and holds {len(data)}. Send several texts as one list: "
            '{"data": [["first text", "second text"]]}.'
        )


def _refuse_call(request: Request, error: _BadCallError) -> JSONResponse:
    if request.url.path.endswith("/queue/join"):  # `gradio_client` shows a cause only if it comes in this form.
        fault = {"__type__": "validate", "is_valid": False, "parameter_name": "inputs", "message": str(error)}
        return JSONResponse({"detail": [fault]}, 422)
    return JSONResponse({"error": str(error)}, 500)


def _names_other_file(body: object, uploads: Path) -> bool:
    """Gradio takes an object with a `path` for a file, in any input."""
    pending = [body]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            if "path" in value and not Path(str(value["path"])).resolve().is_relative_to(uploads):
                return True
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return False
