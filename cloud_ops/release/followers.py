"""What else runs a service's newest version, whether or not that has passed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cloud_ops.release.temporary import Detained
from providers.outcomes import Change
from providers.versions import Version


class Followers(ABC):
    """One object serves one release. Each method registers the undo of what it writes."""

    @abstractmethod
    async def hold_back(self, service: str, serving: Version) -> None:
        """Before a deploy: keeps them on what they run now, and notes each in the journal as `Detained`."""

    @abstractmethod
    async def keep_apart(self, service: str, serving: Version) -> Version | None:
        """Before a restart: holds them back if they run another version than the service, and returns that one."""

    @abstractmethod
    async def take_back(self, service: str, destination: Version) -> None:
        """Before a rollback: has them run its destination. It warns rather than fail."""

    @abstractmethod
    def still_held(self, detained: Sequence[Detained]) -> Change:
        """For `leftBehind`."""

    @abstractmethod
    async def let_go(self, service: str, detained: Sequence[Detained], serving: Version) -> None:
        """After the commit: has them run `serving`, and follow again."""
