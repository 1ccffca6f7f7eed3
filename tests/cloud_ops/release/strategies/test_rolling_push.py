import pytest

from providers.aws.ec2.replacements import TerminateForReplacement
from tests.support import shop
from tests.support.foreign_groups import hand_made, template_data, versions
from tests.support.providers import V0, cancel_when, capacity
from tests.support.shop import codes, succeeded

FOUR = {"capacity": capacity(4, 4, 4)}
PUSH = {"image": "1.1", "strategy": "rollingpush"}


def push(ec2, name, flags=None, **fields):
    stage = ec2.stage(strategy="rollingpush", source={"region": "us-east-1", "asgName": name}, amiName="shop-1.1")
    return ec2.stack.run("createServerGroup", stage | fields, **flags or {})


def test_every_instance_is_replaced_in_the_same_group(provider):
    provider.given(FOUR)
    seen = []
    result = succeeded(provider.create({"before_step": lambda *_: seen.append(provider.serving()[V0])}, **PUSH))
    assert (result.output["serverGroupNames"], result.output["inPlace"]) == ([f"us-east-1:{V0}"], True)
    assert (provider.sizes(), provider.running_images(V0)) == ({V0: (4, 4, 4)}, ["1.1"] * 4)
    assert min(seen) >= 3


@pytest.mark.parametrize("image", ["unhealthy", "unlaunchable"])
def test_a_bad_image_is_taken_back_out(provider, image):
    provider.given(FOUR)
    result = provider.create(**PUSH | {"image": image}, stageTimeoutMs=60_000)
    assert (result.status, result.left_behind) == ("FAILED", [])
    assert set(provider.running_images(V0)) == {"1.0"}
    # ECS may still be replacing tasks of the right revision with others of it.
    provider.stack.settle()
    assert (provider.serving(), provider.running_images(V0)) == ({V0: 4}, ["1.0"] * 4)


def test_cancelling_puts_the_former_image_back(provider):
    provider.given(FOUR)
    cancel = cancel_when(lambda step: provider.running_images(V0).count("1.1") >= 2)
    result = provider.create({"before_step": cancel}, **PUSH)
    assert (result.status, result.left_behind) == ("CANCELLED", [])
    assert set(provider.running_images(V0)) == {"1.0"}
    # ECS may still be replacing tasks of the right revision with others of it.
    provider.stack.settle()
    assert (provider.serving(), provider.running_images(V0)) == ({V0: 4}, ["1.0"] * 4)


def test_it_needs_a_group(provider):
    assert codes(provider.create(**PUSH).errors) == ["NOT_FOUND"]


def test_a_lenient_health_target_cannot_hide_bad_replacements(ec2):
    ec2.given(FOUR)
    seen = []
    flags = {"before_step": lambda *_: seen.append(ec2.serving()[V0])}
    result = push(ec2, V0, flags, amiName="shop-unhealthy", targetHealthyDeployPercentage=50, stageTimeoutMs=30_000)
    assert (codes(result.errors), min(seen)) == (["UNHEALTHY"], 3)


@pytest.mark.parametrize(("order", "survivors"), [("oldest", slice(2, 4)), ("newest", slice(0, 2))])
def test_some_instances_can_be_replaced_in_order(ec2, order, survivors):
    ec2.given({})
    first = _ids(ec2)
    succeeded(ec2.on_group("resizeServerGroup", V0, capacity={"desired": 4}))
    by_age = [*first, *(each for each in _ids(ec2) if each not in first)]
    result = succeeded(push(ec2, V0, termination={"order": order, "totalRelaunches": 2, "concurrentRelaunches": 2}))
    assert set(_ids(ec2)) & set(by_age) == set(by_age[survivors])
    assert codes(result.warnings) == ["INSTANCES_NOT_REPLACED"]


def test_given_instances_must_be_members(ec2):
    ec2.given({})
    going, staying = _ids(ec2)
    assert (
        push(ec2, V0, termination={"order": "given", "instances": ["i-0"]}).errors[0].field == "termination.instances"
    )
    succeeded(push(ec2, V0, termination={"order": "given", "instances": [going]}))
    assert {going, staying} & set(_ids(ec2)) == {staying}


def test_replacing_everything_at_once_needs_force(ec2):
    ec2.given({})
    assert codes(push(ec2, V0, termination={"concurrentRelaunches": 2}).errors) == ["TRAFFIC_GUARD"]
    succeeded(push(ec2, V0, {"force": True}, termination={"concurrentRelaunches": 2}))
    assert ec2.running_images(V0) == ["1.1", "1.1"]


def test_a_group_that_terraform_owns_keeps_its_name_template_and_settings(ec2):
    hand_made(ec2.stack, "tf web", template="web-lt", version="$Latest", data={"UserData": "c2VjcmV0"})
    succeeded(push(ec2, "tf web"))
    assert (ec2.running_images("tf web"), shop.templates(ec2.stack)) == (["1.1", "1.1"], ["web-lt"])
    assert template_data(ec2.stack, "tf web")["UserData"] == "c2VjcmV0"


def test_undo_does_not_leave_the_bad_version_as_the_latest(ec2):
    hand_made(ec2.stack, "web", template="web-lt", version="$Latest")
    result = push(ec2, "web", amiName="shop-unhealthy", stageTimeoutMs=30_000)
    assert (result.status, result.left_behind) == ("FAILED", [])
    assert shop.groups(ec2.stack)["web"]["LaunchTemplate"]["Version"] == "$Latest"
    assert (versions(ec2.stack, "web-lt"), ec2.running_images("web")) == ([1], ["1.0", "1.0"])


def test_undo_returns_a_group_to_its_launch_configuration(ec2):
    hand_made(ec2.stack, "web", configuration="web-lc")
    result = push(ec2, "web", amiName="shop-unhealthy", stageTimeoutMs=30_000)
    assert (result.status, result.left_behind) == ("FAILED", [])
    assert (shop.templates(ec2.stack), ec2.running_images("web")) == ([], ["1.0", "1.0"])


def test_replacements_that_lack_the_new_settings_fail_the_push(ec2):
    hand_made(ec2.stack, "web", template="web-lt")

    def terraform_points_it_back(runtime, step):
        if isinstance(step, TerminateForReplacement):
            template = {"LaunchTemplateName": "web-lt", "Version": "1"}
            ec2.stack.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName="web", LaunchTemplate=template)

    before = set(_ids(ec2, "web"))
    result = push(ec2, "web", {"before_step": terraform_points_it_back})
    assert (codes(result.errors), result.left_behind) == (["NOT_CONFIRMED"], [])
    assert (ec2.running_images("web"), versions(ec2.stack, "web-lt")) == (["1.0", "1.0"], [1])
    assert len(before & set(_ids(ec2, "web"))) == 1, "it stops at the first batch"


def test_a_group_that_cannot_launch_is_refused_before_any_write(ec2):
    ec2.given({})
    ec2.stack.aws("autoscaling").suspend_processes(AutoScalingGroupName=V0, ScalingProcesses=["Launch"])
    result = push(ec2, V0)
    assert (codes(result.errors), result.rolled_back) == (["CONSTRAINT_NOT_MET"], [])


def _ids(ec2, name=V0):
    members = shop.groups(ec2.stack)[name]["Instances"]
    return [each["InstanceId"] for each in members if each["LifecycleState"] == "InService"]


def test_an_instance_on_standby_is_reported_as_not_replaced(ec2):
    ec2.given(FOUR | {"capacity": capacity(2, 4, 4)})
    ec2.stack.aws("autoscaling").enter_standby(
        AutoScalingGroupName=V0, InstanceIds=_ids(ec2)[:1], ShouldDecrementDesiredCapacity=True
    )
    assert codes(succeeded(push(ec2, V0)).warnings) == ["INSTANCES_NOT_REPLACED"]
