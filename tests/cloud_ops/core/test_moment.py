"""One call serves every check of a moment, and none serves a check after a pause or before a harmful write."""

import pytest

from providers.aws.ec2.group_writes import SetGroupMinimum
from providers.aws.ec2.marks import SetGroupMarks
from providers.aws.ecs.service_writes import SetEcsParkedSize
from tests.benchmarks import slow_deploy
from tests.support.delivery import once
from tests.support.shop import codes, groups, serving, size, succeeded

NEW = "shop-main-v001"


def failing_once_before(inline, step_type, action, change):
    """The change comes while that step waits to be retried, which is for less time than an answer is kept."""

    def act():
        inline.faults.inject("throttle", action)
        change()

    return once(lambda step: isinstance(step, step_type), act)


@pytest.mark.parametrize(
    ("step_type", "action"),
    [(SetGroupMarks, "autoscaling:CreateOrUpdateTags"), (SetGroupMinimum, "autoscaling:UpdateAutoScalingGroup")],
)
def test_health_is_read_again_if_the_closing_writes_had_to_pause(cloud, step_type, action):
    inline, request = slow_deploy.made(cloud, slow_deploy.ON_EC2)

    def sicken():
        cloud.fail_health_checks(*(each["InstanceId"] for each in groups(inline)[NEW]["Instances"]))

    result = inline.run(*request, failing_once_before(inline, step_type, action, sicken))

    assert (result.status, codes(result.errors), NEW in serving(inline)) == ("FAILED", ["UNHEALTHY"], False)


def test_a_minimum_that_someone_sets_during_a_pause_stays(cloud):
    inline, request = slow_deploy.made(cloud, slow_deploy.ON_EC2)

    def set_minimum():
        inline.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName=NEW, MinSize=1)

    pausing = failing_once_before(inline, SetGroupMarks, "autoscaling:CreateOrUpdateTags", set_minimum)
    result = succeeded(inline.run(*request, pausing))

    assert (size(groups(inline)[NEW]), "SIZE_CHANGED" in codes(result.warnings)) == ((1, 3, 6), True)


def test_tasks_that_were_listed_earlier_do_not_vouch_for_a_service_that_has_lost_them(cloud):
    inline, request = slow_deploy.made(cloud, slow_deploy.ON_ECS)
    ecs = inline.aws("ecs")

    def empty_the_new_service():
        ecs.update_service(cluster="shop", service="shop-ecs-v001", desiredCount=0)

    result = inline.run(*request, once(lambda step: isinstance(step, SetEcsParkedSize), empty_the_new_service))

    [old] = ecs.describe_services(cluster="shop", services=["shop-ecs-v000"])["services"]
    stopped = ecs.list_tasks(cluster="shop", serviceName="shop-ecs-v000", desiredStatus="STOPPED")["taskArns"]
    assert (result.status, old["runningCount"], stopped) == ("FAILED", 3, [])
