"""Makes a watched or weighted release, and a canary on Prometheus, fit for a rehearsal."""

from functools import partial
from typing import Any

from cloud_ops.release.watch_and_shift import MANUAL
from orchestrator.local.rehearsal.network_seeder import NetworkSeeder
from orchestrator.local.rehearsal.references import texts
from orchestrator.pipelines.canary.config import is_prometheus
from providers.local.delivery_seed import add_errors_alarm, add_spare_target_group
from providers.server_groups import target_group_name

# Long enough for the local cloud to evaluate its alarms a few times.
WATCH_SECONDS = 3


def hurry_watches(stage: dict[str, Any]) -> bool:
    """Shortens each watch and pause, drops manual steps, and keeps only the alarms. Says whether there was any."""
    listed = stage.get("clusters") or stage.get("services")
    bags = [stage, stage.get("cluster"), *(listed if isinstance(listed, list) else [])]
    found = False
    for bag in (each for each in bags if isinstance(each, dict)):
        if isinstance(watch := bag.get("watch"), dict):
            bag["watch"], found = {"alarms": watch.get("alarms") or [], "duration": WATCH_SECONDS}, True
        shift = bag.get("shift") or stage.get("shift")
        if isinstance(shift, dict) or (not shift and _is_weighted(bag)):
            bag["shift"], found = (shift or {}) | {"pause": WATCH_SECONDS, "manualTimeout": WATCH_SECONDS}, True
            if isinstance(steps := bag["shift"].get("percentages"), list):
                bag["shift"]["percentages"] = [each for each in steps if each != MANUAL]
    return found


def replace_prometheus_queries(stage: dict[str, Any]) -> None:
    """Has a canary read the local cloud's made-up metrics instead, at a step that CloudWatch has."""
    config = stage["canaryConfig"] if isinstance(stage.get("canaryConfig"), dict) else {}
    metrics = config["metrics"] if isinstance(config.get("metrics"), list) else []
    for metric in [each for each in metrics if isinstance(each, dict) and is_prometheus(each.get("query"))]:
        metric["query"] = {"namespace": "Rehearsal", "metricName": "Invented"}
        for scope in config.get("scopes") or []:
            if isinstance(step := scope.get("step"), int):
                scope["step"] = max(each for each in (1, 5, 10, 20, 30, step // 60 * 60) if each <= step)


def seed_delivery(network: NetworkSeeder, bag: dict[str, Any]) -> None:
    """Invents the second target group and the alarms. The request's own target groups must be there already."""
    own = texts(bag, "targetGroups", "targetGroup") + texts(bag.get("targetGroupMappings"), "targetGroup")
    pair = [target_group_name(each) for each in texts(bag.get("shift"), "targetGroups")]
    name = next((each for each in map(target_group_name, own) if each in pair or not pair), None)
    elbv2, alarms = network.aws.elbv2, texts(bag.get("watch"), "alarms")
    if not (alarms or _is_weighted(bag)):
        return
    listed = elbv2.describe_target_groups()["TargetGroups"]
    live = next((each for each in listed if each["TargetGroupName"] == name and each["LoadBalancerArns"]), None)
    if live and _is_weighted(bag):
        spare = next((each for each in pair if each != name), f"{live['TargetGroupName'][:26]}-spare")
        network.once("target group", spare, partial(add_spare_target_group, elbv2, live["TargetGroupArn"]))

    def add_alarm(alarm: str) -> str:
        add_errors_alarm(network.aws.cloudwatch, alarm, live["LoadBalancerArns"][0] if live else ":loadbalancer/none")
        return alarm

    for alarm in alarms:
        network.once("alarm", alarm, add_alarm)


def _is_weighted(bag: dict[str, Any]) -> bool:
    return str(bag.get("strategy")).lower() == "weighted"
