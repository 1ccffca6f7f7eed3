"""The least that a rollback to a warm group can be: no lock, retry or undo. Its argument is the cluster."""

import sys
import time

import boto3

good, bad = f"{sys.argv[1]}-v000", f"{sys.argv[1]}-v001"
autoscaling, elbv2 = boto3.client("autoscaling"), boto3.client("elbv2")

groups = autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[good, bad])["AutoScalingGroups"]
targets = {
    group["AutoScalingGroupName"]: [{"Id": each["InstanceId"]} for each in group["Instances"]] for group in groups
}
[target_group] = groups[0]["TargetGroupARNs"]
autoscaling.resume_processes(AutoScalingGroupName=good)
elbv2.register_targets(TargetGroupArn=target_group, Targets=targets[good])
while True:
    rows = elbv2.describe_target_health(TargetGroupArn=target_group, Targets=targets[good])["TargetHealthDescriptions"]
    if all(row["TargetHealth"]["State"] == "healthy" for row in rows):
        break
    time.sleep(0.1)
autoscaling.suspend_processes(AutoScalingGroupName=bad, ScalingProcesses=["Launch", "Terminate", "AddToLoadBalancer"])
elbv2.deregister_targets(TargetGroupArn=target_group, Targets=targets[bad])
