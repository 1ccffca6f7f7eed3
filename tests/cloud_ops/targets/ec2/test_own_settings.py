"""A group's own settings are obeyed: its warm-up, its protection, its warm pool, and how it names its image."""

from datetime import timedelta

import pytest

from providers.aws.ec2.replacements import AwaitProtectionLifted, InstanceTermination
from providers.aws.ec2.traffic import DeregisterGroupInstances
from providers.aws.ec2.waits import AwaitGroupOutOfService
from tests.support import shop
from tests.support.delivery import ALARM, Sides, once, watching
from tests.support.foreign_groups import hand_made, image_id, security_group, template_data, versions
from tests.support.providers import V0, V1, Ec2, cancel_when
from tests.support.shop import codes, succeeded, writes

WORKERS = {"TargetGroupARNs": [], "HealthCheckGracePeriod": 300}
PARAMETER = "/bakery/shop"
BY_PARAMETER = {"data": {"ImageId": f"resolve:ssm:{PARAMETER}"}}


class Web(Ec2):
    """A group that someone else made, with a name of its own or in the cluster shop-main."""

    def make(self, name="web", **settings):
        self.name, self.service = name, name.removesuffix("-v000")
        self.autoscaling = self.stack.aws("autoscaling")
        hand_made(self.stack, name, template="web-lt", **settings)
        self.stack.clock.sleep(3600)
        self.originals = self.members()
        self.stack.cloud.calls.clear()
        return self

    def run(self, operation_type, *before_step, flags=None, **fields):
        stage = {"account": "local", "service": self.service} | fields
        result = self.stack.run(operation_type, stage, *before_step, **flags or {})
        self.stack.settle()
        return result

    def ship(self, image, *before_step, **fields):
        return self.run("deployService", *before_step, image=f"shop-{image}", **fields)

    def push(self, image, *before_step, **fields):
        stage = self.deploy(image, strategy="rollingpush", source={"asgName": self.name}, **fields)
        result = self.stack.run("createServerGroup", stage, *before_step)
        self.stack.settle()
        return result

    def trip(self, image):
        """Deploys it, and has the watch fail once every old instance has gone."""
        cloud = self.stack.cloud
        cloud.hold_alarm(Sides(self.stack, "aws").add_alarm(), "OK")
        fire = once(watching(), lambda: cloud.hold_alarm(ALARM))
        result = self.ship(image, fire, watch={"alarms": [ALARM], "duration": "15m"})
        assert (codes(result.errors), result.left_behind) == (["WATCH_FAILED"], [])
        return result

    def group(self, name=None):
        return shop.groups(self.stack)[name or self.name]

    def members(self):
        return sorted(each["InstanceId"] for each in self.group()["Instances"] if each["LifecycleState"] == "InService")

    def on(self, call, **arguments):
        return getattr(self.autoscaling, call)(AutoScalingGroupName=self.name, **arguments)

    def protect(self, instance_ids, protected=True):
        self.on("set_instance_protection", InstanceIds=instance_ids, ProtectedFromScaleIn=protected)

    def after_scaling_out(self):
        """The images that it runs once it has one more instance."""
        self.on("update_auto_scaling_group", MinSize=3, MaxSize=3)
        self.stack.settle()
        return self.running_images(self.name)

    def bake(self, image):
        value = image_id(self.stack, f"shop-{image}")
        self.stack.aws("ssm").put_parameter(Name=PARAMETER, Value=value, Type="String", Overwrite=True)


@pytest.fixture
def web(inline):
    inline.settle()
    return Web(inline)


def is_harmful(step):
    return isinstance(step, InstanceTermination | DeregisterGroupInstances | AwaitGroupOutOfService)


@pytest.mark.parametrize("name", ["web", V0])
@pytest.mark.parametrize(
    ("settings", "least", "most"),
    [({}, 300, 500), ({"DefaultInstanceWarmup": 2400}, 2400, 2600), ({"DefaultInstanceWarmup": 0}, 0, 100)],
)
def test_with_no_load_balancer_the_old_stay_until_the_new_have_warmed_up(web, name, settings, least, most):
    web.make(name, **WORKERS, **settings)
    began, times = web.stack.clock.now(), []
    succeeded(web.ship("1.1", once(is_harmful, lambda: times.append(web.stack.clock.now()))))
    assert least <= (times[0] - began).total_seconds() < most
    assert web.running_images(*web.enabled()) == ["1.1", "1.1"]


def test_the_warm_up_begins_after_the_launch_hook_and_holds_for_a_rollback(web):
    succeeded(web.make(**WORKERS).ship("1.1"))
    hook = {"LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING", "DefaultResult": "CONTINUE"}
    web.on("put_lifecycle_hook", LifecycleHookName="unanswered", HeartbeatTimeout=400, **hook)
    began, times = web.stack.clock.now(), []
    succeeded(web.run("rollbackService", once(is_harmful, lambda: times.append(web.stack.clock.now()))))
    assert (times[0] - began >= timedelta(seconds=700), web.running_images("web")) == (True, ["1.0", "1.0"])


@pytest.mark.parametrize("name", ["web", V0])
def test_an_image_that_does_not_last_its_warm_up_replaces_nothing(web, name):
    web.stack.aws("ec2").register_image(Name="shop-crashing")
    result = web.make(name, size=1, **WORKERS).ship("crashing", stageTimeoutMs=60_000)
    assert (codes(result.errors), result.left_behind) == (["UNHEALTHY"], [])
    assert (web.members(), web.enabled(), web.sizes()) == (web.originals, [name], {name: (1, 1, 1)})


@pytest.mark.parametrize("how", [Web.ship, Web.push])
def test_a_protected_instance_goes_only_once_it_lets_go(web, how):
    busy, seen = web.make().originals[:1], []
    web.protect(busy)

    def finish_the_job():
        seen.extend(web.members())
        web.protect(busy, False)

    succeeded(how(web, "1.1", once(lambda step: isinstance(step, AwaitProtectionLifted), finish_the_job)))
    assert (busy[0] in seen, web.running_images("web"), web.sizes()) == (True, ["1.1", "1.1"], {"web": (2, 2, 2)})


@pytest.mark.parametrize("how", [Web.ship, Web.push])
@pytest.mark.parametrize("count", [1, 2])
def test_an_instance_that_stays_protected_outlasts_the_deploy(web, how, count):
    busy = web.make().originals[-count:]
    web.protect(busy)
    result = how(web, "1.1", stageTimeoutMs=120_000)
    assert (codes(result.errors), result.left_behind, set(busy) <= set(web.members())) == (["PROTECTED"], [], True)
    assert (web.running_images("web"), web.sizes()) == (["1.0", "1.0"], {"web": (2, 2, 2)})


def test_a_group_that_protects_every_instance_is_refused_unless_forced(web):
    web.make(NewInstancesProtectedFromScaleIn=True)
    assert (codes(web.ship("1.1").errors), writes(web.stack.cloud.calls)) == (["PROTECTED"], [])
    succeeded(web.ship("1.1", flags={"force": True}))
    assert web.running_images("web") == ["1.1", "1.1"]


@pytest.mark.parametrize(("name", "how"), [("web", Web.ship), ("web", Web.push), (V0, Web.ship)])
@pytest.mark.parametrize(
    ("call", "arguments", "code"),
    [("put_warm_pool", {"MinSize": 2}, "UNSUPPORTED"), ("start_instance_refresh", {}, "CONSTRAINT_NOT_MET")],
)
def test_a_warm_pool_or_a_refresh_is_refused_before_any_write(web, name, how, call, arguments, code):
    web.make(name).on(call, **arguments)
    web.stack.cloud.calls.clear()
    assert (codes(how(web, "1.1").errors), writes(web.stack.cloud.calls)) == ([code], [])


def test_an_instance_on_standby_stops_a_deploy_and_not_a_rollback(web):
    succeeded(web.make().ship("1.1"))
    web.on("enter_standby", InstanceIds=web.members()[:1], ShouldDecrementDesiredCapacity=False)
    web.stack.settle()
    web.stack.cloud.calls.clear()
    assert (codes(web.ship("1.2").errors), writes(web.stack.cloud.calls)) == (["CONSTRAINT_NOT_MET"], [])
    assert "INSTANCES_NOT_REPLACED" in codes(succeeded(web.run("rollbackService", further=True)).warnings)
    assert web.running_images("web") == ["1.0", "1.0", "1.1"]


def test_a_rollback_cancels_a_refresh_and_leaves_nothing_bad_in_the_warm_pool(web):
    succeeded(web.make().ship("1.1"))
    web.on("put_warm_pool", MinSize=4)
    web.on("start_instance_refresh")
    succeeded(web.run("rollbackService"))
    assert web.on("describe_instance_refreshes")["InstanceRefreshes"][0]["Status"] == "Cancelled"
    assert (web.group()["WarmPoolConfiguration"]["MinSize"], web.after_scaling_out()) == (4, ["1.0"] * 3)


def test_the_undo_of_a_forced_deploy_leaves_nothing_bad_in_the_warm_pool(web):
    web.make().on("put_warm_pool", MinSize=4)
    assert codes(web.ship("unhealthy", flags={"force": True}, stageTimeoutMs=60_000).errors) == ["UNHEALTHY"]
    assert (web.group()["WarmPoolConfiguration"]["MinSize"], web.after_scaling_out()) == (4, ["1.0"] * 3)


def test_a_rollback_runs_though_the_role_may_not_look_for_a_refresh(web):
    succeeded(web.make().ship("1.1"))
    web.stack.faults.refuse("autoscaling:DescribeInstanceRefreshes")
    succeeded(web.run("rollbackService"))
    assert web.running_images("web") == ["1.0", "1.0"]


@pytest.mark.parametrize("name", ["web", V0])
def test_a_rollback_launches_the_image_that_ran_and_not_what_its_parameter_means_today(web, name):
    web.bake("1.0")
    web.make(name, **BY_PARAMETER).bake("1.1")
    succeeded(web.ship("1.1"))
    succeeded(web.run("scaleService", desired=3, max=3))
    succeeded(web.run("rollbackService"))
    assert (web.enabled(), web.running_images(name)) == ([name], ["1.0"] * 3)


@pytest.mark.parametrize("version", ["1", "$Latest", "$Default"])
def test_so_does_an_undo(web, version):
    web.bake("1.0")
    web.make(version=version, **BY_PARAMETER).bake("1.1")
    assert "VERSION_PINNED" in codes(web.trip("1.1").warnings)
    assert (web.after_scaling_out(), versions(web.stack, "web-lt")) == (["1.0"] * 3, [1, 3])


def test_an_undo_goes_back_to_a_parameter_that_has_not_moved(web):
    web.bake("1.0")
    web.make(**BY_PARAMETER).trip("1.1")
    assert template_data(web.stack, "web")["ImageId"] == f"resolve:ssm:{PARAMETER}"
    assert web.running_images("web") == ["1.0", "1.0"]


@pytest.mark.parametrize("version", ["$Latest", "$Default"])
def test_a_group_goes_on_following_its_template_through_a_deploy_an_undo_and_a_rollback(web, version):
    def state():
        launches = template_data(web.stack, "web")["ImageId"]
        return web.group()["LaunchTemplate"]["Version"], launches, web.running_images("web")

    def on(image):
        return version, image_id(web.stack, f"shop-{image}"), [image] * 2

    succeeded(web.make(version=version).ship("1.1"))
    assert state() == on("1.1")
    web.trip("flaky")
    assert state() == on("1.1")
    succeeded(web.ship("1.2"))
    succeeded(web.run("rollbackService"))
    assert state() == on("1.1")


def test_an_undo_does_not_launch_a_latest_version_that_never_ran(web):
    web.make(version="$Latest")
    data = template_data(web.stack, "web") | {"ImageId": image_id(web.stack, "shop-1.2")}
    web.stack.aws("ec2").create_launch_template_version(LaunchTemplateName="web-lt", LaunchTemplateData=data)
    web.trip("1.1")
    assert (web.group()["LaunchTemplate"]["Version"], web.after_scaling_out()) == ("$Latest", ["1.0"] * 3)


@pytest.mark.parametrize("version", ["$Latest", "$Default"])
def test_a_refused_write_leaves_a_following_group_on_what_it_had(web, version):
    web.make(version=version).stack.faults.refuse("autoscaling:UpdateAutoScalingGroup")
    result = web.ship("1.1")
    assert (codes(result.errors), result.left_behind, versions(web.stack, "web-lt")) == (["ACCESS_DENIED"], [], [1])


def test_a_deploy_does_not_move_a_default_that_another_group_follows(web):
    web.make("api", version="$Default").make(version="$Default")
    succeeded(web.ship("1.1"))
    assert template_data(web.stack, "api")["ImageId"] == image_id(web.stack, "shop-1.0")
    assert web.running_images("web") == ["1.1", "1.1"]


GUARDED = {"data": {"MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 2}}}


def test_a_clone_keeps_deletion_protection_notifications_and_imdsv2(web):
    web.make(V0, DeletionProtection="prevent-all-deletion", **GUARDED)
    topic, event = "arn:aws:sns:us-east-1:123456789012:ops", "autoscaling:EC2_INSTANCE_LAUNCH"
    web.on("put_notification_configuration", TopicARN=topic, NotificationTypes=[event])
    succeeded(web.ship("1.1"))
    told = web.autoscaling.describe_notification_configurations(AutoScalingGroupNames=[V1])
    assert [(each["TopicARN"], each["NotificationType"]) for each in told["NotificationConfigurations"]] == [
        (topic, event)
    ]
    assert (web.group(V1)["DeletionProtection"], web.serving()) == ("prevent-all-deletion", {V1: 2})
    assert template_data(web.stack, V1)["MetadataOptions"] == GUARDED["data"]["MetadataOptions"]


def test_deletion_protection_does_not_stop_the_undo_of_a_clone(web):
    result = web.make(V0, DeletionProtection="prevent-all-deletion").ship("1.1", cancel_when(is_harmful))
    assert (result.left_behind, list(web.sizes()), web.serving()) == ([], [V0], {V0: 2})


@pytest.mark.parametrize(
    ("fields", "tokens"), [({}, "required"), ({"blockDevices": []}, "required"), ({"requireIMDSv2": False}, None)]
)
def test_a_create_weakens_imdsv2_only_when_asked(web, fields, tokens):
    succeeded(web.make(V0, **GUARDED).create(**fields))
    assert template_data(web.stack, V1)["MetadataOptions"].get("HttpTokens") == tokens


def test_a_create_with_no_security_group_takes_its_sources_or_is_refused(web):
    fields = {"application": "cart", "securityGroups": []}
    assert (codes(web.create(**fields).errors), web.sizes()) == (["INVALID_INPUT"], {})
    succeeded(web.make("cart-main-v000").create(**fields))
    assert template_data(web.stack, "cart-main-v001")["SecurityGroupIds"] == [security_group(web.stack)["GroupId"]]


def test_a_misspelt_source_is_refused_unless_this_is_the_first_deploy(web):
    source = {"asgName": "shop-mian-v000"}
    assert "SOURCE_MISSING" in codes(succeeded(web.create(source=source)).warnings)
    assert (codes(web.create(source=source).errors), list(web.sizes())) == (["NOT_FOUND"], [V0])
