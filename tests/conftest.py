import os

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
}

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")


def pytest_collection_modifyitems(items):
    for item in items:
        if "_cloudops_servers" in item.fixturenames or item.path.parent.name == "sweep":
            item.add_marker("slow")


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
