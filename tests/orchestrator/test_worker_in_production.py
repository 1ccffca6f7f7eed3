import base64
import json
import re

import httpx
import pytest

from orchestrator.connection import connect
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import free_ports
from orchestrator.worker import full_worker
from runner import search_attributes
from tests.support.cli import cloudops, eventually, process, with_settings
from tests.support.runs import start, wait
from tests.support.shop import deploy, groups, serving, succeeded, target
from tests.support.tls import mutual_tls_proxy

USER_DATA = base64.b64encode(b"export PASSWORD=hunter2").decode()


@pytest.fixture
def over_tls(idle_stack, tmp_path):
    servers = idle_stack._servers
    with servers.entered(mutual_tls_proxy(tmp_path, servers.temporal.port)) as variables:
        yield idle_stack.environment | variables


def total(metrics, name, **labels):
    lines = [line for line in metrics.splitlines() if re.match(rf"{name}\b", line)]
    return sum(float(line.split()[-1]) for line in lines if all(f'{k}="{v}"' in line for k, v in labels.items()))


def test_a_worker_over_mtls_reports_its_work_and_stops_gracefully(idle_stack, over_tls, tmp_path):
    stack, log_file, address = idle_stack, tmp_path / "log", f"127.0.0.1:{free_ports(0)[0]}"
    stack.faults.inject("throttle", "autoscaling:CreateAutoScalingGroup")
    stack.faults.inject("reset", "ec2:CreateLaunchTemplate")
    env = with_settings(over_tls, tmp_path)
    with log_file.open("w") as log, process("worker", "--metrics", address, env=env, stderr=log) as worker:
        succeeded(wait(stack, start(stack, "createServerGroup", deploy(base64UserData=USER_DATA), id="first")))
        wait(stack, start(stack, "madeUp", {}))
        metrics = httpx.get(f"http://{address}/metrics", trust_env=False, timeout=60).text

        hold = stack.faults.hold("autoscaling:CreateAutoScalingGroup")
        waiting = start(stack, "createServerGroup", deploy(stack="b", targetGroups=[]))
        hold.wait()
        worker.terminate()
        eventually(lambda: "Stopping" in log_file.read_text())
        hold.release()
        assert worker.wait() == 0
    with stack._worker():
        succeeded(wait(stack, waiting))

    assert (sorted(groups(stack)), serving(stack)) == (["shop-b-v000", "shop-main-v000"], {"shop-main-v000": 2})
    creations = [call.outcome for call in stack.calls if call.action == "autoscaling:CreateAutoScalingGroup"]
    assert creations == ["throttle", "ok", "ok"], "the write in flight was not made again"

    succeeded_deploy = {"operation_type": "createServerGroup", "status": "SUCCEEDED", "engine": "temporal"}
    assert total(metrics, "cloudops_operations_total", **succeeded_deploy) == 1
    assert total(metrics, "cloudops_operations_total", operation_type="other", status="FAILED") == 1
    assert total(metrics, "cloudops_operation_duration_seconds_bucket", le=7200, **succeeded_deploy) == 1
    assert total(metrics, "cloudops_lock_wait_seconds_count") == 1
    assert total(metrics, "cloudops_aws_calls_total", account="local", call="CreateAutoScalingGroup") == 2
    assert total(metrics, "cloudops_aws_calls_total", call="CreateLaunchTemplate", outcome="unanswered") == 1
    assert total(metrics, "cloudops_aws_throttles_total", service="autoscaling") == 1
    assert total(metrics, "temporal_workflow_task_schedule_to_start_latency_count") > 0

    lines = [json.loads(line) for line in log_file.read_text().splitlines()]
    first = [line for line in lines if line.get("operationId") == "first"]
    assert (first[0]["message"], first[-1]["status"]) == (
        "Started: createServerGroup shop-main in local (redblack)",
        "SUCCEEDED",
    )
    assert any("Throttling" in line.get("error", "") for line in first)
    assert not re.search(f"hunter2|{USER_DATA[:20]}", log_file.read_text())


def test_without_its_certificate_a_client_is_turned_away(over_tls):
    assert cloudops("list", env=over_tls).code == 0
    ran = cloudops("list", env={name: value for name, value in over_tls.items() if "CLIENT" not in name})
    assert (ran.code, "Temporal" in ran.err) == (5, True)


def test_an_api_key_turns_tls_on(idle_stack, over_tls, monkeypatch):
    for name, value in (over_tls | {"TEMPORAL_API_KEY": "fake-key"}).items():
        monkeypatch.setenv(name, value)
    temporal = idle_stack.call(connect())
    assert (temporal.api_key, bool(temporal.service_client.config.tls)) == ("fake-key", True)


@pytest.mark.parametrize("registered", [False, True])
def test_list_filters_with_and_without_search_attributes(idle_stack, registered):
    stack, temporal = idle_stack, idle_stack._temporal
    sessions = stack._servers.cloud.sessions(LOCAL_SETTINGS.accounts, LOCAL_SETTINGS.timing)
    with stack._worker():
        wait(stack, start(stack, "destroyServerGroup", target("shop-v000"), id="before"))
    assert not registered or stack.call(search_attributes.register(temporal))
    with stack._servers.entered(full_worker(temporal, LOCAL_SETTINGS, sessions, registered)):
        wait(stack, start(stack, "destroyServerGroup", target("shop-v000"), id="shop"))
        wait(stack, start(stack, "enableServerGroup", target("cart-v000"), id="cart"))
        wait(stack, start(stack, "enableServerGroup", target("shop-v000", account="o'dd"), id="odd"))
    start(stack, "destroyServerGroup", target("cart-v000"), id="queued")

    def listed(*flags):
        return {
            run["operationId"] for run in cloudops("list", "--json", *flags, env=stack.environment).json["operations"]
        }

    eventually(lambda: listed("--status=running") == {"queued"} and len(listed()) == 5)
    assert listed("--application=Shop") == {"before", "shop", "odd"}
    assert listed("--account=o'dd") == {"odd"}
    assert listed("--account=local", "--status=FAILED") == {"cart"}
    assert listed("--application=cart", "--status=RUNNING") == {"queued"}
    assert cloudops("list", "--status=done").code == 2
    if registered:
        query = "CloudOpsApplication = 'cart' AND CloudOpsAccount = 'local' AND CloudOpsStatus = 'FAILED'"
        assert stack.call(temporal.count_workflows(query)).count == 1
