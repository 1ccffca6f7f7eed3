"""Shows a worker each instance of the local cloud as many, since moto itself cannot hold tens of thousands.

The worker sends and parses the full-sized requests and replies. An instance is registered, or deregistered, only once
the worker has named every one of its copies.
"""

import hashlib
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from providers.local.transport import GatewayServer
from providers.local.wire import Reply

REGISTRATIONS = ("RegisterTargets", "DeregisterTargets")
SIZES = ("MinSize", "MaxSize", "DesiredCapacity")
SIZE_IN_REPLY = re.compile(rf"<({'|'.join(SIZES)})>(\d+)<")
INSTANCE_IN_REPLY = re.compile(r"<member>(?:<InstanceId>|<Target><Id>)(i-[0-9a-f]+)<.*?</member>")
TARGET_KEY = re.compile(r"Targets\.member\.\d+\.")


class Magnifier:
    def __init__(self, serve, factor):
        self._serve, self._factor = serve, factor
        self._copies, self._originals = {}, {}
        self._named = defaultdict(set)
        self._lock = threading.Lock()

    def serve(self, request):
        with self._lock:
            if request.service in ("autoscaling", "elasticloadbalancing"):
                request = self._shrunk(request)
            if request.operation in REGISTRATIONS and b"Targets.member" not in request.body:
                name = request.operation
                return Reply(200, {}, f"<{name}Response><{name}Result/></{name}Response>".encode())
            reply = self._serve(request)
            if request.operation not in ("DescribeAutoScalingGroups", "DescribeTargetHealth"):
                return reply
            body = SIZE_IN_REPLY.sub(lambda found: f"<{found[1]}>{int(found[2]) * self._factor}<", reply.body.decode())
            return replace(reply, body=INSTANCE_IN_REPLY.sub(self._multiplied, body).encode())

    def _multiplied(self, found):
        original = found[1]
        if original not in self._copies:
            # As random as AWS's, so that they compress no better.
            digests = (hashlib.sha256(f"{original}/{number}".encode()).hexdigest() for number in range(self._factor))
            self._copies[original] = [f"i-{digest[:17]}" for digest in digests]
            self._originals |= dict.fromkeys(self._copies[original], original)
        return "".join(found[0].replace(original, copy) for copy in self._copies[original])

    def _shrunk(self, request):
        fields = dict(parse_qsl(request.body.decode(), keep_blank_values=True))
        fields |= {name: int(fields[name]) // self._factor for name in SIZES if name in fields}
        if request.operation in REGISTRATIONS:
            copies = [value for key, value in fields.items() if TARGET_KEY.match(key) and key.endswith(".Id")]
            fields = {key: value for key, value in fields.items() if not TARGET_KEY.match(key)}
            for number, original in enumerate(self._completed(request.operation, copies), start=1):
                fields[f"Targets.member.{number}.Id"] = original
        return replace(request, body=urlencode(fields).encode())

    def _completed(self, operation, copies):
        for copy in copies:
            key = (operation, self._originals[copy])
            self._named[key].add(copy)
            if len(self._named[key]) == self._factor:
                del self._named[key]
                yield self._originals[copy]


@contextmanager
def magnified(cloud, factor):
    """Yields the endpoint for the worker."""
    with GatewayServer(0, Magnifier(cloud._gateway.serve, factor).serve) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()
