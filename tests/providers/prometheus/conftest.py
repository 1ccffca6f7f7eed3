import pytest

from tests.support.adapters import ec2  # noqa: F401
from tests.support.prometheus import running_prometheus

NEW, CANARY, BASELINE = "shop-main-v001", "shop-main-canary-v000", "shop-main-baseline-v000"
SERIES = [
    ("errors", {"group": NEW, "path": "/"}, 0.001),
    ("errors", {"group": NEW, "path": "/pay"}, 0.3),
    *(("odd", {"group": name}, value) for value, name in enumerate(["a.b", "aXb", 'q"\\x'], start=1)),
    *(
        ("latency", {"asg_groupName": group, "zone": "us-east-1a", "path": path}, value)
        for group, path, value in [
            (CANARY, "/", 100),
            (CANARY, "/pay", 300),
            (BASELINE, "/", 100),
            (BASELINE, "/pay", 100),
        ]
    ),
]


@pytest.fixture(scope="package")
def prometheus():
    with running_prometheus(SERIES) as url:
        yield url
