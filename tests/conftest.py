import gc
import os
from itertools import chain, islice

import pytest
from hypothesis import settings

# Whatever a test or its child process does by mistake, it cannot reach real AWS.
for name in [name for name in os.environ if name.startswith(("AWS_", "TEMPORAL_", "CLOUDOPS_"))]:
    del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "local",
    "AWS_SECRET_ACCESS_KEY": "local",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "TEMPORAL_ADDRESS": "127.0.0.1:9",
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    # Each test process has a Temporal server of its own, which then spends less on threads and on collecting.
    "GOMAXPROCS": "1",
    "GOGC": "400",
}

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")
# At the usual threshold, collecting takes a sixth of the time.
gc.set_threshold(100_000, 20, 100)

# `make test-fast` leaves these out, and every test that needs the shared Temporal server.
SLOW = (
    "tests/cloud_ops/targets/ec2/instances/",
    "tests/cloud_ops/operations/spinnaker/test_launch_failures.py",
    "tests/cloud_ops/operations/spinnaker/test_trimming.py",
    "tests/cloud_ops/release/strategies/test_rolling_",
    "tests/cloud_ops/release/strategies/test_weighted.py",
    "tests/cloud_ops/release/test_going_back.py",
    "tests/cloud_ops/release/test_mending.py",
    "tests/cloud_ops/release/test_record.py",
    "tests/cloud_ops/release/test_evidence.py",
    "tests/cloud_ops/release/test_undoing.py",
    "tests/cloud_ops/release/test_watch.py",
    "tests/cloud_ops/release/test_weights.py",
    "tests/cloud_ops/operations/service/test_going_back.py",
    "tests/cloud_ops/operations/service/test_tasks.py",
    "tests/docs/",
    "tests/histories/",
    "tests/orchestrator/cli/test_dev.py",
    "tests/orchestrator/cli/test_whole_product.py",
    "tests/orchestrator/conformance/",
    "tests/orchestrator/console/",
    "tests/orchestrator/local/rehearsal/",
    "tests/orchestrator/pipelines/test_judgment.py",
    "tests/providers/prometheus/",
    "tests/runner/test_large_clusters.py",
    "tests/sequences/",
    "tests/sweep/",
)

# Each of these takes tens of seconds, so none may be the last to start.
LONGEST = (
    "tests/histories/test_replay.py",
    "tests/docs/",
    "tests/orchestrator/cli/test_dev.py",
    "tests/orchestrator/console/test_pages.py",
    "tests/orchestrator/cli/test_whole_product.py",
    "tests/sweep/test_failure_scenarios.py",
    "tests/sweep/test_proof.py",
    "tests/runner/test_fencing.py",
    "tests/runner/test_mended.py",
    "tests/runner/test_recovery.py",
    "tests/orchestrator/cli/test_releases.py",
    "tests/orchestrator/cli/test_standalone.py",
    "tests/orchestrator/console/test_changes.py",
)


def pytest_collection_modifyitems(items):
    for item in items:
        if "_cloudops_servers" in item.fixturenames or item.nodeid.startswith(SLOW):
            item.add_marker("slow")
    if workers := int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0)):
        items[:] = longest_first(items, workers)


def longest_first(items, workers):
    """xdist gives each worker an equal run of the list, and an idle worker takes from the end of another's."""
    runs = [[] for _ in range(workers)]
    for number, path in enumerate(LONGEST):
        runs[number % workers] += [each for each in items if each.nodeid.startswith(path)]
    others = (each for each in items if not each.nodeid.startswith(LONGEST))
    for run in runs:
        run += islice(others, max(0, len(items) // workers - len(run)))
    return [*chain(*runs), *others]


def pytest_collection_finish():
    # What is imported stays, and each full collection would spend a second on it.
    gc.freeze()


def pytest_sessionfinish():
    # pytest collects five times more as it ends.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _quick_calls():
    from tests.support import quick_calls

    quick_calls.install()


@pytest.fixture
def cloud(_cloudops_cloud):
    """The seeded local cloud, with no Temporal."""
    _cloudops_cloud.reset()
    return _cloudops_cloud


@pytest.fixture
def inline(cloud):
    """Runs operations on the local cloud in this process: far quicker than through Temporal."""
    from tests.support.inline import Inline

    return Inline(cloud)


@pytest.fixture
def idle_stack(_cloudops_servers):
    """`local_stack` before any worker has started."""
    from orchestrator.local.testing import LocalStack

    return LocalStack(_cloudops_servers)
