"""A schedule that follows an ECS service's family runs no release that has not passed, and keeps none that failed."""

import pytest

from providers.aws.ecs.service_writes import RedeployEcsService
from providers.local.schedule_seed import add_job_definition
from tests.support.delivery import ALARM, Sides, once, watching
from tests.support.scheduled_tasks import NIGHTLY_RULE, NIGHTLY_SCHEDULE, NIGHTLY_UNIVERSAL
from tests.support.services import NUMBERED_ECS, PLAIN_ECS
from tests.support.shop import succeeded, writes
from tests.support.subjects import WATCHED, stopping_at
from tests.sweep.state import recorded_versions


class Family:
    def __init__(self, inline, service=PLAIN_ECS, task=NIGHTLY_RULE):
        self.inline, self.service = inline, service.make(inline, size=1)
        self.task = task.make(inline, family=f"{service.name}-family", follows=True)
        self.as_made = task.described(inline)
        inline.cloud.hold_alarm(Sides(inline, "ecs").add_alarm(), "OK")
        inline.settle()

    def deploy(self, version, *before_step, **fields):
        return self.inline.run("deployService", self.service.deploy(version, **fields), *before_step)

    def rollback(self):
        return self.inline.run("rollbackService", self.service.stage())

    def would_run(self):
        """After each call from now on, what the schedule would start."""
        seen = []
        self.inline.cloud.watchers.append(lambda call: call.write and seen.extend(self.task.serving(self.inline)))
        return seen

    def is_at_rest_on(self, version):
        self.inline.settle()
        assert self.service.serving(self.inline) == self.task.serving(self.inline) == [version]
        assert self.task.described(self.inline) == self.as_made
        return not any(temporary for _, _, temporary in recorded_versions(self.inline.cloud).values())


@pytest.mark.parametrize(("service", "task"), [(PLAIN_ECS, NIGHTLY_UNIVERSAL), (NUMBERED_ECS, NIGHTLY_RULE)], ids=str)
def test_it_gets_a_release_once_that_has_passed_and_loses_it_in_a_rollback(inline, service, task):
    family, watched = Family(inline, service, task), []

    succeeded(family.deploy("1.1", once(watching(), lambda: watched.extend(task.serving(inline))), **WATCHED))

    assert watched == ["1.0"] and family.is_at_rest_on("1.1")
    succeeded(family.rollback())
    assert family.is_at_rest_on("1.0")


def test_it_never_has_a_release_that_fails_its_watch(inline):
    family = Family(inline)
    seen = family.would_run()

    result = family.deploy("1.1", once(watching(), lambda: inline.cloud.hold_alarm(ALARM)), **WATCHED)

    assert (result.errors[0].code, result.left_behind) == ("WATCH_FAILED", [])
    assert set(seen) == {"1.0"} and family.is_at_rest_on("1.0")


@pytest.mark.parametrize(
    ("stop", "then"),
    [
        (lambda step: isinstance(step, RedeployEcsService), "rollback"),
        (watching(), "deploy"),
        (watching(), "failure and rollback"),
    ],
)
def test_it_never_has_a_release_that_was_stopped_and_follows_again_after_the_next(inline, stop, then):
    family = Family(inline)
    seen = family.would_run()
    family.deploy("1.1", stopping_at(stop), **WATCHED)
    succeeded(inline.run("scaleService", family.service.stage(desired=1)))

    if "failure" in then:
        assert not family.deploy("1.2", once(watching(), lambda: inline.cloud.hold_alarm(ALARM)), **WATCHED).succeeded
    result = family.deploy("1.3") if then == "deploy" else family.rollback()

    assert "1.1" not in seen and "1.2" not in seen
    assert result.succeeded and family.is_at_rest_on("1.3" if then == "deploy" else "1.0")


def test_it_does_not_get_a_failed_revision_that_stays_registered(inline):
    family = Family(inline)
    seen = family.would_run()

    def register_another_and_fail():
        add_job_definition(inline.aws("ecs"), f"{PLAIN_ECS.name}-family", PLAIN_ECS.image("1.1"))
        inline.cloud.hold_alarm(ALARM)

    assert not family.deploy("1.1", once(watching(), register_another_and_fail), **WATCHED).succeeded

    assert set(seen) == {"1.0"} and family.is_at_rest_on("1.0")


def test_a_worker_that_cannot_reach_scheduler_deploys_all_the_same(inline):
    family = Family(inline)
    inline.faults.outage(86400, "scheduler:*")

    assert [each.code for each in succeeded(family.deploy("1.1")).warnings] == ["SCHEDULE_NOT_HELD"]

    assert family.is_at_rest_on("1.1")


@pytest.mark.parametrize("order", [1, -1], ids=["service first", "schedule first"])
def test_it_ships_and_goes_back_as_one_with_the_service_and_still_follows(inline, order):
    family = Family(inline)
    both = {
        "account": "local",
        "name": "shop",
        "services": [{"service": each.name} for each in (PLAIN_ECS, family.task)][::order],
    }

    succeeded(inline.run("deployService", both | {"image": PLAIN_ECS.image("1.1")}))
    assert family.is_at_rest_on("1.1")
    succeeded(inline.run("rollbackService", both))
    assert family.is_at_rest_on("1.0")


def test_a_role_that_may_list_no_schedule_deploys_and_its_rollback_reaches_them_all_the_same(inline):
    family = Family(inline, task=NIGHTLY_SCHEDULE)
    inline.faults.refuse("events:*")
    inline.faults.refuse("scheduler:*")

    assert [each.code for each in succeeded(family.deploy("1.1")).warnings] == ["SCHEDULE_NOT_HELD"]
    succeeded(family.rollback())

    assert family.is_at_rest_on("1.0")


def test_a_deploy_that_cannot_hold_it_back_changes_nothing(inline):
    family = Family(inline)
    inline.faults.refuse("events:PutTargets")

    assert family.deploy("1.1").errors[0].code == "ACCESS_DENIED"

    assert family.is_at_rest_on("1.0")


def test_a_deploy_with_no_follower_makes_three_reads_of_schedules_and_no_write(inline):
    PLAIN_ECS.make(inline, size=1)
    inline.settle()

    succeeded(inline.run("deployService", PLAIN_ECS.deploy("1.1")))

    calls = [call for call in inline.cloud.calls if call.action.startswith(("events:", "scheduler:"))]
    assert (len(calls), writes(calls)) == (3, [])
