"""The client's half of `cloudops login`: it gets a code from the browser, and trades that for a session."""

import hashlib
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Annotated, Any, Self
from urllib.parse import parse_qs, urlencode, urlsplit

from pydantic import BaseModel, Field

from orchestrator.errors import Refused

BROWSER_SECONDS = 300


class Redemption(BaseModel):
    code: Annotated[str, Field(max_length=10_000)]
    verifier: Annotated[str, Field(max_length=200)]


class Session(BaseModel):
    token: str


def challenge_of(verifier: str) -> str:
    return hashlib.sha256(verifier.encode()).hexdigest()


class Login:
    """One attempt. The server ties its code to the challenge, so only this process can use it."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._verifier = secrets.token_urlsafe(32)

    def link(self, port: int | None = None) -> str:
        """With no port, the browser shows the code for the person to paste."""
        query = {"challenge": challenge_of(self._verifier)} | ({"port": str(port)} if port else {})
        return f"{self._url}/auth/login?{urlencode(query)}"

    def redemption(self, code: str) -> Redemption:
        return Redemption(code=code.strip()[:10_000], verifier=self._verifier)


class CodeListener(ThreadingHTTPServer):
    """Waits on loopback for the browser to bring the code."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _CodeHandler)
        self.codes: SimpleQueue[str] = SimpleQueue()

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def code(self) -> str:
        try:
            return self.codes.get(timeout=BROWSER_SECONDS)
        except Empty:
            message = "The browser did not come back. If it is on another machine, use `cloudops login --no-browser`."
            raise Refused("NOT_SIGNED_IN", message) from None


class _CodeHandler(BaseHTTPRequestHandler):
    server: CodeListener

    def do_GET(self) -> None:
        codes = parse_qs(urlsplit(self.path).query).get("code", [])
        body = b"You can close this tab, and go back to the terminal." if codes else b"Not found."
        self.send_response(200 if codes else 404)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        for code in codes[:1]:
            self.server.codes.put(code)

    def log_message(self, format: str, *args: Any) -> None:
        """The default would print the code."""
