"""For `Delays.iam` after an instance profile is made, Auto Scaling refuses a launch template that names it.

A profile that was never made here is taken to exist. Source: AWS's message, as quoted in eksctl's issue 8039.
"""

from typing import Any

from moto.autoscaling.exceptions import ValidationError
from moto.iam.models import IAMBackend

from providers.local.patches import wraps
from providers.local.simulation import simulation


@wraps(IAMBackend)
def create_instance_profile(original: Any, self: Any, *arguments: Any, **given: Any) -> Any:
    profile = original(self, *arguments, **given)
    simulation.state.profiles_known_from[self.account_id, profile.name] = simulation.later(simulation.delays.iam)
    return profile


def refuse_unknown_profile(ec2: Any, params: dict[str, Any]) -> None:
    """`params` are those of a call that creates or updates a group."""
    mixed = params.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    named = params.get("LaunchTemplate") or mixed.get("LaunchTemplateSpecification") or {}
    template_id = named.get("LaunchTemplateId") or ec2.launch_template_name_to_ids.get(named.get("LaunchTemplateName"))
    if not simulation.state.profiles_known_from or template_id not in ec2.launch_templates:
        return
    version = ec2.launch_templates[template_id].get_version(named.get("Version") or "$Default")
    profile = version.data.get("IamInstanceProfile") or {}
    name = profile.get("Name") or profile.get("Arn", "").rpartition("/")[2]
    if simulation.now() < simulation.state.profiles_known_from.get((ec2.account_id, name), simulation.now()):
        raise ValidationError(
            f"You must use a valid fully-formed launch template. Value ({name}) for parameter iamInstanceProfile.name "
            "is invalid. Invalid IAM Instance Profile name"
        )
