"""Judges the keys of a bag that its input has no field for."""

from collections.abc import Collection, Iterator
from typing import Any, get_args, get_origin

from cloud_ops.inputs import Fields, wire_names
from providers.outcomes import Notice, invalid

# Orca's and the UI's own notes, which ride along in exports and ask for nothing.
BOOKKEEPING = frozenset(
    """application cloudProvider cloudProviderType comments completeOtherBranchesThenFail continuePipeline description
    expressionEvaluationSummary failOnFailedExpressions failPipeline id isNew moniker name notifications
    overrideTimeout provider reason refId requisiteStageRefIds restrictExecutionDuringTimeWindow
    restrictedExecutionWindow selectedProvider sendNotifications sourceServerGroupCapacitySnapshot spelEvaluator
    stageDetails stageEnabled type user virtualizationType""".split()  # noqa: SIM905
)
# Spinnaker acts on these; an operation here that has no field for one warns of it.
SPINNAKER_FIELDS = frozenset(
    """associateIPv6Address associatePublicIpAddress base64UserData blockDeviceTags blockDevices capacityRebalance
    classicLinkVpcId classicLinkVpcSecurityGroups copySourceCustomBlockDeviceMappings copySourceSubnetIdOverrides
    deploySteps deploymentMonitor desiredPercentage ebsOptimized enableEnclave enabledMetrics failureActions
    imageNamePattern
    includeAccountLifecycleHooks instanceMonitoring kernelId launchTemplateOverridesForInstanceType legacyUdf
    licenseSpecifications lifecycleHooks markSuccessfulOnTimeout maxInitialAsgs onDemandAllocationStrategy
    onDemandBaseCapacity onDemandPercentageAboveBaseCapacity pinCapacity pinMinimumCapacity pipelineBeforeCleanup
    placement ramdiskId requireIMDSv2 scaleNum scalePct spotAllocationStrategy spotInstancePools spotPrice
    strategyApplication strategyPipeline targetPercentages termination trafficOptions unlimitedCpuCredits
    authenticateOidcActionConfig cookiePolicies dualstack multiValueHeadersEnabled policies
    unpinMinimumCapacity useAmiBlockDeviceMappings userDataOverride""".split()  # noqa: SIM905
)


def judge_stray_keys(
    model: type[Fields], bag: dict[str, Any], other_fields: Collection[str], path: str = ""
) -> Iterator[tuple[bool, Notice]]:
    """Yields (is an error, notice). `other_fields` are those of every other operation."""
    fields = {key: field for name, field in model.model_fields.items() for key in (*wire_names(field), name)}
    absent = [wire_names(field)[0] for field in model.model_fields.values() if not set(wire_names(field)) & set(bag)]
    for key, value in bag.items():
        if key in fields:
            for nested_model, nested_path, nested_bag in _nested(fields[key].annotation, value, path + key):
                yield from judge_stray_keys(nested_model, nested_bag, (), f"{nested_path}.")
        elif key in BOOKKEEPING or value in (None, "", [], {}):
            continue
        elif key not in SPINNAKER_FIELDS and (meant := next((name for name in absent if _typo(key, name)), None)):
            yield True, invalid(path + key, f"{path + key} is not a field. Did you mean {path + meant}?")
        elif (key in SPINNAKER_FIELDS or key in other_fields) and value not in (False, "false"):
            message = f"{path + key} has no effect on this operation."
            yield False, Notice(code="FIELD_IGNORED", message=message, field=path + key)


def _nested(annotation: Any, value: Any, path: str) -> Iterator[tuple[type[Fields], str, dict[str, Any]]]:
    if isinstance(value, dict) and isinstance(annotation, type) and issubclass(annotation, Fields):
        yield annotation, path, value
    elif get_origin(annotation) is list:
        for index, item in enumerate(value if isinstance(value, list) else []):
            yield from _nested(get_args(annotation)[0], item, f"{path}.{index}")
    elif get_origin(annotation) is not dict:
        for option in get_args(annotation):
            yield from _nested(option, value, path)


def _typo(key: str, field: str) -> bool:
    typed, real = key.lower().replace("_", "").replace("-", "").strip(), field.lower()
    allowed = 2 if len(real) >= 12 else 1 if len(real) >= 5 else 0
    return abs(len(typed) - len(real)) <= allowed and _edits(typed, real) <= allowed


def _edits(a: str, b: str) -> int:
    """Insertions, deletions, substitutions and swaps of neighbours."""
    rows = [list(range(len(b) + 1))]
    for i in range(1, len(a) + 1):
        row = [i]
        for j in range(1, len(b) + 1):
            row.append(min(row[-1] + 1, rows[-1][j] + 1, rows[-1][j - 1] + (a[i - 1] != b[j - 1])))
            if i > 1 and j > 1 and a[i - 1] == b[j - 2] and a[i - 2] == b[j - 1]:
                row[j] = min(row[j], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]
