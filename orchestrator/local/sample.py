"""Fills the local cloud for `cloudops dev --sample`. All of it is made by real runs, so the console shows real ones."""

import asyncio
from typing import Any

from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError
from orchestrator.local.stack import Stack
from orchestrator.pipelines.contract import PipelineRequest
from providers.local.schedule_seed import add_scheduled_task
from providers.local.seed import ACCOUNT_NAME, REGIONS
from runner.contract import OperationRequest, WorkflowResult
from runner.policy.contract import FreezeRequest

EAST = REGIONS[0]
PLACED = {"account": ACCOUNT_NAME, "subnetType": "internal", "strategy": "redblack"}
ON_EC2 = PLACED | {"instanceType": "t3.micro", "securityGroups": ["shop"]}
ON_ECS = PLACED | {
    "cloudProvider": "ecs",
    "ecsClusterName": "shop",
    "launchType": "FARGATE",
    "computeUnits": 256,
    "reservedMemory": 512,
    "securityGroupNames": ["shop"],
}
BALANCERS = {"cart": "instance", "orders": "ip", "search": "ip"}
CANARY = {
    "lifetimeDuration": "PT10S",
    "scopes": [{"step": 1}],
    "minSamples": 5,
    "metrics": [
        {
            "name": name,
            "query": {"namespace": "Shop", "metricName": name.title()},
            "analysisConfigurations": {"canary": {"direction": "increase", "effectSize": {"allowedIncrease": 1.5}}},
        }
        for name in ("latency", "errors")
    ],
}


async def fill(stack: Stack) -> None:
    """Leaves five services, a failed deploy, a finished pipeline, one that waits for an approval, and a freeze."""
    client = Client(stack.temporal)
    for region in REGIONS:
        for version in ("2.3", "2.4"):
            stack.cloud.client("ec2", region).register_image(Name=f"cart-{version}")
    add_scheduled_task(stack.cloud.client, "orders-nightly", "example.com/orders:42")
    await asyncio.gather(_shop(client), _cart(client), _orders(client), _search(client))


async def _shop(client: Client) -> None:
    await _create(client, "shop", ON_EC2 | {"amiName": "shop-1.0", "targetGroups": ["shop-main"]}, REGIONS)
    canary = {"baseline": {"account": ACCOUNT_NAME, "cluster": "shop-main", "region": EAST}}
    release = _pipeline(
        "shop",
        {
            "name": "Canary",
            "type": "kayentaCanary",
            "amiName": "shop-1.1",
            "deployments": canary,
            "canaryConfig": CANARY,
        },
        *(
            {"name": f"Deploy to {region}", "regions": [region]} | _deploy("shop-main", "shop-1.1")
            for region in REGIONS
        ),
    )
    _expect(await client.run_pipeline(release, id="shop-release-41"), succeeded=True)


async def _cart(client: Client) -> None:
    await _balance(client, "cart", REGIONS)
    await _create(client, "cart", ON_EC2 | {"amiName": "cart-2.3", "targetGroups": ["cart-main"]}, REGIONS)
    release = _pipeline(
        "cart",
        {"name": f"Deploy to {REGIONS[1]}", "regions": [REGIONS[1]]} | _deploy("cart-main", "cart-2.4"),
        {
            "name": "Promote",
            "type": "manualJudgment",
            "instructions": f"cart-2.4 runs in {REGIONS[1]}. Ship it to {EAST}?",
        },
        {"name": f"Deploy to {EAST}", "regions": [EAST]} | _deploy("cart-main", "cart-2.4"),
    )
    id = await client.start_pipeline(release, id="cart-release-17")
    while not await client.approvals():
        if result := (await client.status(id)).result:
            _expect(result, succeeded=True)
            return
        await asyncio.sleep(0.2)


async def _orders(client: Client) -> None:
    await _balance(client, "orders", REGIONS)
    await _create(client, "orders", _containers("orders", "41"), REGIONS)
    await _run(client, _deploy("orders-main", "example.com/orders:42"), "sample-ci", "Retry failed payments")
    bad = _deploy("orders-main", "example.com/orders:43-unhealthy") | {"stageTimeoutMs": 4000}
    await _run(client, bad, "sample-ci", "Move to the new payment gateway", succeeded=False)


async def _search(client: Client) -> None:
    await _balance(client, "search", (EAST,))
    await _create(client, "search", _containers("search", "7.0"), (EAST,))
    scale = {"type": "scaleService", "account": ACCOUNT_NAME, "service": "search-main", "desired": 4}
    await _run(client, scale, "sample-oncall", "Queries are queueing")
    reason = "The index is being rebuilt"
    await client.freeze(
        FreezeRequest(
            account=ACCOUNT_NAME, service="search-main", reason=reason, seconds=8 * 3600, actor="sample-oncall"
        )
    )


def _containers(application: str, tag: str) -> dict[str, Any]:
    mapping = {"targetGroup": f"{application}-main", "containerPort": 8080}
    return ON_ECS | {"dockerImageAddress": f"example.com/{application}:{tag}", "targetGroupMappings": [mapping]}


def _deploy(service: str, image: str) -> dict[str, Any]:
    return {"type": "deployService", "account": ACCOUNT_NAME, "service": service, "image": image}


def _pipeline(application: str, *stages: dict[str, Any]) -> PipelineRequest:
    chained = [
        stage | {"refId": str(number), "requisiteStageRefIds": [str(number - 1)] if number else []}
        for number, stage in enumerate(stages)
    ]
    pipeline = {"application": application, "name": "Release", "stages": chained}
    return PipelineRequest(pipeline=pipeline, actor="sample-ci", reason="The weekly release")


async def _balance(client: Client, application: str, regions: tuple[str, ...]) -> None:
    name = f"{application}-main"
    balancer = {
        "type": "upsertLoadBalancer",
        "account": ACCOUNT_NAME,
        "regions": [*regions],
        "loadBalancerName": application,
        "loadBalancerType": "application",
        "subnetType": "internal",
        "securityGroups": ["shop"],
        "targetGroups": [{"name": name, "protocol": "HTTP", "port": 8080, "targetType": BALANCERS[application]}],
        "listeners": [{"protocol": "HTTP", "port": 80, "defaultActions": [{"targetGroupName": name}]}],
    }
    await _run(client, balancer, "sample-platform", "A new service")


async def _create(client: Client, application: str, fields: dict[str, Any], regions: tuple[str, ...]) -> None:
    group = {"type": "createServerGroup", "application": application, "stack": "main"} | fields
    group["capacity"] = {"min": 2, "desired": 2, "max": 6}
    await asyncio.gather(
        *(_run(client, group | {"region": each}, "sample-platform", "A new service") for each in regions)
    )


async def _run(client: Client, stage: dict[str, Any], actor: str, reason: str, succeeded: bool = True) -> None:
    request = OperationRequest(operation_type=stage["type"], stage_context=stage, actor=actor, reason=reason)
    _expect(await client.run(request), succeeded=succeeded)


def _expect(result: WorkflowResult, *, succeeded: bool) -> None:
    if result.succeeded != succeeded:
        why = " ".join(error.message for error in result.errors)
        raise CloudOpsError("SAMPLE_FAILED", f"The sample's {result.operation_id} ended {result.status}. {why}".strip())
