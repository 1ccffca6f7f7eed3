from typing import Annotated

import typer

from orchestrator.cli import services
from orchestrator.cli.completion import complete_service
from orchestrator.cli.run_options import with_option_groups
from orchestrator.errors import Refused
from orchestrator.files.service_file import DEPLOY_KEYS
from providers.outcomes import INVALID_INPUT


@with_option_groups
def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SERVICE...",
            autocompletion=complete_service,
            help="One, or those that were released together. Defaults to the file's.",
        ),
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="VERSION", help="An id that `cloudops versions` shows, an image or a group.")
    ] = None,
    further: Annotated[
        bool, typer.Option("--further", help="Go one more, after a rollback or a failed deploy.")
    ] = False,
    *,
    options: services.ServiceOptions,
) -> None:
    """Take a service, or a release of several, back to what last served, in all regions. It is safe to repeat."""
    request = services.read_request("rollbackService", options, DEPLOY_KEYS)
    service, several = (None, names) if names and len(names) > 1 else (next(iter(names or []), None), None)
    if several and options.file:
        raise Refused(INVALID_INPUT, "With a file, name one of its services, or none to take back the whole release.")
    services.operate_on_service(request, options, service=service, services=several, to=to, further=further or None)
