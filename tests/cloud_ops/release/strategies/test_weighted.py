"""The strategy weighted. Each test also holds that no request met an empty or unready target group."""

import pytest

from cloud_ops.core.runtime import Interrupted
from providers.aws.elb.weights import SetWeights
from tests.support.delivery import ALARM, Sides, forward, once, shares_written, watching
from tests.support.meanwhile import meanwhile, named
from tests.support.providers import V0, V1, V2, cancel_when, capacity
from tests.support.shop import codes, groups, succeeded, writes
from tests.sweep.interference.outside_changes import make_change


def serving_cluster(provider):
    provider.given({})
    sides = Sides(provider.stack, provider.cloud_provider)
    sides.start = provider.stack.cloud.requests()
    return sides


def requests(provider, sides):
    """Since the cluster began to serve, and until the last change of weights has taken effect."""
    provider.stack.clock.sleep(provider.stack.cloud.delays.weight + 1)
    return provider.stack.cloud.requests() - sides.start


def moving_to(percentage, target_group):
    return lambda step: shares_written([step], target_group) == [percentage]


def test_traffic_moves_by_steps_and_the_target_groups_swap_roles_each_release(provider):
    sides = serving_cluster(provider)

    succeeded(provider.create(image="1.1", **sides.weighted()))
    assert shares_written(provider.stack.steps, sides.green) == [0, 5, 25, 100]
    assert (sides.split(), provider.enabled()) == ((0, 100), [V1])

    # The rules now show the pair, and the request still names blue.
    succeeded(provider.create(image="1.2", strategy="weighted", shift={"percentages": [50], "pause": 0}))
    assert (sides.split(), provider.enabled(), provider.serving()) == ((100, 0), [V2], {V2: 2})
    assert requests(provider, sides).failed == 0


def test_a_release_that_fails_requests_is_caught_at_its_first_step_and_taken_back(provider):
    sides = serving_cluster(provider)
    before = sides.actions()

    stage = sides.weighted(pause="10m", compare_errors=False, watch={"alarms": [sides.add_alarm()]})

    result = provider.create(image="flaky", **stage)

    assert codes(result.errors) == ["WATCH_FAILED"] and not result.left_behind
    assert f"at 5% of the traffic: the alarm {ALARM} is firing" in result.errors[0].message
    assert shares_written(provider.stack.steps, sides.green) == [0, 5, 0, None]
    assert (sides.actions(), provider.sizes(), provider.serving()) == (before, {V0: (2, 2, 4)}, {V0: 2})
    lost = requests(provider, sides)
    assert lost.dropped == 0 and 0 < lost.errors < 500


def test_weight_never_moves_to_targets_that_are_not_ready(provider):
    """Argo Rollouts 2864 and 4433. The request's own idea of health would accept them."""
    sides = serving_cluster(provider)
    lax = {"interestingHealthProviderNames": ["Amazon", "ecs"], "targetHealthyDeployPercentage": 50}

    result = provider.create(image="unhealthy", **sides.weighted(stageTimeoutMs=60_000, **lax))

    assert codes(result.errors) == ["UNHEALTHY"]
    assert shares_written(provider.stack.steps, sides.green) == [0, None]
    assert requests(provider, sides).failed == 0


def test_an_apply_while_the_new_group_starts_is_not_blamed_on_the_version(provider):
    sides = serving_cluster(provider)
    before = sides.actions()
    apply = once(named("AwaitEcsServiceHealthy", "AwaitGroupHealthy"), lambda: sides.act(*before))

    result = provider.stack.run("createServerGroup", provider.deploy(**sides.weighted()), apply)

    assert codes(result.errors) == ["CHANGED_MEANWHILE"] and not result.left_behind
    assert (sides.actions(), provider.sizes(), provider.serving()) == (before, {V0: (2, 2, 4)}, {V0: 2})


def test_the_next_step_waits_for_enough_healthy_capacity(ec2):
    sides = serving_cluster(ec2)

    def sicken_half():
        ec2.stack.cloud.fail_health_checks(*[each["InstanceId"] for each in groups(ec2.stack)[V1]["Instances"][:2]])

    stage = ec2.deploy(capacity=capacity(4, 4, 4), targetHealthyDeployPercentage=25, stageTimeoutMs=60_000)
    result = ec2.stack.run("createServerGroup", stage | sides.weighted([25, 75]), once(watching("25%"), sicken_half))

    assert codes(result.errors) == ["UNHEALTHY"]
    assert shares_written(ec2.stack.steps, sides.green) == [0, 25, 0, None]
    assert requests(ec2, sides).failed == 0


def test_the_old_side_stays_whole_until_sticky_clients_have_left_it(provider):
    """Argo Rollouts 3926 and 4595: requests go on arriving after the weight is 0."""
    sides = serving_cluster(provider)
    stickiness = {"Enabled": True, "DurationSeconds": 600}
    sides.weigh(1, 0, TargetGroupStickinessConfig=stickiness)

    succeeded(provider.create(**sides.weighted([], scaleDown=True)))

    assert sides.actions()[0]["ForwardConfig"]["TargetGroupStickinessConfig"] == stickiness
    assert provider.sizes()[V0][1] == 0
    assert requests(provider, sides).failed == 0


def test_a_cancellation_at_any_write_puts_the_traffic_back_before_the_new_group_goes(provider):
    """Argo Rollouts 4867."""
    sides = serving_cluster(provider)
    cloud, before, stage = provider.stack.cloud, sides.actions(), provider.deploy(**sides.weighted([25], pause=30))
    start = cloud.snapshot()
    succeeded(provider.stack.run("createServerGroup", stage))
    steps = provider.stack.steps

    for number in [at + 1 for at, step in enumerate(steps[:-1]) if isinstance(step, SetWeights)] + [len(steps) - 4]:
        cloud.restore(start)
        sides.start = cloud.requests()
        result = provider.stack.run(
            "createServerGroup", stage, cancel_when(lambda _, number=number: len(provider.stack.steps) == number)
        )
        assert (result.status, result.left_behind) == ("CANCELLED", []), number
        assert (sides.actions(), provider.sizes(), provider.serving()) == (before, {V0: (2, 2, 4)}, {V0: 2})
        assert requests(provider, sides).failed == 0


@pytest.mark.parametrize("change", ["sicken", "detach"])
def test_an_undo_keeps_the_new_group_if_the_old_one_stops_serving_after_the_traffic_went_back(provider, change):
    sides = serving_cluster(provider)
    takes_out = named("DeregisterGroupInstances", "SetEcsDesiredCount")
    outside = meanwhile(provider, lambda step: takes_out(step) and provider.stack.runtime.interruption, (change, V0))

    def before_step(runtime, step):
        cancel_when(watching("25%"))(runtime, step)
        outside["before_step"](runtime, step)

    result = provider.stack.run("createServerGroup", provider.deploy(**sides.weighted()), before_step)
    assert (result.status, sides.split(), provider.sizes()[V1]) == ("CANCELLED", (0, 100), (2, 2, 4))
    assert "TRAFFIC_MOVED" in codes(result.warnings)


def preempted_at_a_quarter(provider, sides):
    def preempt():
        provider.stack.runtime.interruption = Interrupted("another run")

    result = provider.stack.run(
        "createServerGroup", provider.deploy(**sides.weighted()), once(watching("25%"), preempt)
    )
    assert (result.status, sides.split()) == ("CANCELLED", (75, 25))


@pytest.mark.parametrize("strategy", ["weighted", "redblack", "highlander"])
def test_a_newer_release_does_not_remove_a_side_that_has_traffic(ec2, strategy):
    """Argo Rollouts 3617."""
    sides = serving_cluster(ec2)
    preempted_at_a_quarter(ec2, sides)

    result = ec2.create(strategy=strategy)

    assert (codes(result.errors), result.changes) == (["CONSTRAINT_NOT_MET"], [])
    assert "Roll back, or disable one side" in result.errors[0].message


@pytest.mark.parametrize("operation_type", ["rollbackCluster", "disableServerGroup", "destroyServerGroup"])
def test_a_shift_that_was_cut_short_can_be_taken_all_the_way_back(provider, operation_type):
    """PipeCD 5280, where a rollback left 80/20."""
    sides = serving_cluster(provider)
    preempted_at_a_quarter(provider, sides)

    succeeded(provider.on_group(operation_type, V1))

    assert (sides.split(), provider.enabled(), provider.serving()) == ((100, 0), [V0], {V0: 2})
    assert requests(provider, sides).failed == 0


def test_a_shift_does_not_start_from_weights_that_it_did_not_expect(ec2):
    """containers-roadmap 2853, where ECS shifts without looking at the live weights."""
    sides = serving_cluster(ec2)
    sides.weigh(0, 1)

    result = ec2.create(**sides.weighted())

    assert (codes(result.errors), result.changes) == (["CONSTRAINT_NOT_MET"], [])


@pytest.mark.parametrize("moment", ["watch", "write"])
def test_weights_that_terraform_puts_back_stop_the_release(provider, moment):
    """terraform-provider-aws 43905 and aws-cdk 36649."""
    sides = serving_cluster(provider)
    sides.weigh(100, 0)
    condition = watching("5%") if moment == "watch" else moving_to(25, sides.green)

    stage = provider.deploy(**sides.weighted())
    result = provider.stack.run("createServerGroup", stage, once(condition, lambda: sides.weigh(1, 0)))

    assert codes(result.errors) == ["CHANGED_MEANWHILE"] and "Terraform" in result.errors[0].message
    assert (sides.split(), provider.sizes(), result.left_behind) == ((100, 0), {V0: (2, 2, 4)}, [])
    assert requests(provider, sides).failed == 0


@pytest.mark.parametrize("moment", ["before any weight", "at a step"])
def test_the_new_group_stays_if_someone_sends_it_all_the_traffic(ec2, moment):
    sides = serving_cluster(ec2)
    condition = watching("5%") if moment == "at a step" else moving_to(5, sides.green)

    result = ec2.stack.run(
        "createServerGroup", ec2.deploy(**sides.weighted()), once(condition, lambda: sides.weigh(0, 1))
    )

    assert codes(result.errors) == ["CHANGED_MEANWHILE"] and result.left_behind
    assert (sides.split(), ec2.enabled()) == ((0, 100), [V0, V1])
    assert requests(ec2, sides).failed == 0


def test_traffic_does_not_go_back_to_a_group_that_was_detached_meanwhile(provider):
    sides = serving_cluster(provider)

    def detach_and_cancel(runtime, step):
        if runtime.interruption is None and sides.split() == (0, 100):
            assert make_change(provider.stack.cloud, "detach", V0)
            runtime.interruption = Interrupted()

    result = provider.stack.run("createServerGroup", provider.deploy(**sides.weighted([])), detach_and_cancel)

    assert (codes(result.errors), sides.split()) == (["CANCELLED", "UNDO_FAILED"], (0, 100))
    assert V1 in provider.enabled()


def test_the_old_group_stays_in_service_if_the_weights_go_back_to_it_at_the_last_moment(ec2):
    sides = serving_cluster(ec2)

    def reset_after_the_watch(runtime, step):
        if runtime.steps and "beside" in runtime.steps[-1].summary():
            sides.weigh(1, 0)

    result = ec2.stack.run("createServerGroup", ec2.deploy(**sides.weighted([])), reset_after_the_watch)

    assert codes(result.errors) == ["CHANGED_MEANWHILE"]
    assert not any("Deregister" in type(step).__name__ and step.group == V0 for step in ec2.stack.steps)
    assert (ec2.sizes(), requests(ec2, sides).failed) == ({V0: (2, 2, 4)}, 0)


def test_a_rule_that_appears_meanwhile_keeps_the_old_group_in_service(ec2):
    sides = serving_cluster(ec2)
    add_rule = once(watching("100%"), lambda: sides.add_rule(7, forward({sides.blue: 1})))

    result = ec2.stack.run("createServerGroup", ec2.deploy(**sides.weighted([])), add_rule)

    assert codes(result.errors) == ["CHANGED_MEANWHILE"] and "priority 7 now sends" in result.errors[0].message
    assert (sides.split(), ec2.serving(), requests(ec2, sides).failed) == ((100, 0), {V0: 2}, 0)


def test_every_rule_moves_and_keeps_its_other_actions_and_another_service_is_untouched(ec2):
    sides = serving_cluster(ec2)
    issuer = dict.fromkeys(("Issuer", "AuthorizationEndpoint", "TokenEndpoint"), "https://id.example.com")
    config = issuer | {"UserInfoEndpoint": "https://id.example.com", "ClientId": "shop", "ClientSecret": "hunter2"}
    sign_in = {"Type": "authenticate-oidc", "Order": 1, "AuthenticateOidcConfig": config}
    sides.add_rule(10, sign_in, {"Type": "forward", "Order": 2, "TargetGroupArn": sides.blue})
    theirs = sides.target_group("theirs-a"), sides.target_group("theirs-b")
    sides.add_rule(20, forward(dict(zip(theirs, (95, 5), strict=True))))
    [*_, their_rule] = [
        rule["RuleArn"]
        for rule in sides.elbv2.describe_rules(ListenerArn=sides.listener)["Rules"]
        if not rule["IsDefault"]
    ]
    their_next_step = forward(dict(zip(theirs, (75, 25), strict=True)))
    authentication = sides.actions(10)[0]["AuthenticateOidcConfig"]

    def they_shift():
        sides.elbv2.modify_rule(RuleArn=their_rule, Actions=[their_next_step])

    stage = ec2.deploy(**sides.weighted([50]))
    succeeded(ec2.stack.run("createServerGroup", stage, once(moving_to(100, sides.green), they_shift)))

    assert sides.split() == sides.split(10) == (0, 100)
    assert [(action["Type"], action["Order"]) for action in sides.actions(10)] == [
        ("authenticate-oidc", 1),
        ("forward", 2),
    ]
    assert authentication.items() <= sides.actions(10)[0]["AuthenticateOidcConfig"].items()
    assert sides.actions(20)[0]["ForwardConfig"]["TargetGroups"] == their_next_step["ForwardConfig"]["TargetGroups"]


def test_traffic_stays_with_the_new_group_if_the_old_one_has_died(ec2):
    sides = serving_cluster(ec2)

    def old_dies_and_the_alarm_fires():
        ec2.stack.cloud.fail_health_checks(*[each["InstanceId"] for each in groups(ec2.stack)[V0]["Instances"]])
        ec2.stack.cloud.hold_alarm(ALARM)

    stage = ec2.deploy(**sides.weighted([], watch={"alarms": [sides.add_alarm()]}))
    result = ec2.stack.run("createServerGroup", stage, once(watching("100%"), old_dies_and_the_alarm_fires))

    assert codes(result.errors) == ["WATCH_FAILED", "UNDO_FAILED"] and result.left_behind
    assert sides.split() == (0, 100) and V1 in ec2.enabled()


def test_scaling_on_requests_follows_the_group_to_its_new_target_group(ec2):
    sides = serving_cluster(ec2)
    autoscaling = ec2.stack.aws("autoscaling")

    def label(target_group):
        return f"{sides.balancer.partition(':loadbalancer/')[2]}/{target_group.rpartition(':')[2]}"

    metric = {"PredefinedMetricType": "ALBRequestCountPerTarget", "ResourceLabel": label(sides.blue)}
    autoscaling.put_scaling_policy(
        AutoScalingGroupName=V0,
        PolicyName="requests",
        PolicyType="TargetTrackingScaling",
        TargetTrackingConfiguration={"PredefinedMetricSpecification": metric, "TargetValue": 100_000},
    )

    succeeded(ec2.create(**sides.weighted([])))

    [policy] = autoscaling.describe_policies(AutoScalingGroupName=V1)["ScalingPolicies"]
    assert policy["TargetTrackingConfiguration"]["PredefinedMetricSpecification"]["ResourceLabel"] == label(sides.green)


def test_a_first_release_joins_the_live_side(ec2):
    sides = Sides(ec2.stack)

    result = succeeded(ec2.create(**sides.weighted()))

    assert (codes(result.warnings), sides.split(), ec2.serving()) == (["NOT_SHIFTED"], (100, 0), {V0: 2})


def occupy_green(ec2, sides):
    sides.elbv2.register_targets(
        TargetGroupArn=sides.green, Targets=[{"Id": groups(ec2.stack)[V0]["Instances"][0]["InstanceId"]}]
    )


def with_pair(*names):
    return {"shift": {"targetGroups": list(names)}}


@pytest.mark.parametrize(
    ("arrange", "words"),
    [
        (lambda ec2, sides: {"shift": {}}, "Give shift.targetGroups"),
        (lambda ec2, sides: with_pair("shop-main", "shop-gren"), "no target group 'shop-gren'"),
        (lambda ec2, sides: with_pair("shop-main-green", "shop-ecs"), "exactly one of"),
        (lambda ec2, sides: with_pair("shop-main", sides.target_group("ips", TargetType="ip")), "takes ip targets"),
        (occupy_green, "has 1 targets already"),
        (lambda ec2, sides: sides.weigh(9, 1), "needs shop-main to have all of it"),
        (
            lambda ec2, sides: sides.weigh(
                1, 0, TargetGroupStickinessConfig={"Enabled": True, "DurationSeconds": 86400}
            ),
            "keeps each client on its target group for 1d",
        ),
        (lambda ec2, sides: {"capacity": capacity(0, 0, 0)}, "disabled or empty"),
        (lambda ec2, sides: {"strategy": "redblack"}, "shift needs the strategy weighted"),
        (lambda ec2, sides: {"shift": {"percentages": [25, 5]}}, "should rise"),
        (lambda ec2, sides: {"shift": {"percent": [5]}}, "has no key 'percent'"),
    ],
)
def test_what_cannot_be_shifted_is_refused_before_any_write(ec2, arrange, words):
    sides = serving_cluster(ec2)
    ec2.stack.cloud.calls.clear()

    result = ec2.create(**sides.weighted() | (arrange(ec2, sides) or {}))

    assert words in " ".join(error.message for error in result.errors)
    assert writes(ec2.stack.cloud.calls) == []
