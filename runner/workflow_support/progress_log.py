"""The lines that a workflow's progress query answers with."""

from collections import deque

from runner.contract import Progress

LINES_KEPT = 200
# Starts a line that only a verbose follower shows.
DETAIL_INDENT = "  "


class ProgressLog:
    """Keeps the latest lines, and their numbers, so that a follower can tell which it has shown."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=LINES_KEPT)
        self._count = 0

    def add(self, line: str) -> None:
        self._lines.append(line)
        self._count += 1

    def progress(self, current: str | None = None, waiting_for: str | None = None) -> Progress:
        first_line = self._count - len(self._lines)
        return Progress(lines=list(self._lines), first_line=first_line, current=current, waiting_for=waiting_for)
