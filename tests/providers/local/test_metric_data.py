from datetime import timedelta

import pytest


@pytest.mark.parametrize(("period", "days", "unit"), [(60, 0, 60), (10, 0, 10), (300, 20, 300), (3600, 70, 3600)])
def test_a_querys_start_is_rounded_down(inline, period, days, unit):
    hour = inline.clock.now().replace(minute=0, second=0, microsecond=0) - timedelta(days=days, hours=1)
    start, cloudwatch = hour + timedelta(minutes=32, seconds=34), inline.aws("cloudwatch")
    metric = {"MetricName": "Orders"}
    cloudwatch.put_metric_data(
        Namespace="Shop", MetricData=[metric | {"Timestamp": start - timedelta(seconds=1), "Value": 7}]
    )

    [result] = cloudwatch.get_metric_data(
        MetricDataQueries=[
            {"Id": "m", "MetricStat": {"Metric": metric | {"Namespace": "Shop"}, "Period": period, "Stat": "Sum"}}
        ],
        StartTime=start,
        EndTime=start + timedelta(seconds=period),
    )["MetricDataResults"]

    assert (result["Timestamps"], result["Values"]) == ([hour + timedelta(seconds=1954 // unit * unit)], [7])
