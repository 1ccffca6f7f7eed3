"""Compares task definitions, as people write them and as ECS describes them."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from providers.settings_diff import fingerprint

REVISION_NAME = re.compile(r"(?:arn:[a-z-]+:ecs:[a-z0-9-]+:\d{12}:task-definition/)?([A-Za-z0-9_-]{1,255})(:\d{1,9})?")
# The settings whose values a plan shows. Variables, commands, labels and options may hold a secret.
PLAIN_SETTINGS = frozenset(
    """appProtocol condition containerPath containerPort cpu cpuArchitecture credentialsParameter dependsOn
    environmentFiles essential executionRoleArn fileSystemId hardLimit hostPort initProcessEnabled interval ipcMode
    logDriver memory memoryReservation mountPoints networkMode operatingSystemFamily pidMode portMappings privileged
    protocol readonlyRootFilesystem requiresCompatibilities resourceRequirements retries sizeInGiB softLimit
    sourcePath startPeriod startTimeout stopTimeout taskRoleArn timeout user valueFrom volumesFrom workingDirectory
    awslogs-group awslogs-region awslogs-stream-prefix""".split()  # noqa: SIM905
)


def as_registered(definition: Mapping[str, Any]) -> Mapping[str, Any]:
    """With what ECS fills in, so that a file does not differ from the revision that was made of it."""
    filled = deepcopy(dict(definition))
    for key, unit in (("cpu", "vcpu"), ("memory", "gb")):
        if found := re.fullmatch(rf"(\d*\.?\d+) *{unit}", str(filled.get(key, "")).lower()):
            filled[key] = str(round(float(found[1]) * 1024))
    own_address = filled.get("networkMode") in ("awsvpc", "host")
    for container in filled["containerDefinitions"]:
        container |= {"cpu": 0, "essential": True} | container
        for port in [each for each in container.get("portMappings", []) if "containerPort" in each]:
            port["hostPort"] = port.get("hostPort") or (port["containerPort"] if own_address else 0)
            port.setdefault("protocol", "tcp")
        if check := container.get("healthCheck"):
            check |= {"interval": 30, "timeout": 5, "retries": 3} | check
    return filled


def architecture_of(definition: Mapping[str, Any]) -> str | None:
    """Fargate assumes x86. On instances, a task that names no architecture runs on any."""
    only_fargate = definition.get("requiresCompatibilities") == ["FARGATE"]
    return definition.get("runtimePlatform", {}).get("cpuArchitecture") or ("X86_64" if only_fargate else None)


def privileges_gained(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return sorted(set(_privileges(after)) - set(_privileges(before)))


def _privileges(definition: Mapping[str, Any]) -> Iterator[str]:
    """Its roles, and its ways into the host or a file system, where other tasks' roles and data are."""
    yield from (f"the {key} {definition[key]}" for key in ("taskRoleArn", "executionRoleArn") if definition.get(key))
    yield from (f"the host's {key}" for key in ("networkMode", "pidMode", "ipcMode") if definition.get(key) == "host")
    for volume in definition.get("volumes", []):
        if path := volume.get("host", {}).get("sourcePath"):
            yield f"the host's {path}"
        for key, settings in volume.items():
            if key.endswith("VolumeConfiguration"):
                yield f"the volume {volume.get('name')}, with its {key} {fingerprint(settings)}"
    for container in definition["containerDefinitions"]:
        linux = container.get("linuxParameters", {})
        yield from ["a privileged container"] * bool(container.get("privileged"))
        yield from (f"the capability {each}" for each in linux.get("capabilities", {}).get("add", []))
        yield from (f"the device {each.get('hostPath')}" for each in linux.get("devices", []))
        yield from (f"the security option {each}" for each in container.get("dockerSecurityOptions", []))
        yield from (f"the credentials {each}" for each in container.get("credentialSpecs", []))
