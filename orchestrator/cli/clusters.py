"""What is deployed, for people."""

from orchestrator.cli.output import table
from runner.contract import Deployed, DeployedGroup


def _capacity_cells(group: DeployedGroup) -> list[str | None]:
    return [
        f"{group.capacity.min}/{group.capacity.desired}/{group.capacity.max}",
        f"{group.healthy} of {group.instances}",
        None if group.traffic is None else f"{group.traffic:g}%",
    ]


def cluster_lines(deployed: Deployed) -> list[str]:
    if not deployed.server_groups:
        return [] if deployed.errors else ["Found no service. Check the name, the account and the region."]
    ecs_clusters = {group.ecs_cluster for group in deployed.server_groups if group.ecs_cluster}
    rows = [
        [
            f"{group.account}/{group.region}",
            f"{group.cloud_provider} ({group.ecs_cluster})"
            if len(ecs_clusters) > 1 and group.ecs_cluster
            else group.cloud_provider,
            group.cluster,
            group.name,
            group.state,
            *([None] * 3 if group.cloud_provider == "schedule" else _capacity_cells(group)),
            f"{group.image_name} ({group.image})" if group.image_name else group.image,
            f"{(group.since or group.created).astimezone():%Y-%m-%d %H:%M}",
            group.deployed_by,
            group.lock_holder,
        ]
        for group in deployed.server_groups
    ]
    headings = ["WHERE", "ON", "SERVICE", "GROUP", "STATE", "MIN/DESIRED/MAX", "HEALTHY", "TRAFFIC", "IMAGE"]
    return table([*headings, "SINCE", "BY", "LOCKED BY"], rows)
