"""Keeps up with edits to the rules file."""

import logging
from pathlib import Path

from runner.clouddriver.rules import MAX_RULES_BYTES, Rules
from runner.errors import SettingsError

log = logging.getLogger(__name__)


class LiveRules:
    """Refuses a file that is broken from the start: with no good rules to keep, any choice would be a guess."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._content = self._read()
        self.rules = Rules.parse(self._content, path)
        # Why `rules` are not the file's.
        self.problem: str | None = None

    def refresh(self) -> None:
        """Compares the bytes, since an edit can leave the size and the time as they were."""
        try:
            content = self._read()
            if content != self._content or self.problem:
                self.rules, self._content, self.problem = Rules.parse(content, self._path), content, None
                log.info("Loaded %d routing rules from %s", len(self.rules.rules), self._path)
        except SettingsError as error:
            problem = f"{error} The last good routing rules still apply."
            if problem != self.problem:
                log.error("%s", problem)
            self.problem = problem

    def _read(self) -> bytes:
        try:
            with self._path.open("rb") as file:
                return file.read(MAX_RULES_BYTES + 1)
        except OSError as error:
            raise SettingsError(f"Cannot read the routing rules in {self._path}: {error.strerror}.") from None
