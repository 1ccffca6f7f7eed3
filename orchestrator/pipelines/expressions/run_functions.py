"""Orca's functions that search the trigger and the stages. Each is handed a way to look up `trigger` or `execution`."""

from collections.abc import Callable
from typing import Any

from orchestrator.pipelines.expressions.budget import spend_on
from orchestrator.pipelines.expressions.syntax import ExpressionError

LookUp = Callable[[str], Any]


def _objects(value: Any) -> list[dict[str, Any]]:
    """The objects in a list. A trigger or a stage's outputs may hold anything."""
    spend_on(value)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _stages(look_up: LookUp, *names: str) -> list[dict[str, Any]]:
    """Those with one of these names or ids; with none given, all."""
    stages = look_up("execution")["stages"]
    return [stage for stage in stages if not names or stage["name"] in names or stage["id"] in names]


def _deployed_server_groups(look_up: LookUp, *names: str) -> list[dict[str, Any]]:
    deployed = []
    for stage in _stages(look_up, *names):
        for each in _objects(stage["outputs"].get("deployments")) if stage["status"] == "SUCCEEDED" else []:
            where = {"region": each.get("location"), "serverGroup": each.get("serverGroupName")}
            deployed.append(each | where | {"deployments": [each]})
    return deployed


def _trigger_artifact(look_up: LookUp, key: str, wanted: str) -> dict[str, Any]:
    for expected in _objects(look_up("trigger").get("resolvedExpectedArtifacts")):
        if isinstance(wanted, str) and _at(expected, "boundArtifact", key) == wanted:
            return dict(expected["boundArtifact"])
    raise ExpressionError(f"the trigger's resolvedExpectedArtifacts has no artifact with the {key} {wanted!r:.100}")


def _resolved_artifacts(look_up: LookUp) -> list[dict[str, Any]]:
    return [each for stage in _stages(look_up) for each in _objects(stage["outputs"].get("artifacts"))]


def _manifest_label_value(look_up: LookUp, stage_name: str, kind: str, label: str) -> Any:
    if kind not in ("Deployment", "ReplicaSet"):
        raise ExpressionError("#manifestLabelValue takes a Deployment or a ReplicaSet")
    for stage in _stages(look_up, stage_name)[:1]:
        manifests = [each for each in _objects(stage["context"].get("outputs.manifests")) if each.get("kind") == kind]
        if manifests and (value := _at(manifests[0], "spec", "template", "metadata", "labels", label)) is not None:
            return value
    raise ExpressionError(f"the stage {stage_name!r:.100} has deployed no {kind} with the label {label!r:.100}")


def _service_key(look_up: LookUp, stage_name: str) -> Any:
    for stage in _stages(look_up, stage_name)[:1]:
        for task in _objects(stage["context"].get("kato.tasks")):
            for result in _objects(task.get("resultObjects")):
                if "serviceKey" in result:
                    return result["serviceKey"]
    raise ExpressionError(f"the stage {stage_name!r:.100} has made no service key")


RUN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "currentUser": lambda look_up: look_up("trigger").get("user"),
    "deployedServerGroups": _deployed_server_groups,
    "triggerResolvedArtifact": lambda look_up, name: _trigger_artifact(look_up, "name", name),
    "triggerResolvedArtifactByType": lambda look_up, type: _trigger_artifact(look_up, "type", type),
    "resolvedArtifacts": _resolved_artifacts,
    "manifestLabelValue": _manifest_label_value,
    "cfServiceKey": _service_key,
}
