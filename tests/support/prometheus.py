"""A real Prometheus on loopback, which records series of constant values."""

import json
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from orchestrator.local.temporal_server import free_ports
from providers.prometheus.settings import PrometheusSettings
from tests.support.cli import eventually
from tests.support.pipelines import web_server
from tests.support.programs import conda_program

# Prometheus answers for a later time with the latest value, which lets a virtual clock run ahead.
LOOKBACK = "1d"


@contextmanager
def running_prometheus(series):
    """Yields its URL. `series` lists (name, labels, value). A query for job="remote" gets a real warning."""
    rules = [{"record": name, "labels": labels, "expr": f"vector({value})"} for name, labels, value in series]
    with tempfile.TemporaryDirectory() as folder, web_server(lambda _: (500, b"down")) as remote:
        failing_source = {"url": remote.url, "read_recent": True, "required_matchers": {"job": "remote"}}
        config = {"rule_files": ["rules.yml"], "remote_read": [failing_source]}
        Path(folder, "prometheus.yml").write_text(json.dumps(config))
        Path(folder, "rules.yml").write_text(json.dumps({"groups": [{"name": "a", "interval": "1s", "rules": rules}]}))
        (port,) = free_ports(0)
        flags = [f"--web.listen-address=127.0.0.1:{port}", f"--query.lookback-delta={LOOKBACK}"]
        server = subprocess.Popen([conda_program("prometheus"), *flags], cwd=folder, stderr=subprocess.DEVNULL)
        url = f"http://127.0.0.1:{port}"

        def ready():
            assert server.poll() is None, "Prometheus has exited"
            with suppress(httpx.TransportError):
                reply = httpx.get(f"{url}/api/v1/query", params={"query": '{__name__!=""}'})
                return reply.is_success and len(reply.json()["data"]["result"]) == len(rules)

        try:
            eventually(ready)
            yield url
        finally:
            server.kill()
            server.wait()


def with_prometheus(settings, url, **table):
    return settings.model_copy(update={"prometheus": PrometheusSettings(url=url, **table)})
