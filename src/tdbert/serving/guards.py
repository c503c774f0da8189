"""What the server refuses. Left alone, Gradio would serve anything in its cache, and fetch any public address."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from fastapi import Depends, HTTPException, Request
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

_FORM_OVERHEAD = 65_536
_FILE_ROUTES = ("/gradio_api/file=", "/gradio_api/file/")
_UNUSED_ROUTES = ("/gradio_api/proxy=", "/gradio_api/process_recording", "/gradio_api/run-history")


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a server on this host."""
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def guards(host: str, max_bytes: int, uploads: Path, is_result: Callable[[str], bool]) -> dict[str, Any]:
    """Give the options of the FastAPI app that hold the server to its own files."""

    async def check(request: Request) -> None:
        route = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        is_foreign = route.startswith(_FILE_ROUTES) and not is_result(route[len(_FILE_ROUTES[0]) :])
        if is_foreign or route.startswith(_UNUSED_ROUTES):
            raise HTTPException(403, "The demo serves no file but its own results.")
        if request.method == "POST" and route != "/gradio_api/upload":
            with suppress(ValueError):  # What is not JSON names no file.
                if _names_other_file(await request.json(), uploads):
                    raise HTTPException(403, "The demo reads no file but those that are uploaded to it.")

    middleware = [Middleware(RequestBodyLimitMiddleware, max_body_size=max_bytes + _FORM_OVERHEAD)]
    if is_loopback(host):  # Else a web page could reach it, by pointing its own name at this machine.
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", host]))
    return {"dependencies": [Depends(check)], "middleware": middleware}


def _names_other_file(body: Any, uploads: Path) -> bool:
    """Gradio takes an object with a `path` for a file, in any input."""
    pending = [body]
    while pending:
        own = pending.pop()
        if isinstance(own, dict) and "path" in own and not Path(str(own["path"])).resolve().is_relative_to(uploads):
            return True
        pending += own.values() if isinstance(own, dict) else own if isinstance(own, list) else ()
    return False
