"""`pause` and `continue` under Temporal: who may, what is shown, announced and recorded, and what ends a hold."""

import pytest

from orchestrator import Refused
from orchestrator.client.calls import runs
from runner.holds import Continue
from tests.support import pipelines, policy
from tests.support.cli import cloudops, eventually
from tests.support.delivery import Sides
from tests.support.hook import Hook
from tests.support.runs import history, start, status, until_doing, wait
from tests.support.serve import served, with_tokens
from tests.support.shop import codes, deploy, serving, succeeded


def held(stack, id, title=""):
    def look():
        now = status(stack, id)
        assert now.result is None, now.result
        return now.progress and [each for each in now.progress.holds if title in each.title]

    return eventually(look)[0]


def go_on(stack, id, actor="ana", **options):
    return stack.call(runs.continue_run.perform(stack._temporal, Continue(id=id, actor=actor, **options)))


def refusal(act, *arguments, **options):
    with pytest.raises(Refused) as refused:
        act(*arguments, **options)
    return f"{refused.value.code}: {refused.value}"


def test_manual_steps_outlast_a_worker_and_pass_only_for_the_right_person_and_hold(idle_stack):
    stack, sides = idle_stack, Sides(idle_stack)
    release = deploy(amiName="shop-1.1") | sides.weighted([0, "manual", 25, "manual", 50], pause=0)
    with Hook() as hook:
        settings = policy.governed(hook, deployers=["ana", "ben"])
        with stack._worker(settings):
            succeeded(stack.run("createServerGroup", deploy(), actor="ben"))
            id = start(stack, "createServerGroup", release, actor="ben")
            first, shown = held(stack, id), cloudops("status", id, env=stack.environment).out
            assert (first.title, first.number, sides.split()) == ("at 0% of the traffic", 1, (100, 0))
            for words in (f"cloudops continue {id} --hold 1", f"--target-group-arn {sides.green}", "it is undone"):
                assert words in shown and hook.heard(words)

        with stack._worker(settings):
            assert refusal(go_on, stack, id, "sam").startswith("NOT_ALLOWED")
            policy.freeze(stack, actor="ana")
            assert refusal(go_on, stack, id).startswith("FROZEN")
            policy.unfreeze(stack, actor="ana")
            go_on(stack, id, reason="it works")
            second = held(stack, id, "25%")
            said = refusal(go_on, stack, id, "ben", hold=1)
            assert said.startswith("ALREADY_CONTINUED") and "ana continued it" in said and second.command in said
            assert sides.split() == (75, 25)
            assert not any("at 0%" in each.title for each in status(stack, id).watches)
            go_on(stack, id, hold=second.number, all=True)

            succeeded(wait(stack, id))
            assert "It has ended" in refusal(go_on, stack, id)
            assert hook.heard("ana (unverified) continued shop-main-v001 in us-east-1 at 0% of the traffic")
            rows = [each for each in policy.recorded(stack, 6) if each.kind == "continue"]

    assert [(each.operation_type, each.actor, each.service, each.reason) for each in rows] == [
        ("continue", "ana", "shop-main", "it works"),
        ("continue --all", "ana", "shop-main", None),
    ]
    assert sides.split() == (0, 100)


def test_a_pause_through_the_api_costs_no_history_while_it_lasts_and_gives_way_to_a_rollback(local_stack):
    stack, sides = local_stack, Sides(local_stack)
    succeeded(stack.run("createServerGroup", deploy()))
    id = start(stack, "createServerGroup", deploy(amiName="shop-1.1") | sides.weighted(pause="1h"))
    until_doing(stack, id, "at 5% of the traffic")
    queued = start(stack, "createServerGroup", deploy())
    eventually(lambda: status(stack, queued).progress.waiting_for)

    with served(stack, with_tokens(writer=("write", "local"), reader=("read", "local"))) as http:
        env = {"CLOUDOPS_URL": str(http.base_url), "CLOUDOPS_TOKEN": "writer"}
        assert "may not" in cloudops("pause", id, env=env | {"CLOUDOPS_TOKEN": "reader"}).err
        assert f"still queued behind {id}" in cloudops("pause", queued, env=env).err
        assert "not waiting for anyone yet" in cloudops("continue", id, env=env).err
        assert "is paused by" in cloudops("pause", id, env=env).out
        assert "continued shop-main-v001" in cloudops("continue", id, env=env).out
        assert cloudops("pause", id, "--json", env=env).json["holds"][0]["number"] == 2

    events, calls = len(history(stack, id).events), len(stack.calls)
    eventually(lambda: len(stack.calls) > calls + 10)
    assert len(history(stack, id).events) == events and sides.split() == (95, 5)

    succeeded(stack.run("rollbackService", {"account": "local", "service": "shop-main"}))
    assert codes(wait(stack, id).errors) == ["CANCELLED"]
    assert (sides.split(), serving(stack)) == ((100, 0), {"shop-main-v000": 2})


def test_a_pipelines_id_continues_the_stage_that_waits_now(local_stack):
    stack, sides = local_stack, Sides(local_stack)
    succeeded(stack.run("createServerGroup", deploy()))
    one, two = (deploy(amiName=f"shop-{each}") | sides.weighted([5, "manual"], pause=0) for each in ("1.1", "1.2"))
    stages = pipelines.stage("one", "deploy", clusters=[one]), pipelines.stage("two", "deploy", "one", clusters=[two])
    id = pipelines.start(stack, pipelines.request(*stages))

    first = held(stack, id)
    go_on(stack, id)
    second = eventually(lambda: (each := held(stack, id)).operation_id != first.operation_id and each)
    assert second.operation_id in second.command and "operation's id" in refusal(go_on, stack, id, hold=1)
    stack.call(stack.client.cancel(id))

    assert pipelines.statuses(wait(stack, id)) == {"one": "SUCCEEDED", "two": "CANCELED"}
    assert sides.split() == (0, 100)
