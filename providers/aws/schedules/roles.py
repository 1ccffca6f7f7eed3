"""Asks IAM whether a schedule's role could start a revision. AWS itself finds that out only when the schedule fires."""

from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.schedules.targets import TaskTarget
from providers.aws.steps import Read


class CheckScheduleRole(Read[bool | None]):
    """False if the role may run `before` and not `after`. None where IAM does not say."""

    target: TaskTarget
    before: str
    after: str

    def run(self, aws: Aws) -> bool | None:
        with ignoring(Kind.DENIED, Kind.MISSING, Kind.REFUSED):
            if self._may_run(aws, self.after):
                return True
            # A refusal of both may come of a condition that the simulation lacks.
            return False if self._may_run(aws, self.before) else None
        return None

    def _may_run(self, aws: Aws, revision: str) -> bool:
        cluster = f"{revision.partition(':task-definition/')[0]}:cluster/{self.target.ecs_cluster}"
        entry = {"ContextKeyName": "ecs:cluster", "ContextKeyValues": [cluster], "ContextKeyType": "string"}
        reply: Any = aws.client("iam").simulate_principal_policy(
            PolicySourceArn=self.target.role_arn,
            ActionNames=["ecs:RunTask"],
            ResourceArns=[revision],
            ContextEntries=[entry],
        )
        return all(each["EvalDecision"] == "allowed" for each in reply["EvaluationResults"])
