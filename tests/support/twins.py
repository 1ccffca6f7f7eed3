"""A service with a name of its own that is released through a twin, and all that a twin could leave behind."""

from dataclasses import replace

from tests.sequences.model import Size
from tests.support.subjects import BY_NAME, Subject

SHIFT = {"percentages": [5, 25], "pause": "5m"}
PLAIN = ["plain-ec2", "plain-ecs"]


class Shifted(Subject):
    def __init__(self, stack, name, size=(1, 4, 8), **changes):
        super().__init__(stack, replace(BY_NAME[name], **{"size": Size(*size), "has_bounds": True} | changes))
        self.sides = self.site.sides
        self.note_the_start()

    def note_the_start(self):
        self.settle()
        self.start, self.before = self._cloud.requests(), self.surroundings()

    def shift(self, image, *before_step, **fields):
        return self.deploy(image, *before_step, **{"shift": SHIFT} | fields)

    def requests(self):
        return self._cloud.requests() - self.start

    def surroundings(self):
        """What a release must leave as it was."""
        aws, elbv2 = self.stack.aws, self.sides.elbv2
        alarms = aws("cloudwatch").describe_alarms(AlarmTypes=["MetricAlarm", "CompositeAlarm"])
        return {
            "groups": [(each.name, each.size, each.suspended, each.fixed) for each in self.site.look().groups],
            "rules": elbv2.describe_rules(ListenerArn=self.sides.listener)["Rules"],
            "target groups": [each["TargetGroupName"] for each in elbv2.describe_target_groups()["TargetGroups"]],
            "alarms": [each["AlarmName"] for each in alarms["MetricAlarms"] + alarms.get("CompositeAlarms", [])],
            "templates": [
                each["LaunchTemplateName"] for each in aws("ec2").describe_launch_templates()["LaunchTemplates"]
            ],
            "families": {
                arn.rpartition(":")[0]
                for arn in aws("ecs").list_task_definitions(status="ACTIVE")["taskDefinitionArns"]
            },
        }

    def ends_with(self, image):
        """Asserts that only this serves, with no request dropped and nothing else changed."""
        assert (self.serving(), round(self.requests().dropped)) == ([image], 0)
        assert self.surroundings() == self.before

    def groups(self):
        return {each.name: each.size for each in self.site.look().groups}

    def twin(self):
        return next(name for name in self.groups() if name != self.service.first_group)
