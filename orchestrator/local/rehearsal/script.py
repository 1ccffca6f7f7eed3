"""Rewrites a pipeline so that it waits for nothing and calls no one. The workflow itself has no rehearsal mode."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from cloud_ops.core.registry import installed_operations
from orchestrator.errors import Refused
from orchestrator.local.rehearsal.delivery import hurry_watches, replace_prometheus_queries
from orchestrator.local.rehearsal.references import texts
from orchestrator.pipelines.contract import EVERYWHERE, PipelineRequest
from orchestrator.pipelines.definition import Stage, read_definition
from orchestrator.pipelines.findings import Findings, PlannedOperation
from orchestrator.pipelines.images import BAKE
from orchestrator.pipelines.stages.catalogue import STAGE_TYPES
from orchestrator.pipelines.validation import validate
from providers.outcomes import INVALID_INPUT
from runner.stage_context import account_of, without

NEW_IMAGE = "rehearsal-new"
# It reads as text and as a number.
INVENTED_VALUE = "1"
# The variable in which a stage that is answered locally evaluates its own fields.
OWN_FIELDS = "rehearsal.fields"
DELAYS = (
    "delayBeforeCleanup",
    "delayBeforeDisableSec",
    "delayBeforeDisableSeconds",
    "delayBeforeScaleDownSec",
    "waitTime",
    "waitTimeBetweenRegions",
)
# Maps whose keys are the user's own.
OPAQUE = ("tags", "payload", "variables", "environmentVariables", "setEnv", "taskDefinition")


@dataclass
class Script:
    request: PipelineRequest
    # The stages as they were written.
    stages: dict[str, Stage]
    invented: list[str] = field(default_factory=list)


def write_script(request: PipelineRequest, findings: Findings, fail: list[str], timeout_ms: int) -> Script:
    definition = read_definition(request.pipeline, [])
    script = Script(request.model_copy(deep=True), definition.stages)
    for each in fail:
        if len(definition.called(each)) != 1:
            raise Refused(INVALID_INPUT, f"Cannot fail {each!r}: give the refId or name of one stage.")
    failing = {ref for each in fail for ref in definition.called(each)}
    left_out = {ref for each in request.left_out for ref in definition.called(each)}
    others = {stage.ref for stage, _ in findings.plugins}
    others |= {ref for ref in definition.stages if f"--skip {ref}" in findings.flags}
    document = script.request.pipeline
    for stage, bag in zip(
        definition.stages.values(), document.get("stages", document.get("job", [document])), strict=True
    ):
        label = f"{stage.name!r} ({stage.type})"
        if bag.pop("restrictExecutionDuringTimeWindow", None) and stage.controls.restrict_execution_during_time_window:
            script.invented.append(f"{label} did not wait for its execution window.")
        _name_foreign_vpcs(bag, script)
        if stage.ref in left_out:
            if wanted := _missing_outputs(stage, findings):
                script.request.outputs[stage.ref] = wanted
                script.invented.append(f"{label} was given the outputs {', '.join(wanted)}.")
        elif stage.ref in failing:
            unmet = {"expression": "false", "failureMessage": "It was told to fail."}
            _become(bag, stage, "checkPreconditions", preconditions=[{"type": "expression", "context": unmet}])
        elif stage.type in ("webhook", "manualJudgment") or stage.ref in others:
            _become(bag, stage, "evaluateVariables", variables=_answers(stage, findings))
            script.invented.append(f"{label} was answered locally, with success.")
        elif stage.type == BAKE and not request.images:
            script.request.images[stage.ref] = NEW_IMAGE
            script.invented.append(f"{label} baked nothing.")
        else:
            replace_prometheus_queries(bag)
            if hurry_watches(bag):
                script.invented.append(f"{label} was watched for seconds, with no check, minRequests or manual step.")
            if stage.type in ("deployService", "promoteService") and _drop_revisions(bag):
                script.invented.append(f"{label} set a variable in place of the revision that it names.")
            if _shorten(bag):
                script.invented.append(f"{label} did not wait.")
            if installed_operations().named(stage.type) or stage.type == "deploy":
                _limit_waits(bag, timeout_ms)
            elif stage.type == "kayentaCanary" and isinstance(bag.get("deployments"), dict):
                _limit_waits(bag["deployments"], timeout_ms)
    if any(flag == "--trigger FILE" for flag, _ in findings.needs) and "tag" not in script.request.trigger:
        script.request.trigger["tag"] = NEW_IMAGE
        script.invented.append(f"trigger.tag is {NEW_IMAGE!r}.")
    for path in findings.paths:
        if (
            path[0] == "trigger"
            and path[1:2] not in (("type",), ("user",))
            and _invent(script.request.trigger, path[1:])
        ):
            script.invented.append(f"{'.'.join(path)} is {INVENTED_VALUE!r}.")
    if any(flag.startswith("--image") for flag, _ in validate(script.request).needs):
        script.request.images[EVERYWHERE] = NEW_IMAGE
    return script


def _become(bag: dict[str, Any], stage: Stage, type: str, **fields: Any) -> None:
    """Rewrites a stage as one of another type.

    It keeps its own fields only if they are known to be ours, and so worth evaluating.
    """
    for key in stage.context if stage.type not in STAGE_TYPES or type == "checkPreconditions" else ():
        bag.pop(key)
    bag.update(name=stage.name, type=type, **fields)


def _answers(stage: Stage, findings: Findings) -> list[dict[str, Any]]:
    outputs = _missing_outputs(stage, findings)
    if stage.type == "webhook":
        outputs["webhook"] = {"statusCodeValue": 200, "statusCode": "OK", "body": {}}
    elif stage.type == "manualJudgment":
        choices = stage.context.get("judgmentInputs") or [None]
        first = choices[0] if isinstance(choices, list) else choices
        outputs = {
            "judgmentStatus": "continue",
            "judgmentInput": first.get("value") if isinstance(first, dict) else first,
        }
    for path in findings.paths:
        ours = path[:2] in (("#stage", stage.name), ("#stageByRefId", stage.ref))
        if ours and len(path) > 3 and not (stage.type in STAGE_TYPES and path[3] in stage.context):
            _invent(outputs, path[3:])
        elif path[0] in outputs:
            _invent(outputs, path)
    variables = [{"key": key, "value": value} for key, value in outputs.items() if value is not None]
    evaluated = without(stage.context, ["cancelEndpoint", "cancelPayload"]) if stage.type in STAGE_TYPES else {}
    return [{"key": OWN_FIELDS, "value": deepcopy(evaluated)}, *variables]


def _missing_outputs(stage: Stage, findings: Findings) -> dict[str, Any]:
    """Invents what later stages read from a stage that a real run leaves out."""
    outputs: dict[str, Any] = {}
    for keys in sorted((keys for ref, keys in findings.missing_outputs if ref == stage.ref), key=len, reverse=True):
        _invent(outputs, keys)
    return outputs


def _drop_revisions(bag: dict[str, Any]) -> bool:
    """Nothing says what a revision in the real account holds."""
    holders = [bag, *(bag["services"] if isinstance(bag.get("services"), list) else [])]
    naming = [each for each in holders if texts(each, "taskDefinition")]
    for each in naming:
        each.setdefault("setEnv", {"REVISION": each["taskDefinition"]})
        del each["taskDefinition"]
    return bool(naming)


def _name_foreign_vpcs(bag: dict[str, Any], script: Script) -> None:
    """No VPC is shared between the invented accounts, so a rule that names another's group must say where it is."""
    rules = bag.get("securityGroupIngress")
    for rule in rules if isinstance(rules, list) else []:
        other = rule.get("accountName") if isinstance(rule, dict) else None
        if other and other != account_of(bag) and rule.get("vpcId") in (None, "", bag.get("vpcId")):
            rule["vpcId"] = f"vpc-of-{other}"
            script.invented.append(f"The security group {rule.get('name')} of {other} is in a VPC that it shares.")


def foreseen_operations(script: Script) -> list[PlannedOperation]:
    """The operations that the script will run, with the invented answers filled in."""
    request = script.request.model_copy(deep=True)
    document = request.pipeline
    for bag in document.get("stages", document.get("job", [document])):
        if bag.get("type") == "evaluateVariables" and isinstance(bag.get("variables"), list):
            bag["variables"] = [each for each in bag["variables"] if each.get("key") != OWN_FIELDS]
    return validate(request).operations


def _invent(holder: Any, path: tuple[str, ...]) -> bool:
    for key in path[:-1]:
        holder = holder.setdefault(key, {}) if isinstance(holder, dict) else None
    if not path or not isinstance(holder, dict) or path[-1] in holder:
        return False
    holder[path[-1]] = INVENTED_VALUE
    return True


def _shorten(value: Any) -> bool:
    """Says whether there was anything to shorten."""
    if isinstance(value, list):
        return any([_shorten(each) for each in value])  # noqa: C419
    if not isinstance(value, dict):
        return False
    delays = [key for key in DELAYS if value.get(key)]
    value.update(dict.fromkeys(delays, 0))
    return _shorten(list(without(value, [*OPAQUE]).values())) or bool(delays)


def _limit_waits(bag: dict[str, Any], timeout_ms: int) -> None:
    listed = bag.get("clusters")
    for each in [bag.get("cluster"), *(listed if isinstance(listed, list) else [])]:
        if isinstance(each, dict):
            each.pop("stageTimeoutMs", None)
    bag["stageTimeoutMs"] = timeout_ms


def renamed(value: Any, names: dict[str, str]) -> Any:
    """Puts the ids that the local cloud chose in place of the file's."""
    if isinstance(value, dict):
        return {key: renamed(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, names) for each in value]
    return names.get(value, value) if isinstance(value, str) else value
