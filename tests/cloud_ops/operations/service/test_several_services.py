"""Several services ship as one operation, and go back as one."""

import pytest

from cloud_ops.core.earlier_run import EarlierRun
from providers.steps import WriteStep
from tests.support.definitions import serving_definition, variables_in
from tests.support.delivery import Sides, once, watching
from tests.support.releases import NIGHTLY, SEARCH, WEB, WORKER, release, running, statuses
from tests.support.services import EAST, NUMBERED_EC2, OTHER, PLAIN_EC2, started_tasks
from tests.support.shop import codes, succeeded
from tests.support.subjects import stopping_at

MIGRATE = {"service": "shop-web", "command": ["./migrate"]}


def deploy(inline, version, *services, before_step=lambda runtime, step: None, earlier=None, **fields):
    stage = release(*services, **{"image": WEB.image(version)} | fields)
    return inline.run("deployService", stage, before_step, earlier=earlier)


def rollback(inline, *services, stopped=False, **fields):
    return inline.run("rollbackService", release(*services, **fields), stopped=stopped)


def updating(service, region=EAST):
    return lambda step: (
        type(step).__name__.startswith("Register") and service.name in step.summary() and step.at.region == region
    )


def order_of_changes(inline):
    changes = [step.change() for step in inline.steps if isinstance(step, WriteStep)]
    return list(dict.fromkeys(each.name for each in changes if each.type == "serverGroup"))


def writes(inline):
    return [each.action for each in inline.cloud.calls if each.write and not each.action.startswith("ssm:")]


@pytest.fixture
def shop(inline, made):
    made(WORKER), made(WEB)
    return inline


def test_they_ship_in_order_and_go_back_in_reverse_once(shop):
    succeeded(deploy(shop, "2"))
    result = succeeded(deploy(shop, "3"))
    assert (running(shop), statuses(result)) == (["3", "3"], [["deployed"], ["deployed"]])
    assert order_of_changes(shop) == [WORKER.name, WEB.name]
    assert result.output["undoCommand"] == "cloudops rollback shop-worker shop-web --account local --region us-east-1"

    succeeded(rollback(shop))
    assert order_of_changes(shop) == [WEB.name, WORKER.name]
    assert (codes(rollback(shop).errors), running(shop)) == (["ALREADY_ROLLED_BACK"], ["2", "2"])

    succeeded(rollback(shop, further=True))
    assert running(shop) == ["1.0", "1.0"]


def test_when_web_fails_its_watch_the_worker_goes_back_too(shop, made):
    made(NIGHTLY)
    succeeded(deploy(shop, "2", WORKER, WEB, NIGHTLY))
    web = {"service": WEB.name, "watch": {"duration": "15m", "alarms": [Sides(shop, "ecs").add_alarm()]}}

    result = deploy(shop, "3-flaky", WORKER, web, NIGHTLY)

    assert (codes(result.errors), result.left_behind) == (["WATCH_FAILED"], [])
    assert statuses(result) == [["failed"], ["failed"], ["notStarted"]]
    assert codes(rollback(shop, WORKER, WEB, NIGHTLY).errors) == ["ALREADY_ROLLED_BACK"]
    assert running(shop, WORKER, WEB, NIGHTLY) == ["2", "2", "2"]


def test_a_shift_that_has_passed_is_undone_when_a_later_service_fails(shop):
    before = shop.cloud.requests()
    web = {"service": WEB.name, "shift": {"percentages": [25], "pause": "1m"}}
    worker = {"service": WORKER.name, "image": WORKER.image("2-crashing")}

    result = deploy(shop, "2", web, worker)

    assert (result.status, result.left_behind, running(shop)) == ("FAILED", [], ["1.0", "1.0"])
    assert (list(WEB.groups(shop)), round((shop.cloud.requests() - before).dropped)) == ([WEB.name], 0)


def test_no_old_group_goes_until_the_last_service_has_passed(inline, made):
    made(NUMBERED_EC2), made(WORKER)
    first = {"service": NUMBERED_EC2.name, "image": "shop-1.1", "strategy": "highlander"}

    result = deploy(inline, "2-crashing", first, WORKER)

    assert (result.status, result.left_behind) == ("FAILED", [])
    assert (list(NUMBERED_EC2.groups(inline)), NUMBERED_EC2.serving(inline)) == ([NUMBERED_EC2.group], ["1.0", "1.0"])


def test_an_earlier_service_that_has_since_been_changed_fails_the_release(shop):
    def put_back():
        shop.aws("ecs").update_service(cluster="shop", service=WORKER.name, taskDefinition=f"{WORKER.name}-family:1")

    web = {"service": WEB.name, "watch": {"duration": "5m"}}
    result = deploy(shop, "2", WORKER, web, before_step=once(watching(), put_back))

    assert (result.status, running(shop)) == ("FAILED", ["1.0", "1.0"])


@pytest.mark.parametrize(
    ("last", "fields", "code"),
    [
        ({"service": WEB.name, "watch": {"alarms": ["no-such-alarm"]}}, {}, None),
        (WEB, {"image": [WEB.image("2"), "registry.example.com/other:2"]}, "INVALID_INPUT"),
        ("shop-webb", {}, "NOT_FOUND"),
        ({"service": WEB.name, "strategy": "redblack", "shift": {"percentages": [5]}}, {}, "INVALID_INPUT"),
        ({"service": WEB.name, "wacth": {}}, {}, "INVALID_INPUT"),
        (WORKER, {}, "INVALID_INPUT"),
        (WEB, {"before": [{"command": ["./migrate"]}]}, "INVALID_INPUT"),
        (WEB, {"service": WEB.name}, "INVALID_INPUT"),
    ],
)
def test_whatever_is_refused_is_refused_before_any_write(shop, last, fields, code):
    result = deploy(shop, "2", WORKER, last, **{"before": [MIGRATE | {"service": WORKER.name}]} | fields)

    assert result.status == "FAILED" and code in (None, *codes(result.errors))
    assert (writes(shop), started_tasks()) == ([], [])


def test_a_service_that_gets_nothing_is_left_alone_by_the_release_and_by_its_rollback(shop, made):
    made(SEARCH)
    succeeded(deploy(shop, "2", SEARCH, WEB, image=[WEB.image("2"), SEARCH.image("7")]))

    result = succeeded(deploy(shop, "3", SEARCH, WEB))
    assert (statuses(result), "LEFT_ALONE" in codes(result.warnings)) == ([["unchanged"], ["deployed"]], True)

    assert statuses(succeeded(rollback(shop, SEARCH, WEB))) == [["unchanged"], ["rolledBack"]]
    assert codes(rollback(shop, SEARCH, WEB).errors) == ["ALREADY_ROLLED_BACK"]
    assert running(shop, SEARCH, WEB) == ["7", "2"]


def test_deploying_the_same_tag_again_is_no_change_to_take_back(shop):
    succeeded(deploy(shop, "2"))
    succeeded(deploy(shop, "3", {"service": WORKER.name, "image": WORKER.image("2")}, WEB))
    succeeded(deploy(shop, "3", {"service": WORKER.name, "image": WORKER.image("2")}, WEB))

    succeeded(rollback(shop))

    assert running(shop) == ["2", "2"]


def test_a_service_that_someone_has_rolled_back_stays_there(shop):
    succeeded(deploy(shop, "2")), succeeded(deploy(shop, "3"))
    succeeded(shop.run("rollbackService", WEB.stage()))

    assert statuses(succeeded(rollback(shop))) == [["rolledBack"], ["unchanged"]]
    assert running(shop) == ["2", "2"]


def test_a_fix_on_top_of_the_release_has_to_go_first(shop):
    assert codes(rollback(shop).errors) == ["NOT_FOUND"]
    succeeded(deploy(shop, "2")), succeeded(shop.run("deployService", WEB.deploy("2-fix")))

    [error] = rollback(shop).errors
    assert (error.code, running(shop)) == ("AMBIGUOUS", ["2", "2-fix"])
    assert "`cloudops rollback shop-web --account local --region us-east-1`" in error.message

    succeeded(shop.run("rollbackService", WEB.stage())), succeeded(rollback(shop))
    assert running(shop) == ["1.0", "1.0"]


@pytest.mark.parametrize("preempt", [False, True])
def test_a_rollback_that_stops_the_release_ends_on_the_one_before(shop, preempt):
    succeeded(deploy(shop, "2"))
    assert deploy(shop, "3", before_step=stopping_at(updating(WEB), preempt)).status == "CANCELLED"

    succeeded(rollback(shop, stopped=True))

    assert (codes(rollback(shop).errors), running(shop)) == (["ALREADY_ROLLED_BACK"], ["2", "2"])


def test_one_that_cannot_go_back_holds_up_no_other_and_a_repeat_finishes_it(shop):
    succeeded(deploy(shop, "2")), succeeded(deploy(shop, "3"))
    shop.faults.refuse("ecs:UpdateService", times=1)

    halfway = rollback(shop)

    assert (halfway.status, running(shop)) == ("FAILED", ["2", "3"])
    assert [each.name for each in halfway.left_behind] == [WEB.name]

    succeeded(rollback(shop))
    assert running(shop) == ["2", "2"]


def test_a_migration_runs_once_or_in_each_region_and_a_retry_repeats_none(inline, made):
    made(WORKER, EAST, OTHER), made(WEB, EAST, OTHER), made(NIGHTLY, OTHER)
    services = WORKER, WEB, {"service": NIGHTLY.name, "regions": [OTHER]}
    fields = {"regions": [EAST, OTHER], "before": [MIGRATE | {"eachRegion": True}, MIGRATE | {"command": ["./seed"]}]}

    def commands(region):
        return [each.request["overrides"]["containerOverrides"][0]["command"][0] for each in started_tasks(region)]

    first = deploy(inline, "2", *services, before_step=stopping_at(updating(WORKER, OTHER), False), **fields)
    # A region that has committed stays.
    assert (running(inline), running(inline, region=OTHER)) == (["2", "2"], ["1.0", "1.0"])
    earlier = EarlierRun(output=first.output, left_behind=first.left_behind)
    succeeded(deploy(inline, "2", *services, earlier=earlier, **fields))

    assert (commands(EAST), commands(OTHER)) == (["./migrate", "./seed"], ["./migrate"])
    assert running(inline, WORKER, WEB, NIGHTLY, region=OTHER) == ["2", "2", "2"]
    succeeded(rollback(inline, WORKER, WEB, NIGHTLY))
    assert running(inline) + running(inline, WORKER, WEB, NIGHTLY, region=OTHER) == ["1.0"] * 5


def test_an_ami_goes_to_the_groups_that_run_one(inline, made):
    made(PLAIN_EC2), made(WORKER)

    succeeded(deploy(inline, "2", PLAIN_EC2, WORKER, image=["shop-1.1", WORKER.image("2")]))

    assert running(inline, PLAIN_EC2, WORKER) == ["1.1 1.1", "2"]


def test_services_and_a_schedule_that_share_a_family_each_get_their_own_settings(inline, made):
    made(WEB), made(NIGHTLY, family=f"{WEB.name}-family", follows=True), made(WORKER)
    inline.aws("ecs").update_service(cluster="shop", service=WORKER.name, taskDefinition=f"{WEB.name}-family")
    inline.settle()
    shop = [{"service": each.name, "setEnv": {"ROLE": each.name}} for each in (WORKER, WEB)] + [NIGHTLY]
    inline.faults.inject("lost_reply", "ecs:RegisterTaskDefinition", call=2)

    succeeded(deploy(inline, "2", *shop))
    roles = [variables_in(serving_definition(inline, each))["ROLE"] for each in (WORKER, WEB)]
    assert (roles, running(inline, WORKER, WEB, NIGHTLY)) == ([WORKER.name, WEB.name], ["2"] * 3)

    succeeded(rollback(inline, WORKER, WEB, NIGHTLY))
    assert running(inline, WORKER, WEB, NIGHTLY) == ["1.0"] * 3


def test_a_service_that_loses_its_load_balancer_before_its_turn_fails_the_release(shop):
    def detach():
        shop.aws("ecs").update_service(cluster="shop", service=WEB.name, loadBalancers=[])

    result = deploy(shop, "2", before_step=once(updating(WORKER), detach))

    assert (codes(result.errors), running(shop)) == (["CHANGED_MEANWHILE"], ["1.0", "1.0"])
