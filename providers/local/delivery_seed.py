"""Sets up what a weighted, watched release needs, as a team's Terraform would."""

from typing import Any


def add_spare_target_group(elbv2: Any, live_arn: str, name: str) -> str:
    """Makes a copy of a listener's only target group, and names it there with a weight of 0. Returns its ARN."""
    [live] = elbv2.describe_target_groups(TargetGroupArns=[live_arn])["TargetGroups"]
    settings = {key: live[key] for key in ("Protocol", "Port", "VpcId", "TargetType")}
    spare = elbv2.create_target_group(Name=name, **settings)["TargetGroups"][0]["TargetGroupArn"]
    weights = [{"TargetGroupArn": live_arn, "Weight": 100}, {"TargetGroupArn": spare, "Weight": 0}]
    for listener in elbv2.describe_listeners(LoadBalancerArn=live["LoadBalancerArns"][0])["Listeners"]:
        if listener["DefaultActions"][0].get("TargetGroupArn") == live_arn:
            forward = {"Type": "forward", "ForwardConfig": {"TargetGroups": weights}}
            elbv2.modify_listener(ListenerArn=listener["ListenerArn"], DefaultActions=[forward])
    return str(spare)


def add_errors_alarm(cloudwatch: Any, name: str, balancer_arn: str) -> None:
    """Makes an alarm that fires once the load balancer's targets have failed more than one request in a minute."""
    cloudwatch.put_metric_alarm(
        AlarmName=name,
        Namespace="AWS/ApplicationELB",
        MetricName="HTTPCode_Target_5XX_Count",
        Dimensions=[{"Name": "LoadBalancer", "Value": balancer_arn.partition(":loadbalancer/")[2]}],
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=1,
        ComparisonOperator="GreaterThanThreshold",
        TreatMissingData="notBreaching",
    )
