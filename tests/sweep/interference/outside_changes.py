"""What a person, an autoscaler or AWS may do to a group while an operation runs. Each uses AWS's own calls."""

import json
import re
from contextlib import suppress

from botocore.exceptions import ClientError

from providers.local.schedule_seed import add_job_definition
from tests.support.delivery import ALARM, forward
from tests.sweep.interference.observation import COUNT, observe

CHANGES = (
    "detach",
    "delete",
    "empty",
    "shrink",
    "grow",
    "enable",
    "disable",
    "go_back",
    "kill",
    "sicken",
    "scale_in_alarm",
    "scale_out_alarm",
    "repoint",
)
# Made only where the operation itself moves traffic between target groups.
REWEIGH, APPLY = "reweigh", "apply"
# Made only to deploys and rollbacks, which promise that their version gets the traffic.
UNROUTING = ("starve", "unlisten")
# Made only where the operation watches alarms, and only to a service on ECS.
OF_ALARMS = ("fire_watched_alarms", "delete_watched_alarms")
DEREGISTER = "deregister_definition"
# All that can happen to a scheduled task.
OF_SCHEDULES = ("delete", "disable", "repoint", DEREGISTER)
# Those that may follow another change in the same run.
SECOND_CHANGES = ("empty", "kill", "sicken", "detach")
# These take no capacity away themselves.
HARMLESS = ("grow", "scale_out_alarm", "enable", "repoint", DEREGISTER, *OF_ALARMS)
RESIZING = ("empty", "shrink", "grow", "scale_in_alarm", "scale_out_alarm")
# In the name of whatever an outside change makes.
OUTSIDE = "outside"
DISABLING = ["AddToLoadBalancer", "Launch", "Terminate"]
ECS_SCALING = ("DynamicScalingInSuspended", "DynamicScalingOutSuspended", "ScheduledScalingSuspended")


def outsider(cloud, name):
    group = observe(cloud).groups.get(name)
    kinds = {"aws": Ec2Outsider, "ecs": EcsOutsider, "schedule": ScheduleOutsider}
    return group and kinds[group.provider](cloud, name, group)


def make_change(cloud, change, name):
    """Returns False if the group is not there to be changed."""
    if found := outsider(cloud, name):
        getattr(found, change)()
    return bool(found)


class Outsider:
    def __init__(self, cloud, name, group):
        self.cloud, self.name, self.group = cloud, name, group

    def empty(self):
        self.resize(0)

    def shrink(self):
        self.resize(1)

    def grow(self):
        self.resize(self.group.desired + 3)

    def go_back(self):
        """Enables the group before this one, and disables this one."""
        cluster = self.name.rpartition("-v")[0]
        older = [name for name in observe(self.cloud).groups if name.startswith(f"{cluster}-v") and name < self.name]
        if older:
            make_change(self.cloud, "enable", max(older))
            self.disable()

    def sicken(self):
        self.cloud.fail_health_checks(*self.group.targets)

    def scale_in_alarm(self):
        self.fire_alarm(-2)

    def scale_out_alarm(self):
        self.fire_alarm(2)

    def fire_alarm(self, adjustment):
        """It stays in alarm, so the policy acts again every minute."""
        if self.add_scaling_alarm(OUTSIDE, adjustment):
            self.cloud.hold_alarm(OUTSIDE)

    def add_scaling_alarm(self, name, adjustment):
        step = {"MetricIntervalLowerBound": 0, "ScalingAdjustment": adjustment}
        if policy := self.put_policy(name, {"AdjustmentType": "ChangeInCapacity", "StepAdjustments": [step]}):
            self.cloud.client("cloudwatch").put_metric_alarm(
                AlarmName=name,
                Namespace=name,
                MetricName="Load",
                Statistic="Average",
                ComparisonOperator="GreaterThanThreshold",
                Threshold=1,
                EvaluationPeriods=1,
                Period=60,
                AlarmActions=[policy],
            )
        return bool(policy)

    def reweigh(self):
        """Sends all of a weighted listener's traffic to the group, as a person may."""
        own = self.target_groups()
        self.reroute(lambda named: forward({arn: int(arn in own) for arn in named}) if len(named) > 1 else None)

    def starve(self):
        """Gives all of its listeners' traffic to a target group of someone else's."""

        def elsewhere(named):
            elbv2 = self.cloud.client("elbv2")
            [model] = elbv2.describe_target_groups(TargetGroupArns=named[:1])["TargetGroups"]
            settings = {key: model[key] for key in ("Protocol", "Port", "VpcId", "TargetType")}
            [made] = elbv2.create_target_group(Name=f"{OUTSIDE}-{model['TargetGroupName']}", **settings)["TargetGroups"]
            return forward(dict.fromkeys(named, 0) | {made["TargetGroupArn"]: 1})

        self.reroute(elsewhere)

    def unlisten(self):
        """Has its listeners answer by themselves, as for maintenance."""
        self.reroute(
            lambda _: {
                "Type": "fixed-response",
                "FixedResponseConfig": {"StatusCode": "503", "ContentType": "text/plain"},
            }
        )

    def reroute(self, action_for):
        """Replaces the action of each listener that names one of the group's target groups."""
        elbv2, own = self.cloud.client("elbv2"), set(self.target_groups())
        for balancer in elbv2.describe_load_balancers()["LoadBalancers"]:
            for listener in elbv2.describe_listeners(LoadBalancerArn=balancer["LoadBalancerArn"])["Listeners"]:
                action = listener["DefaultActions"][0]
                named = [
                    each.get("TargetGroupArn")
                    for each in action.get("ForwardConfig", {}).get("TargetGroups") or [action]
                ]
                if own.intersection(named) and (replacement := action_for(named)):
                    elbv2.modify_listener(ListenerArn=listener["ListenerArn"], DefaultActions=[replacement])

    def fire_watched_alarms(self):
        self.cloud.hold_alarm(ALARM)

    def delete_watched_alarms(self):
        self.cloud.client("cloudwatch").delete_alarms(AlarmNames=[ALARM])

    def target_groups(self):
        listed = self.cloud.client("elbv2").describe_target_groups()["TargetGroups"]
        return [each["TargetGroupArn"] for each in listed if each["TargetGroupName"] in self.group.balancers]


class Ec2Outsider(Outsider):
    def call(self, action, **arguments):
        return getattr(self.cloud.client("autoscaling"), action)(AutoScalingGroupName=self.name, **arguments)

    def detach(self):
        if arns := self.target_groups():
            self.call("detach_load_balancer_target_groups", TargetGroupARNs=arns)

    def delete(self):
        self.call("delete_auto_scaling_group", ForceDelete=True)

    def resize(self, count):
        low, _, high = self.group.size
        self.call("update_auto_scaling_group", MinSize=min(low, count), DesiredCapacity=count, MaxSize=max(high, count))

    def enable(self):
        self.call("resume_processes", ScalingProcesses=DISABLING)
        self.register(self.cloud.client("elbv2").register_targets)

    def disable(self):
        self.call("suspend_processes", ScalingProcesses=DISABLING)
        self.register(self.cloud.client("elbv2").deregister_targets)

    def register(self, call):
        for arn in self.target_groups():
            for instance_id in self.group.targets:
                # AWS refuses one that is not running.
                with suppress(ClientError):
                    call(TargetGroupArn=arn, Targets=[{"Id": instance_id}])

    def kill(self):
        if self.group.targets:
            self.cloud.client("ec2").terminate_instances(InstanceIds=list(self.group.targets))

    def put_policy(self, name, settings):
        return self.call("put_scaling_policy", PolicyName=name, PolicyType="StepScaling", **settings)["PolicyARN"]

    def repoint(self):
        ec2 = self.cloud.client("ec2")
        data = {"ImageId": ec2.register_image(Name=OUTSIDE)["ImageId"], "InstanceType": "t3.micro"}
        ec2.create_launch_template(LaunchTemplateName=OUTSIDE, LaunchTemplateData=data)
        self.call("update_auto_scaling_group", LaunchTemplate={"LaunchTemplateName": OUTSIDE, "Version": "1"})


class EcsOutsider(Outsider):
    def call(self, action, **arguments):
        return getattr(self.cloud.client("ecs"), action)(cluster="shop", **arguments)

    def scaling(self, action, **arguments):
        call = getattr(self.cloud.client("application-autoscaling"), action)
        resource = f"service/shop/{self.name}"
        return call(ServiceNamespace="ecs", ResourceId=resource, ScalableDimension=COUNT, **arguments)

    def detach(self):
        self.call("update_service", service=self.name, loadBalancers=[])
        # ECS does this itself, as it replaces the tasks.
        for arn in self.target_groups() if self.group.targets else []:
            targets = [{"Id": each} for each in self.group.targets]
            self.cloud.client("elbv2").deregister_targets(TargetGroupArn=arn, Targets=targets)

    def delete(self):
        self.call("delete_service", service=self.name, force=True)

    def resize(self, count, **more):
        low, _, high = self.group.size
        self.scaling("register_scalable_target", MinCapacity=min(low, count), MaxCapacity=max(high, count), **more)
        self.call("update_service", service=self.name, desiredCount=count)

    def enable(self):
        self.resize(self.group.desired or 2, SuspendedState=dict.fromkeys(ECS_SCALING, False))

    def disable(self):
        self.resize(0, SuspendedState=dict.fromkeys(ECS_SCALING, True))

    def kill(self):
        for arn in self.call("list_tasks", serviceName=self.name)["taskArns"]:
            self.call("stop_task", task=arn)

    def put_policy(self, name, settings):
        # A service with no scalable target can have no policy.
        with suppress(ClientError):
            arguments = {"PolicyName": name, "PolicyType": "StepScaling", "StepScalingPolicyConfiguration": settings}
            return self.scaling("put_scaling_policy", **arguments)["PolicyARN"]
        return None

    def deregister_definition(self):
        """As Terraform does when it registers the next revision."""
        self.cloud.client("ecs").deregister_task_definition(taskDefinition=self.group.source)

    def repoint(self):
        ecs = self.cloud.client("ecs")
        current = ecs.describe_task_definition(taskDefinition=self.group.source)["taskDefinition"]
        kept = {key: current[key] for key in ("networkMode", "cpu", "memory") if key in current}
        containers = [each | {"image": f"example.com/{OUTSIDE}"} for each in current["containerDefinitions"]]
        ecs.register_task_definition(family=OUTSIDE, containerDefinitions=containers, **kept)
        self.call("update_service", service=self.name, taskDefinition=OUTSIDE)


class ScheduleOutsider(EcsOutsider):
    def __init__(self, cloud, name, group):
        super().__init__(cloud, name, group)
        self.events, self.scheduler = cloud.client("events"), cloud.client("scheduler")
        listed = self.scheduler.list_schedules(NamePrefix=name)["Schedules"]
        self.schedule = next(({"Name": name, "GroupName": each["GroupName"]} for each in listed), None)

    def delete(self):
        if self.schedule:
            self.scheduler.delete_schedule(**self.schedule)
        else:
            self.events.remove_targets(Rule=self.name, Ids=["job"])

    def disable(self):
        if self.schedule:
            self.update(lambda whole: whole | {"State": "DISABLED"})
        else:
            self.events.disable_rule(Name=self.name)

    def repoint(self):
        add_job_definition(self.cloud.client("ecs"), OUTSIDE, f"example.com/{OUTSIDE}")

        def moved(settings):
            return json.loads(re.sub(r"task-definition/[\w:-]+", f"task-definition/{OUTSIDE}:1", json.dumps(settings)))

        if self.schedule:
            self.update(moved)
        else:
            targets = self.events.list_targets_by_rule(Rule=self.name)["Targets"]
            self.events.put_targets(Rule=self.name, Targets=moved(targets))

    def update(self, change):
        whole = self.scheduler.get_schedule(**self.schedule)
        described_only = ("Arn", "CreationDate", "LastModificationDate", "ResponseMetadata")
        self.scheduler.update_schedule(**change({key: whole[key] for key in whole if key not in described_only}))
