"""On AWS, CreateLaunchTemplate sent again with the same client token succeeds, and makes nothing more."""

from typing import Any

from moto.core.exceptions import ServiceException
from moto.ec2.responses.launch_templates import LaunchTemplates

from providers.local.patches import wraps


@wraps(LaunchTemplates)
def create_launch_template(original: Any, self: Any) -> Any:
    made = vars(self.ec2_backend).setdefault("template_tokens", {})
    token, name = self._get_param("ClientToken"), self._get_param("LaunchTemplateName")
    if token is None:
        return original(self)
    if token not in made:
        made[token] = name, original(self)
    if made[token][0] != name:
        raise ServiceException("IdempotentParameterMismatch", "The client token was used with other parameters.")
    return made[token][1]
