"""HTTP requests to AWS, and errors in each service's own format."""

import json
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from urllib.parse import unquote, urlsplit
from xml.sax.saxutils import escape

from moto.core.request import Request as MotoRequest
from moto.core.request import environ_key_for_header
from moto.core.responses import get_service_router  # type: ignore[attr-defined]

# Where the name that a request is signed with is not the one that IAM uses.
IAM_PREFIXES = {"monitoring": "cloudwatch"}
WSGI_DEFAULTS = {"SCRIPT_NAME": "", "SERVER_NAME": "127.0.0.1", "SERVER_PORT": "80", "wsgi.errors": sys.stderr}


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def error_code(self) -> str | None:
        if self.status < 300:
            return None
        found = re.search(rb'<Code>(.*?)</Code>|"__type": *"(?:[^"]*#)?([^"]*)"', self.body)
        return (found[1] or found[2]).decode() if found else str(self.status)


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    # With lower-case names.
    headers: dict[str, str]
    body: bytes

    @cached_property
    def _scope(self) -> tuple[str, str]:
        found = re.search(r"Credential=[^/]*/[^/]*/([^/]*)/([^/]*)/", self.headers.get("authorization", ""))
        return (found[1], IAM_PREFIXES.get(found[2], found[2])) if found else ("", "unknown")

    @property
    def credential(self) -> str:
        """Who is calling, and in which region."""
        return self.headers.get("authorization", "").partition(",")[0]

    @property
    def region(self) -> str:
        return self._scope[0]

    @property
    def service(self) -> str:
        return self._scope[1]

    @cached_property
    def operation(self) -> str:
        if target := self.headers.get("x-amz-target"):
            return target.rpartition(".")[2]
        if found := re.search(rb"(?:^|&)Action=(\w+)", self.body):
            return found[1].decode()
        try:
            return str(get_service_router(self.service).match(self.for_moto())[0].name)
        except Exception:
            return "Unknown"

    @property
    def action(self) -> str:
        """As IAM names it."""
        return f"{self.service}:{self.operation}"

    def for_moto(self) -> MotoRequest:
        url = urlsplit(self.url)
        environ = {environ_key_for_header(name): value for name, value in self.headers.items()}
        environ |= {"REQUEST_METHOD": self.method, "HTTP_HOST": url.netloc, "CONTENT_LENGTH": str(len(self.body))}
        environ |= {"RAW_URI": url.path, "PATH_INFO": unquote(url.path, "latin-1"), "QUERY_STRING": url.query}
        return MotoRequest(environ | {"wsgi.url_scheme": "http", "wsgi.input": BytesIO(self.body), **WSGI_DEFAULTS})

    def error(self, status: int, code: str, message: str) -> Reply:
        blame = "Receiver" if status >= 500 else "Sender"
        if "x-amz-target" in self.headers or self.service == "scheduler":
            headers = {"Content-Type": self.headers.get("content-type", "application/x-amz-json-1.1")}
            if self.service == "cloudwatch":
                headers["x-amzn-query-error"] = f"{code};{blame}"
            return Reply(status, headers, json.dumps({"__type": code, "message": message}).encode())
        details = f"<Code>{escape(code)}</Code><Message>{escape(message)}</Message>"
        if self.service == "ec2":
            body = f"<Response><Errors><Error>{details}</Error></Errors><RequestID>0</RequestID></Response>"
        else:
            body = (
                f"<ErrorResponse><Error><Type>{blame}</Type>{details}</Error><RequestId>0</RequestId></ErrorResponse>"
            )
        return Reply(status, {"Content-Type": "text/xml"}, body.encode())
