"""A real Temporal dev server, on loopback."""

import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from temporalio.client import Client as Temporal
from tenacity import (
    AsyncRetrying,
    RetryError,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_fixed,
)

from orchestrator.connection import connect, require_namespace
from orchestrator.errors import Unavailable
from orchestrator.local.temporal_binary import temporal_binary

LOOPBACK = "127.0.0.1"
START_SECONDS = 60
START_ATTEMPTS = 3
# The stock dev server hands out 20 tasks a second.
DYNAMIC_CONFIG = {
    "frontend.enableServerVersionCheck": "false",
    "history.transferProcessorMaxPollRPS": "1000",
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
    "system.enableActivityEagerExecution": "true",
    # By default, calls may follow a changed Nexus endpoint to its old target for a second.
    "system.refreshNexusEndpointsMinWait": '"1ms"',
}


def free_ports(*preferred: int) -> list[int]:
    """Each preferred port if it is free, else any; 0 has no preference."""
    ports = []
    with ExitStack() as held:
        for port in preferred:
            listener = held.enter_context(socket.socket())
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                listener.bind((LOOPBACK, port))
            except OSError:
                listener.bind((LOOPBACK, 0))
            ports.append(listener.getsockname()[1])
    return ports


class TemporalServer:
    def __init__(self, *, port: int = 0, ui_port: int | None = None, database: Path | None = None) -> None:
        self.port, self._ui_port = free_ports(port, ui_port or 0)
        self._has_ui = ui_port is not None
        self._database = database
        self._process: subprocess.Popen[bytes] | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def ui_url(self) -> str | None:
        return f"http://{LOOPBACK}:{self._ui_port}" if self._has_ui else None

    @property
    def environment(self) -> dict[str, str]:
        # A profile of the user's could add TLS or an API key, and their CLOUDOPS_URL would lead to production.
        cleared = {"TEMPORAL_CONFIG_FILE": os.devnull, "CLOUDOPS_URL": ""}
        return {"TEMPORAL_ADDRESS": self.address, "TEMPORAL_NAMESPACE": "default"} | cleared

    async def connect(self, namespace: str = "default") -> Temporal:
        return await connect(target_host=self.address, namespace=namespace)

    async def start(self) -> None:
        binary = await temporal_binary()
        # The server chooses its inner ports and binds them later, and dies if another process takes one meanwhile.
        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(START_ATTEMPTS) | stop_after_delay(START_SECONDS),
            reraise=True,
        ):
            with attempt:
                await self._start_once(binary)

    async def _start_once(self, binary: Path) -> None:
        self.port, self._ui_port, self._http_port, self._metrics_port = free_ports(self.port, self._ui_port, 0, 0)
        command = [str(binary), *self._arguments()]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
        with tempfile.TemporaryFile() as log:
            # A session of its own keeps Ctrl-C from reaching it before the worker has stopped.
            self._process = subprocess.Popen(
                command,
                env=environment | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
            try:
                await self._until_ready(self._process)
            except BaseException as error:
                self.stop()
                if not isinstance(error, RetryError | ChildProcessError):
                    raise
                log.seek(0)
                said = " ".join(log.read().decode(errors="replace").split())[-300:] or "it said nothing"
                raise Unavailable("NO_TEMPORAL", f"{command[0]} did not start a dev server: {said}") from None

    def stop(self, *, kill: bool = False) -> None:
        if process := self._process:
            self._process = None
            try:
                # Only a database is worth the wait for an orderly stop.
                if self._database and not kill:
                    process.terminate()
                    process.wait(10)
            except subprocess.TimeoutExpired:
                pass
            finally:
                process.kill()
                process.wait()

    def _arguments(self) -> list[str]:
        arguments = ["server", "start-dev", "--ip", LOOPBACK, "--port", str(self.port), "--log-level", "error"]
        arguments += ["--http-port", str(self._http_port), "--metrics-port", str(self._metrics_port)]
        arguments += ["--ui-port", str(self._ui_port)] if self.ui_url else ["--headless"]
        arguments += ["--db-filename", str(self._database)] if self._database else []
        for name, value in DYNAMIC_CONFIG.items():
            arguments += ["--dynamic-config-value", f"{name}={value}"]
        return arguments

    async def _until_ready(self, process: subprocess.Popen[bytes]) -> None:
        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_delay(START_SECONDS),
            wait=wait_fixed(0.05),
        ):
            with attempt:
                if process.poll() is not None:
                    raise ChildProcessError
                await require_namespace(await self.connect())
