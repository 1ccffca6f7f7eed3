from typing import Annotated

import typer

from orchestrator.cli import services
from orchestrator.cli.run_options import with_option_groups


@with_option_groups
def command(
    service: services.ServiceArgument = None,
    to: Annotated[
        str | None, typer.Option(metavar="GROUP_OR_IMAGE", help="A group of the service, or an image that it ran.")
    ] = None,
    *,
    options: services.ServiceOptions,
) -> None:
    """Take a service back to the last version that served well, in all its regions at once."""
    request = services.read_request("rollbackService", options, services.DEPLOY_KEYS)
    services.operate_on_service(request, options, service=service, to=to)
