"""Where an account's policy meets a running operation."""

from typing import Any

from cloud_ops.core.shown import Intent
from providers.steps import WriteStep


class Gate:
    """Sees each write before it is sent or planned, except an undo's. This one lets everything pass."""

    def check_write(self, step: WriteStep[Any], recovering: bool) -> None:
        """Raises OperationFailed if the run may not make this write."""

    def check_intent(self, intent: Intent) -> None:
        """Raises OperationFailed if that is not what a person was shown."""

    def check_privilege(self, service: str, privilege: str) -> None:
        """Raises OperationFailed if the caller may not give the service something that reaches beyond it."""

    async def checkpoint(self) -> None:
        """Raises OperationFailed if the run must stop here."""
