"""The two ways to the gateway: a loopback socket, and a call within the process."""

import socket
import struct
from collections.abc import Callable
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, cast

from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ConnectionClosedError

from providers.local.wire import Reply, Request

Serve = Callable[[Request], Reply | None]


class GatewayServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, port: int, serve: Serve) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.serve = serve
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            # The caller died, or gave up.
            return

    def log_message(self, *_: Any) -> None:
        pass

    def _respond(self) -> None:
        server = cast(GatewayServer, self.server)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        whole = len(body) == length
        reply = server.serve(Request(self.command, server.url + self.path, headers, body)) if whole else None
        if reply is None:
            # Closing with no time to linger sends a reset.
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_DELETE = _respond


def connect_in_process(client: Any, serve: Serve) -> None:
    """The client still writes and parses AWS's wire format, but opens no socket."""
    client.meta.events.register_first("choose-signer", lambda **_: UNSIGNED)
    client.meta.events.register("before-send", sender(client, serve))


def sender(client: Any, serve: Serve) -> Callable[..., AWSResponse]:
    region = client.meta.region_name.replace("aws-global", "us-east-1")

    @lru_cache(maxsize=1000)
    def on_the_wire(request: Any, key: str) -> Request:
        headers = {
            name.lower(): value.decode() if isinstance(value, bytes) else value
            for name, value in request.headers.items()
        }
        # The gateway reads who is calling what from here, and checks no signature.
        scope = f"{key}/0/{region}/{client.meta.service_model.signing_name}"
        headers["authorization"] = f"AWS4-HMAC-SHA256 Credential={scope}/aws4_request"
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        return Request(request.method, request.url, headers, body)

    def send(request: Any, **_: Any) -> AWSResponse:
        reply = serve(on_the_wire(request, client._get_credentials().get_frozen_credentials().access_key))
        if reply is None:
            raise ConnectionClosedError(endpoint_url=request.url)
        response: Any = AWSResponse(request.url, reply.status, cast(Any, reply.headers), None)
        response._content = reply.body
        return cast(AWSResponse, response)

    return send
