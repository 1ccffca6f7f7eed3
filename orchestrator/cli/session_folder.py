"""`.cloudops/`, beside the settings: the runs of `dev --aws` and `--standalone`, and how a second command joins one."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from runner.settings import settings_path


class SessionFolder:
    """One process owns it, and runs Temporal. Any other is a guest, for whom the owner stays."""

    def __init__(self, path: Path, owner: TextIO, guests: TextIO) -> None:
        self.path, self.database = path, path / "aws.db"
        # The owner locks the first, and writes in it how to reach its Temporal. The guests share the second's lock.
        self._owner, self._guests = owner, guests

    def own(self) -> bool:
        if owned := _lock(self._owner, fcntl.LOCK_EX):
            self._owner.truncate(0)
        return owned

    def admit_guests(self, variables: dict[str, str]) -> None:
        self._owner.write(json.dumps(variables))
        self._owner.flush()

    def close_to_guests(self) -> bool:
        """It cannot while there is one."""
        return _lock(self._guests, fcntl.LOCK_EX)

    def join(self) -> dict[str, str] | None:
        """The variables that lead to the owner's Temporal, or None while that is starting or stopping."""
        self._owner.seek(0)
        if _lock(self._guests, fcntl.LOCK_SH) and (text := self._owner.read()):
            return dict(json.loads(text))
        fcntl.flock(self._guests, fcntl.LOCK_UN)
        return None


@contextmanager
def session_folder() -> Iterator[SessionFolder]:
    """It is kept beside the settings because its runs name their accounts."""
    path = settings_path().resolve().parent / ".cloudops"
    path.mkdir(mode=0o700, exist_ok=True)
    (path / ".gitignore").write_text("*\n")
    # They close in the other order, so the owner has gone by the time that a guest is let in.
    with (path / "guests").open("a") as guests, (path / "lock").open("a+") as owner:
        yield SessionFolder(path, owner, guests)


def _lock(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
