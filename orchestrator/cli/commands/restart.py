from orchestrator.cli import services
from orchestrator.cli.run_options import with_option_groups
from orchestrator.files.service_file import DEPLOY_KEYS


@with_option_groups
def command(service: services.ServiceArgument = None, *, options: services.ServiceOptions) -> None:
    """Replace a service's tasks or instances with new ones of the same version, at full capacity."""
    request = services.read_request("restartService", options, DEPLOY_KEYS)
    services.operate_on_service(request, options, service=service)
