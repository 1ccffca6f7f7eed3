"""Small pipelines, and a loopback server for their webhooks."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from orchestrator import PipelineRequest
from tests.support.cli import eventually
from tests.support.shop import deploy


def stage(ref, type, *parents, **fields):
    return {"refId": ref, "name": ref, "type": type, "requisiteStageRefIds": list(parents)} | fields


def wait(ref, *parents, seconds=0, **fields):
    return stage(ref, "wait", *parents, waitTime=seconds, **fields)


def variables(ref, *parents, **values):
    return stage(ref, "evaluateVariables", *parents, variables=[{"key": k, "value": v} for k, v in values.items()])


def failing(ref, *parents, **fields):
    never = [{"type": "expression", "context": {"expression": "false"}}]
    return stage(ref, "checkPreconditions", *parents, preconditions=never, **fields)


def cluster(region="us-east-1", **changes):
    """With no image."""
    return deploy(amiName=None, availabilityZones={region: [f"{region}a"]}) | changes


def request(*stages, header=None, **options):
    pipeline = {"application": "shop", "name": "test", "stages": list(stages)} | (header or {})
    return PipelineRequest(pipeline=pipeline, **options)


def start(stack, pipeline, id=None):
    return stack.call(stack.client.start_pipeline(pipeline, id=id))


def ended(stack, id):
    return stack.call(stack.client.wait(id))


def run(stack, *stages, **options):
    return ended(stack, start(stack, request(*stages, **options)))


def resumed(stack, id, **options):
    stack.call(stack.client.resume_pipeline(id, **options))
    return ended(stack, id)


def stages_of(result):
    return {each["refId"]: each for each in result.output["stages"]}


def statuses(result):
    return {ref: each["status"] for ref, each in stages_of(result).items()}


def progress(stack, id):
    return eventually(lambda: stack.call(stack.client.status(id)).progress)


def until_running(stack, id, ref):
    eventually(lambda: any(each.ref_id == ref and each.status == "RUNNING" for each in progress(stack, id).stages))


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes


@contextmanager
def web_server(answer):
    """`answer(received)` gives (code, body) or (code, body, headers). The server has `url` and `received`."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received = Received(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
            server.received.append(received)
            code, content, *headers = answer(received)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(code)
            for name, value in ({"Content-Length": len(content)} | dict(*headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.received = f"http://127.0.0.1:{server.server_port}", []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
