"""Services that declare ECS's own blue/green, canary or linear strategy."""

from dataclasses import replace
from itertools import chain, repeat

import pytest

from cloud_ops.core.runtime import Interrupted
from orchestrator.client.calls import runs
from providers.attempts import Attempt
from providers.aws.ecs.health import ReadEcsTaskHealth
from providers.aws.ecs.services import FindEcsServices
from providers.aws.ecs.stages import AwaitEcsNextStage, ContinueEcsDeployment
from providers.routes import metric_dimensions
from providers.steps import Location
from providers.watch.ecs_stages import WatchEcsStage
from runner.holds import Continue
from tests.support.blue_green import BLUE_GREEN, CANARY, LINEAR, BlueGreenService, pausing
from tests.support.cli import eventually
from tests.support.delivery import ALARM, forward, once
from tests.support.inline import InlineRuntime, continues_at_once
from tests.support.runs import start, status, wait
from tests.support.shop import codes, succeeded

OLD, NEW = ["1.0"] * 2, ["1.1"] * 2
HERE = Location(account="local", region="us-east-1")
BEFORE_STEPS = "PRE_PRODUCTION_TRAFFIC_SHIFT"


class RarePolls(InlineRuntime):
    def pauses(self):
        return chain((4, 4, 10, 30), repeat(100))


def made(inline, configuration=CANARY, **fields):
    inline.runtime_class = RarePolls
    service = BlueGreenService(inline, configuration, **fields)
    inline.clock.sleep(700)
    return service


def at(stage, title=""):
    def condition(step):
        following = isinstance(step, WatchEcsStage | AwaitEcsNextStage) and step.stage
        return following and step.stage.name == stage and (not title or title in step.summary())

    return condition


AT_5, BAKING = at("PRODUCTION_TRAFFIC_SHIFT", "at 5%"), at("BAKE_TIME")


def interrupting(inline, condition, preempted_by=None):
    return once(condition, lambda: setattr(inline.runtime, "interruption", Interrupted(preempted_by)))


def failure(result):
    assert result.status == "FAILED"
    return [each.code for each in result.errors]


def tasks(service):
    return sorted(service.running().values())


@pytest.mark.parametrize("configuration", [BLUE_GREEN, CANARY, LINEAR], ids=lambda each: each["strategy"])
def test_it_deploys_scales_and_goes_back_whichever_target_group_is_live(inline, configuration):
    service, calls = made(inline, configuration), []
    inline.cloud.watchers.append(lambda call: calls.append(call.action))

    result = succeeded(inline.run("deployService", service.deploy("1.1", stageTimeoutMs=300_000)))
    assert (result.warnings, service.sides.split(), service.serving(), tasks(service)) == ([], (0, 100), NEW, NEW)
    succeeded(inline.run("scaleService", service.stage(desired=3)))
    assert service.serving() == ["1.1"] * 3
    began = inline.clock.now()
    succeeded(inline.run("rollbackService", service.stage()))

    assert (inline.clock.now() - began).total_seconds() < 360
    assert (service.sides.split(), service.serving()) == ((100, 0), ["1.0"] * 3)
    assert service.described()["deploymentConfiguration"] == configuration
    versions = succeeded(inline.run("listVersions", service.stage())).output["versions"]
    assert sorted(each["status"] for each in versions) == ["rolledBack", "serving"]
    assert not [each for each in calls if each.startswith("elasticloadbalancing:Modify")]
    assert inline.cloud.requests().failed == 0


@pytest.mark.parametrize("swapped", [False, True])
def test_a_version_that_fails_requests_is_taken_back_at_the_canary(inline, swapped):
    service = made(inline)
    if swapped:
        service.update(forceNewDeployment=True)
        inline.clock.sleep(1800)
    before = service.sides.split()

    result = inline.run("deployService", service.deploy("flaky"))

    assert (failure(result), result.left_behind) == (["WATCH_FAILED"], [])
    assert "at 5% of the traffic" in result.errors[0].message
    assert (service.statuses()[-1], service.sides.split(), tasks(service)) == ("ROLLBACK_SUCCESSFUL", before, OLD)
    assert failure(inline.run("deployService", service.deploy("flaky"))) == ["KNOWN_BAD"]


def test_a_restart_goes_by_the_strategy_too(inline):
    service = made(inline, BLUE_GREEN)
    before = service.running()

    succeeded(inline.run("restartService", service.stage()))

    assert (service.sides.split(), service.serving()) == ((0, 100), OLD)
    assert before.keys().isdisjoint(service.running())


def test_the_side_with_the_traffic_is_the_one_that_serves_at_every_stage(inline):
    service = made(inline)
    service.another_tool_deploys("1.1")
    aws = inline.cloud.sessions(inline.settings.accounts, inline.settings.timing, in_process=True).open(HERE, Attempt())

    for share, revision in ((5, "1"), (100, "2"), (100, "2"), (100, "2")):
        inline.clock.sleep(450)
        with inline.cloud.observed():
            [group] = FindEcsServices(at=HERE, group=service.name).run(aws)
            health = ReadEcsTaskHealth(at=HERE, groups=[group]).run(aws)[service.name]
        revisions = {each.launched_from[-1] for each in group.instances if each.id in health.serving}
        assert (service.sides.split()[1], len(health.serving), revisions) == (share, 2, {revision})


def test_the_comparison_of_errors_can_be_turned_off(inline):
    service = made(inline, BLUE_GREEN)

    succeeded(inline.run("deployService", service.deploy("flaky", shift={"compareErrors": False})))

    assert service.serving() == ["flaky"] * 2


def test_with_no_load_balancer_the_canary_is_still_watched(inline):
    service = made(inline)
    service.update(loadBalancers=[])
    watch = {"alarms": [service.sides.add_alarm()]}

    fire = once(AT_5, lambda: inline.cloud.hold_alarm(ALARM))
    assert failure(inline.run("deployService", service.deploy("2", watch=watch), fire)) == ["WATCH_FAILED"]
    result = succeeded(inline.run("deployService", service.deploy("1.1")))

    assert (service.statuses(), tasks(service)) == (["ROLLBACK_SUCCESSFUL", "SUCCESSFUL"], NEW)
    assert [each.code for each in result.warnings] == ["ERRORS_NOT_COMPARED"]


def test_at_size_0_it_says_that_nothing_was_verified(inline):
    service = made(inline, BLUE_GREEN, size=0)

    result = succeeded(inline.run("deployService", service.deploy("1.1")))
    succeeded(inline.run("scaleService", service.stage(desired=2)))

    assert ("NOT_VERIFIED" in [each.code for each in result.warnings], service.serving()) == (True, NEW)


def test_tasks_that_cannot_start_end_the_deploy_without_a_circuit_breaker(inline):
    service = made(inline)

    result = inline.run("deployService", service.deploy("unlaunchable"))

    assert (failure(result), service.statuses(), tasks(service)) == (["LAUNCH_FAILED"], ["ROLLBACK_SUCCESSFUL"], OLD)


def test_tasks_that_are_not_healthy_in_time_are_called_unhealthy(inline):
    service = made(inline)

    result = inline.run("deployService", service.deploy("unhealthy", stageTimeoutMs=60_000))

    assert (failure(result), service.statuses(), tasks(service)) == (["UNHEALTHY"], ["ROLLBACK_SUCCESSFUL"], OLD)


def test_a_rollback_by_ecs_is_a_failure_with_its_reason(inline):
    service = made(inline, CANARY | {"alarms": {"alarmNames": [ALARM], "enable": True, "rollback": True}})
    service.sides.add_alarm()

    result = inline.run("deployService", service.deploy("1.1"), once(BAKING, lambda: inline.cloud.hold_alarm(ALARM)))

    assert (failure(result), service.serving(), tasks(service)) == (["WATCH_FAILED"], OLD, OLD)
    assert "alarm detected" in result.errors[0].message


@pytest.mark.parametrize(
    ("moment", "statuses"),
    [
        (at("SCALE_UP"), ["ROLLBACK_SUCCESSFUL"]),
        (BAKING, ["ROLLBACK_SUCCESSFUL"]),
        (at("CLEAN_UP"), ["SUCCESSFUL", "SUCCESSFUL"]),
    ],
)
def test_a_cancelled_deploy_ends_on_the_former_version_even_if_ecs_finishes(inline, moment, statuses):
    service = made(inline)
    inline.cloud.delays = type(inline.cloud.delays)(**vars(inline.cloud.delays) | {"boot": 30, "drain": 100})

    result = inline.run("deployService", service.deploy("1.1"), interrupting(inline, moment))

    assert (result.status, result.left_behind, service.statuses()) == ("CANCELLED", [], statuses)
    assert (service.serving(), tasks(service), inline.cloud.requests().failed) == (OLD, OLD, 0)
    assert service.described()["deploymentConfiguration"] == CANARY


def alarm_on(service, target_group):
    dimensions = metric_dimensions(target_group, service.sides.balancer)
    service.sides.cloudwatch.put_metric_alarm(
        AlarmName=(name := target_group.split("/")[1]),
        Namespace="AWS/ApplicationELB",
        MetricName="RequestCount",
        Dimensions=[{"Name": key, "Value": value} for key, value in dimensions.items()],
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=1e9,
        ComparisonOperator="GreaterThanThreshold",
    )
    return name


def test_only_the_alarms_that_see_the_new_side_count_and_there_must_be_one(inline):
    service = made(inline)
    old, new = alarm_on(service, service.sides.blue), alarm_on(service, service.sides.green)

    def deploy(version, alarms, firing):
        fire = once(AT_5, lambda: inline.cloud.hold_alarm(firing))
        return inline.run("deployService", service.deploy(version, watch={"alarms": alarms}), fire)

    assert (failure(deploy("1.1", [old], old)), service.statuses()) == (["CONSTRAINT_NOT_MET"], [])
    assert (failure(deploy("2", [old, new], new)), service.serving()) == (["WATCH_FAILED"], OLD)
    inline.cloud.hold_alarm(new, "OK")
    succeeded(deploy("1.1", [old, new], old))
    assert service.serving() == NEW


def test_a_check_that_names_the_old_side_is_held_to_the_new_one(inline):
    service = made(inline)
    dimensions = metric_dimensions(service.sides.blue, service.sides.balancer)
    metric = {"namespace": "AWS/ApplicationELB", "metricName": "RequestCount", "statistic": "Sum"}
    check = {"name": "load", "cloudwatch": metric | {"dimensions": dimensions}, "min": 1000}

    result = succeeded(inline.run("deployService", service.deploy("1.1", watch={"checks": [check]})))

    values = [value for _, value in result.output["regions"][0]["watch"]["checks"][0]["points"]]
    assert (service.serving(), 300 in values, max(values)) == (NEW, True, 6000)


def test_a_watch_that_outlasts_the_bake_goes_back_by_a_new_deployment(inline):
    service = made(inline, BLUE_GREEN)
    watch = {"alarms": [service.sides.add_alarm()], "duration": "30m"}
    later = once(lambda step: type(step).__name__ == "WatchEcsService", lambda: inline.cloud.hold_alarm(ALARM))

    result = inline.run("deployService", service.deploy("1.1", watch=watch), later)

    assert (failure(result), service.statuses(), service.serving()) == (["WATCH_FAILED"], ["SUCCESSFUL"] * 2, OLD)


def test_a_first_deployment_that_has_not_finished_is_replaced(inline):
    service = BlueGreenService(inline, BLUE_GREEN | {"bakeTimeInMinutes": 20})
    inline.settle()

    succeeded(inline.run("deployService", service.deploy("1.1")))

    assert service.serving() == NEW


def test_a_newer_deployment_by_another_tool_is_left_alone(inline):
    service = made(inline)

    result = inline.run("deployService", service.deploy("1.1"), once(AT_5, lambda: service.another_tool_deploys("2")))

    assert (failure(result), service.statuses()) == (["CHANGED_MEANWHILE"], ["STOPPED", "IN_PROGRESS"])
    assert result.left_behind


@pytest.mark.parametrize(
    ("moment", "weights"),
    [(at("SCALE_UP"), (0, 1)), (AT_5, (1, 0)), (AT_5, (0, 1)), (BAKING, (1, 0)), (at("CLEAN_UP"), (1, 0))],
)
def test_an_apply_that_resets_the_weights_fails_the_deploy_and_service_is_restored(inline, moment, weights):
    service = made(inline)
    inline.cloud.delays = type(inline.cloud.delays)(**vars(inline.cloud.delays) | {"boot": 30, "drain": 100})

    result = inline.run("deployService", service.deploy("1.1"), once(moment, lambda: service.sides.weigh(*weights)))

    assert (failure(result), service.serving(), tasks(service)) == (["CHANGED_MEANWHILE"], OLD, OLD)


def test_each_pause_hook_waits_for_a_person_but_not_in_a_rollback(inline):
    service, seen = made(inline, pausing(CANARY, "PRE_SCALE_UP", BEFORE_STEPS)), []

    def person(holds, now):
        seen.extend(service.sides.split() for _ in holds.held)
        continues_at_once(holds, now)

    inline.person = person
    succeeded(inline.run("deployService", service.deploy("1.1")))
    assert (seen, service.serving()) == ([(100, 0), (100, 0), (95, 5)], NEW)

    inline.person = None
    succeeded(inline.run("rollbackService", service.stage()))
    assert service.serving() == OLD


@pytest.mark.parametrize(("action", "ending", "serving"), [("ROLLBACK", "FAILED", OLD), ("CONTINUE", "SUCCEEDED", NEW)])
def test_a_pause_that_nobody_answers_ends_as_the_hook_says(inline, action, ending, serving):
    service = made(inline, pausing(BLUE_GREEN, BEFORE_STEPS, timeoutInMinutes=45, action=action))

    result = inline.run("deployService", service.deploy("1.1"))

    assert (result.status, service.serving()) == (ending, serving)
    assert not [step for step in inline.steps if isinstance(step, ContinueEcsDeployment)]


def test_a_rollback_stops_a_deployment_that_is_still_baking(inline):
    service = made(inline)
    inline.run("deployService", service.deploy("1.1"), interrupting(inline, BAKING, "another run"))

    succeeded(inline.run("rollbackService", service.stage()))

    assert (service.statuses(), service.serving(), tasks(service)) == (["ROLLBACK_SUCCESSFUL"], OLD, OLD)


def test_a_rollback_and_a_deploy_both_take_back_what_another_tool_has_not_finished(inline):
    service = made(inline)
    service.another_tool_deploys("2")
    inline.clock.sleep(800)
    succeeded(inline.run("rollbackService", service.stage()))
    assert (service.statuses(), service.serving()) == (["ROLLBACK_SUCCESSFUL"], OLD)

    service.another_tool_deploys("3")
    inline.clock.sleep(800)
    result = succeeded(inline.run("deployService", service.deploy("1.1")))

    assert "DEPLOY_STOPPED" in [each.code for each in result.warnings]
    assert (service.statuses()[1:], service.serving()) == (["ROLLBACK_SUCCESSFUL", "SUCCESSFUL"], NEW)


@pytest.mark.parametrize(
    ("advanced", "change", "fields", "words"),
    [
        ({}, None, {"shift": {"percentages": [5]}}, "Leave out --shift"),
        ({}, None, {"strategy": "redblack"}, "Leave out --strategy"),
        ({"roleArn": "arn:aws:iam::123456789012:role/shop"}, None, {}, "does not trust ecs.amazonaws.com"),
        ({"roleArn": "arn:aws:iam::123456789012:role/gone"}, None, {}, "does not exist"),
        ({"productionListenerRule": ""}, None, {}, "lacks productionListenerRule"),
        ({}, lambda sides: sides.weigh(1, 1), {}, "must send everything to one of the two"),
        ({}, lambda sides: sides.weigh(0, 1), {}, "Put the weights back"),
        ({}, lambda sides: sides.act(forward({sides.blue: 1})), {}, "must name shop-ecs-green too"),
        ({}, lambda sides: sides.add_rule(7, forward({sides.blue: 1})), {}, "priority 7 sends to its tasks too"),
    ],
)
def test_what_cannot_work_is_refused_before_any_write(inline, advanced, change, fields, words):
    service = made(inline, **advanced)
    if change:
        change(service.sides)

    result = inline.run("deployService", service.deploy("1.1", **fields))

    assert (result.status, result.changes, service.statuses()) == ("FAILED", [], [])
    assert words in result.errors[0].message


def test_under_temporal_continue_answers_a_hook_and_a_rollback_stops_the_deploy_at_the_next(local_stack):
    stack = local_stack
    canary = {"strategy": "CANARY", "canaryConfiguration": {"canaryPercent": 5, "canaryBakeTimeInMinutes": 0}}
    service = BlueGreenService(stack, pausing(canary, BEFORE_STEPS))
    eventually(lambda: service.described()["deployments"][0]["rolloutState"] == "COMPLETED")
    id = start(stack, "deployService", service.deploy("1.1"))

    def held_at(share):
        now = status(stack, id)
        assert now.result is None, now.result
        return now.progress and [each for each in now.progress.holds if f"at {share}%" in each.title]

    eventually(lambda: held_at(0))
    stack.call(runs.continue_run.perform(stack._temporal, Continue(id=id, actor="ana")))
    eventually(lambda: held_at(5))
    assert service.sides.split() == (95, 5)
    succeeded(stack.run("rollbackService", service.stage()))

    assert (wait(stack, id).status, service.statuses()) == ("CANCELLED", ["ROLLBACK_SUCCESSFUL"])
    assert (service.serving(), tasks(service)) == (OLD, OLD)


def test_errors_are_judged_though_the_old_side_is_idle_for_all_of_a_short_watch(inline):
    quick = inline.settings.timing.model_copy(update={"weight_delay_seconds": 1, "metric_delay_seconds": 0})
    inline.settings = inline.settings.model_copy(update={"timing": quick})
    service = BlueGreenService(inline, {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 0})
    inline.clock.sleep(120)
    inline.cloud.delays = replace(inline.cloud.delays, weight=0)

    result = inline.run("deployService", service.deploy("flaky", watch={"duration": "15s"}))

    assert (codes(result.errors), service.serving()) == (["WATCH_FAILED"], ["1.0"] * 2)
