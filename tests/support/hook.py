"""A chat webhook on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.cli import eventually

SECRET = "T000-B000-s3cret"


class Hook:
    def __init__(self):
        self.status = 200
        # Cleared, it takes requests and never answers.
        self.answering = threading.Event()
        self.answering.set()
        self.attempts = 0
        # (path, body), by idempotency key.
        self.delivered = {}
        self.accepted = 0
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = hook.status
                hook.attempts += 1
                hook.answering.wait()
                if status == 200:
                    hook.accepted += 1
                    hook.delivered[self.headers["Idempotency-Key"]] = (self.path, body)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, channel="default"):
        return f"http://127.0.0.1:{self._server.server_port}/{SECRET}/{channel}"

    def texts(self, channel="default"):
        return [body["text"] for path, body in list(self.delivered.values()) if path.endswith(f"/{channel}")]

    def heard(self, words, channel="default"):
        return eventually(lambda: [text for text in self.texts(channel) if words in text])
