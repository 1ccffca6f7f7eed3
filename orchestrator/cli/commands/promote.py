from typing import Annotated

import typer

from orchestrator.cli import services
from orchestrator.cli.guards import GuardOptions, VariablesOption, apply_guards
from orchestrator.cli.run_options import with_option_groups
from orchestrator.errors import Refused
from orchestrator.files.definitions import pairs
from orchestrator.files.service_file import complete, promotion
from providers.outcomes import INVALID_INPUT


@with_option_groups
def command(
    service: services.ServiceArgument = None,
    *,
    source: Annotated[str, typer.Option("--from", metavar="NAME", help="An account, or an environment of the file.")],
    destination: Annotated[str, typer.Option("--to", metavar="NAME", help="Likewise. Its policy applies.")],
    image: Annotated[list[str] | None, typer.Option(help="Refuse unless this is what serves in the source.")] = None,
    from_region: Annotated[
        list[str] | None, typer.Option(metavar="REGION", help="By default, all that have it. May be repeated.")
    ] = None,
    from_ecs_cluster: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --ecs-cluster, in the source.")
    ] = None,
    var: VariablesOption = None,
    guards: GuardOptions,
    options: services.ServiceOptions,
) -> None:
    """Ship the images that have served in one account or environment, by digest, in another."""
    if options.account is not None or options.environment is not None:
        raise Refused(INVALID_INPUT, "--from and --to say where, so leave out --account and --environment.")
    request = services.read_request(
        "promoteService", options, service=service, reading=lambda file: promotion(file, source, destination)
    )
    apply_guards(request.stage_context, guards)
    complete(request.stage_context, services.folder_of(options), pairs("--var", var or []))
    fields = {"image": services.one_or_several(image), "fromRegions": from_region, "fromEcsCluster": from_ecs_cluster}
    services.operate_on_service(request, options, service=service, **fields)
