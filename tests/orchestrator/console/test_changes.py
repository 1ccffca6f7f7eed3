"""The forms and the plans, each checked in the cloud. These need no browser."""

from contextlib import ExitStack
from types import SimpleNamespace

from temporalio.service import RPCError, RPCStatusCode

from orchestrator import Client
from orchestrator.console.pages.service import only_in
from orchestrator.errors import Unavailable
from tests.support import pipelines, policy, runs, shop
from tests.support.cli import eventually
from tests.support.delivery import ALARM, Sides
from tests.support.pages import Pages, parsed
from tests.support.provider_ecs import Ecs
from tests.support.releases import InAccount
from tests.support.serve import served
from tests.support.services import EAST, NUMBERED_EC2, OTHER, PLAIN_ECS, Ec2Service
from tests.support.sign_in import browser, issuing, site_on, team_settings


def test_a_deploy_ships_as_the_last_release_did_and_is_continued_from_its_page(local_stack, pages):
    stack, service, sides = local_stack, PLAIN_ECS.make(local_stack), Sides(local_stack, "ecs")
    stack._servers.cloud.hold_alarm(sides.add_alarm(), "OK", EAST)
    shift = {"percentages": [25], "pause": 1, "compareErrors": False}
    watch = {"duration": 2, "alarms": [ALARM], "allowFiring": True}
    shop.succeeded(stack.run("deployService", service.deploy("1.1", shift=shift, watch=watch)))
    assert not stack.run("deployService", service.deploy("unhealthy", stageTimeoutMs=1000)).succeeded

    form = pages.form("deploy", service)
    filled = {"shift": "25", "pause": "1s", "watch_for": "2s", "alarms": ALARM}
    assert form["change"].fields.items() >= filled.items() and "allowFiring" not in str(form["change"].fields)
    assert "Also as last time: compare errors: no" in form.text
    plan = pages.plan(form, image=service.image("1.2"), shift="25%, manual")
    told = plan["plan"].text
    assert "25% (waits for a person), 100%, each held for 1s" in told and "temporary twin" in told
    assert f"for 2s with all the traffic: its health, the alarm {ALARM}" in told

    id = pages.confirm(plan)
    held = pages.open("/run", "Waiting for a person", "· read", id=id)
    assert service.image("1.2") in held["facts"].text
    pages.open("/", "Needs attention", "Held")
    assert "1 service" in pages.open("/", "(twin)", without="another tool").text
    assert "Deploy order-api in local, by" in pages.plan(pages.form("scale", service), desired="3")["plan"].text
    (go_on,) = held["state"].all("form")
    pages.send(go_on)
    assert "Nothing was done" in pages.send(go_on).text
    shop.succeeded(runs.wait(stack, id))
    assert service.serving(stack) == ["1.2"] * 2
    listed = stack.run("listVersions", service.stage()).output
    assert listed["lastRelease"]["fields"]["shift"]["percentages"] == [25, "manual"]

    back = pages.open(
        pages.open("/service", "Versions", account="local", name=service.name).link(
            "Go back to this version, " + service.image("1.0")
        )
    )
    shop.succeeded(runs.wait(stack, pages.confirm(pages.plan(back))))
    assert service.serving(stack) == ["1.0"] * 2


def test_a_mistake_is_shown_beside_its_field_and_what_was_typed_is_kept(local_stack, pages):
    stack, service = local_stack, NUMBERED_EC2.make(local_stack)
    deploy, good = pages.form("deploy", service), {"image": "shop-1.1"}
    for typed, name, words in [
        ({"image": "shop-9.9"}, "image", "shop-9.9"),
        (good | {"watch_for": "15 minutes"}, "watch_for", "such as 90s, 15m or 2h"),
        (good | {"alarms": "no-such-alarm"}, "alarms", "There is no alarm"),
        (good | {"shift": "25, 5"}, "shift", "List rising percentages"),
    ]:
        page = pages.plan(deploy, **typed)
        assert words in page[f"mistake-{name}"].text and page["change"].fields.items() >= typed.items()

    page = pages.send(pages.open("/freezes")["freeze"], service="web-stor", reason="The sale", seconds="3600")
    assert "web-store" in page["mistake-service"].text
    assert page["freeze"].fields.items() >= {"service": "web-stor", "reason": "The sale", "seconds": "3600"}.items()
    assert pages.send(page["freeze"], reason=" ")["mistake-reason"].text == "Fill this in."
    assert "before the first" in pages.open("/history", since="2026-07-02", until="2026-07-01")["mistake-until"].text

    page = pages.plan(pages.form("scale", service), desired="0")
    assert "force" not in page["mistake-desired"].text and "Stop serving all the same" in page.text
    assert service.serving(stack) == ["1.0"] * 2
    shop.succeeded(runs.wait(stack, pages.confirm(pages.plan(page, force="yes"))))
    assert service.serving(stack) == []


def test_a_rollback_goes_no_further_than_its_plan_showed(local_stack, pages):
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    for version in ("1.1", "1.2"):
        shop.succeeded(stack.run("deployService", service.deploy(version)))
    mine, theirs = (pages.plan(pages.form("rollback", service)) for _ in range(2))
    assert "order-api:1.2 → example.com/order-api:1.1" in mine["plan"].text
    assert "In place" in mine["plan"].text and "task definition" in mine["writes"].text
    shop.succeeded(runs.wait(stack, pages.confirm(theirs)))
    assert "It changed nothing" in pages.ended(pages.confirm(mine))["state"].text
    assert service.serving(stack) == ["1.1"] * 2

    refused = pages.plan(pages.form("rollback", service))
    assert "--further" not in refused.text and "Go one version further back" in refused.text
    assert "order-api:1.1 → example.com/order-api:1.0" in pages.plan(refused, further="yes")["plan"].text


def test_a_rollback_that_was_planned_while_a_deploy_failed_goes_no_further(local_stack, pages):
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    shop.succeeded(stack.run("deployService", service.deploy("1.1")))
    failing = runs.start(stack, "deployService", service.deploy("1.2", watch={"duration": "1h"}))
    eventually(lambda: runs.status(stack, failing).watches)
    plan = pages.plan(pages.form("rollback", service))
    assert "order-api:1.2 → example.com/order-api:1.1" in plan["plan"].text
    stack.call(stack.client.cancel(failing))
    runs.wait(stack, failing)

    assert "It changed nothing" in pages.ended(pages.confirm(plan))["state"].text
    assert service.serving(stack) == ["1.1"] * 2


def test_what_staging_has_is_marked_and_promoted_and_a_service_is_restarted(local_stack, soon_due):
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    stack.add_account("staging", [EAST])
    service.make(InAccount(lambda name, region: stack.aws(name, region, "staging")))
    image = f"example.com/order-api@sha256:{'a' * 64}"
    shop.succeeded(stack.run("deployService", service.stage(account="staging", image=image, commit="9f31c2a")))
    with served(stack, stack._settings) as http:
        pages = Pages(http)
        form = pages.open(pages.open("/where", "Behind staging").link("Promote order-api from staging to local"))
        promoted = pages.ended(pages.confirm(pages.plan(form)))
        assert "Succeeded" in promoted["status"].text and image in promoted["facts"].text
        pages.open("/where", "order-api", without="Behind")
        versions = pages.open("/service", "Versions", "9f31c2a", account="local", name=service.name)["versions"]
        assert "Serving 9f31c2a" in versions.text

        before = Ecs(stack).tasks(service.group)
        assert "Restarted" in pages.ended(pages.confirm(pages.plan(pages.form("restart", service))))["serving"].text
    after = Ecs(stack).tasks(service.group)
    assert {each["taskArn"] for each in before}.isdisjoint(each["taskArn"] for each in after)
    assert [each["containers"][-1]["image"] for each in after] == [image] * 2


def test_a_region_with_no_enabled_group_is_unhealthy_and_can_be_brought_back(local_stack, pages):
    stack, service = local_stack, NUMBERED_EC2.make(local_stack)
    shop.succeeded(stack.run("disableServerGroup", shop.target(service.group), force=True))
    listed = pages.open("/", "No enabled group", state="unhealthy", q="shop-1.0")
    form = pages.open(pages.open(listed.link(service.name)).link("Bring back"))
    shop.succeeded(runs.wait(stack, pages.confirm(pages.plan(form))))
    assert service.serving(stack) == ["1.0"] * 2


def test_a_change_goes_to_the_one_of_two_namesakes_that_was_chosen(local_stack, pages):
    stack, on_ecs = local_stack, PLAIN_ECS.make(local_stack)
    on_ec2 = Ec2Service(on_ecs.name, on_ecs.name).make(stack)
    choice = pages.open("/service", "Several services have this name", account="local", name=on_ecs.name)
    form = pages.open(pages.open(choice.link("on ECS")).link("Scale"))
    shop.succeeded(runs.wait(stack, pages.confirm(pages.plan(form, desired="3"))))
    assert (len(on_ecs.serving(stack)), len(on_ec2.serving(stack))) == (3, 2)


def test_a_confirmation_whose_answer_was_lost_is_sent_again_and_runs_once(local_stack, pages, monkeypatch):
    stack, service = local_stack, NUMBERED_EC2.make(local_stack)
    plan = pages.plan(pages.form("scale", service), desired="3")

    async def unanswered(*arguments, start=Client.start, **options):
        await start(*arguments, **options)
        raise Unavailable("NO_TEMPORAL", "The outcome is unknown: try again with the id.")

    with monkeypatch.context() as broken:
        broken.setattr(Client, "start", unanswered)
        page = pages.send(plan["confirm"], reason="The sale")
    assert "it is not known whether this went through" in page.text and "The sale" in page.text
    shop.succeeded(runs.wait(stack, pages.send(page["main"]).url.params["id"]))
    assert [each.reason for each in stack.call(stack.client.list()) if not each.is_plan] == ["The sale"]
    assert len(service.serving(stack)) == 3


def test_a_form_sent_after_the_session_has_ended_is_kept_but_not_another_sites(idle_stack):
    with issuing() as issuer:
        settings = team_settings(issuer, tokens={})
        with idle_stack._worker(settings), site_on(idle_stack, issuer, settings) as site:
            with browser(base_url=site.url, headers={"Origin": site.url}) as http:
                typed = {"account": "local", "reason": "The sale"}
                foreign = http.post("/console/freeze", data=typed, headers={"Origin": "https://other.example"})
                page = parsed(http.post("/console/freeze", data=typed))
                assert "The sale" not in foreign.text and "cloudops login" not in page.text + foreign.text
                assert idle_stack.call(idle_stack.client.freezes()) == []
                site.through_issuer(http, page.link("Sign in again"), "dana")
                Pages(http).send(page["main"])
            assert [each.reason for each in idle_stack.call(idle_stack.client.freezes())] == ["The sale"]


def test_an_approval_shows_a_freeze_and_then_how_its_run_ended(idle_stack, soon_due):
    stack, service = idle_stack, NUMBERED_EC2.make(idle_stack)
    with stack._worker(policy.governed(approvers=["ana"])), served(stack) as http:
        pages, id = Pages(http), runs.start(stack, "deployService", service.deploy("1.1"), actor="rita")
        key = policy.pending(stack, id).key
        policy.freeze(stack, service=service.name)
        page = pages.open("/approval", "web-store is frozen", "How it ships", key=key)
        assert "deployService" not in page["main"].text and key not in page["main"].text
        page = pages.send(page["decide"], verdict="approve", name="rita", reason="Fine")
        assert "someone else must approve" in page["mistake-name"].text and page["decide"].fields["reason"] == "Fine"
        pages.send(page["decide"], verdict="approve", name="ana")
        ended = pages.open("/approval", "It changed nothing in the cloud.", "FROZEN", key=key)
    assert "--break-glass" not in ended.text and service.serving(stack) == ["1.0"] * 2


def test_pages_name_the_part_that_is_down_and_pass_off_no_old_reading_as_new(idle_stack, monkeypatch):
    monkeypatch.setattr("orchestrator.client.runs.WORKER_GRACE_SECONDS", 0)
    stack, service = idle_stack, PLAIN_ECS.make(idle_stack)
    stack._servers.cloud.hold_alarm(Sides(stack, "ecs").add_alarm(), "OK", EAST)
    ship = pipelines.stage(
        "Ship", "deployService", **service.deploy("1.1", watch={"duration": "1h", "alarms": [ALARM]})
    )
    with served(stack) as http, ExitStack() as worker:
        pages = Pages(http)
        download = parsed(http.get("/history.csv"))
        assert "No worker" in download.text and download.link("Try again") and "hx-get" not in str(download)

        worker.enter_context(stack._worker())
        id = pipelines.start(stack, pipelines.request(ship, pipelines.stage("Ask", "manualJudgment")))
        key = policy.pending(stack, id).key
        assert "out of date" not in pages.open("/run", f"Alarm {ALARM} OK", id=id).text
        worker.close()
        page = pages.open("/run", f"Alarm {ALARM} was OK", "May be out of date", "No worker is answering", id=id)
        assert "Ship" in page["stages"].text
        eventually(lambda: "No worker is answering" in parsed(http.get("/approval", params={"key": key})).text)

        async def unreachable(*arguments, **options):
            raise RPCError("connection refused", RPCStatusCode.UNAVAILABLE, b"")

        monkeypatch.setattr(type(stack._temporal.service_client), "_rpc_call", unreachable)
        assert parsed(http.get("/run", params={"id": id}))["problem"].text.startswith("Temporal")
        monkeypatch.undo()


def test_going_back_is_offered_only_in_the_regions_that_had_the_version(local_stack, pages):
    had = [SimpleNamespace(region=each) for each in (EAST, OTHER)]
    assert only_in(had, [EAST, OTHER]) is None
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    service.make(stack, OTHER)
    shop.succeeded(stack.run("deployService", service.deploy("1.1")))

    form = pages.form("rollback", service, to=service.image("1.0"), region=only_in(had, [EAST, OTHER, "eu-west-1"]))
    id = pages.confirm(pages.plan(form))

    shop.succeeded(runs.wait(stack, id))
    assert runs.status(stack, id).regions == [EAST, OTHER]
    assert service.serving(stack) == service.serving(stack, OTHER) == ["1.0"] * 2


def test_a_name_that_no_service_can_have_begins_no_read_of_its_versions(pages, monkeypatch):
    begun = []
    monkeypatch.setattr("orchestrator.console.pages.service.read_versions", lambda *given: begun.append(given))
    reply = pages.http.get("/service", params={"account": "local", "name": "x" * 501})
    assert (reply.status_code, begun) == (400, [])
