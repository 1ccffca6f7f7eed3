"""The least that a red/black can be: no lock, retry or undo. Arguments: cluster, image, subnets, target group ARN."""

import sys
import time

import boto3

cluster, image, subnets, target_group = sys.argv[1:]
old, new = f"{cluster}-v000", f"{cluster}-v001"
ec2, autoscaling, elbv2 = (boto3.client(service) for service in ("ec2", "autoscaling", "elbv2"))

ec2.create_launch_template(LaunchTemplateName=new, LaunchTemplateData={"ImageId": image, "InstanceType": "t3.micro"})
autoscaling.create_auto_scaling_group(
    AutoScalingGroupName=new,
    LaunchTemplate={"LaunchTemplateName": new, "Version": "1"},
    MinSize=3,
    MaxSize=3,
    VPCZoneIdentifier=subnets,
    TargetGroupARNs=[target_group],
)
while True:
    groups = autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[old, new])["AutoScalingGroups"]
    members = {group["AutoScalingGroupName"]: {each["InstanceId"] for each in group["Instances"]} for group in groups}
    rows = elbv2.describe_target_health(TargetGroupArn=target_group)["TargetHealthDescriptions"]
    if len(members[new] & {row["Target"]["Id"] for row in rows if row["TargetHealth"]["State"] == "healthy"}) == 3:
        break
    time.sleep(0.1)
autoscaling.suspend_processes(AutoScalingGroupName=old, ScalingProcesses=["Launch", "Terminate", "AddToLoadBalancer"])
elbv2.deregister_targets(TargetGroupArn=target_group, Targets=[{"Id": each} for each in members[old]])
