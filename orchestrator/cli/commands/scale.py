from typing import Annotated

import typer

from orchestrator.cli import services
from orchestrator.cli.run_options import with_option_groups
from orchestrator.files.service_file import DEPLOY_KEYS


@with_option_groups
def command(
    service: services.ServiceArgument = None,
    desired: Annotated[int | None, typer.Argument(metavar="N", help="The size, in each region.")] = None,
    min: Annotated[int | None, typer.Option(help="Set it too, or a scaling policy may shrink the service.")] = None,
    max: Annotated[int | None, typer.Option(help="By default it rises only as far as it must.")] = None,
    *,
    options: services.ServiceOptions,
) -> None:
    """Size the group that serves a service, and wait until it is healthy."""
    request = services.read_request("scaleService", options, DEPLOY_KEYS)
    if desired is None and service and service.isdecimal() and "service" in request.stage_context:
        desired = int(service)
        service = None
    services.operate_on_service(request, options, service=service, desired=desired, min=min, max=max)
