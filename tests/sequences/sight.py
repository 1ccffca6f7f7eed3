"""What the cloud shows of a service in one region. No tag or record of the product's is read."""

from dataclasses import dataclass

from tests.sequences.model import Size, Version


@dataclass(frozen=True)
class Group:
    """An auto scaling group or an ECS service that is not disabled."""

    name: str
    size: Size
    # What it would launch. Behind a moving tag, the image is None.
    launches: Version
    suspended: tuple
    # The settings that no command should change.
    fixed: dict


@dataclass(frozen=True)
class Member:
    """An instance or a task."""

    id: str
    group: str
    version: Version
    serving: bool
    sidecars: tuple = ()


@dataclass(frozen=True)
class Sight:
    groups: list
    members: list

    @property
    def serving(self):
        return sorted(each.version for each in self.members if each.serving)

    @property
    def ids(self):
        return {each.id for each in self.members}

    def __str__(self):
        groups = ", ".join(f"{each.name} at {each.size}" for each in self.groups)
        return f"serving [{', '.join(map(str, self.serving))}] from {groups or 'no enabled group'}"


def surroundings(site):
    """What stands around a service, and must be as it was once nothing is unfinished."""
    sides = site.sides
    alarms = sides.cloudwatch.describe_alarms(AlarmTypes=["MetricAlarm", "CompositeAlarm"])
    found = {f"the alarm {each['AlarmName']}" for each in alarms["MetricAlarms"] + alarms.get("CompositeAlarms", [])}
    found |= {
        f"the target group {each['TargetGroupName']}" for each in sides.elbv2.describe_target_groups()["TargetGroups"]
    }
    if not site.service.numbered:
        found |= site.sources()
        found |= set() if site.service.declares else {f"the rule {sides.actions()}"}
    return found


def targets_with_traffic(elbv2, listener):
    """Those that are healthy in a target group to which the listener gives weight."""
    weighted = {
        each["TargetGroupArn"]
        for rule in elbv2.describe_rules(ListenerArn=listener)["Rules"]
        for action in rule["Actions"]
        for each in action.get("ForwardConfig", {}).get("TargetGroups") or [action]
        if each.get("Weight", 1)
    }
    return {
        row["Target"]["Id"]
        for arn in weighted
        for row in elbv2.describe_target_health(TargetGroupArn=arn)["TargetHealthDescriptions"]
        if row["TargetHealth"]["State"] == "healthy"
    }
