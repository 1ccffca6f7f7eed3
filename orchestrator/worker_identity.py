"""What a worker tells Temporal about itself, so that `doctor` can compare workers without asking each one."""

import hashlib
import os
import re
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from temporalio.client import Client as Temporal

from orchestrator.encryption import Encryption
from runner.version import installed_version

if TYPE_CHECKING:
    from runner.settings import Settings

FORMAT = re.compile(r"(?P<process>\S+) cloudops/(?P<version>\S+) settings/(?P<settings>\w+) keys/(?P<keys>[\w,]*)")


@dataclass(frozen=True)
class WorkerIdentity:
    process: str
    version: str
    # A digest. None, like its keys, for a worker whose identity is not in our format.
    settings: str | None = None
    # The ids of its encryption keys, which every encrypted payload shows too. The first one encrypts.
    keys: tuple[str, ...] | None = None

    @classmethod
    def of_this_process(cls, temporal: Temporal, settings: "Settings") -> Self:
        digest = hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:8]
        return cls(f"{os.getpid()}@{socket.gethostname()}", installed_version(), digest, key_ids(temporal))

    @classmethod
    def parse(cls, identity: str) -> Self:
        if not (parts := FORMAT.match(identity)):
            return cls(identity, "unknown")
        keys = tuple(filter(None, parts["keys"].split(",")))
        return cls(parts["process"], parts["version"], parts["settings"], keys)

    def __str__(self) -> str:
        return f"{self.process} cloudops/{self.version} settings/{self.settings} keys/{','.join(self.keys or ())}"


def key_ids(temporal: Temporal) -> tuple[str, ...]:
    codec = temporal.data_converter.payload_codec
    return codec.key_ids if isinstance(codec, Encryption) else ()
