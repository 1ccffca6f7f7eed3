"""Shows a run's progress until it ends."""

import asyncio
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from orchestrator.cli.output import plain, print_json, show, tell
from orchestrator.cli.signals import signal_before, stop_signals
from orchestrator.cli.stages import graph_picture
from orchestrator.cli.watches import watch_lines
from orchestrator.client.client import Client
from orchestrator.client.views import RUNNING, RunStatus, current_step
from orchestrator.errors import NO_WORKER, CloudOpsError
from runner.contract import WorkflowResult
from runner.holds import hold_lines
from runner.workflow_support.progress_log import DETAIL_INDENT

REFRESH_SECONDS = 0.5
LIVE_LINES = 10
# A log names a step once it has lasted this long, and then at most this often.
LASTING_REFRESHES = 4
REPEAT_AFTER_REFRESHES = 60

# What a terminal shows above the current step.
Picture = Callable[[RunStatus], list[str]]


def lines_so_far(status: RunStatus, *, verbose: bool = False) -> list[str]:
    """Unless `verbose`, a write that was made again, as the record's is, appears once."""
    lines = status.progress.lines if status.progress else []
    return [
        line for at, line in enumerate(lines) if verbose or not line.startswith(DETAIL_INDENT) or line not in lines[:at]
    ]


def recent_lines(status: RunStatus) -> list[str]:
    if status.progress and status.progress.stages:
        return graph_picture(status)
    return lines_so_far(status)[-LIVE_LINES:]


async def follow(
    client: Client, id: str, *, cancel_on_signal: bool = False, verbose: bool = False, picture: Picture = recent_lines
) -> WorkflowResult:
    with stop_signals() as signals, _display(picture, verbose) as display:
        watcher = asyncio.create_task(_watch(client, id, display))
        result = asyncio.create_task(client.wait(id))
        try:
            received = await signal_before(result, signals)
            if received and cancel_on_signal:
                await client.cancel(id)
                tell(f"Cancelling {id}, and waiting for its undo.")
                received = await signal_before(result, signals)
            if not received:
                return result.result()
        finally:
            watcher.cancel()
            result.cancel()
    tell(f"{id} is still running.", *_ways_back(id))
    raise StoppedWatching(id, received)


class StoppedWatching(CloudOpsError):
    def __init__(self, id: str, signal_number: int) -> None:
        super().__init__("STILL_RUNNING", f"Stopped watching {id}.")
        self.exit_code = 128 + signal_number


async def detach(client: Client, id: str, as_json: bool) -> None:
    if not await client.has_worker():
        tell(f"warning: {NO_WORKER} This run begins as soon as one does.")
    tell(*_ways_back(id))
    if as_json:
        print_json({"operationId": id})
    else:
        show(id)
    raise typer.Exit(0)


def _ways_back(id: str) -> list[str]:
    return [f"  cloudops {verb} {shlex.quote(id)}" for verb in ("wait", "cancel")]


async def _watch(client: Client, id: str, display: Callable[[RunStatus], None]) -> None:
    reachable = True
    while True:
        await asyncio.sleep(REFRESH_SECONDS)
        try:
            status = await client.status(id)
        except CloudOpsError as error:
            if reachable:
                tell(error)
            reachable = False
            continue
        reachable = True
        if status.status == RUNNING:
            display(status)


@contextmanager
def _display(picture: Picture, verbose: bool) -> Iterator[Callable[[RunStatus], None]]:
    if not sys.stderr.isatty():
        yield _PlainLines(verbose)
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", Text("Starting"))
    with Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False) as live:

        def display(status: RunStatus) -> None:
            spinner.update(text=Text(plain(current_step(status))))
            done = (Text(plain(line), style="dim") for line in picture(status))
            now = [*watch_lines(status.watches), *hold_lines(status.progress.holds if status.progress else [])]
            live.update(Group(*done, *(Text(plain(line)) for line in now), spinner))

        yield display


class _PlainLines:
    """Each line once, for a log. Unless it is verbose, it leaves out the writes and the steps that pass quickly."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._printed = 0
        self._said = ""
        # The step under way, without its changing detail, and how many times running it has been seen.
        self._step: object = None
        self._sightings = 0
        self._watched: object = []
        self._held: object = []

    def __call__(self, status: RunStatus) -> None:
        if progress := status.progress:
            lines = progress.lines[max(0, self._printed - progress.first_line) :]
            tell(*(line for line in lines if self._verbose or not line.startswith(DETAIL_INDENT)))
            self._printed = progress.first_line + len(progress.lines)
            if progress.holds != self._held:
                self._held = progress.holds
                tell(*hold_lines(progress.holds))
        step = progress and (progress.current, progress.waiting_for)
        self._step, self._sightings = step, self._sightings + 1 if step == self._step else 0
        due = self._verbose or self._sightings % REPEAT_AFTER_REFRESHES == LASTING_REFRESHES
        if due and (text := current_step(status)) != self._said:
            self._said = text
            tell(f"... {text}")
        # Values change at every look, so a log gets them only as a step begins.
        if (watched := [(each.region, each.until) for each in status.watches]) != self._watched:
            self._watched = watched
            tell(*watch_lines(status.watches))
