"""`manual`, `pause` and `continue` in the engine. A person acts between the polls of a wait."""

from datetime import timedelta

import pytest
from pydantic import ValidationError

from cloud_ops.core.runtime import Interrupted
from cloud_ops.release.watch_and_shift import Shift
from providers.outcomes import OperationFailed
from tests.support.delivery import ALARM, Sides, shares_written
from tests.support.inline import continues_at_once
from tests.support.providers import V0, V1
from tests.support.shop import codes, succeeded


@pytest.fixture
def sides(ec2):
    ec2.given({})
    return Sides(ec2.stack)


def release(ec2, sides, percentages, person=None, timeout="20m", **fields):
    ec2.stack.person = person
    stage = sides.weighted(percentages, pause="1m", **fields)
    stage["shift"]["manualTimeout"] = timeout
    return ec2.create(image="1.1", **stage)


def refusal(act, *arguments, **options):
    with pytest.raises(OperationFailed) as refused:
        act("ben", *arguments, **options)
    return refused.value.notices[0].code


def test_each_manual_step_keeps_its_weights_until_a_continue_that_is_meant_for_it(ec2, sides):
    seen, refused = [], []

    def person(holds, now):
        [position] = holds.positions
        if position.waits_until and position.waits_until - now < timedelta(minutes=15):
            seen.append(sides.split())
            if holds.continues:
                refused.append(refusal(holds.go_on, now, number=1))
            holds.go_on("ana", now)

    succeeded(release(ec2, sides, ["manual", 5, "manual", 25, 100, "manual"], person))

    assert seen == [(100, 0), (95, 5), (0, 100)] and refused == ["ALREADY_CONTINUED"] * 2
    assert shares_written(ec2.stack.steps, sides.green) == [0, 5, 25, 100]
    assert (sides.split(), ec2.enabled()) == ((0, 100), [V1])


def test_a_step_that_nobody_continues_is_undone_and_took_one_step_to_wait(ec2, sides):
    before = sides.actions()

    result = release(ec2, sides, [5, "manual"], timeout="1h")

    assert codes(result.errors) == ["NOT_CONTINUED"] and not result.left_behind
    assert [each.summary().rpartition(" for ")[2] for each in ec2.stack.steps if hasattr(each, "phase")] == ["1m", "1h"]
    assert (sides.actions(), ec2.serving()) == (before, {V0: 2})


@pytest.mark.parametrize("code", ["WATCH_FAILED", "CANCELLED"])
def test_an_alarm_or_a_cancellation_ends_a_hold(ec2, sides, code):
    def person(holds, now):
        if holds.held and code == "CANCELLED":
            ec2.stack.runtime.interruption = Interrupted()
        elif holds.held:
            # Just as the person continues.
            sides.cloudwatch.set_alarm_state(AlarmName=ALARM, StateValue="ALARM", StateReason="Too many errors")
            holds.go_on("ana", now)

    result = release(ec2, sides, [5, "manual", 25], person, watch={"alarms": [sides.add_alarm()]})

    assert codes(result.errors) == [code] and shares_written(ec2.stack.steps, sides.green) == [0, 5, 0, None]
    assert ec2.serving() == {V0: 2}


@pytest.mark.parametrize(("title", "written"), [("at 0%", [0, None]), ("at 25%", [0, 5, 25, 0, None])])
def test_a_pause_holds_back_the_next_move_and_has_a_limit_that_a_repeat_does_not_extend(ec2, sides, title, written):
    def person(holds, now):
        if any(title in each.title for each in holds.under_way):
            holds.pause("ana", now)

    result = release(ec2, sides, [5, 25], person)

    assert codes(result.errors) == ["NOT_CONTINUED"] and title in result.errors[0].message
    assert shares_written(ec2.stack.steps, sides.green) == written and ec2.serving() == {V0: 2}


def test_a_paused_release_goes_on_and_cannot_be_paused_past_its_steps(ec2, sides):
    refused = set()

    def person(holds, now):
        if not holds.under_way:
            refused.add(refusal(holds.pause, now))
        elif holds.paused and now - holds.paused.at > timedelta(minutes=5):
            assert sides.split() == (95, 5)
            holds.go_on("ana", now)
        elif "5%" in holds.positions[0].title and not (holds.paused or holds.continues):
            refused.add(refusal(holds.go_on, now))
            holds.pause("ana", now)

    succeeded(release(ec2, sides, [5], person))

    assert refused == {"NOTHING_TO_CONTINUE", "NOTHING_TO_PAUSE"} and (sides.split(), ec2.enabled()) == ((0, 100), [V1])


def test_all_skips_the_steps_and_not_the_final_watch(ec2, sides):
    def person(holds, now):
        if holds.held:
            holds.go_on("ana", now, skip_the_rest=True)

    succeeded(release(ec2, sides, [5, "manual", 25, "manual", 100, "manual"], person, watch={"duration": "7m"}))

    assert shares_written(ec2.stack.steps, sides.green) == [0, 5, 100] and (sides.split(), ec2.enabled()) == (
        (0, 100),
        [V1],
    )
    assert any(each.summary().endswith("at 100% of the traffic for 7m") for each in ec2.stack.steps)


def test_a_step_of_0_asks_for_no_requests(ec2, sides):
    succeeded(release(ec2, sides, [0, 50, "manual"], continues_at_once, watch={"minRequests": 1, "duration": 60}))

    assert shares_written(ec2.stack.steps, sides.green) == [0, 50, 100] and (sides.split(), ec2.enabled()) == (
        (0, 100),
        [V1],
    )


def test_a_plan_lists_the_manual_step(ec2, sides):
    result = ec2.stack.run("createServerGroup", ec2.deploy(**sides.weighted([5, "manual"])), plan=True)

    waits = [each["text"] for each in result.output["waits"]]
    assert "Wait at 5% of the traffic for `cloudops continue`, and undo after 1d without it" in waits


@pytest.mark.parametrize(
    ("percentages", "words"),
    [
        ([5, "manaul"], "from 0 to 100, or manual"),
        ([True], "from 0 to 100, or manual"),
        ([5, "manual", "manual"], "a rise after each manual"),
        ([25, "manual", 5], "should rise"),
    ],
)
def test_steps_that_make_no_sense_are_refused(percentages, words):
    with pytest.raises(ValidationError, match=words):
        Shift(percentages=percentages)


def test_the_longest_that_a_step_may_be_held_is_not_announced_as_the_length_of_its_watch(ec2, sides, monkeypatch):
    said = []
    monkeypatch.setattr(ec2.stack.runtime_class, "report", lambda runtime, line: said.append(line))

    succeeded(release(ec2, sides, [5, "manual"], continues_at_once, timeout="1d"))

    at_five = [line.partition(" at 5% of the traffic")[2] for line in said if " at 5% of the traffic" in line]
    assert at_five == [" for 1m", ""]
    assert sides.split() == (0, 100)
