"""On AWS a service starts tasks, registers them, replaces those that fail and drains those that go. moto starts none.

A task whose image is named "unlaunchable" cannot be pulled, a "crashing" one exits soon after it starts, and an
"unhealthy" one fails every check. Services and tasks are kept as the dictionaries that ECS would describe.
"""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import Any

from moto.ec2.models import ec2_backends
from moto.elbv2.models import elbv2_backends
from moto.elbv2.responses import ELBV2Response
from moto.moto_api._internal import mock_random

from providers.local.patches import target_health, wraps
from providers.local.patches.ecs_calls import Json
from providers.local.patches.ecs_containers import print_to_log
from providers.local.patches.ecs_deployments import Deployment, deployments
from providers.local.patches.ecs_rollouts import alarms_of, bake_seconds, floor_and_ceiling, is_alarm_firing
from providers.local.simulation import simulation

# Failures in a row before the circuit breaker trips, and stopped tasks that stay listed.
BREAKER_THRESHOLD = 3
STOPPED_TASKS_KEPT = 20
FIRST_DYNAMIC_PORT = 32768
# `target_health` knows a target by its id alone, and one host carries many tasks, so theirs end in the port.
PORT_MARK = "#"


@dataclass(eq=False)
class SimulatedTask:
    raw: Json
    definition: Json
    deployment: Deployment
    # As (moto's target group, target id, port).
    targets: list[tuple[Any, str, int]] = field(default_factory=list)
    protected_until: datetime | None = None

    @property
    def protected(self) -> bool:
        return self.protected_until is not None and simulation.now() < self.protected_until

    @property
    def wanted(self) -> bool:
        return bool(self.raw["desiredStatus"] == "RUNNING")

    @property
    def alive(self) -> bool:
        return bool(self.raw["lastStatus"] != "STOPPED")

    def image_is(self, word: str) -> bool:
        return any(word in container["image"] for container in self.definition["containerDefinitions"])

    def verdicts(self) -> set[str]:
        return {target_health.health(group, target_id) for group, target_id, _ in self.targets}

    def is_healthy(self) -> bool:
        checked = any("healthCheck" in container for container in self.definition["containerDefinitions"])
        sound = self.raw["healthStatus"] == "HEALTHY" or not checked
        return self.raw["lastStatus"] == "RUNNING" and sound and self.verdicts() <= {"healthy"}


@dataclass(eq=False)
class Service:
    backend: Any
    raw: Json
    definition: Json
    # The arguments that made it, which a repeated token must match.
    request: Json
    tasks: list[SimulatedTask] = field(default_factory=list)
    # A failure holds back the next launch for a while.
    launch_pending: bool = False
    # ECS announces a steady state after each change of tasks, not only after a deployment.
    unsettled: bool = True
    latest: Deployment = field(init=False)
    # The `BlueGreen` that is under way.
    blue_green: Any = None

    @property
    def deployment(self) -> Json:
        primary: Json = self.raw["deployments"][0]
        return primary

    def report(self, message: str) -> None:
        event = {"createdAt": simulation.now(), "message": f"(service {self.raw['serviceName']}) {message}"}
        self.raw["events"] = [event, *self.raw["events"]][:100]


def services(backend: Any) -> dict[tuple[str, str], Service]:
    """By ECS cluster and name."""
    known: dict[tuple[str, str], Service] = vars(backend).setdefault("running_services", {})
    return known


def deploy(service: Service, definition: Json) -> None:
    if service.blue_green:
        service.blue_green.supersede()
        service.blue_green = None
    make_primary(service, new_deployment(service, definition))


def new_deployment(service: Service, definition: Json) -> Deployment:
    identifier, arn = f"ecs-svc/{mock_random.randint(10**18, 10**19)}", definition["taskDefinitionArn"]
    shown = {"id": identifier, "status": "PRIMARY", "taskDefinition": arn, "createdAt": simulation.now()}
    deployment = Deployment(service.raw, definition, shown, getattr(service, "latest", None))
    deployment.swapped = deployment.source.swapped if deployment.source else None
    # So that a deployment can mend what set the alarm off.
    deployment.ignores_alarms = is_alarm_firing(service.backend, service.raw)
    deployments(service.backend).append(deployment)
    if alarms_of(service.raw) and not deployment.ignores_alarms:
        simulation.after(simulation.delays.alarm, _look_at_alarms, service, deployment)
    return deployment


def make_primary(service: Service, deployment: Deployment) -> None:
    if source := getattr(service, "latest", None):
        source.superseded = True
    deployment.shown |= {"rolloutState": "IN_PROGRESS", "failedTasks": 0}
    deployment.superseded = deployment.baking = False
    service.latest, service.definition, service.unsettled = deployment, deployment.definition, True
    service.raw |= {"taskDefinition": deployment.shown["taskDefinition"], "deployments": [deployment.shown]}
    reconcile(service)


def _look_at_alarms(service: Service, deployment: Deployment) -> None:
    if deployment is not service.latest or deployment.shown["rolloutState"] != "IN_PROGRESS" or deployment.completed:
        return
    alarms = alarms_of(service.raw)
    if alarms.get("enable") and is_alarm_firing(service.backend, service.raw):
        _fail_deployment(service, "alarm detected", alarms["rollback"])
    elif service.raw["status"] == "ACTIVE":
        simulation.after(simulation.delays.alarm, _look_at_alarms, service, deployment)


def _fail_deployment(service: Service, why: str, rollback: bool) -> None:
    """ECS rolls back to the last deployment that completed, which keeps its id and its digests."""
    if service.blue_green:
        service.blue_green.fail(why, rollback)
        return
    failed = service.latest
    failed.shown |= {"rolloutState": "FAILED", "rolloutStateReason": f"ECS deployment failed: {why}."}
    service.report(f"(deployment {failed.shown['id']}) deployment failed: {why}.")
    if rollback and not failed.completed and (earlier := failed.last_completed()):
        failed.rolled_back_to = earlier
        service.report(f"rolling back to deployment {earlier.shown['id']}.")
        make_primary(service, earlier)


def reconcile(service: Service) -> None:
    """Starts before it stops as far as maximumPercent allows, and stops first as far as minimumHealthyPercent does."""
    if service.blue_green and service.raw["status"] == "ACTIVE":
        service.blue_green.reconcile()
        return
    desired, (floor, ceiling) = service.raw["desiredCount"], floor_and_ceiling(service.raw)
    # Those to keep come first.
    wanted = sorted(
        (task for task in service.tasks if task.wanted), key=lambda t: (not t.protected, not t.is_healthy())
    )
    current = [task for task in wanted if task.raw["startedBy"] == service.deployment["id"]]
    outdated = [task for task in wanted if task not in current]
    healthy = sum(task.is_healthy() for task in current[:desired])
    for task in current[desired:] + outdated[max(0, desired - healthy) :]:
        scale_in(service, task)
    if service.deployment["rolloutState"] != "FAILED":
        for task in reversed(outdated):
            staying = [each for each in outdated if each.wanted]
            spare = healthy + sum(each.is_healthy() for each in staying) > floor or not task.is_healthy()
            if len(current) < desired and desired + len(staying) > ceiling and spare:
                scale_in(service, task)
        room = ceiling - sum(task.alive for task in service.tasks)
        for _ in range(0 if service.launch_pending else min(desired - len(current), room)):
            launch(service, service.latest)
    alive = [task for task in service.tasks if task.alive]
    if healthy == desired == len(alive) and service.unsettled:
        simulation.after(2 * simulation.delays.health_check, _call_steady, service)
    if service.raw["status"] == "DRAINING" and not alive:
        simulation.after(simulation.delays.delete, service.raw.update, {"status": "INACTIVE"})


def scale_in(service: Service, task: SimulatedTask) -> None:
    """AWS does not say that protection holds against the deletion of the service, so here it does not."""
    if not task.protected or service.raw["status"] != "ACTIVE":
        stop(service, task, "ServiceSchedulerInitiated", f"Scaling activity initiated by ({service.deployment['id']})")


def stop(service: Service, task: SimulatedTask, code: str, reason: str, *, drains: bool = True) -> None:
    if not task.wanted:
        return
    task.raw |= {"desiredStatus": "STOPPED", "stopCode": code, "stoppedReason": reason, "stoppingAt": simulation.now()}
    drains = drains and bool(task.targets)
    task.raw["lastStatus"] = "DEACTIVATING" if drains else "STOPPING"
    for group, target_id, _ in task.targets:
        target_health.deregister(group, target_id)
    simulation.after(simulation.delays.drain * drains + simulation.delays.delete, _stopped, service, task)


def launch(service: Service, deployment: Deployment) -> None:
    raw, backend = service.raw, service.backend
    ecs_cluster = raw["clusterArn"].rpartition("/")[2]
    providers = [each["capacityProvider"] for each in raw.get("capacityProviderStrategy", [])]
    fargate = any(each.startswith("FARGATE") for each in providers or [raw["launchType"]])
    hosts = list(backend.container_instances.get(ecs_cluster, {}).values())
    if not fargate and not hosts:
        service.report("was unable to place a task because no container instance met all of its requirements.")
        _hold_back(service)
        return
    subnets = _subnets(service)
    usable = [each for each in subnets if each.availability_zone not in simulation.state.failing_zones]
    if subnets and not usable:
        reason = simulation.state.failing_zones[subnets[0].availability_zone]
        service.report(f"was unable to place a task. Reason: {reason}")
        _hold_back(service)
        return
    service.unsettled = True
    serial = vars(backend)["tasks_started"] = vars(backend).get("tasks_started", 0) + 1
    task = {
        "taskArn": f"{raw['clusterArn'].replace(':cluster/', ':task/')}/{mock_random.uuid4().hex}",
        "clusterArn": raw["clusterArn"],
        "taskDefinitionArn": deployment.shown["taskDefinition"],
        "group": f"service:{raw['serviceName']}",
        "createdAt": simulation.now(),
        "desiredStatus": "RUNNING",
        "lastStatus": "PENDING",
        "healthStatus": "UNKNOWN",
        "availabilityZone": f"{backend.region_name}a",
        "startedBy": deployment.shown["id"],
        "containers": deployment.containers(),
    }
    host = None if fargate else hosts[serial % len(hosts)]
    if host:
        task["containerInstanceArn"] = host.container_instance_arn
    if deployment.definition.get("networkMode") == "awsvpc":
        subnet = usable[serial % len(usable)]
        # Unique across regions, since the set of sick targets is.
        target_id = f"10.{backend.region_name[-1]}.{serial // 250 % 256}.{serial % 250 + 4}"
        details = [{"name": "subnetId", "value": subnet.id}, {"name": "privateIPv4Address", "value": target_id}]
        task |= {"availabilityZone": subnet.availability_zone}
        task["attachments"] = [{"type": "ElasticNetworkInterface", "details": details}]
    else:
        assert host is not None
        target_id = host.ec2_instance_id
        _bind_ports(deployment, task, count(FIRST_DYNAMIC_PORT + serial * 8 % 28000))
    service.tasks.append(SimulatedTask(task, deployment.definition, deployment))
    service.report("has started 1 tasks.")
    simulation.after(simulation.delays.boot, _started, service, service.tasks[-1], target_id)


def _subnets(service: Service) -> list[Any]:
    ec2 = ec2_backends[service.backend.account_id][service.backend.region_name]
    network = service.raw.get("networkConfiguration", {}).get("awsvpcConfiguration", {})
    return [ec2.get_subnet(each) for each in network.get("subnets", [])]


def _bind_ports(deployment: Deployment, task: Json, free_ports: Any) -> None:
    for container, definition in zip(task["containers"], deployment.definition["containerDefinitions"], strict=True):
        container["networkBindings"] = [
            {"containerPort": each["containerPort"], "hostPort": each.get("hostPort") or next(free_ports)}
            for each in definition.get("portMappings", [])
        ]


def _started(service: Service, task: SimulatedTask, address: str) -> None:
    if not task.wanted:
        return
    if task.image_is("unlaunchable"):
        reason = "CannotPullContainerError: pull image manifest has been retried 5 time(s): not found"
        _fail(service, task, "TaskFailedToStart", reason)
        return
    task.raw["lastStatus"] = "RUNNING"
    if task.image_is("crashing"):
        simulation.after(simulation.delays.health_check * 0.9, _crash, service, task)
    groups = elbv2_backends[service.backend.account_id][service.backend.region_name].target_groups
    for mapping in [each for each in service.raw["loadBalancers"] if each.get("targetGroupArn") in groups]:
        group = groups[task.deployment.target_group(mapping)]
        bindings = [each for container in task.raw["containers"] for each in container.get("networkBindings", [])]
        port = mapping["containerPort"]
        port = next((each["hostPort"] for each in bindings if each["containerPort"] == port), port)
        target_id = f"{address}{PORT_MARK}{port}" if bindings else address
        task.targets.append((group, target_id, port))
        target_health.register(group, target_id, port, flaky=task.image_is("flaky"))
        if task.image_is("unhealthy"):
            simulation.state.sick.add(target_id)
    simulation.after(simulation.delays.health_check, _checked, service, task)


def _checked(service: Service, task: SimulatedTask) -> None:
    if not task.wanted:
        return
    if any("healthCheck" in container for container in task.definition["containerDefinitions"]):
        task.raw["healthStatus"] = "UNHEALTHY" if task.image_is("unhealthy") else "HEALTHY"
    if "unhealthy" in task.verdicts() or task.raw["healthStatus"] == "UNHEALTHY":
        grace = service.raw["healthCheckGracePeriodSeconds"]
        simulation.after(max(grace, simulation.delays.relaunch), _kill_if_unhealthy, service, task)
    reconcile(service)


def check_again(backend: Any, target_ids: set[str]) -> None:
    """ECS goes on watching a task's targets, and replaces one that has fallen ill."""
    for service in services(backend).values():
        for task in service.tasks:
            if any(target_id in target_ids for _, target_id, _ in task.targets):
                simulation.after(simulation.delays.group_check, _checked, service, task)


def _kill_if_unhealthy(service: Service, task: SimulatedTask) -> None:
    if task.wanted and not task.is_healthy():
        checks = (
            f"ELB health checks in (target-group {task.targets[0][0].arn})"
            if task.targets
            else "container health checks"
        )
        _fail(service, task, "ServiceSchedulerInitiated", f"Task failed {checks}")


def _crash(service: Service, task: SimulatedTask) -> None:
    if task.wanted:
        task.raw["containers"][0]["exitCode"] = 1
        print_to_log(service.backend, task.raw, task.definition["containerDefinitions"][0], "exited with 1")
        _fail(service, task, "EssentialContainerExited", "Essential container in task exited")


def _fail(service: Service, task: SimulatedTask, code: str, reason: str) -> None:
    stop(service, task, code, reason)
    _hold_back(service)
    service.deployment["failedTasks"] += task.raw["startedBy"] == service.deployment["id"]
    breaker = service.raw["deploymentConfiguration"].get("deploymentCircuitBreaker", {})
    in_progress = service.deployment["rolloutState"] == "IN_PROGRESS"
    if in_progress and breaker.get("enable") and service.deployment["failedTasks"] >= BREAKER_THRESHOLD:
        _fail_deployment(service, "tasks failed to start", breaker["rollback"])


def _hold_back(service: Service) -> None:
    if not service.launch_pending:
        service.launch_pending = True
        simulation.after(simulation.delays.relaunch, _try_again, service)


def _try_again(service: Service) -> None:
    service.launch_pending = False
    reconcile(service)


def _stopped(service: Service, task: SimulatedTask) -> None:
    task.raw |= {"lastStatus": "STOPPED", "stoppedAt": simulation.now()}
    for forgotten in [each for each in service.tasks if not each.alive][:-STOPPED_TASKS_KEPT]:
        service.tasks.remove(forgotten)
    reconcile(service)


def _call_steady(service: Service) -> None:
    deployment, alive = service.latest, [task for task in service.tasks if task.alive]
    steady = len(alive) == service.raw["desiredCount"] and all(
        task.wanted and task.is_healthy() and task.raw["startedBy"] == service.deployment["id"] for task in alive
    )
    if service.blue_green or not (steady and service.unsettled):
        return
    if deployment.baking or service.deployment["rolloutState"] == "FAILED":
        return
    if not deployment.completed and (seconds := bake_seconds(service.raw)):
        deployment.baking = True
        simulation.after(seconds, complete, service, deployment)
    else:
        complete(service, deployment)


def complete(service: Service, deployment: Deployment) -> None:
    if deployment is service.latest and deployment.shown["rolloutState"] != "FAILED":
        if not deployment.completed:
            deployment.completed, deployment.requested = True, service.raw["desiredCount"]
        deployment.shown["rolloutState"] = "COMPLETED"
        service.unsettled = deployment.baking = False
        service.report("has reached a steady state.")


@wraps(ELBV2Response)
def describe_target_health(original: Any, self: Any) -> Any:
    reply = original(self)
    for row in reply.result["TargetHealthDescriptions"]:
        row["Target"]["Id"] = row["Target"]["Id"].partition(PORT_MARK)[0]
    return reply
