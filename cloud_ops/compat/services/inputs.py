"""Format 2 took one image, and passed its request on to Spinnaker's operations as a stage context."""

from typing import Any

from cloud_ops.operations.service.inputs import DeployServiceInput, NamedServiceInput
from cloud_ops.operations.service.values import ImageName, Word

DELIVERY_FIELDS = {
    "watch",
    "shift",
    "target_percentages",
    "scale_down",
    "max_remaining_asgs",
    "delay_before_disable_sec",
    "delay_before_scale_down_sec",
}


def passed_on(input: NamedServiceInput, region: str) -> dict[str, Any]:
    return {"account": input.account, "region": region, "stageTimeoutMs": input.stage_timeout_ms}


class DeployServiceInputV1(DeployServiceInput):
    image: ImageName  # type: ignore[assignment]
    container: Word | None = None  # type: ignore[assignment]

    def delivery(self, strategy: str) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_unset=True, include=DELIVERY_FIELDS) | {"strategy": strategy}
