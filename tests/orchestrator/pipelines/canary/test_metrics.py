from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from providers.aws.cloudwatch.metrics import Series, read_series
from providers.outcomes import NotYet

START = datetime(2026, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


def read(client, *statistics, group="a"):
    wanted = [Series("Shop", "Latency", each, {"Group": group}) for each in statistics]
    series = read_series(SimpleNamespace(cloudwatch=client("cloudwatch")), wanted, START, START + 2 * MINUTE, 60)
    return [[value for _, value in each] for each in series]


def test_the_local_cloud_gives_percentiles_of_what_was_put(cloud):
    points = [(0, value) for value in range(1, 101)] + [(1, 7), (2, 999)]
    datum = {"MetricName": "Latency", "Dimensions": [{"Name": "Group", "Value": "a"}]}
    data = [datum | {"Timestamp": START + minute * MINUTE, "Value": value} for minute, value in points]
    cloud.client("cloudwatch").put_metric_data(Namespace="Shop", MetricData=data)

    assert read(cloud.client, "p99", "Average") == [[99, 7], [50.5, 7]]
    assert read(cloud.client, "p99", group="b") == [[]]


def paged(*pages):
    results = [
        {"MetricDataResults": [{"Id": "m0", "StatusCode": status, "Timestamps": [START + at * MINUTE], "Values": [at]}]}
        for status, at in pages
    ]
    return lambda _: SimpleNamespace(get_paginator=lambda _: SimpleNamespace(paginate=lambda **_: results))


def test_pages_are_joined_and_a_partial_answer_is_not_used():
    assert read(paged(("PartialData", 1), ("PartialData", 0), ("Complete", -1)), "Sum") == [[0, 1]]
    with pytest.raises(NotYet):
        read(paged(("PartialData", 1)), "Sum")
