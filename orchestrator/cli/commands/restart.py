from orchestrator.cli import services
from orchestrator.cli.run_options import with_option_groups


@with_option_groups
def command(service: services.ServiceArgument = None, *, options: services.ServiceOptions) -> None:
    """Replace a service's tasks or instances with new ones of the same version, at full capacity."""
    request = services.read_request("restartService", options, services.DEPLOY_KEYS)
    services.operate_on_service(request, options, service=service)
