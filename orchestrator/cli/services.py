"""What the commands on a service share: their options, their request, and finding the account."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from cloud_ops.core.naming import SUFFIX, cluster_pattern
from orchestrator.cli import requests
from orchestrator.cli.completion import complete_service
from orchestrator.cli.run_options import RunOptions
from orchestrator.cli.submitting import submit, submit_plan
from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError, Refused
from orchestrator.files.service_file import Bag, in_environment, only, passing_over
from providers.outcomes import INVALID_INPUT
from providers.service_names import NameSearch, no_such_service
from runner.contract import OperationRequest
from runner.stage_context import account_of, listed_services, regions_of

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
FOR_SEVERAL = ("deployService", "promoteService", "rollbackService")


@dataclass(frozen=True)
class ServiceOptions(RunOptions):
    environment: Annotated[str | None, typer.Option(metavar="NAME", help="One of the file's environments.")] = None
    account: AccountOption = None
    regions: Annotated[
        list[str] | None,
        typer.Option(
            "--region",
            help="May be repeated. A deploy takes them in turn, and A,B at once. By default, all that have it.",
        ),
    ] = None
    provider: ProviderOption = None
    ecs_cluster: EcsClusterOption = None
    plan: Annotated[bool, typer.Option("--plan", help="Show what would differ, and change nothing.")] = False


def read_request(
    operation_type: str,
    options: ServiceOptions,
    passed_over: Collection[str] = (),
    *,
    service: str | None = None,
    reading: Callable[[Bag], Bag] | None = None,
) -> OperationRequest:
    """Reads the file as it is in the environment, without the keys that are `passed_over`, and applies --set.

    Of a file of several services, it keeps only `service`, if that is given.
    """
    request = requests.build_request(operation_type, options.file, None, **options.request_flags)
    bag = reading(request.stage_context) if reading else in_environment(request.stage_context, options.environment)
    if options.environment and options.account not in (None, account_of(bag)):
        message = f"The environment {options.environment} is in {account_of(bag)}, so leave out --account."
        raise Refused(INVALID_INPUT, message)
    request.stage_context = passing_over(only(bag, service) if service else bag, passed_over)
    for setting in options.settings or []:
        requests.assign(request.stage_context, setting)
    return request


def folder_of(options: ServiceOptions) -> Path:
    return Path(options.file or "").parent


def operate_on_service(request: OperationRequest, options: ServiceOptions, **fields: Any) -> None:
    """Adds the arguments that were given, which win over the file. An empty one is passed on, to be refused."""
    if fields.get("service"):
        request.stage_context = only(request.stage_context, fields["service"])
    bag = request.stage_context
    waves = [each.split(",") if "," in each else each for each in options.regions or []]
    given = fields | {"account": options.account, "regions": waves or None, "cloudProvider": options.provider}
    given["ecsCluster"] = options.ecs_cluster
    for key, alias in (("regions", "region"), ("account", "credentials")):
        if given[key] is not None:
            bag.pop(alias, None)
    bag |= {key: value for key, value in given.items() if value is not None}
    if "services" in bag and request.operation_type not in FOR_SEVERAL:
        names = ", ".join(str(each.get("service")) for each in listed_services(bag))
        raise Refused(INVALID_INPUT, f"This takes one service at a time. Name one of {names}.")
    if bag.get("service") in (None, "") and not listed_services(bag):
        raise Refused(INVALID_INPUT, "Name the service. `cloudops clusters` lists them.")

    async def run() -> None:
        client = await Client.connect()
        asked_a_worker = await add_account(client, bag)
        await (submit_plan if options.plan else submit)(client, request, options, worker_answered=asked_a_worker)

    asyncio.run(run())


def one_or_several(values: list[str] | None) -> str | list[str] | None:
    return values[0] if values and len(values) == 1 else values or None


async def add_account(client: Client, bag: dict[str, Any]) -> bool:
    """Says whether it had to ask a worker."""
    if missing := bag.keys().isdisjoint(("account", "credentials")):
        bag["account"] = await _account_of(client, bag)
    return missing


async def _account_of(client: Client, bag: dict[str, Any]) -> str:
    """The one account that has the service. It never guesses while one that may have it cannot be listed."""
    service = str((listed_services(bag) or [bag])[0].get("service"))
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
