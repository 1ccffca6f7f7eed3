from typing import Annotated

import typer

from orchestrator.cli import services
from orchestrator.cli.run_options import with_option_groups
from orchestrator.files.service_file import DEPLOY_KEYS


@with_option_groups
def command(
    service: services.ServiceArgument = None,
    words: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND...", help="What the task runs.")] = None,
    image: Annotated[str | None, typer.Option(help="By default, the service's own.")] = None,
    container: Annotated[
        str | None, typer.Option(help="By default, one of the image's repository, or the service's own.")
    ] = None,
    *,
    options: services.ServiceOptions,
) -> None:
    """Run one ECS task with a service's settings, exactly once, and judge it by its exit code."""
    request = services.read_request("runTask", options, DEPLOY_KEYS - {"image", "container"}, service=service)
    # Where the file names the service, the first word belongs to the command.
    if service is not None and request.stage_context.get("service", service) != service:
        words = [service, *(words or [])]
        service = None
    fields = {"service": service, "command": words or None, "image": image, "container": container}
    services.operate_on_service(request, options, **fields)
