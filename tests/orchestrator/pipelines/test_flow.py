"""The order of stages, and what a failure does to the rest."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from orchestrator import Refused
from runner.contract import PIPELINE_WORKFLOW, TASK_QUEUE
from tests.support.cli import eventually
from tests.support.pipelines import (
    ended,
    failing,
    progress,
    request,
    resumed,
    run,
    stage,
    stages_of,
    start,
    statuses,
    until_running,
    variables,
    wait,
)
from tests.support.shop import codes, succeeded

DAYS = 3 * 24 * 3600


def test_values_flow_down_and_are_never_evaluated_twice(local_stack):
    result = run(
        local_stack,
        variables("last", "off", "side", seen="${note} x${size}", off="${#stage('off').status}", who="${trigger.by}"),
        variables("first", note="${parameters.note}", size="${#toInt(parameters.size) * 2}", again="${size + 1}"),
        wait("off", "first", seconds=DAYS, stageEnabled={"type": "expression", "expression": "size > 100"}),
        wait("side"),
        header={"parameterConfig": [{"name": "size", "default": "3"}]},
        parameters={"note": "${1 + 1}"},
        trigger={"by": "ci"},
    )

    stages = stages_of(succeeded(result))
    assert stages["first"]["outputs"] == {"note": "${1 + 1}", "size": 6, "again": 7}
    assert stages["last"]["outputs"] == {"seen": "${1 + 1} x6", "off": "SKIPPED", "who": "ci"}


@pytest.mark.parametrize(
    ("options", "status", "bad", "child", "other"),
    [
        ({}, "FAILED", "TERMINAL", "NOT_STARTED", "CANCELED"),
        ({"continuePipeline": True}, "SUCCEEDED", "FAILED_CONTINUE", "SUCCEEDED", "SUCCEEDED"),
        ({"failPipeline": False}, "SUCCEEDED", "STOPPED", "NOT_STARTED", "SUCCEEDED"),
        (
            {"failPipeline": False, "completeOtherBranchesThenFail": True},
            "FAILED",
            "STOPPED",
            "NOT_STARTED",
            "SUCCEEDED",
        ),
    ],
)
def test_failure_options(local_stack, options, status, bad, child, other):
    result = run(
        local_stack, wait("other", seconds=0.1 if options else DAYS), failing("bad", **options), wait("child", "bad")
    )

    assert (result.status, statuses(result)) == (status, {"bad": bad, "child": child, "other": other})
    assert codes(result.errors + result.warnings) == ["PRECONDITION_FAILED"]
    assert bool(result.errors) == (status == "FAILED")


def test_preconditions_choose_a_branch(local_stack):
    def branch(ref, expression):
        met = {"type": "stageStatus", "context": {"stageName": "start", "stageStatus": "SUCCEEDED"}}
        chosen = {"type": "expression", "failPipeline": False, "context": {"expression": expression}}
        return stage(ref, "checkPreconditions", "start", preconditions=[met, chosen])

    branches = [branch("a", "'${parameters.to}' == 'a'"), branch("b", "${parameters.to == 'b'}")]
    result = run(local_stack, wait("start"), *branches, parameters={"to": "a"})

    assert statuses(succeeded(result)) == {"start": "SUCCEEDED", "a": "SUCCEEDED", "b": "STOPPED"}


@pytest.mark.parametrize(
    ("broken", "code"),
    [
        (wait("a", seconds="${nothing}"), "EXPRESSION_FAILED"),
        (wait("a", stageEnabled={"expression": "'maybe'"}), "EXPRESSION_FAILED"),
        (wait("a", seconds=DAYS, stageTimeoutMs=50), "TIMED_OUT"),
        (variables("a", v0="x" * 2000, **{f"v{n + 1}": f"${{v{n}}}${{v{n}}}" for n in range(40)}), "EXPRESSION_FAILED"),
    ],
)
def test_a_stage_that_cannot_finish_fails(local_stack, broken, code):
    result = run(local_stack, broken)

    assert (result.status, codes(result.errors), result.errors[0].field[:8]) == ("FAILED", [code], "stages.a")


@pytest.mark.parametrize("argument", [[], ["text"], [{"pipeline": 3}], [{"pipeline": {}, "rehearsal": True}], [1, 2]])
def test_any_argument_gets_a_result(local_stack, argument):
    local_stack.call(
        local_stack._temporal.start_workflow(PIPELINE_WORKFLOW, args=argument, id="x", task_queue=TASK_QUEUE)
    )

    assert ended(local_stack, "x").exit_code == 2


def test_nothing_runs_when_a_later_stage_is_wrong(local_stack):
    result = run(local_stack, wait("a", seconds=DAYS), wait("b", "a", seconds="${1 +}"), stage("c", "jenkins"))

    assert (result.exit_code, codes(result.errors), result.output) == (2, ["INVALID_INPUT", "UNSUPPORTED"], {})


def test_a_closed_window_waits_on_one_timer_and_can_be_cancelled(local_stack):
    in_three_days = (datetime.now(ZoneInfo("America/Los_Angeles")).isoweekday() + 3) % 7 + 1
    closed = {"restrictExecutionDuringTimeWindow": True, "restrictedExecutionWindow": {"days": [in_three_days]}}
    id = start(local_stack, request(wait("a", **closed), wait("b", "a")))
    eventually(lambda: "waiting for its window" in (progress(local_stack, id).current or ""))
    history = local_stack.call(local_stack._temporal.get_workflow_handle(id).fetch_history())
    timers = [each.timer_started_event_attributes.start_to_fire_timeout.seconds for each in history.events]
    assert [seconds > 24 * 3600 for seconds in timers if seconds] == [True]

    local_stack.call(local_stack.client.cancel(id))
    result = ended(local_stack, id)

    assert (result.status, statuses(result)) == ("CANCELLED", {"a": "CANCELED", "b": "NOT_STARTED"})
    (listed,) = eventually(lambda: local_stack.call(local_stack.client.list(status="CANCELLED", application="shop")))
    assert (listed.operation_id, listed.summary) == (id, "pipeline test of shop")


def test_a_resumed_pipeline_keeps_outputs_and_its_id(local_stack):
    after = variables("c", "b", copy="${kept}", field="${#stage('w').context.waitTime}")
    pipeline = request(variables("a", kept=7), wait("w", "a", seconds="${kept - 7}"), failing("b", "w"), after)
    first = ended(local_stack, start(local_stack, pipeline, "release"))
    assert statuses(resumed(local_stack, "release")) == statuses(first)

    result = succeeded(resumed(local_stack, "release", skip=["b"]))

    assert stages_of(result)["a"] == stages_of(first)["a"]
    assert stages_of(result)["c"]["outputs"] == {"copy": 7, "field": 0}
    assert ended(local_stack, start(local_stack, pipeline, "release")) == result
    with pytest.raises(Refused, match="nothing to resume"):
        resumed(local_stack, "release")


@pytest.mark.parametrize("keep_waiting", [False, True])
def test_limit_concurrent(local_stack, keep_waiting):
    def queued(id, seconds):
        header = {"limitConcurrent": True, "keepWaitingPipelines": keep_waiting}
        return start(local_stack, request(wait("a", seconds=seconds), header=header), id)

    until_running(local_stack, queued("first", DAYS), "a")
    for id in ("second", "third"):
        queued(id, 0.1)
        eventually(lambda id=id: progress(local_stack, id).waiting_for == "first")
    local_stack.call(local_stack._temporal.get_workflow_handle("first").terminate())
    second, third = ended(local_stack, "second"), succeeded(ended(local_stack, "third"))

    if keep_waiting:
        assert stages_of(succeeded(second))["a"]["ended"] <= stages_of(third)["a"]["started"]
    else:
        assert (second.status, codes(second.errors)) == ("CANCELLED", ["SUPERSEDED"])
    with pytest.raises(Refused, match="no record"):
        resumed(local_stack, "first")
