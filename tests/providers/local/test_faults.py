from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from orchestrator.local.settings import LOCAL_TIMING
from providers.aws.client.errors import Kind, classify
from providers.local.clock import Delays
from providers.local.faults import KINDS
from providers.local.sessions import fake_session

READS = {
    "autoscaling": ("autoscaling:DescribeAutoScalingGroups", "describe_auto_scaling_groups", {}, "Throttling"),
    "ec2": ("ec2:DescribeLaunchTemplates", "describe_launch_templates", {}, "RequestLimitExceeded"),
    "elb": ("elasticloadbalancing:DescribeLoadBalancers", "describe_load_balancers", {}, "Throttling"),
    "elbv2": ("elasticloadbalancing:DescribeTargetGroups", "describe_target_groups", {}, "Throttling"),
    "cloudwatch": ("cloudwatch:DescribeAlarms", "describe_alarms", {}, "Throttling"),
    "ecs": ("ecs:ListClusters", "list_clusters", {}, "ThrottlingException"),
    "route53": ("route53:ListHostedZones", "list_hosted_zones", {}, "Throttling"),
    "sts": ("sts:GetCallerIdentity", "get_caller_identity", {}, "Throttling"),
    "application-autoscaling": (
        "application-autoscaling:DescribeScalableTargets",
        "describe_scalable_targets",
        {"ServiceNamespace": "ecs"},
        "ThrottlingException",
    ),
}


@cache
def over_http(endpoint, service):
    config = Config(retries={"total_max_attempts": 1}, proxies={})
    return fake_session().create_client(service, "us-east-1", endpoint_url=endpoint, config=config)


class Caller:
    """Calls over the socket, as a worker does."""

    def __init__(self, cloud):
        self.client = over_http(cloud.endpoint, "autoscaling")

    def write(self, size):
        self.client.set_desired_capacity(AutoScalingGroupName="web", DesiredCapacity=size)

    def read(self):
        return self.client.describe_auto_scaling_groups()["AutoScalingGroups"][0]["DesiredCapacity"]


@pytest.fixture
def caller(aws):
    aws.create(size=0)
    return Caller(aws.cloud)


def outcomes(cloud, calls):
    for call in calls:
        with suppress(BotoCoreError, ClientError):
            call()
    return [call.outcome for call in cloud.calls[-len(calls) :]]


@pytest.mark.parametrize("service", READS)
def test_each_service_errs_in_its_own_format(cloud, service):
    action, method, arguments, throttled = READS[service]
    call = getattr(over_http(cloud.endpoint, service), method)
    for number, kind in enumerate(("throttle", "server_error", "expired_credentials", "reset"), start=1):
        cloud.faults.inject(kind, action, call=number)
    cloud.faults.refuse(action, call=5, times=1)
    errors = []
    for _ in range(5):
        with pytest.raises((ClientError, BotoCoreError)) as caught:
            call(**arguments)
        errors.append(caught.value)
    call(**arguments)

    assert [classify(each) for each in errors] == [
        Kind.THROTTLED,
        Kind.TRANSIENT,
        Kind.EXPIRED,
        Kind.TRANSIENT,
        Kind.DENIED,
    ]
    assert errors[0].response["Error"].items() >= {"Code": throttled, "Message": "Rate exceeded"}.items()
    assert [(each.action, each.region, each.write) for each in cloud.calls] == [(action, "us-east-1", False)] * 6
    assert cloud.calls[-1].outcome == "ok"


@pytest.mark.parametrize(("kind", "at_once", "later"), [("reset", 0, 0), ("lost_reply", 1, 1), ("late_write", 0, 1)])
def test_a_broken_connection_does_not_say_what_became_of_the_write(aws, caller, kind, at_once, later):
    aws.cloud.faults.inject(kind)
    with pytest.raises(BotoCoreError):
        caller.write(1)
    assert caller.read() == at_once
    aws.wait("late_write")
    assert caller.read() == later


def test_a_stale_read_shows_the_past_but_no_further_back_than_the_setting(aws, caller):
    aws.cloud.faults.inject("stale_read", times=None)
    caller.write(1)
    aws.inline.clock.sleep(2)
    caller.write(2)
    assert (caller.read(), aws.group()["DesiredCapacity"]) == (0, 2)
    aws.inline.clock.sleep(2)
    assert caller.read() == 1
    aws.inline.clock.sleep(1)
    assert caller.read() == 2


def test_the_default_lags_are_within_what_a_local_worker_allows_for():
    assert Delays().stale_read <= LOCAL_TIMING.stale_read_seconds
    assert Delays().late_write <= LOCAL_TIMING.late_write_seconds


def test_random_faults_follow_their_seed_and_their_rate(aws, caller):
    def met(seed):
        aws.cloud.faults.random(0.5, seed=seed)
        return outcomes(aws.cloud, [caller.read, lambda: caller.write(0)] * 40)

    first = met(1)
    assert first == met(1) != met(2)
    assert set(first) == {"ok", *KINDS}
    assert 30 <= first.count("ok") <= 50


def test_an_outage_ends_and_set_up_clients_meet_none_of_it(aws, caller):
    aws.cloud.faults.outage(60)
    assert (aws.group()["DesiredCapacity"], aws.cloud.calls) == (0, [])
    assert outcomes(aws.cloud, [caller.read] * 2) == ["server_error"] * 2
    aws.inline.clock.sleep(60)
    assert caller.read() == 0


def test_a_rate_limit_allows_a_burst_and_then_its_rate(aws, caller):
    aws.cloud.faults.rate_limit(per_second=1, burst=3)
    assert outcomes(aws.cloud, [caller.read] * 4) == ["ok"] * 3 + ["throttle"]
    assert outcomes(aws.cloud, [over_http(aws.cloud.endpoint, "sts").get_caller_identity]) == ["ok"]
    aws.inline.clock.sleep(1)
    assert outcomes(aws.cloud, [caller.read] * 2) == ["ok", "throttle"]


def test_a_held_call_has_no_effect_until_released_and_blocks_no_other(aws, caller):
    held = aws.cloud.faults.hold("autoscaling:SetDesiredCapacity")
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(caller.write, 1)
        try:
            held.wait()
            assert caller.read() == 0
        finally:
            held.release()
        writing.result()
    assert caller.read() == 1


def test_simultaneous_calls_do_not_race(aws, caller):
    with ThreadPoolExecutor() as threads:
        list(threads.map(caller.write, [10] * 4))
    assert aws.running() == 10


def test_a_reset_forgets_resources_faults_and_calls(aws, caller):
    aws.cloud.faults.refuse("*", "LimitExceeded")
    assert outcomes(aws.cloud, [caller.read]) == ["LimitExceeded"]
    aws.cloud.reset(delays=Delays(boot=7))
    assert (aws.cloud.calls, aws.cloud.delays.boot) == ([], 7)
    assert caller.client.describe_auto_scaling_groups()["AutoScalingGroups"] == []


def test_a_mistaken_fault_is_refused(cloud):
    with pytest.raises(ValueError, match="Choose from throttle"):
        cloud.faults.inject("throttled")
    with pytest.raises(ValueError, match="between 0 and 1"):
        cloud.faults.random(4)
