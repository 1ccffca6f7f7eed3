"""Reads ECS's own record of a service's deployments, which goes back 90 days."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.definitions import definition_of
from providers.aws.ecs.tasks import Raw
from providers.aws.ecs.versions import version_of
from providers.aws.steps import Read
from providers.batching import batches
from providers.versions import Evidence, Sighting

DEPLOYMENTS_READ = 20
# ECS has taken these back, or is doing so.
ROLLED_BACK = ("ROLLBACK_IN_PROGRESS", "ROLLBACK_SUCCESSFUL")


def list_deployments(aws: Aws, ecs_cluster: str, service: str, since: datetime | None) -> list[Raw]:
    """Oldest first."""
    selection: dict[str, Any] = {"cluster": ecs_cluster, "service": service, "maxResults": 100}
    selection |= {"createdAt": {"after": since}} if since else {}
    reply = aws.ecs.list_service_deployments(**selection)
    listed = reply["serviceDeployments"]
    # AWS does not say in which order it lists them, so the latest may be on any page.
    while reply.get("nextToken"):
        reply = aws.ecs.list_service_deployments(**selection, nextToken=reply["nextToken"])
        listed += reply["serviceDeployments"]
    return sorted(listed, key=lambda each: each["createdAt"])


class ReadEcsDeployments(Read[list[Sighting]]):
    """The latest deployments, oldest first. A role that may not read them gets none."""

    ecs_cluster: str
    group: str
    balanced: str | None
    since: datetime | None

    def run(self, aws: Aws) -> list[Sighting]:
        with ignoring(Kind.DENIED, Kind.MISSING, Kind.REFUSED):
            return list(self._sightings(aws, self._deployments(aws)))
        return []

    def _deployments(self, aws: Aws) -> list[Raw]:
        latest = list_deployments(aws, self.ecs_cluster, self.group, self.since)[-DEPLOYMENTS_READ:]
        arns = [each["serviceDeploymentArn"] for each in latest]
        described = (
            aws.ecs.describe_service_deployments(serviceDeploymentArns=arns)["serviceDeployments"] if arns else []
        )
        return sorted(described, key=lambda each: each["createdAt"])

    def _sightings(self, aws: Aws, deployments: list[Raw]) -> Iterator[Sighting]:
        steps = [(each["targetServiceRevision"], each["status"], each["createdAt"]) for each in deployments]
        if deployments and not self.since and len(sources := deployments[0].get("sourceServiceRevisions", [])) == 1:
            # What the oldest deployment replaced was deployed too long ago to be listed itself.
            steps.insert(0, (sources[0], "SUCCESSFUL", deployments[0]["createdAt"]))
        arns = sorted({summary["arn"] for summary, _, _ in steps})
        revisions = {
            revision["serviceRevisionArn"]: revision
            for batch in batches(arns, 20)
            for revision in aws.ecs.describe_service_revisions(serviceRevisionArns=batch)["serviceRevisions"]
        }
        described = partial(definition_of, aws)
        for summary, status, at in steps:
            revision: Raw = revisions.get(summary["arn"], {})
            if not (revision and (definition := described(revision["taskDefinition"]))):
                continue
            images = revision.get("containerImages", [])
            digests = {each["containerName"]: each["imageDigest"] for each in images if each.get("imageDigest")}
            # A deployment of no tasks succeeds too, and proves nothing. Only a task that starts resolves a digest.
            proven = status == "SUCCESSFUL" and (summary.get("requestedTaskCount") or digests)
            evidence = Evidence.FAILED if status in ROLLED_BACK else Evidence.HEALTHY if proven else Evidence.NONE
            version = version_of(definition, self.group, self.balanced, digests)
            yield Sighting(version=version, at=at, evidence=evidence, group=self.group)
