"""The settings of a worker on the local cloud, where nothing takes minutes."""

from providers.local.seed import ACCOUNT_ID, ACCOUNT_NAME, REGIONS
from providers.settings import Account, Timing
from runner.settings import Settings

LOCAL_TIMING = Timing(
    first_retry_seconds=0.1,
    max_retry_seconds=1,
    poll_seconds=0.4,
    write_timeout_seconds=60,
    stale_read_seconds=0.2,
    late_write_seconds=0.3,
    busy_seconds=30,
    patience_seconds=10,
    undo_wait_seconds=60,
)
LOCAL_SETTINGS = Settings(
    accounts={ACCOUNT_NAME: Account(account_id=ACCOUNT_ID, regions=list(REGIONS))}, timing=LOCAL_TIMING
)
