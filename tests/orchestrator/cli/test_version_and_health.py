import json
import signal
import subprocess
from importlib.metadata import version

import httpx
import pytest

from tests.support.cli import cloudops, process, with_settings

VERSION = version("cloud-ops-orchestrator")


def test_version_needs_no_settings_and_no_server():
    ran = cloudops("--version")

    assert (ran.code, ran.out) == (0, f"cloudops {VERSION}\n")


def test_a_worker_answers_on_its_health_endpoint_unless_it_is_stuck(idle_stack, tmp_path):
    env = with_settings(idle_stack.environment, tmp_path)
    with process("worker", "--health", "127.0.0.1:0", "--json", env=env, stdout=subprocess.PIPE) as worker:
        url = json.loads("".join(iter(worker.stdout.readline, "}\n")) + "}")["health"]
        assert httpx.get(url, timeout=60).json() == {"status": "UP", "version": VERSION}

        worker.send_signal(signal.SIGSTOP)
        with pytest.raises(httpx.TimeoutException):
            httpx.get(url, timeout=0.3)
        worker.send_signal(signal.SIGCONT)

        worker.terminate()
        assert worker.wait(60) == 0


@pytest.mark.parametrize("where", ["8080", "localhost:8080", "127.0.0.1:99999"])
def test_a_health_address_that_is_not_one_is_refused(where, tmp_path):
    ran = cloudops("worker", "--health", where, env=with_settings({}, tmp_path))

    assert ran.code == 2 and "such as 127.0.0.1:8080" in ran.err
