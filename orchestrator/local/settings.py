"""The settings of a worker on the local cloud, where nothing takes minutes."""

import json

from providers.local.seed import ACCOUNT_ID, ACCOUNT_NAME, REGIONS
from providers.settings import Account, Timing
from runner.settings import Notifications, Pipelines, Settings

LOCAL_TIMING = Timing(
    first_retry_seconds=0.1,
    max_retry_seconds=1,
    poll_seconds=0.4,
    wait_heartbeat_seconds=1,
    write_timeout_seconds=60,
    stale_read_seconds=0.2,
    late_write_seconds=0.3,
    busy_seconds=30,
    patience_seconds=10,
    undo_wait_seconds=60,
    weight_delay_seconds=0.5,
    metric_delay_seconds=0,
)
LOCAL_SETTINGS = Settings(
    accounts={ACCOUNT_NAME: Account(account_id=ACCOUNT_ID, regions=list(REGIONS))},
    timing=LOCAL_TIMING,
    pipelines=Pipelines(webhook_hosts=["127.0.0.1:*", "localhost:*"]),
    # A test, a demo or a rehearsal must not announce itself on the hook that the environment names.
    notifications=Notifications(url=None),
)


def settings_file(settings: Settings) -> str:
    """The accounts, timing and webhook hosts as TOML, for another process that is to work on the same stack."""
    tables = {f"accounts.{json.dumps(name)}": account for name, account in settings.accounts.items()}
    lines = []
    for heading, table in (tables | {"timing": settings.timing, "pipelines": settings.pipelines}).items():
        values = table.model_dump(exclude_defaults=True)
        lines += [f"[{heading}]", *(f"{key} = {_toml(value)}" for key, value in values.items())]
    return "\n".join([*lines, ""])


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{json.dumps(key)} = {_toml(each)}' for key, each in value.items())}}}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)
