"""Starts, seeds and resets the local cloud. moto's state is global, so a process has at most one."""

import logging
import os
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Self

from botocore.config import Config

from providers.local.seed import REGIONS, seed_region
from providers.local.sessions import FAKE_KEY, LocalSessions, fake_session
from providers.settings import Account, Timing

# Read when moto is imported. Its stock images would cost seconds.
os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"

from moto.moto_api._internal.models import moto_api_backend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server


class LocalCloud:
    def __init__(self, port: int = 0) -> None:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        # moto is not thread-safe.
        self._lock = threading.RLock()
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", port, self._serve, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._server.port}"
        self._session = fake_session()
        self._clients: dict[tuple[str, str], Any] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True, name="local-cloud").start()
        self.reset()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()

    def reset(self) -> None:
        """Back to the seeded account."""
        with self._lock:
            moto_api_backend.reset()
        for region in REGIONS:
            seed_region(partial(self.client, region=region), region)

    def client(self, service: str, region: str = REGIONS[0]) -> Any:
        """For setting up and inspecting: it meets no faults."""
        if (service, region) not in self._clients:
            config = Config(retries={"total_max_attempts": 1}, proxies={})
            self._clients[service, region] = self._session.create_client(
                service, region, endpoint_url=self.endpoint, config=config
            )
        return self._clients[service, region]

    def sessions(self, accounts: Mapping[str, Account], timing: Timing) -> LocalSessions:
        """For a worker."""
        return LocalSessions(self.endpoint, accounts, timing)

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": FAKE_KEY,
            "AWS_SECRET_ACCESS_KEY": FAKE_KEY,
            "AWS_DEFAULT_REGION": REGIONS[0],
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def _serve(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        with self._lock:
            return list(self._moto(environ, start_response))
