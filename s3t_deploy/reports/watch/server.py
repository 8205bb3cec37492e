"""Serving the page and its state, to this machine alone."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from s3t_deploy.errors import DeployError

LOOPBACK = "127.0.0.1"
_FILES = {
    "/": ("watch.html", "text/html"),
    "/watch.js": ("watch.js", "text/javascript"),
    "/watch.css": ("watch.css", "text/css"),
}


def serve(state: Callable[[], dict[str, Any]], port: int) -> ThreadingHTTPServer:
    """In a thread of its own, until `shutdown`. Port 0 is any free one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Another site can point its own name at this address, and could then read the camera's stream.
            if self.headers.get("Host", "").rsplit(":", 1)[0].lower() not in (LOOPBACK, "localhost"):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif (path := urlsplit(self.path).path) == "/state":
                self._send(json.dumps(state()).encode(), "application/json")
            elif path in _FILES:
                self._send((Path(__file__).parent / _FILES[path][0]).read_bytes(), _FILES[path][1])
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def handle(self) -> None:
            with suppress(ConnectionError):  # the page was closed
                super().handle()

        def _send(self, content: bytes, kind: str) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Content-Security-Policy", "default-src 'self'; img-src data:")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer((LOOPBACK, port), Handler)
    except OSError as error:
        raise DeployError(f"Cannot serve the page on port {port}: {error.strerror}. Choose another --port.") from error
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    return server
