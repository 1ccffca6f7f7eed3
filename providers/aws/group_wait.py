"""The base of the waits on one server group, on EC2 or ECS."""

from collections.abc import Iterable

from providers.aws.steps import Wait
from providers.outcomes import Notice
from providers.steps import Pending


class GroupWait(Wait):
    group: str

    def unseen(self) -> Pending:
        return Pending(detail=f"{self.group} not listed by AWS")

    def rivals(self, enabled: Iterable[str]) -> Pending | None:
        """Says which other groups of the cluster are enabled, or None when there are none."""
        others = [name for name in enabled if name != self.group]
        if not others:
            return None
        detail = f"{', '.join(others)} enabled too"
        message = (
            f"{self.group} in {self.at} should serve alone, but AWS shows {detail}. See who else changes this cluster."
        )
        return Pending(detail=detail, give_up=Notice(code="NOT_CONFIRMED", message=message), may_mend=True)
