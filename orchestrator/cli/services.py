"""What the commands on a service share: their options, their request, and finding the account."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from cloud_ops.core.naming import SUFFIX, cluster_pattern
from orchestrator.cli import requests
from orchestrator.cli.completion import complete_service
from orchestrator.cli.run_options import RunOptions
from orchestrator.cli.submitting import submit, submit_plan
from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError, Refused
from providers.outcomes import INVALID_INPUT
from providers.service_names import NameSearch, no_such_service
from runner.contract import OperationRequest
from runner.stage_context import regions_of

ServiceArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="SERVICE",
        autocompletion=complete_service,
        help="A name that `cloudops clusters` shows. Defaults to the file's `service`.",
    ),
]
AccountOption = Annotated[str | None, typer.Option(help="Needed only where several accounts have the service.")]
ProviderOption = Annotated[str | None, typer.Option(help="aws, ecs or schedule, where several have this name.")]
EcsClusterOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Needed only where several ECS clusters have a service of this name.")
]

# A team keeps one file for a service. The commands that do not deploy pass over these keys in it.
DEPLOY_KEYS = frozenset(
    {"image", "container", "before", "strategy", "watch", "shift", "targetPercentages", "maxRemainingAsgs"}
    | {"delayBeforeDisableSec", "scaleDown", "delayBeforeScaleDownSec", "allowKnownBad"}
    | {"taskDefinition", "setEnv", "unsetEnv", "variables", "build", "commit", "link"}
)


@dataclass(frozen=True)
class ServiceOptions(RunOptions):
    account: AccountOption = None
    regions: Annotated[
        list[str] | None,
        typer.Option("--region", help="May be repeated. In a deploy, A,B is a wave. By default, all that have it."),
    ] = None
    provider: ProviderOption = None
    ecs_cluster: EcsClusterOption = None
    plan: Annotated[bool, typer.Option("--plan", help="Show what would differ, and change nothing.")] = False


def read_request(operation_type: str, options: ServiceOptions, passed_over: Collection[str] = ()) -> OperationRequest:
    """Reads the file, without the keys that are `passed_over`, and applies --set."""
    request = requests.build_request(operation_type, options.file, None, **options.request_flags)
    request.stage_context = {key: value for key, value in request.stage_context.items() if key not in passed_over}
    for setting in options.settings or []:
        requests.assign(request.stage_context, setting)
    return request


def operate_on_service(request: OperationRequest, options: ServiceOptions, **fields: Any) -> None:
    """Adds the arguments that were given, which win over the file. An empty one is passed on, to be refused."""
    bag = request.stage_context
    waves = [each.split(",") if "," in each else each for each in options.regions or []]
    given = fields | {"account": options.account, "regions": waves or None, "cloudProvider": options.provider}
    given["ecsCluster"] = options.ecs_cluster
    for key, alias in (("regions", "region"), ("account", "credentials")):
        if given[key] is not None:
            bag.pop(alias, None)
    bag |= {key: value for key, value in given.items() if value is not None}
    if bag.get("service") in (None, ""):
        raise Refused(INVALID_INPUT, "Name the service. `cloudops clusters` lists them.")

    async def run() -> None:
        client = await Client.connect()
        await add_account(client, bag)
        await (submit_plan if options.plan else submit)(client, request, options)

    asyncio.run(run())


def one_or_several(values: list[str] | None) -> str | list[str] | None:
    return values[0] if values and len(values) == 1 else values or None


async def add_account(client: Client, bag: dict[str, Any]) -> None:
    if bag.keys().isdisjoint(("account", "credentials")):
        bag["account"] = await _account_of(client, bag)


async def _account_of(client: Client, bag: dict[str, Any]) -> str:
    """The one account that has the service. It never guesses while one that may have it cannot be listed."""
    service = str(bag["service"])
    listed = await client.clusters(service, brief=True)
    named = [group for group in listed.server_groups if group.cluster == service and group.state != "deleting"]
    fitting = [
        group
        for group in named
        if group.region in (regions_of(bag) or [group.region])
        and bag.get("cloudProvider") in (None, group.cloud_provider)
        and bag.get("ecsCluster") in (None, group.ecs_cluster)
    ]
    # With none that fits, the operation itself says best what is wrong.
    found = fitting or named
    accounts, providers = (sorted({getattr(each, key) for each in found}) for key in ("account", "cloud_provider"))
    if len(accounts) > 1:
        raise Refused("AMBIGUOUS", f"{' and '.join(accounts)} each have a {service}. Give --account.")
    if unlisted := listed.errors + [each for each in listed.warnings if each.field in providers]:
        raise CloudOpsError(
            "NOT_LISTED", f"{unlisted[0].message.rstrip('.')}. Give --account, to look in that one alone."
        )
    if accounts:
        return str(accounts[0])
    names = [group.name for group in (await client.clusters(brief=True)).server_groups]
    near = NameSearch(service=service, pattern=cluster_pattern(service), suffix=SUFFIX).among(names).near
    unseen = "" if names else " You can see no service at all: `cloudops whoami` says which roles you have."
    raise CloudOpsError("NOT_FOUND", no_such_service(service, "any account", near) + unseen)
