"""What a plan shows of an operation, for policy to judge and an approver to read."""

from typing import Any

from cloud_ops.core.execution import Outcome, Status
from cloud_ops.core.gate import Gate
from providers.steps import WriteStep


class Preview(Gate):
    """Stands in for the gate while the operation is planned, and notes each write."""

    def __init__(self) -> None:
        self.outcome = Outcome(Status.FAILED)
        self.writes: list[str] = []
        self.images: set[str] = set()
        self.privileges: list[tuple[str, str]] = []
        self._only_recovers = True

    @property
    def planned(self) -> bool:
        return self.outcome.status is Status.SUCCEEDED

    @property
    def differences(self) -> list[dict[str, str]]:
        """What an operation on a service would change, such as its image or size."""
        return list(self.outcome.output.get("differences", []))

    @property
    def only_recovers(self) -> bool:
        """True too of a plan with no writes."""
        return self.planned and self._only_recovers

    def check_privilege(self, service: str, privilege: str) -> None:
        self.privileges.append((service, privilege))

    def check_write(self, step: WriteStep[Any], recovering: bool) -> None:
        change = step.change()
        self.writes.append(f"{change.type} {change.name} in {change.region}: {change.detail}")
        self.images.update(step.shipped_images())
        self._only_recovers &= recovering
