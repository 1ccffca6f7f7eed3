"""Starts, seeds and resets the local cloud. moto's state is global, so a process has at most one."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import providers.local.loading  # noqa: F401

# isort: split
from botocore.config import Config
from moto.cloudwatch.models import cloudwatch_backends
from moto.ecs.models import ecs_backends

from providers.local.clock import Clock, Delays, WallClock
from providers.local.gateway import Gateway
from providers.local.patches import alarms, apply_patches, ecs_tasks, metric_data, target_health, traffic
from providers.local.seed import ACCOUNT_ID, REGIONS, seed_region
from providers.local.sessions import FAKE_KEY, InProcessSessions, LocalSessions, fake_session
from providers.local.simulation import simulation
from providers.local.transport import GatewayServer, connect_in_process
from providers.local.unknowns import Unknowns
from providers.settings import Account, Timing


class LocalCloud:
    def __init__(self, port: int = 0, delays: Delays | None = None) -> None:
        apply_patches()
        self.default_delays = delays or Delays()
        self._gateway = Gateway()
        self.faults = self._gateway.faults
        # Every call but those of `client`, in order.
        self.calls = self._gateway.calls
        self.watchers = self._gateway.watchers
        self._server = GatewayServer(port, self._gateway.serve)
        self.endpoint = self._server.url
        self._session = fake_session()
        self._clients: dict[tuple[str, str], Any] = {}
        self._role_clients: dict[tuple[str, str, str], Any] = {}
        self._in_process_clients: dict[tuple[str, str], Any] = {}
        self._seeded: bytes | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True, name="local-cloud").start()
        self.reset()
        return self

    def __exit__(self, *_: object) -> None:
        self.faults.clear()
        self._server.shutdown()
        self._server.server_close()

    @property
    def clock(self) -> Clock:
        return simulation.clock

    @clock.setter
    def clock(self, clock: Clock) -> None:
        simulation.clock = clock

    @property
    def delays(self) -> Delays:
        return simulation.delays

    @delays.setter
    def delays(self, delays: Delays) -> None:
        simulation.delays = delays

    @property
    def unknowns(self) -> Unknowns:
        return simulation.unknowns

    @unknowns.setter
    def unknowns(self, unknowns: Unknowns) -> None:
        simulation.state.unknowns = unknowns

    def reset(self, delays: Delays | None = None) -> None:
        """Back to the seeded account on the wall clock, with no faults and an empty log."""
        with self._gateway.lock:
            self.clock, self.delays = WallClock(), delays or self.default_delays
            if self._seeded is None:
                simulation.clear()
                for region in REGIONS:
                    seed_region(partial(self.client, region=region), region)
                self._seeded = self.snapshot()
            self.restore(self._seeded)

    def snapshot(self) -> bytes:
        with self.paused():
            return simulation.snapshot()

    def restore(self, snapshot: bytes) -> None:
        """Also ends the faults and empties the log. The clock and the delays stay."""
        with self._gateway.lock:
            self._gateway.reset()
            self._role_clients.clear()
            simulation.restore(snapshot)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No other thread's call is served within the block, so moto's own objects may be read and changed."""
        with self.observed():
            try:
                yield
            finally:
                self._gateway.forget_replies()

    @contextmanager
    def observed(self) -> Iterator[int]:
        """Like `paused`, for a block that changes nothing. It gives the same number until more than time has moved."""
        with self._gateway.lock:
            self._gateway.catch_up()
            yield self._gateway.changes

    def add_registries(self, hosts: Iterable[str]) -> None:
        """From now on a task shows a made-up digest for an image of one of these."""
        with self.paused():
            simulation.state.registries.update(hosts)

    def fail_health_checks(self, *target_ids: str) -> None:
        """From now on these instances, or task addresses, are unhealthy in every load balancer."""
        with self._changing_health(target_ids):
            simulation.state.sick.update(target_ids)
            for region in REGIONS:
                ecs_tasks.check_again(ecs_backends[ACCOUNT_ID][region], set(target_ids))

    def pass_health_checks(self, *target_ids: str) -> None:
        """Takes back `fail_health_checks`."""
        with self._changing_health(target_ids):
            simulation.state.sick.difference_update(target_ids)

    @contextmanager
    def _changing_health(self, target_ids: tuple[str, ...]) -> Iterator[None]:
        with self.paused(), simulation.instant():
            for region in REGIONS:
                target_health.announce_change(ACCOUNT_ID, region, target_ids)
            yield

    def fail_launches(self, zone: str, reason: str | None = "We currently do not have sufficient capacity.") -> None:
        """From now on instances and tasks fail to launch in this zone, for this reason. With None, they work again."""
        with self.paused():
            simulation.state.failing_zones.pop(zone, None)
            simulation.state.failing_zones |= {zone: reason} if reason else {}

    def completed_hooks(self) -> list[tuple[str, str]]:
        """Each lifecycle action that ran to its end, as the hook's name and the instance's id."""
        with self.paused():
            return list(simulation.state.completed_hooks)

    def requests(self) -> traffic.Requests:
        """What has become of the simulated requests to every application load balancer, since the last reset."""
        with self.observed():
            return traffic.so_far()

    def set_metric(
        self, namespace: str, name: str, value: float | None, region: str = REGIONS[0], **dimensions: str
    ) -> None:
        """From now on the metric has this value in every period, or with None has no data."""
        with self.paused():
            backend = cloudwatch_backends[ACCOUNT_ID][region]
            metric_data.set_level(backend, metric_data.SeriesKey(namespace, name, frozenset(dimensions.items())), value)
            alarms.wake(backend)

    def hold_alarm(self, name: str, state: str | None = "ALARM", region: str = REGIONS[0]) -> None:
        """Puts the alarm in that state now, and keeps it there until this is called with None."""
        with self.paused():
            alarms.hold(cloudwatch_backends[ACCOUNT_ID][region], name, state)

    def shorten_pages(self, size: int) -> None:
        """From now on a page holds at most this many items, and says that there are more."""
        with self.paused():
            simulation.state.page_size = size

    def client(self, service: str, region: str = REGIONS[0], role_arn: str | None = None) -> Any:
        """For setting up and inspecting: it meets no faults, and stays out of the log.

        With a role, it is in that role's account until the next `reset`.
        """
        with self._gateway.lock:
            if role_arn:
                if (key := (service, region, role_arn)) not in self._role_clients:
                    self._role_clients[key] = self._new_client(service, region, **self._keys_of(role_arn))
                return self._role_clients[key]
            if (service, region) not in self._clients:
                self._clients[service, region] = self._new_client(service, region)
            return self._clients[service, region]

    def _keys_of(self, role_arn: str) -> dict[str, str]:
        keys = self.client("sts").assume_role(RoleArn=role_arn, RoleSessionName="owner")["Credentials"]
        return {"aws_access_key_id": keys["AccessKeyId"], "aws_secret_access_key": keys["SecretAccessKey"]}

    def _new_client(self, service: str, region: str, **keys: Any) -> Any:
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        client = self._session.create_client(service, region, endpoint_url=self.endpoint, config=config, **keys)
        connect_in_process(client, self._gateway.serve_owner)
        return client

    def sessions(self, accounts: Mapping[str, Account], timing: Timing, *, in_process: bool = False) -> LocalSessions:
        """For a worker."""
        if in_process:
            return InProcessSessions(self.endpoint, accounts, timing, self._gateway.serve, self._in_process_clients)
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
