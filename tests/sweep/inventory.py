"""Lists everything in the cloud that an operation could have changed, as (kind, names, description).

The names are those by which a result may fairly refer to the resource; the first is its own.
"""

from moto.ec2.models import ec2_backends

from providers.aws.marks import is_mark
from providers.batching import batches
from providers.local.seed import ACCOUNT_ID

GROUP_TAG = "aws:autoscaling:groupName"


def listed(client, call, key, **arguments):
    if not client.can_paginate(call):
        return getattr(client, call)(**arguments).get(key, [])
    return [each for page in client.get_paginator(call).paginate(**arguments) for each in page.get(key, [])]


def without(description, *keys):
    return {key: value for key, value in description.items() if key not in keys}


def with_marks_apart(kind, name, description, tags, key, value):
    """A group, and then each of its marks. One with an empty value has been cleared, and is no mark."""
    marks = [tag for tag in description.get(tags, []) if is_mark(tag[key])]
    yield kind, [name], description | {tags: [tag for tag in description.get(tags, []) if tag not in marks]}
    yield from (("mark", [name], f"{name} {tag[key]} {tag[value]}") for tag in marks if tag[value])


def groups(aws, region):
    client = aws("autoscaling")
    for group in listed(client, "describe_auto_scaling_groups", "AutoScalingGroups"):
        name = group["AutoScalingGroupName"]
        yield from with_marks_apart("group", name, without(group, "Instances"), "Tags", "Key", "Value")
        for member in group["Instances"]:
            yield "member", [member["InstanceId"], name], member
        for hook in listed(client, "describe_lifecycle_hooks", "LifecycleHooks", AutoScalingGroupName=name):
            yield "hook", [hook["LifecycleHookName"], name], hook
    for policy in listed(client, "describe_policies", "ScalingPolicies"):
        yield "policy", [policy["PolicyName"], policy["AutoScalingGroupName"]], without(policy, "Alarms")
    for action in listed(client, "describe_scheduled_actions", "ScheduledUpdateGroupActions"):
        yield "schedule", [action["ScheduledActionName"], action["AutoScalingGroupName"]], action


def instances(aws, region):
    # From moto's objects: describing an instance costs as much as several other calls.
    for reservation in ec2_backends[ACCOUNT_ID][region].reservations.values():
        for instance in reservation.instances:
            tags = {tag["key"]: tag["value"] for tag in instance.get_tags()}
            description = {"id": instance.id, "state": instance.state, "image": instance.image_id, "tags": tags}
            kind = "terminated" if instance.state == "terminated" else "instance"
            yield kind, [instance.id, tags.get(GROUP_TAG)], description


def templates(aws, region):
    ec2 = aws("ec2")
    for template in listed(ec2, "describe_launch_templates", "LaunchTemplates"):
        names = [template["LaunchTemplateName"], template["LaunchTemplateId"]]
        yield "template", names, without(template, "LatestVersionNumber")
        for version in listed(
            ec2, "describe_launch_template_versions", "LaunchTemplateVersions", LaunchTemplateId=names[1]
        ):
            yield "template version", names, version


def security_groups(aws, region):
    for group in listed(aws("ec2"), "describe_security_groups", "SecurityGroups"):
        yield "security group", [group["GroupName"], group["GroupId"]], group


def images(aws, region):
    ec2 = aws("ec2")
    for image in listed(ec2, "describe_images", "Images", Owners=["self"]):
        shared = ec2.describe_image_attribute(ImageId=image["ImageId"], Attribute="launchPermission")
        yield "image", [image["Name"], image["ImageId"]], [image, shared.get("LaunchPermissions")]


def targets(aws, region):
    elbv2, elb = aws("elbv2"), aws("elb")
    found = [
        (group["TargetGroupName"], row["Target"]["Id"], row)
        for group in listed(elbv2, "describe_target_groups", "TargetGroups")
        for row in listed(
            elbv2, "describe_target_health", "TargetHealthDescriptions", TargetGroupArn=group["TargetGroupArn"]
        )
    ]
    found += [
        (name, row["InstanceId"], row)
        for name in [
            each["LoadBalancerName"] for each in listed(elb, "describe_load_balancers", "LoadBalancerDescriptions")
        ]
        for row in listed(elb, "describe_instance_health", "InstanceStates", LoadBalancerName=name)
    ]
    for balancer, target, row in found:
        yield "target", [target, balancer], [balancer, row]


def balancers(aws, region):
    elbv2, elb = aws("elbv2"), aws("elb")

    def tags(arn):
        return elbv2.describe_tags(ResourceArns=[arn])["TagDescriptions"]

    for balancer in listed(elbv2, "describe_load_balancers", "LoadBalancers"):
        name, arn = balancer["LoadBalancerName"], balancer["LoadBalancerArn"]
        attributes = elbv2.describe_load_balancer_attributes(LoadBalancerArn=arn)["Attributes"]
        yield "balancer", [name], [without(balancer, "State"), attributes, tags(arn)]
        for listener in listed(elbv2, "describe_listeners", "Listeners", LoadBalancerArn=arn):
            yield "listener", [f"{name}:{listener.get('Port')}", name, listener["ListenerArn"]], listener
            for rule in listed(elbv2, "describe_rules", "Rules", ListenerArn=listener["ListenerArn"]):
                yield "rule", [f"{name}:{listener.get('Port')}:{rule['Priority']}", name, rule["RuleArn"]], rule
    for group in listed(elbv2, "describe_target_groups", "TargetGroups"):
        arn = group["TargetGroupArn"]
        attributes = elbv2.describe_target_group_attributes(TargetGroupArn=arn)["Attributes"]
        yield "target group", [group["TargetGroupName"]], [without(group, "LoadBalancerArns"), attributes, tags(arn)]
    for balancer in listed(elb, "describe_load_balancers", "LoadBalancerDescriptions"):
        name = balancer["LoadBalancerName"]
        attributes = elb.describe_load_balancer_attributes(LoadBalancerName=name)["LoadBalancerAttributes"]
        tagged = elb.describe_tags(LoadBalancerNames=[name])["TagDescriptions"]
        yield "classic balancer", [name], [without(balancer, "Instances"), attributes, tagged]


def alarms(aws, region):
    for alarm in listed(aws("cloudwatch"), "describe_alarms", "MetricAlarms"):
        # The ARN of a policy ends in the names of its group and of itself.
        driven = [part.split("/")[-1] for arn in alarm.get("AlarmActions", []) for part in arn.split(":")[-2:]]
        yield "alarm", [alarm["AlarmName"], *driven], without(alarm, "StateValue", "StateReason", "StateReasonData")
    for alarm in listed(aws("cloudwatch"), "describe_alarms", "CompositeAlarms", AlarmTypes=["CompositeAlarm"]):
        yield "alarm", [alarm["AlarmName"]], [alarm["AlarmName"], alarm["AlarmRule"]]


def records(aws, region):
    route53 = aws("route53")
    for zone in listed(route53, "list_hosted_zones", "HostedZones"):
        for record in listed(route53, "list_resource_record_sets", "ResourceRecordSets", HostedZoneId=zone["Id"]):
            yield "record", [record["Name"].rstrip(".")], record


def services(aws, region):
    ecs, scaling = aws("ecs"), aws("application-autoscaling")
    for cluster in listed(ecs, "list_clusters", "clusterArns"):
        for batch in batches(listed(ecs, "list_services", "serviceArns", cluster=cluster), 10):
            for service in ecs.describe_services(cluster=cluster, services=batch, include=["TAGS"])["services"]:
                if service["status"] != "INACTIVE":
                    description = without(service, "events")
                    yield from with_marks_apart("service", service["serviceName"], description, "tags", "key", "value")
        for batch in batches(listed(ecs, "list_tasks", "taskArns", cluster=cluster), 100):
            for task in ecs.describe_tasks(cluster=cluster, tasks=batch)["tasks"]:
                details = [each for attachment in task.get("attachments", []) for each in attachment.get("details", [])]
                addresses = [each["value"] for each in details if each["name"] == "privateIPv4Address"]
                names = [task["taskArn"].split("/")[-1], task.get("group", "").removeprefix("service:"), *addresses]
                if task["lastStatus"] != "STOPPED":
                    yield "task", names, {key: task.get(key) for key in ("group", "lastStatus", "taskDefinitionArn")}
    for arn in listed(ecs, "list_task_definitions", "taskDefinitionArns", status="ACTIVE"):
        definition = ecs.describe_task_definition(taskDefinition=arn)["taskDefinition"]
        if definition["status"] == "ACTIVE":
            yield "task definition", [definition["family"]], definition
    for target in listed(scaling, "describe_scalable_targets", "ScalableTargets", ServiceNamespace="ecs"):
        # What was never suspended is no different from what is said not to be.
        suspended = [kind for kind, is_so in target.get("SuspendedState", {}).items() if is_so]
        yield "scalable target", [target["ResourceId"].split("/")[-1]], target | {"SuspendedState": suspended}
    for policy in listed(scaling, "describe_scaling_policies", "ScalingPolicies", ServiceNamespace="ecs"):
        yield "service policy", [policy["PolicyName"], policy["ResourceId"].split("/")[-1]], without(policy, "Alarms")


def schedules(aws, region):
    events, scheduler = aws("events"), aws("scheduler")
    for rule in listed(events, "list_rules", "Rules"):
        yield "event rule", [rule["Name"]], [rule, listed(events, "list_targets_by_rule", "Targets", Rule=rule["Name"])]
    for each in listed(scheduler, "list_schedules", "Schedules"):
        whole = scheduler.get_schedule(Name=each["Name"], GroupName=each["GroupName"])
        yield "task schedule", [each["Name"]], without(whole, "ResponseMetadata")


# For each writing action, the lists that it could change; the first match wins. The others need not be read again.
EVERYTHING = (groups, instances, templates, security_groups, images, targets, balancers, alarms, records, services)
EVERYTHING += (schedules,)
REACH = {
    "autoscaling:*": (groups, instances, targets, alarms),
    "ec2:*LaunchTemplate*": (templates, groups, instances, targets),
    "ec2:*": (groups, instances, templates, security_groups, images, targets),
    "elasticloadbalancing:*egister*": (groups, instances, targets, services),
    "elasticloadbalancing:*": (groups, instances, targets, balancers, services),
    "cloudwatch:*": (alarms,),
    "route53:*": (records,),
    "ecs:*": (services, targets, alarms),
    "application-autoscaling:*": (services, targets, alarms),
    "events:*": (schedules,),
    "scheduler:*": (schedules,),
    "ssm:*": (),
    "*": EVERYTHING,
}
