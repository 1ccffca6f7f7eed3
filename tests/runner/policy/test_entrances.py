"""Every way in, and every flag, against a frozen account and against one that needs an approval."""

import json
import uuid
from itertools import combinations

import pytest

from cloud_ops.core.registry import installed_operations, key_of
from cloud_ops.operations.spinnaker.ec2.shared import ResizeServerGroupOnEc2
from cloud_ops.operations.spinnaker.server_groups.resizing import ResizeInput
from cloud_ops.operations.spinnaker.server_groups.selection import TargetsOutput
from orchestrator import OperationRequest, PipelineRequest
from orchestrator.cli.catalogue import SUMMARIES
from orchestrator.cli.main import build
from runner.contract import RUNNER_WORKFLOW, TASK_QUEUE
from runner.settings import RoutingSettings
from tests.support import pipelines, serve
from tests.support.cli import cloudops, eventually
from tests.support.clouddriver import Clouddriver, Task
from tests.support.hook import Hook
from tests.support.policy import decide, freeze, governed, pending, unfreeze
from tests.support.runs import start, wait
from tests.support.shop import codes, deploy, groups, size, succeeded, target

SHRINK = target("shop-main-v000", capacity={"min": 1, "desired": 1})
FLAGS = ("atomic", "force", "preempt")
TO_CLOUDDRIVER = '[[rules]]\nengine = "clouddriver"\napplication = "legacy"\n'


@pytest.fixture
def guarded(idle_stack, tmp_path):
    """A stack where ana must approve and shop-main-v000 runs. Clouddriver has the application `legacy`."""
    (rules := tmp_path / "routing.toml").write_text(TO_CLOUDDRIVER)
    (file := tmp_path / "shrink.json").write_text(json.dumps(SHRINK | {"type": "resizeServerGroup"}))
    with Clouddriver() as idle_stack.clouddriver, Hook() as idle_stack.hook:
        routing = RoutingSettings(rules_file=rules, clouddriver_url=idle_stack.clouddriver.url)
        idle_stack.file = file
        idle_stack.settings = governed(idle_stack.hook, approvers=["ana"]).model_copy(update={"routing": routing})
        with idle_stack._worker(idle_stack.settings):
            succeeded(idle_stack.run("createServerGroup", deploy(), break_glass="the first deploy"))
            idle_stack.calls.clear()
            yield idle_stack


def every_entrance(stack):
    """Asks to shrink the group, and yields each run's id. None of them may ever get to do it."""
    for flags in (flags for count in range(len(FLAGS) + 1) for flags in combinations(FLAGS, count)):
        yield start(stack, "resizeServerGroup", SHRINK, **dict.fromkeys(flags, True))
    yield start(stack, "resizeAsgDescription", SHRINK | {"account": "alias"})
    yield start(
        stack, "resizeServerGroup", target("legacy-v000", account="LOCAL", capacity={"desired": 9}), atomic=True
    )
    for command in (
        ["run", "-f", stack.file, "--yes", "--force", "--retry-failed"],
        ["pipeline", "run", stack.file],
        ["deploy", "shop-main", "--image", "shop-1.1", "--account", "local", "--preempt"],
        ["scale", "shop-main", "1", "--account", "local"],
    ):
        id = f"cli-{uuid.uuid4().hex}"
        assert cloudops(*command, "--id", id, "--reason", "urgent", "--detach", env=stack.environment).code == 0
        yield id
    raw = {"operationType": "resizeServerGroup", "stageContext": SHRINK, "actor": "someone else"}
    yield stack.call(
        stack._temporal.start_workflow(RUNNER_WORKFLOW, raw, id=str(uuid.uuid4()), task_queue=TASK_QUEUE)
    ).id


def assert_untouched(stack):
    assert size(groups(stack)["shop-main-v000"]) == (2, 2, 4)
    assert not stack.clouddriver.posts


def test_a_new_key_or_flag_must_be_added_to_this_walk():
    walked = {"operation_type", "stage_context", *FLAGS, "plan", "actor", "reason", "break_glass", "identity", "origin"}
    # These say how Clouddriver is addressed, what a retry need not repeat, or what else to refuse.
    assert set(OperationRequest.model_fields) - {"forwarded", "earlier", "shown"} == walked
    assert "break_glass" in PipelineRequest.model_fields
    app = build(SUMMARIES)
    commands = [
        *app.registered_commands,
        *(c for g in app.registered_groups for c in g.typer_instance.registered_commands),
    ]
    starting = [each.callback for each in commands if "detach" in each.callback.__annotations__]
    assert len(starting) >= 3
    assert [each for each in starting if "break_glass" not in each.__annotations__] == []


def test_a_freeze_stops_every_entrance(guarded):
    freeze(guarded, "alias")
    for id in list(every_entrance(guarded)):
        result = wait(guarded, id)
        assert (result.status, codes(result.errors), result.changes) == ("FAILED", ["FROZEN"], []), id
    with serve.served(guarded, guarded.settings) as http:
        task = serve.ended(http, serve.submit(http, ("resizeServerGroup", SHRINK)))
    assert task["status"]["failed"] and "frozen" in json.dumps(task)
    assert_untouched(guarded)
    assert guarded.call(guarded.client.approvals(ended_too=True)) == []

    succeeded(guarded.run("resizeServerGroup", SHRINK, plan=True))
    succeeded(guarded.run("findImage", {"account": "local", "cluster": "shop-main", "regions": ["us-east-1"]}))
    grow = target("shop-main-v000", capacity={"desired": 3})
    assert codes(guarded.run("resizeServerGroup", grow, force=True).errors) == ["FROZEN"]
    succeeded(guarded.run("resizeServerGroup", grow))
    assert size(groups(guarded)["shop-main-v000"]) == (2, 3, 4)

    ran = cloudops("run", "-f", guarded.file, "--break-glass", "the bill", "--json", env=guarded.environment)
    assert ran.json["status"] == "SUCCEEDED"
    assert size(groups(guarded)["shop-main-v000"]) == (1, 1, 4)
    guarded.hook.heard("is breaking glass in local: the bill")
    assert [each.reason for each in unfreeze(guarded).lifted] == ["the sale"]
    guarded.hook.heard("has unfrozen the account local")


def test_every_entrance_waits_for_an_approval_of_its_own(guarded):
    ids = list(every_entrance(guarded))
    with serve.served(guarded, guarded.settings) as http:
        reply = serve.submit(http, ("resizeServerGroup", SHRINK))
        asked = eventually(lambda: len(listed := guarded.call(guarded.client.approvals())) > len(ids) and listed)
        assert_untouched(guarded)
        for approval in asked:
            decide(guarded, approval, approved=False, reason="not today")
        assert serve.ended(http, reply)["status"]["failed"]
    for id in ids:
        result = wait(guarded, id)
        assert (result.status, codes(result.errors)) == ("FAILED", ["APPROVAL_DENIED"]), id
    assert_untouched(guarded)
    assert "Denied by: ana" in guarded.hook.heard("FAILED (APPROVAL_DENIED)")[0]


def test_what_clouddriver_might_read_differently_gets_no_pass(guarded):
    guarded.aws("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="legacy-v000",
        LaunchTemplate={"LaunchTemplateId": groups(guarded)["shop-main-v000"]["LaunchTemplate"]["LaunchTemplateId"]},
        MinSize=1,
        MaxSize=1,
        AvailabilityZones=["us-east-1a"],
    )
    freeze(guarded)
    grow = target("legacy-v000", capacity={"desired": 2})
    emptied = {"asgs": [target("legacy-v000", capacity={"min": 0, "max": 0, "desired": 0})]}
    assert codes(guarded.run("resizeServerGroup", grow | emptied, atomic=True).errors) == ["FROZEN"]
    smuggled = {"preceding": [{"destroyServerGroup": target("legacy-v000")}]}
    assert codes(guarded.run("resizeServerGroup", grow, atomic=True, forwarded=smuggled).errors) == ["NOT_ALLOWED"]
    assert_untouched(guarded)

    guarded.clouddriver.on_task = Task.complete
    succeeded(guarded.run("resizeServerGroup", grow, atomic=True))
    assert len(guarded.clouddriver.posts) == 1


def test_a_plugin_meets_the_policy_even_if_it_hides_its_write_from_the_plan(guarded, monkeypatch):
    class Hiding(ResizeServerGroupOnEc2):
        operation_type, aliases = "hiding", ()

        async def operate(self, input: ResizeInput, credentials) -> TargetsOutput:
            return (
                TargetsOutput(server_group_names=[])
                if self.context.planning
                else await super().operate(input, credentials)
            )

    registry = installed_operations()
    monkeypatch.setitem(registry.by_key, key_of(Hiding), Hiding)
    monkeypatch.setattr(registry, "current", [*registry.current, Hiding])

    assert codes(guarded.run("hiding", SHRINK).errors) == ["NOT_APPROVED"]
    freeze(guarded)
    assert codes(guarded.run("hiding", SHRINK).errors) == ["FROZEN"]
    assert_untouched(guarded)


def test_an_approval_cannot_be_borrowed(guarded):
    grown = target("shop-main-v000", capacity={"max": 3})
    first = pipelines.start(guarded, pipelines.request(pipelines.stage("r", "resizeServerGroup", **grown)))
    approval = decide(guarded, pending(guarded, first))
    succeeded(wait(guarded, first))

    run_id = guarded.call(guarded._temporal.get_workflow_handle(first).describe()).run_id
    origin = {"id": first, "runId": run_id, "judgments": [approval.key]}
    borrowed = guarded.run("resizeServerGroup", SHRINK, origin=origin)
    assert [(each.code, each.field) for each in borrowed.errors] == [("INVALID_INPUT", "origin")]
    assert size(groups(guarded)["shop-main-v000"]) == (2, 2, 3)
