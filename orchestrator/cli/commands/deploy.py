from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.cli import services
from orchestrator.cli.definitions import filled_in, load_definition, pairs, variables_of
from orchestrator.cli.run_options import with_option_groups
from orchestrator.cli.sources import source_fields
from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT


@with_option_groups
def command(
    service: services.ServiceArgument = None,
    image: Annotated[
        list[str] | None, typer.Option(help="An AMI's name or id, or a container image's address. May be repeated.")
    ] = None,
    container: Annotated[
        list[str] | None, typer.Option(help="On ECS, where no container has the image's repository. May be repeated.")
    ] = None,
    task_definition: Annotated[
        str | None, typer.Option(metavar="FILE|FAMILY[:N]", help="On ECS, ship this definition. --image amends it.")
    ] = None,
    var: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="The value of ${var.NAME}. May be repeated.")
    ] = None,
    set_env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="On ECS, set a variable. May be repeated.")
    ] = None,
    unset_env: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="On ECS, remove a variable. May be repeated.")
    ] = None,
    build: Annotated[
        str | None, typer.Option(metavar="N", help="A rising number. One below that of what serves is refused.")
    ] = None,
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="Kept with the version. CI supplies it.")] = None,
    link: Annotated[str | None, typer.Option(metavar="URL", help="Kept with the version. CI supplies it.")] = None,
    strategy: Annotated[str | None, typer.Option(help="By default redblack, or in place for a plain name.")] = None,
    watch_alarm: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Undo the deploy if this alarm fires. May be repeated.")
    ] = None,
    allow_firing: Annotated[
        bool, typer.Option("--allow-firing", help="Ship a fix though every alarm of the watch is firing already.")
    ] = False,
    watch_for: Annotated[str | None, typer.Option(metavar="DURATION", help="How long to watch, as in 15m.")] = None,
    shift: Annotated[
        str | None,
        typer.Option(metavar="5,25", help="Move the traffic in these percentages. A step of `manual` waits for you."),
    ] = None,
    allow_known_bad: Annotated[
        bool, typer.Option("--allow-known-bad", help="Deploy it even if it was rolled back or failed its watch.")
    ] = False,
    *,
    options: services.ServiceOptions,
) -> None:
    """Give a service another image, task definition or variables."""
    request = services.read_request("deployService", options)
    bag = request.stage_context
    if watch_alarm:
        own = _part(bag, "watch").get("alarms") or []
        bag["watch"]["alarms"] = [*(own if isinstance(own, list) else [own]), *watch_alarm]
    if allow_firing and "watch" in bag:
        _part(bag, "watch")["allowFiring"] = True
    if watch_for is not None:
        _part(bag, "watch")["duration"] = watch_for
    if shift is not None:
        _part(bag, "shift")["percentages"] = [each.strip().removesuffix("%") for each in shift.split(",")]
    variables = variables_of(bag.pop("variables", None), var or [])
    if task_definition is not None:
        bag["taskDefinition"] = load_definition(task_definition, variables)
    elif "taskDefinition" in bag:
        bag["taskDefinition"] = load_definition(bag["taskDefinition"], variables, Path(options.file or "").parent)
    if set_env:
        _part(bag, "setEnv").update(pairs("--set-env", set_env))
    if "setEnv" in bag:
        bag["setEnv"] = filled_in(bag["setEnv"], variables, "setEnv")
    if unset_env:
        written = bag.get("unsetEnv") or []
        bag["unsetEnv"] = [*(written if isinstance(written, list) else [written]), *unset_env]
    bag |= source_fields(bag, build, commit, link)
    images, containers = services.one_or_several(image), services.one_or_several(container)
    fields = {"image": images, "container": containers, "strategy": strategy, "allowKnownBad": allow_known_bad or None}
    services.operate_on_service(request, options, service=service, **fields)


def _part(bag: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(part := bag.setdefault(key, {}), dict):
        raise Refused(INVALID_INPUT, f"{key} should be an object.")
    return part
