"""A shift on a service that keeps its name, and has one target group."""

import pytest

from providers.aws.elb.weights import SetWeights
from tests.support.delivery import ALARM, forward, once, watching
from tests.support.meanwhile import named
from tests.support.shop import codes, succeeded, writes
from tests.support.subjects import Subject, stopping_at
from tests.support.twins import PLAIN, SHIFT, Shifted
from tests.sweep.interference.outside_changes import make_change

UPDATING = named("RedeployEcsService", "SetGroupLaunchSource")


@pytest.fixture(params=PLAIN)
def subject(inline, request):
    return Shifted(inline, request.param)


def live_weights(subject):
    steps = [each for each in subject.stack.steps if isinstance(each, SetWeights)]
    return [each.changes[0].route.weights[subject.sides.blue] for each in steps]


def test_a_good_image_ships_and_all_else_is_as_it_was(subject):
    seen = []

    def look(runtime, step):
        if watching()(step):
            groups = subject.groups()
            seen.append((groups[subject.twin()].desired, str(groups[subject.name]), subject.serving()))

    result = succeeded(subject.shift("1.1", look, shift=SHIFT | {"percentages": [5, 50]}))

    assert seen[:3] == [(1, "4/4/8", ["1.0", "1.1"]), (2, "4/4/8", ["1.0", "1.1"]), (4, "4/4/8", ["1.1"])]
    assert live_weights(subject) == [1, 95, 50, 0, 1, 1]
    subject.ends_with("1.1")
    assert subject.requests().failed == 0
    assert result.output["regions"][0]["serverGroupName"] == subject.name
    assert subject.statuses() == [("1.1", "serving"), ("1.0", "served")]
    succeeded(subject.rollback())
    subject.ends_with("1.0")


def test_an_image_that_fails_requests_is_taken_back_at_the_first_step_with_no_alarm(subject):
    instances = subject.site.look().ids

    result = subject.shift("flaky")

    assert codes(result.errors) == ["WATCH_FAILED"] and not result.left_behind
    assert min(each for each in live_weights(subject) if each != 1) == 95
    subject.ends_with("1.0")
    assert subject.site.look().ids == instances
    assert codes(subject.shift("flaky").errors) == ["KNOWN_BAD"]


def test_a_twin_that_never_turns_healthy_gets_no_traffic(subject):
    result = subject.shift("unhealthy", stageTimeoutMs=120_000)

    assert codes(result.errors) == ["UNHEALTHY"] and set(live_weights(subject)) == {1}
    subject.ends_with("1.0")


@pytest.mark.parametrize("moment", [watching("25%"), UPDATING, watching("100%")], ids=["step", "update", "last"])
def test_a_cancelled_release_is_undone(subject, moment):
    result = subject.shift("1.1", stopping_at(moment, preempt=False))

    assert codes(result.errors) == ["CANCELLED"] and not result.left_behind
    subject.ends_with("1.0")


def test_an_alarm_that_fires_while_the_original_is_updated_takes_the_release_back(subject):
    result = subject.shift("1.1", once(UPDATING, lambda: subject.alarm("ALARM")), watch={"alarms": [ALARM]})

    assert codes(result.errors) == ["WATCH_FAILED"] and not result.left_behind
    subject.ends_with("1.0")


APPLIES = {
    "creating": named("CreateEcsService", "CreateAutoScalingGroup"),
    "starting": named("AwaitEcsServiceHealthy", "AwaitGroupHealthy"),
    "first": watching("5%"),
    "last": watching("100%"),
    "update": UPDATING,
}


@pytest.mark.parametrize("moment", APPLIES.values(), ids=APPLIES)
def test_an_apply_that_resets_the_rule_ends_the_release(subject, moment):
    as_written = subject.sides.actions()

    def apply():
        subject.sides.act(*as_written)
        # What the apply itself costs, while the load balancer still sends to a target group that it has let go.
        subject.stack.clock.sleep(subject.stack.cloud.delays.weight)
        subject.start = subject.stack.cloud.requests()

    result = subject.shift("1.1", once(moment, apply))

    assert codes(result.errors) == ["CHANGED_MEANWHILE"] and not result.left_behind
    subject.ends_with("1.0")


def test_an_original_that_has_left_its_target_group_is_not_given_the_traffic(subject):
    detach = once(watching("100%"), lambda: make_change(subject.stack.cloud, "detach", subject.name))

    result = subject.shift("1.1", detach)

    assert codes(result.errors)[0] == "CHANGED_MEANWHILE" and subject.twin() in str(result.left_behind)
    assert (subject.sides.split(), subject.serving()) == ((0, 0), ["1.1"])


@pytest.mark.parametrize("image", ["1.1", "flaky"])
def test_what_the_load_adds_to_either_side_is_kept(subject, image):
    def load_rises():
        subject.site.set_desired(subject.twin(), 3)
        subject.site.set_desired(subject.name, 5)

    result = subject.shift(image, once(watching("5%"), load_rises))

    assert not result.left_behind and round(subject.requests().dropped) == 0
    assert (subject.sizes(), subject.serving()) == (["1/7/8"], ["1.1" if image == "1.1" else "1.0"])


def test_a_rule_keeps_its_spelling_and_every_rule_is_shifted(inline):
    subject = Shifted(inline, "plain-ecs")
    sides, off = subject.sides, {"Enabled": False, "DurationSeconds": 1}
    sides.act(forward({sides.blue: 100}, TargetGroupStickinessConfig=off))
    sides.add_rule(10, forward({sides.blue: 7, sides.green: 0}))
    subject.note_the_start()
    shares = []

    succeeded(subject.shift("1.1", once(watching("25%"), lambda: shares.extend([sides.split(), sides.split(10)]))))

    assert shares == [(75, 0), (75, 0)]
    subject.ends_with("1.1")


def test_an_idle_target_group_is_used_and_kept(subject):
    shares = []
    shift = SHIFT | {"targetGroups": [subject.sides.names[1]]}

    succeeded(subject.shift("1.1", once(watching("25%"), lambda: shares.append(subject.sides.split())), shift=shift))

    assert shares == [(75, 25)]
    subject.ends_with("1.1")


def test_a_service_in_two_target_groups_is_shifted_in_both(inline):
    subject = Shifted(inline, "plain-ec2")
    sides = subject.sides
    sides.add_rule(10, forward({sides.green: 1}))
    subject.site.autoscaling.attach_load_balancer_target_groups(
        AutoScalingGroupName=subject.name, TargetGroupARNs=[sides.green]
    )
    subject.note_the_start()
    shares = []

    succeeded(subject.shift("1.1", once(watching("25%"), lambda: shares.extend([sides.split(), sides.split(10)]))))

    assert shares == [(75, 0), (0, 75)]
    subject.ends_with("1.1")


def test_a_rule_made_for_testing_the_twin_is_not_left_empty(inline):
    subject = Shifted(inline, "plain-ecs")
    sides = subject.sides

    def add_test_rule():
        [copy] = {each["TargetGroupArn"] for each in sides.actions()[0]["ForwardConfig"]["TargetGroups"]} - {sides.blue}
        sides.add_rule(10, forward({copy: 1}))

    result = succeeded(subject.shift("1.1", once(watching("5%"), add_test_rule)))

    assert "TRAFFIC_MOVED" in codes(result.warnings) and sides.split(10) == (100, 0)
    assert subject.surroundings()["target groups"] == subject.before["target groups"]
    assert round(subject.requests().dropped) == 0


@pytest.mark.parametrize("name", ["numbered-ec2", "numbered-ecs"])
def test_a_numbered_cluster_with_one_target_group_needs_no_second(inline, name):
    subject = Shifted(inline, name)

    succeeded(subject.shift("1.1"))

    subject.ends_with("1.1")


STOPS = {
    "copying": named("SetWeights"),
    "creating": named("CreateEcsService", "CreateAutoScalingGroup"),
    "shifting": watching("25%"),
    "updating": named("AwaitEcsTasksReplaced", "AwaitReplacementsHealthy"),
    "removing": named("DeleteEcsService", "DeleteAutoScalingGroup"),
    "nearly done": named("DeleteTargetGroupCopy"),
}


@pytest.mark.parametrize("stop", STOPS)
@pytest.mark.parametrize("then", ["rollback", "shift"])
def test_the_next_run_removes_what_a_stopped_one_left(subject, stop, then):
    stopped = subject.shift("1.1", stopping_at(STOPS[stop]))
    assert codes(stopped.errors) == ["PREEMPTED"] and any("-twin-" in each.name for each in stopped.left_behind)

    result = succeeded(subject.rollback() if then == "rollback" else subject.shift("1.2"))

    assert "MENDED" in codes(result.warnings)
    subject.ends_with("1.0" if then == "rollback" else "1.2")


def test_what_outlasts_the_twin_is_listed_if_it_cannot_be_deleted(subject):
    last = named("DeregisterEcsTwinFamily", "DeleteAlarmsOfTwin")

    result = subject.shift("1.1", stopping_at(last, preempt=False))

    listed = {each.type for each in result.left_behind if "-twin-" in each.name}
    assert listed == {"alarm", "targetGroup", *["taskDefinition"] * subject.service.on_ecs}
    succeeded(subject.run("scaleService", desired=4))
    subject.ends_with("1.1")


@pytest.mark.parametrize("how", [{"strategy": "redblack"}, {"shift": SHIFT}], ids=["redblack", "shift"])
def test_a_numbered_cluster_is_deployed_though_a_stopped_runs_twin_has_all_its_traffic(inline, how):
    subject = Shifted(inline, "numbered-ec2", size=(1, 2, 4))
    subject.shift("1.1", stopping_at(watching("100%")))

    succeeded(subject.deploy("1.2", **how))

    assert (subject.serving(), round(subject.requests().dropped), subject.sizes()) == (["1.2"], 0, ["1/2/4"])
    assert subject.surroundings()["rules"] == subject.before["rules"]


def test_a_twin_that_is_all_that_serves_stays_until_the_original_does(inline):
    subject = Shifted(inline, "plain-ecs")
    subject.shift("1.1", stopping_at(watching("100%")))
    inline.clock.sleep(inline.cloud.delays.weight)
    subject.site.set_desired(subject.name, 0)
    subject.settle()
    assert codes(subject.shift("1.2").errors) == ["CONSTRAINT_NOT_MET"]

    succeeded(subject.run("scaleService", desired=4, min=1))

    subject.ends_with("1.0")


def test_a_plan_lists_the_whole_release_and_changes_nothing(subject):
    subject.stack.cloud.calls.clear()
    plan = succeeded(subject.shift("1.1", flags={"plan": True}))

    assert writes(subject.stack.cloud.calls) == []
    planned = [(each["type"], each["name"]) for each in plan.output["plan"]]
    done = succeeded(subject.shift("1.1")).changes
    assert set(planned) == {(each.type, each.name) for each in done}


def refused(subject, fields=None):
    subject.stack.cloud.calls.clear()
    result = subject.deploy("1.1", **fields or {"shift": SHIFT})
    assert (codes(result.errors), writes(subject.stack.cloud.calls)) == (["CONSTRAINT_NOT_MET"], [])
    return result.errors[0].message


@pytest.mark.parametrize("name", ["unbalanced-ec2", "unbalanced-ecs"])
def test_a_service_with_no_load_balancer_is_refused(inline, name):
    assert "no application load balancer" in refused(Subject(inline, name))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"deploymentConfiguration": {"minimumHealthyPercent": 0, "maximumPercent": 100}}, "never run twice"),
        ({"serviceRegistries": [{"registryArn": "arn:aws:servicediscovery:us-east-1:1:service/srv-1"}]}, "Cloud Map"),
    ],
)
def test_a_service_that_weights_cannot_shift_is_refused(inline, settings, reason):
    subject = Subject(inline, "plain-ecs")
    subject.site.ecs.update_service(cluster="shop", service=subject.name, **settings)
    subject.settle()

    assert reason in (message := refused(subject)) and "without a shift" in message


def test_a_target_group_that_others_serve_too_is_refused(inline):
    subject = Subject(inline, "plain-ecs")
    sides = subject.site.sides
    sides.elbv2.register_targets(TargetGroupArn=sides.blue, Targets=[{"Id": "10.0.9.9"}])

    assert "the others' traffic too" in refused(subject)


@pytest.mark.parametrize("strategy", ["redblack", "highlander", "rollingredblack"])
def test_no_strategy_renames_a_service(inline, strategy):
    assert "has a name of its own" in refused(Subject(inline, "plain-ecs"), {"strategy": strategy})
