"""The base of the waits on one server group, on EC2 or ECS."""

from collections.abc import Iterable

from providers.aws.steps import Wait
from providers.outcomes import Notice
from providers.server_groups import CHANGED_MEANWHILE
from providers.steps import Pending


class GroupWait(Wait):
    group: str

    def unseen(self) -> Pending:
        # A group that was just made may take a while to be listed.
        gone = Notice(code="NOT_FOUND", message=f"AWS does not list {self.group} in {self.at}. Has someone deleted it?")
        return Pending(detail=f"{self.group} not listed by AWS", give_up=gone, may_mend=True)

    def enabled_again(self) -> Pending:
        message = f"Something else has enabled {self.group} in {self.at} again. See who else changes this cluster."
        notice = Notice(code=CHANGED_MEANWHILE, message=message)
        return Pending(detail="the group still enabled", give_up=notice, may_mend=True)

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
