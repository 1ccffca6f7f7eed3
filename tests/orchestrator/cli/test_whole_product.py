"""The product as real processes, with nothing of the test's own in between."""

import json
import socket
import subprocess
import sys
from functools import partial

from orchestrator.local.temporal_binary import temporal_binary
from orchestrator.local.temporal_server import free_ports
from providers.local.seed import seed_region
from providers.local.sessions import fake_session
from tests.support.cli import CLOUDOPS, cloudops, eventually, finished, process, with_settings
from tests.support.shop import deploy, groups, serving


def output_of(*command, env=None):
    ran = finished(command=command, env=env)
    assert ran.code == 0, ran.err
    return ran.json


def test_the_demo_deploys_undoes_and_rolls_back():
    deploys = output_of(*CLOUDOPS, "demo", "--json")["deploys"]

    assert [each["result"]["status"] for each in deploys] == [
        *["SUCCEEDED"] * 2,
        *["FAILED"] * 2,
        "SUCCEEDED",
        "SUCCEEDED",
        "FAILED",
    ]
    assert "at 5% of the traffic: the new version failed" in deploys[3]["result"]["errors"][0]["message"]
    healthy = {group["name"]: group["healthy"] for group in deploys[2]["serverGroups"]}
    assert healthy == {"shop-main-v000": 0, "shop-main-v001": 2}
    images = [[group["image"] for group in each["serverGroups"]] for each in deploys[3:]]
    assert images == [[f"example.com/orders:{build}"] for build in (41, 43, 41, 41)]


class StockMoto:
    def __init__(self):
        [self.port] = free_ports(0)
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.session = fake_session()

    def aws(self, service, region):
        return self.session.create_client(service, region, endpoint_url=self.endpoint)

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def test_a_worker_deploys_on_stock_moto_for_our_client_and_for_temporals(idle_stack, tmp_path):
    moto = StockMoto()
    env = with_settings(idle_stack.environment | {"AWS_ENDPOINT_URL": moto.endpoint}, tmp_path)
    server = ([sys.executable, "-m", "moto.server"], {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"})
    with (
        process("-H", "127.0.0.1", "-p", moto.port, command=server[0], env=server[1], stderr=subprocess.DEVNULL),
        process("worker", env=env, stderr=subprocess.DEVNULL),
    ):
        eventually(moto.is_up)
        seed_region(partial(moto.aws, region="us-east-1"), "us-east-1")
        id = cloudops("run", "createServerGroup", "-f", "-", "--detach", stdin=json.dumps(deploy()), env=env).out
        assert cloudops("wait", id.strip(), env=env).code == 0

        request = {"operationType": "createServerGroup", "stageContext": deploy(amiName="shop-1.1", scaleDown=True)}
        execute = "workflow execute --type UntypedCloudOperationRunner --task-queue cloud-operations --output json"
        reply = output_of(idle_stack.call(temporal_binary()), *execute.split(), "--input", json.dumps(request), env=env)

        assert reply["result"]["status"] == "SUCCEEDED"
        assert serving(moto) == {"shop-main-v001": 2}
        assert groups(moto)["shop-main-v000"]["Instances"] == []
