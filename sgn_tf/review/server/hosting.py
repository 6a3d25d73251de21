"""Serves a review to this machine's own browser, and to nothing else.

Any site that the user visits can send requests to loopback, and so can the machine's other users.
"""

from __future__ import annotations

import logging
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import waitress
from flask import Flask, Response, abort, redirect, request
from werkzeug.exceptions import HTTPException

from sgn_tf._util.errors import SgnError
from sgn_tf.review.page.document import SERVED_POLICY
from sgn_tf.review.server.routes import review_routes
from sgn_tf.runs.directory import RunDirectory

# Twice what it takes to accept 100,000 suggestions with names of 60 characters.
MOST_REQUEST_BYTES = 16_000_000
_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": SERVED_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Hosted(NamedTuple):
    address: str
    # Leads to `address` once. Other users can read the command line that starts a browser.
    ticket: str
    server: Any  # waitress's, whose `run` returns at Ctrl+C


@contextmanager
def hosted(
    run: RunDirectory, port: int = 0, output: Path | None = None, overwrite: bool = False
) -> Iterator[Hosted]:
    """With `port` 0, the system chooses one."""
    with _only_review(run), _listening(port) as listener:
        port, token, ticket = listener.getsockname()[1], *(secrets.token_urlsafe(24) for _ in "ab")
        app = _guarded_app(port, token, [ticket])
        app.register_blueprint(review_routes(run, output, overwrite), url_prefix=f"/{token}")
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # warns of any short wait
        server = waitress.create_server(
            app, sockets=[listener], threads=6, max_request_body_size=MOST_REQUEST_BYTES
        )
        origin = f"http://{_LOOPBACK}:{port}"
        yield Hosted(f"{origin}/{token}/", f"{origin}/{ticket}", server)


def _guarded_app(port: int, token: str, tickets: list[str]) -> Flask:
    app = Flask(__name__, static_folder=None)
    ending = "" if port == 80 else f":{port}"

    @app.before_request
    def admit() -> Any:
        host = request.headers.get("Host", "")
        if host not in (_LOOPBACK + ending, "localhost" + ending):
            abort(403, "This server answers only under its own address.")
        is_own = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        is_fetched = request.headers.get("Sec-Fetch-Dest", "document") != "document"
        if not is_own or (is_fetched and request.headers.get("Sec-Fetch-Site") != "same-origin"):
            abort(403, "This server answers only its own page.")
        given = request.path.split("/")[1].encode()
        if any(secrets.compare_digest(given, ticket.encode()) for ticket in tickets):
            tickets.clear()
            return redirect(f"/{token}/")
        if not secrets.compare_digest(given, token.encode()):
            abort(403, "Open the whole address that sgn review printed when it last started.")
        return None

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    return app


@contextmanager
def _only_review(run: RunDirectory) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            run.saved.parent.mkdir(exist_ok=True)
            stack.enter_context(filelock.FileLock(run.saved.with_name(".lock"), blocking=False))
        except filelock.Timeout:
            raise SgnError(
                f"Another sgn review is serving {run.path}. Open its address, or stop it."
            ) from None
        except OSError as error:
            raise SgnError(f"Cannot save decisions in {run.path}: {error.strerror}.") from error
        yield


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise SgnError(f"Cannot use port {port}: {reason}. Choose another --port.") from error
