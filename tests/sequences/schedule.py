"""A scheduled ECS task in one region, made, read and changed with plain boto3."""

from tests.sequences.ecs import TASK, EcsSite
from tests.sequences.sight import Group, Member, Sight
from tests.support.scheduled_tasks import ScheduledTask


class ScheduleSite(EcsSite):
    """Its one member is the revision that it would start if it fired now."""

    def _create(self, inline, definition):
        service, self._inline = self.service, inline
        self._follows = service.started_by == "schedule"
        self._task = ScheduledTask(service.name, service.started_by)
        self._task.make(inline, self.region, family=service.name, follows=self._follows)

    def _next_definition(self):
        [named] = self._task.task_definitions(self._inline, self.region)
        return self._definition(named)

    def look(self):
        definition, name = self._next_definition(), self.service.name
        version = self._version(definition)
        fixed = {key: definition.get(key) for key in TASK} | {
            "schedule": self._task.settings(self._inline, self.region),
            "PASSWORD": self._variables(definition).get("PASSWORD"),
        }
        member = Member(definition["taskDefinitionArn"], name, version, serving=definition["status"] == "ACTIVE")
        return Sight([Group(name, self.service.size, version, (), fixed)], [member])

    def put(self, name, version, reuse):
        """Deploys as another tool would. Returns whether that took a new revision."""
        existing = self.ecs.list_task_definitions(familyPrefix=name) if reuse and not self._follows else {}
        alike = [arn for arn in existing.get("taskDefinitionArns", []) if self._is_active(arn, version)]
        arn = alike[0] if alike else self._register(self._next_definition(), version)
        if not self._follows:
            [target] = self._task.described(self._inline, self.region)["Targets"]
            target["EcsParameters"]["TaskDefinitionArn"] = arn
            self._inline.aws("events", self.region).put_targets(Rule=name, Targets=[target])
        return not alike
