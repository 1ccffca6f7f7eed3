"""On AWS each deployment of a service is recorded for 90 days, with the revision that it went to. moto has no record.

Sources: the ECS guide's "View service history using Amazon ECS service deployments", and the API's description of
`versionConsistency`: the first task of a deployment resolves each tag to a digest, and its later tasks use those.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from moto.core.exceptions import ServiceException
from moto.ecs.exceptions import InvalidParameterException

from providers.local.patches.ecs_calls import Json, answers
from providers.local.patches.ecs_containers import containers_of
from providers.local.simulation import simulation

KEPT = timedelta(days=90)


@dataclass(eq=False)
class Deployment:
    service: Json
    definition: Json
    # As DescribeServices shows it.
    shown: Json
    source: "Deployment | None"
    # The desired count when it finished.
    requested: int = 0
    superseded: bool = False
    # Whether it has ever been COMPLETED, and so is one that ECS can roll back to.
    completed: bool = False
    rolled_back_to: "Deployment | None" = None
    ignores_alarms: bool = False
    baking: bool = False
    # Whether its tasks join the alternate target groups. None if no blue/green deployment has decided that.
    swapped: bool | None = None
    # The `BlueGreen` that takes it through its stages.
    blue_green: Any = None
    _resolved: list[Json] = field(default_factory=list)

    def arn(self, kind: str) -> str:
        return f"{self.service['serviceArn'].replace(':service/', f':{kind}/')}/{self.shown['id'].rpartition('/')[2]}"

    def target_group(self, mapping: Json) -> str:
        """A service that has left blue/green keeps both target groups (the ECS guide's update-bluegreen-to-rolling).

        Its tasks may be in either, so here they are in the one that is not expected.
        """
        alternate = mapping.get("advancedConfiguration", {}).get("alternateTargetGroupArn")
        return str(alternate if alternate and self.swapped is not False else mapping["targetGroupArn"])

    def containers(self) -> list[Json]:
        """For a task that is starting."""
        fresh = containers_of(self.definition)
        self._resolved = self._resolved or fresh
        definitions = self.definition["containerDefinitions"]
        return [
            dict(now if each.get("versionConsistency") == "disabled" else first)
            for each, now, first in zip(definitions, fresh, self._resolved, strict=True)
        ]

    def revision(self) -> Json:
        images = [{"containerName": each["name"]} | each for each in self._resolved]
        return {
            "serviceRevisionArn": self.arn("service-revision"),
            "taskDefinition": self.definition["taskDefinitionArn"],
            "containerImages": images,
            "createdAt": self.shown["createdAt"],
        }

    def described(self) -> Json:
        state = self.shown["rolloutState"]
        unfinished = "STOPPED" if self.superseded or state == "FAILED" else "IN_PROGRESS"
        if self.rolled_back_to:
            back = self.rolled_back_to.shown["rolloutState"] == "COMPLETED"
            unfinished = "ROLLBACK_SUCCESSFUL" if back else "ROLLBACK_IN_PROGRESS"
        weight = {"requestedProductionTrafficWeight": self.blue_green.share} if self.blue_green else {}
        return {
            "serviceDeploymentArn": self.arn("service-deployment"),
            "createdAt": self.shown["createdAt"],
            "status": "SUCCESSFUL" if self.completed else unfinished,
            "targetServiceRevision": self._summary() | weight,
            "targetServiceRevisionArn": self.arn("service-revision"),
            "sourceServiceRevisions": [self.source._summary()] if self.source else [],
        } | (self.blue_green.described() if self.blue_green else {})

    def last_completed(self) -> "Deployment | None":
        earlier = self.source
        while earlier and not earlier.completed:
            earlier = earlier.source
        return earlier

    def _summary(self) -> Json:
        return {"arn": self.arn("service-revision"), "requestedTaskCount": self.requested}


def deployments(backend: Any) -> list[Deployment]:
    """Of every service, oldest first."""
    known: list[Deployment] = vars(backend).setdefault("service_deployments", [])
    return known


def _listed(backend: Any) -> list[Deployment]:
    """A service's record is deleted with it."""
    recent = [each for each in deployments(backend) if each.shown["createdAt"] > simulation.now() - KEPT]
    return [each for each in recent if each.service["status"] != "INACTIVE"]


@answers
def list_service_deployments(backend: Any, request: Json) -> Json:
    ending = f"/{backend._get_cluster(request.get('cluster', 'default')).name}/{request['service'].rpartition('/')[2]}"
    after = datetime.fromtimestamp(float(request.get("createdAt", {}).get("after", 0)), UTC)
    own = [each for each in _listed(backend) if each.service["serviceArn"].endswith(ending)]
    return {"serviceDeployments": [each.described() for each in reversed(own) if each.shown["createdAt"] > after]}


@answers
def describe_service_deployments(backend: Any, request: Json) -> Json:
    wanted = [each for each in _listed(backend) if each.arn("service-deployment") in request["serviceDeploymentArns"]]
    return {"serviceDeployments": [each.described() for each in wanted], "failures": []}


def _under_way(backend: Any, request: Json) -> Any:
    arn = request["serviceDeploymentArn"]
    found = next((each for each in _listed(backend) if each.arn("service-deployment") == arn), None)
    if found is None:
        raise ServiceException("ServiceDeploymentNotFoundException", "The service deployment was not found.")
    if found.blue_green is None:
        raise NotImplementedError("only a blue/green, canary or linear deployment can be stopped or continued")
    return found.blue_green


@answers
def stop_service_deployment(backend: Any, request: Json) -> Json:
    """The guide lists the states in which it may be called. The code for any other is a guess."""
    deployment = _under_way(backend, request)
    if deployment.status not in ("IN_PROGRESS", "ROLLBACK_REQUESTED", "ROLLBACK_IN_PROGRESS"):
        raise ServiceException("ConflictException", f"The service deployment is {deployment.status}.")
    deployment.fail("a user stopped it", rollback=True)
    return {"serviceDeploymentArn": request["serviceDeploymentArn"]}


@answers
def continue_service_deployment(backend: Any, request: Json) -> Json:
    deployment = _under_way(backend, request)
    hook: Json = next((each for each in deployment.hooks if each["hookId"] == request["hookId"]), {})
    if hook.get("status") != "AWAITING_ACTION" or deployment.status != "IN_PROGRESS":
        raise InvalidParameterException("The lifecycle hook is not awaiting action.")
    deployment.answer(hook, request.get("action", "CONTINUE"))
    return {"serviceDeploymentArn": request["serviceDeploymentArn"]}
