from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli import services
from orchestrator.cli.guards import GuardOptions, VariablesOption, apply_guards, part
from orchestrator.cli.run_options import with_option_groups
from orchestrator.cli.sources import source_fields
from orchestrator.files.definitions import pairs
from orchestrator.files.service_file import complete, listed


@with_option_groups
def command(
    service: services.ServiceArgument = None,
    image: Annotated[
        list[str] | None, typer.Option(help="An AMI's name or id, or a container image's address. May be repeated.")
    ] = None,
    container: Annotated[
        list[str] | None,
        typer.Option(
            help="On ECS, the container that gets the image, if its repository does not say. May be repeated."
        ),
    ] = None,
    task_definition: Annotated[
        str | None, typer.Option(metavar="FILE|FAMILY[:N]", help="On ECS, ship this definition. --image amends it.")
    ] = None,
    var: VariablesOption = None,
    set_env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="On ECS, set a variable. May be repeated.")
    ] = None,
    unset_env: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="On ECS, remove a variable. May be repeated.")
    ] = None,
    build: Annotated[
        str | None,
        typer.Option(metavar="N", help="The build's number. A build older than the one that serves is refused."),
    ] = None,
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="Kept with the version. CI supplies it.")] = None,
    link: Annotated[str | None, typer.Option(metavar="URL", help="Kept with the version. CI supplies it.")] = None,
    *,
    guards: GuardOptions,
    options: services.ServiceOptions,
) -> None:
    """Deploy a new image, task definition or variables to a service, or to all the services of a file together."""
    request = services.read_request("deployService", options, service=service)
    bag = request.stage_context
    apply_guards(bag, guards)
    if task_definition is not None:
        bag["taskDefinition"] = task_definition
    if set_env:
        for each in [bag, *(entry for entry in listed(bag) if "setEnv" in entry)]:
            part(each, "setEnv").update(pairs("--set-env", set_env))
    if unset_env:
        for each in [bag, *(entry for entry in listed(bag) if "unsetEnv" in entry)]:
            written = each.get("unsetEnv") or []
            each["unsetEnv"] = [*(written if isinstance(written, list) else [written]), *unset_env]
    bag |= {} if image is None else {"image": services.one_or_several(image)}
    complete(bag, services.folder_of(options) if task_definition is None else Path(), pairs("--var", var or []))
    bag |= source_fields(bag, build, commit, link)
    services.operate_on_service(request, options, service=service, container=services.one_or_several(container))
