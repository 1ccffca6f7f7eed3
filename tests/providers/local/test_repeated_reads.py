"""What is remembered to make a repeated read cheap never shows in its answer."""

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError, ParamValidationError

from providers.attempts import Attempt
from providers.steps import Location


@pytest.fixture
def elbv2(inline):
    sessions = inline.cloud.sessions(inline.settings.accounts, inline.settings.timing, in_process=True)
    return sessions.open(Location(account="local", region="us-east-1"), Attempt()).elbv2


def shop(elbv2):
    return elbv2.describe_target_groups(Names=["shop-main"])["TargetGroups"][0]


def test_it_shows_what_has_changed_in_the_cloud_and_not_what_its_caller_changed(elbv2):
    shop(elbv2)["HealthCheckPath"] = "/mine"
    assert shop(elbv2)["HealthCheckPath"] == "/"

    elbv2.modify_target_group(TargetGroupArn=shop(elbv2)["TargetGroupArn"], HealthCheckPath="/up")
    assert shop(elbv2)["HealthCheckPath"] == "/up"


@pytest.mark.parametrize(("fault", "error"), [("throttle", ClientError), ("reset", ConnectionClosedError)])
def test_it_is_logged_and_meets_faults(cloud, elbv2, fault, error):
    first = shop(elbv2)
    cloud.calls.clear()
    cloud.faults.inject(fault)

    with pytest.raises(error):
        shop(elbv2)
    assert shop(elbv2) == first
    assert [call.outcome for call in cloud.calls] == [fault, "ok"]


def test_a_bad_request_is_refused_every_time(elbv2):
    for _ in range(2):
        with pytest.raises(ParamValidationError):
            elbv2.describe_target_groups(Names="shop-main")
        with pytest.raises(elbv2.exceptions.TargetGroupNotFoundException):
            elbv2.describe_target_groups(Names=["absent"])
