"""Alarms and checks that name a service or its target group see its twin too, or the deploy is refused."""

from dataclasses import replace

import pytest

from cloud_ops.targets.aws.twin_cover import TwinCoverer
from providers.outcomes import OperationFailed
from providers.routes import metric_dimensions
from providers.server_groups import ServerGroup
from providers.steps import Location
from providers.watching import Sources, Threshold
from tests.support.delivery import once, watching
from tests.support.shop import codes, succeeded, writes
from tests.support.twins import PLAIN, Shifted

SHIFT = {"percentages": [5], "pause": "2m", "compareErrors": False}
BALANCER = "AWS/ApplicationELB"


class Watched(Shifted):
    def __init__(self, stack, name):
        super().__init__(stack, name, size=(1, 2, 4))
        self.cloudwatch, self.cloud = self.sides.cloudwatch, stack.cloud
        self.cloud.delays = replace(self.cloud.delays, weight=10)
        self.live = metric_dimensions(self.sides.blue, self.sides.balancer)
        self.namespace = "AWS/ECS" if self.service.on_ecs else "AWS/EC2"

    def of(self, group):
        return {"ClusterName": "shop", "ServiceName": group} if self.service.on_ecs else {"AutoScalingGroupName": group}

    def add(self, name, threshold=5, operator="GreaterThan", missing="notBreaching", **settings):
        self.cloudwatch.put_metric_alarm(
            AlarmName=name,
            Threshold=threshold,
            ComparisonOperator=f"{operator}Threshold",
            EvaluationPeriods=1,
            TreatMissingData=missing,
            AlarmActions=["arn:aws:sns:us-east-1:123456789012:pager"],
            **settings,
        )

    def add_errors(self, **settings):
        self.add("errors", **metric(BALANCER, "HTTPCode_Target_5XX_Count", self.live), **settings)

    def add_quiet(self):
        self.add("quiet", 3000, "LessThan", "breaching", **metric(BALANCER, "RequestCount", self.live))

    def combine(self, name, rule):
        self.cloudwatch.put_composite_alarm(AlarmName=name, AlarmRule=rule)

    def watch(self, image, *before_step, stage=None, **watch):
        self.stack.clock.sleep(180)
        self.note_the_start()
        self.calls_before = len(self.cloud.calls)
        return self.shift(image, *before_step, shift=SHIFT, watch={"duration": "2m"} | watch, **stage or {})

    def tripped(self, result):
        assert (codes(result.errors), result.left_behind) == (["WATCH_FAILED"], []), result.errors
        self.ends_with("1.0")
        return result.errors[0].message

    def refused(self, result):
        assert codes(result.errors) == ["CONSTRAINT_NOT_MET"] and not writes(self.cloud.calls[self.calls_before :])
        return result.errors[0].message


def listed(dimensions):
    return [{"Name": name, "Value": value} for name, value in dimensions.items()]


def metric(namespace, name, dimensions):
    return {"Namespace": namespace, "MetricName": name, "Dimensions": listed(dimensions)} | {
        "Statistic": "Sum",
        "Period": 60,
    }


def math_on(namespace, name, dimensions, expression):
    measured = {"Metric": {"Namespace": namespace, "MetricName": name, "Dimensions": listed(dimensions)}}
    return [
        {"Id": "m1", "MetricStat": measured | {"Period": 60, "Stat": "Sum"}, "ReturnData": False},
        {"Id": "e1", "Expression": expression},
    ]


@pytest.fixture
def web(inline):
    return Watched(inline, PLAIN[1])


def test_an_alarm_on_the_live_target_group_catches_the_twin(web):
    web.add_errors()

    message = web.tripped(web.watch("flaky", alarms=["errors"]))

    assert "at 5% of the traffic" in message and "-watch-errors is firing" in message


def test_the_services_own_deployment_alarms_catch_the_twin_with_no_watch(web):
    web.add_errors()
    own = {"alarms": {"alarmNames": ["errors"], "enable": True, "rollback": True}, "maximumPercent": 200}
    web.site.ecs.update_service(cluster="shop", service=web.name, deploymentConfiguration=own)
    web.note_the_start()

    message = web.tripped(web.shift("flaky", shift=SHIFT))

    assert "at 5% of the traffic" in message and "-watch-errors is firing" in message


@pytest.mark.parametrize("name", PLAIN)
def test_an_alarm_on_the_service_catches_the_twin(inline, name):
    web = Watched(inline, name)
    web.add("cpu", 80, **metric(web.namespace, "CPUUtilization", web.of(web.name)))
    overload = once(watching(), lambda: web.cloud.set_metric(web.namespace, "CPUUtilization", 99, **web.of(web.twin())))

    assert "-watch-cpu is firing" in web.tripped(web.watch("1.1", overload, alarms=["cpu"]))


def test_a_copy_of_metric_math_names_the_twin_and_has_no_actions(web):
    web.add("math", Metrics=math_on(web.namespace, "CPUUtilization", web.of(web.name), "m1 * 2"))
    seen = {}

    def fire():
        [seen["copy"]] = web.cloudwatch.describe_alarms(AlarmNamePrefix=web.twin())["MetricAlarms"]
        seen["twin"] = web.twin()
        web.cloud.hold_alarm(seen["copy"]["AlarmName"])

    web.tripped(web.watch("1.1", once(watching(), fire), alarms=["math"]))

    assert seen["copy"]["Metrics"][0]["MetricStat"]["Metric"]["Dimensions"] == listed(web.of(seen["twin"]))
    assert not seen["copy"].get("AlarmActions") and not seen["copy"]["ActionsEnabled"]


def test_a_nested_composite_alarm_catches_the_twin_at_once_though_one_child_needs_all_the_traffic(web):
    web.add_errors()
    web.add_quiet()
    web.combine("inner", 'ALARM("arn:aws:cloudwatch:us-east-1:123456789012:alarm:errors")')
    web.combine("outer", "ALARM(inner) OR ALARM(quiet)")

    assert "at 5% of the traffic" in web.tripped(web.watch("flaky", alarms=["outer"]))


def test_too_few_requests_on_a_small_twin_or_an_idle_original_do_not_trip_a_good_release(web):
    web.add_errors()
    web.add_quiet()
    web.combine("either", "ALARM(errors) OR ALARM(quiet)")
    enough = {"namespace": BALANCER, "metricName": "RequestCount", "statistic": "Sum", "dimensions": web.live}

    result = web.watch("1.1", alarms=["quiet", "either"], checks=[{"name": "load", "cloudwatch": enough, "min": 3000}])

    assert succeeded(result).output["regions"][0]["watch"]["alarms"] == ["quiet", "either"]
    web.ends_with("1.1")


def test_an_alarm_on_too_little_judges_the_twin_once_it_has_all_the_traffic(web):
    web.cloud.set_metric(web.namespace, "Orders", 100, **web.of(web.name))
    web.add("orders", 50, "LessThan", **metric(web.namespace, "Orders", web.of(web.name)))
    slump = once(watching(), lambda: web.cloud.set_metric(web.namespace, "Orders", 3, **web.of(web.twin())))

    message = web.tripped(web.watch("1.1", slump, alarms=["orders"]))

    assert "at 100% of the traffic" in message and "-watch-orders is firing" in message


def test_the_originals_good_state_is_no_evidence_for_a_twin_without_data(web):
    web.cloud.set_metric(web.namespace, "CPUUtilization", 10, **web.of(web.name))
    web.add("cpu", 80, missing="missing", **metric(web.namespace, "CPUUtilization", web.of(web.name)))

    assert "silence is not a pass" in web.tripped(web.watch("1.1", alarms=["cpu"], stage={"stageTimeoutMs": 120_000}))


def test_an_alarm_on_the_applications_own_name_for_itself_needs_no_data_from_the_twin(web):
    web.cloud.set_metric("Shop", "Orders", 100, ServiceName=web.name)
    web.add("orders", 50, "LessThan", "breaching", **metric("Shop", "Orders", {"ServiceName": web.name}))

    succeeded(web.watch("1.1", alarms=["orders"]))

    web.ends_with("1.1")


@pytest.mark.parametrize("target_group", ["$targetGroup", None])
def test_a_check_on_the_target_group_catches_the_twin_however_it_is_named(web, target_group):
    dimensions = web.live | {"TargetGroup": target_group or web.live["TargetGroup"]}
    errors = {"namespace": BALANCER, "metricName": "HTTPCode_Target_5XX_Count", "statistic": "Sum"}
    check = {"name": "errors", "cloudwatch": errors | {"dimensions": dimensions}, "max": 5, "allowNoData": True}

    assert "at 5% of the traffic: the check errors was" in web.tripped(web.watch("flaky", checks=[check]))


def test_what_cannot_be_copied_is_refused_before_any_write(web):
    band = math_on(BALANCER, "TargetResponseTime", web.live, "ANOMALY_DETECTION_BAND(m1, 2)")
    web.add("band", Metrics=band, ThresholdMetricId="e1")
    query = f"SELECT MAX(CPUUtilization) FROM \"AWS/ECS\" WHERE ServiceName = '{web.name}'"
    web.add("query", Metrics=[{"Id": "q1", "Expression": query, "Period": 60}])
    web.combine("parent", "ALARM(query)")
    web.add("daily", 1, "LessThan", **metric(BALANCER, "RequestCount", web.live) | {"Period": 86400})

    assert "anomaly band" in web.refused(web.watch("1.1", alarms=["band"]))
    assert f"names {web.name} in a query" in web.refused(web.watch("1.1", alarms=["parent"]))
    assert "raise watch.duration" in web.refused(web.watch("1.1", alarms=["daily"]))


def covered(query, definitions):
    """Covers a Prometheus check and these alarms for the group `orders`."""
    original = ServerGroup.model_construct(name="orders")
    coverer = TwinCoverer(Location(account="prod", region="us-east-1"), original, "orders-twin-a1b2c3", {})
    check = Threshold(name="errors", query=query, max=1)
    sources = Sources(alarms=list(definitions), thresholds=[check], variables={"cluster": "orders"})
    return coverer.cover(sources, definitions)


@pytest.mark.parametrize("query", ['up{service="orders", group="$group"}', 'orders_total{service="orders-db"}'])
def test_a_query_that_selects_the_twin_or_names_neither_side_is_watched_as_it_is(query):
    cover = covered(query, {"log": {"LogQuery": "filter level = 'error'"}})

    assert ([each.query for each in cover.thresholds], cover.alarms["log"].early, cover.copies) == (
        [query],
        ["log"],
        [],
    )


@pytest.mark.parametrize(
    ("query", "definitions"),
    [
        ('up{service="orders"}', {}),
        ('up{service="$cluster"}', {}),
        ("up", {"log": {"LogQuery": "filter service = 'orders'"}}),
        ("up", {"most": {"AlarmRule": "AT_LEAST(2, ALARM, (a, b, c))"}}),
    ],
)
def test_a_query_that_may_miss_the_twin_is_refused(query, definitions):
    with pytest.raises(OperationFailed, match=r"\$group or \$targetGroup"):
        covered(query, definitions)
