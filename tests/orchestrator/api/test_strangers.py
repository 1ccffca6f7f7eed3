"""Signing in gives nothing, and a role in one account gives nothing in another."""

import re
from types import SimpleNamespace

import pytest

from orchestrator.client.transport import API_PREFIX, CALLS
from orchestrator.console.page_request import ACTIONS, PAGES
from orchestrator.console.proposal import Proposal
from orchestrator.errors import Refused
from orchestrator.local.testing import LocalStack
from orchestrator.server.app import build_app
from providers.settings import AccountPolicy
from runner.approvals.contract import Decision
from runner.identity import Identity
from tests.support import pipelines, policy, runs, shop
from tests.support.cli import eventually
from tests.support.services import Ec2Service
from tests.support.sign_in import SECRETS, browser, issuing, site_on, team_settings

# In the name of everything that is in `local`, or in no account.
SECRET = "zq7"
SERVICE = Ec2Service(f"{SECRET}-api", f"{SECRET}-api")
DANA = Identity(name=f"{SECRET}@example.com", groups=["engineers"], verified=True)
# sam has no role, and the job has none. omar has every role, but in `staging` only.
OUTSIDERS = ["sam", "acme/blog", "omar"]
LOCAL = AccountPolicy(deployers=["group:engineers"], readers=["group:staff"])
STAGING = AccountPolicy(deployers=["group:oncall", DANA.name], break_glass=["group:oncall"], readers=["group:staff"])


def scale(ref, *parents, account="local"):
    return pipelines.stage(ref, "scaleService", *parents, **SERVICE.stage(desired=3, account=account))


def judged(stack, id, *stages, parameters=None, **fields):
    """Starts a pipeline whose stage 1 is a judgment, and returns its key."""
    judgment = pipelines.stage("1", "manualJudgment", instructions=f"{SECRET} text", **fields)
    request = pipelines.request(
        judgment, *stages, header={"name": SECRET, "application": SECRET}, identity=DANA, parameters=parameters or {}
    )
    pipelines.start(stack, request, id=id)
    return policy.pending(stack, id).key if "approvalKey" not in fields else fields["approvalKey"]


@pytest.fixture(scope="module")
def world(_cloudops_servers):
    stack = LocalStack(_cloudops_servers)
    SERVICE.make(stack)
    eventually(lambda: len(SERVICE.serving(stack)) == 2)
    with issuing() as issuer:
        settings = team_settings(issuer, LOCAL, tokens={})
        staging = settings.accounts["local"].model_copy(update={"account_id": "210987654321", "policy": STAGING})
        settings = settings.model_copy(update={"accounts": settings.accounts | {"staging": staging}})
        with stack._worker(settings), site_on(stack, issuer, settings) as site:
            keys = [judged(stack, "in-local", scale("2", "1")), judged(stack, "nowhere")]
            plan = Proposal(verb="scale", account="local", service=SERVICE.name, nonce="n", desired="3")
            shop.succeeded(
                runs.wait(stack, runs.start(stack, "scaleService", SERVICE.stage(desired=3), plan.plan_id, plan=True))
            )
            shop.succeeded(
                runs.wait(stack, runs.start(stack, "scaleService", SERVICE.stage(desired=2), "done", identity=DANA))
            )
            failed = pipelines.request(pipelines.failing("1"), scale("2", "1"), header={"name": SECRET}, identity=DANA)
            pipelines.ended(stack, pipelines.start(stack, failed, id="failed"))
            policy.freeze(stack, reason=f"{SECRET} sale", identity=DANA)
            policy.recorded(stack, 2)
            yield SimpleNamespace(stack=stack, site=site, settings=settings, keys=keys, plan=plan)


def attempts(world):
    """For each route, the arguments to try. None has the secret, unless its route is one that must refuse it."""
    ids = ["in-local", "nowhere", "done", "failed", world.plan.plan_id]
    attempt = {id: runs.status(world.stack, id).attempt_id for id in ids}
    each_run, each_key = [{"id": id} for id in ids], [{"key": key} for key in world.keys]
    change = {"operationType": "scaleService", "stageContext": SERVICE.stage(desired=1)}
    # With [routing], this would go to Clouddriver, which has accounts of its own.
    unlisted = {"operationType": "destroyServerGroup", "stageContext": {"account": "legacy"}, "atomic": True}
    changes = [change, change | {"plan": True}, change | {"breakGlass": "now"}, unlisted]
    freeze = {"account": "local", "reason": "mine"}
    note = {"requester": "x", "subject": "s", "note": "n"}
    by_expression = pipelines.request(scale("1", account="${'local'}"))
    api = {
        "POST /operations": [{"request": each} for each in changes],
        "POST /pipelines": [{"request": each.to_wire()} for each in (pipelines.request(scale("1")), by_expression)],
        "POST /route": changes,
        **dict.fromkeys(["POST /pipelines/resume", "POST /runs/cancel", "POST /runs/acknowledge"], each_run),
        **dict.fromkeys(["GET /runs/exists", "GET /runs/status", "GET /runs/result", "GET /runs/outcome"], each_run),
        **dict.fromkeys(["POST /runs/pause", "POST /runs/continue"], each_run),
        **dict.fromkeys(["GET /workers", "GET /whoami", "GET /retention", "GET /freezes"], ({},)),
        **dict.fromkeys(["GET /runs", "GET /clusters"], ({}, {"account": "local"})),
        **dict.fromkeys(["GET /approvals/status", "POST /approvals/remind"], each_key),
        **dict.fromkeys(["POST /freezes", "POST /freezes/lift"], (freeze,)),
        "GET /approvals": [{"endedToo": True}],
        "POST /approvals/decide": [
            {"decision": key | {"approved": yes, "decidedBy": "x"}} for key in each_key for yes in (True, False)
        ],
        "POST /approvals/attach": [{"attachment": key | note, "anySubject": True} for key in each_key],
        "GET /versions": [{"account": "local", "service": SERVICE.name}],
        "GET /history": [{}, {"accounts": "local"}],
        "POST /sessions/end": [{"name": "dana@example.com"}],
    }
    shown = [run | {"attempt": attempt[run["id"]]} for run in each_run]
    return {route.replace(" ", f" {API_PREFIX}"): arguments for route, arguments in api.items()} | {
        **dict.fromkeys(["GET /", "GET /runs", "GET /history", "GET /history.csv"], ({}, {"account": "local"})),
        **dict.fromkeys(["GET /where", "GET /approvals", "GET /freezes", "GET /task", "GET /task/{id}"], ({},)),
        "GET /service": [{"account": "local", "name": SERVICE.name}],
        "GET /run": each_run,
        "GET /approval": each_key,
        **dict.fromkeys(["GET /change", "GET /plan", "POST /console/plan", "POST /console/run"], (world.plan.fields,)),
        **dict.fromkeys(
            [f"POST /console/{each}" for each in ("cancel", "resume", "acknowledge", "pause", "continue")], shown
        ),
        **dict.fromkeys(["POST /console/freeze", "POST /console/unfreeze"], (freeze,)),
        "POST /console/decide": [key | {"verdict": verdict} for key in each_key for verdict in ("approve", "deny")],
        "POST /console/note": [key | {"note": "n"} for key in each_key],
    }


def clouddrivers_routes(world, monkeypatch):
    """Every route that is neither the API's nor the console's, but for those that need no sign-in."""
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    app = build_app(world.stack._temporal, world.settings, "127.0.0.1")
    routes = {f"{method} {each.path}" for each in app.routes for method in getattr(each, "methods", None) or ()}
    public = ("/auth/", "/health", "/live", "/openapi.json", API_PREFIX)
    return {
        each
        for each in routes - {*attempts(world)}
        if not each.startswith("HEAD") and not each.split()[1].startswith(public)
    }


def state(world):
    stack = world.stack
    return (
        SERVICE.serving(stack),
        [stack.call(stack.client.approval(key)) for key in world.keys],
        stack.call(stack.client.freezes()),
        [(run := runs.status(stack, id)).status + str(run.started) for id in ("in-local", "nowhere", "failed")],
        stack.call(stack.client.exists(world.plan.run_id)),
    )


def as_person(world, name):
    headers = {"Authorization": f"Bearer {world.site.token_of(name)}", "Origin": world.site.url}
    return browser(base_url=world.site.url, headers=headers)


def send(http, route, argument):
    method, path = route.split()
    content = "params" if method == "GET" else "data" if path.startswith("/console/") else "json"

    def once_loaded():
        reply = http.request(method, re.sub("{.*?}", "x", path), **{content: argument})
        return "Still loading" not in reply.text and "still being read" not in reply.text and reply

    return eventually(once_loaded)


def test_the_walk_has_every_route_and_page_and_a_reader_finds_the_secret_by_it(world):
    walk = attempts(world)
    routes = {f"{call.method} {API_PREFIX}{call.path}" for call in CALLS}
    assert routes | {f"GET {path}" for path in PAGES} | {f"POST {path}" for path in ACTIONS} <= set(walk)

    empty = ("/task", "/task/{id}", "/exists", "/workers", "/whoami", "/retention", "/result", "/outcome")
    with as_person(world, "rita") as http:
        for route in (route for route in walk if route.startswith("GET") and not route.endswith(empty)):
            eventually(lambda route=route: SECRET in send(http, route, walk[route][0]).text)


@pytest.mark.parametrize("name", OUTSIDERS)
def test_an_outsider_sees_nothing_and_changes_nothing(world, name, monkeypatch):
    before, for_clouddriver = state(world), clouddrivers_routes(world, monkeypatch)
    assert "POST /{cloudProvider}/ops" in for_clouddriver
    walk = attempts(world) | dict.fromkeys(for_clouddriver, ({},))
    with as_person(world, name) as http:
        for route, arguments in walk.items():
            for argument in arguments:
                reply = send(http, route, argument)
                if route.startswith("GET") and SECRET not in str(argument) and route not in for_clouddriver:
                    assert reply.status_code < 500 and SECRET not in reply.text, (route, argument)
                    assert '"exists":true' not in reply.text, argument
                else:
                    assert reply.status_code in (401, 403, 404), (route, argument, reply.text)
                if route.endswith(("/result", "/status")):
                    assert reply.status_code == 404, (route, argument)
    assert state(world) == before


def decide(world, name, key):
    """The refusal's code, or the approval's status."""
    try:
        return world.stack.call(world.site.client(name).decide(Decision(key=key, approved=True, decided_by="x"))).status
    except Refused as refusal:
        return refusal.code


def test_a_judgment_is_for_the_accounts_that_it_holds_up(world):
    earlier = scale("0", account="staging") | {"stageEnabled": {"type": "expression", "expression": "false"}}
    key = judged(world.stack, "promote", earlier, scale("2", "1"), requisiteStageRefIds=["0"])
    assert [decide(world, name, key) for name in ("omar", "rita", "dana")] == [
        "NOT_REQUESTED",
        "NOT_ALLOWED",
        "APPROVED",
    ]

    key = judged(world.stack, "staged", scale("2", "1", account="staging"))
    assert [decide(world, name, key) for name in ("dana", "omar")] == ["NOT_REQUESTED", "APPROVED"]


def test_a_judgment_that_could_be_for_any_account_takes_a_role_in_all(world):
    key = judged(world.stack, "anywhere", scale("2", "1", account="${'local'}"))
    assert [decide(world, name, key) for name in ("dana", "omar", "rita")] == ["NOT_REQUESTED"] * 2 + ["NOT_ALLOWED"]


@pytest.mark.parametrize("written", ["${parameters.where}", "${ trigger.parameters['where'] }"])
def test_an_account_that_is_a_parameter_is_known(world, written):
    id, stage = f"by-parameter-{len(written)}", scale("2", "1", account=written)
    key = judged(world.stack, id, stage, parameters={"where": "local"})
    assert [decide(world, name, key) for name in ("omar", "dana")] == ["NOT_REQUESTED", "APPROVED"]


def test_being_named_an_approver_gives_no_way_into_an_account_but_is_enough_where_there_is_none(world):
    named = {"approvers": ["sam@example.com"]}
    assert decide(world, "sam", judged(world.stack, "named", scale("2", "1"), **named)) == "NOT_REQUESTED"
    assert decide(world, "sam", judged(world.stack, "unowned", **named)) == "APPROVED"


def test_a_shared_key_does_not_carry_one_accounts_yes_into_another(world):
    stack = world.stack

    def callers(key, count):
        eventually(lambda: any(each.key == key for each in stack.call(stack.client.approvals())))
        eventually(lambda: stack.call(stack.client.approval(key)).callers == count)

    judged(stack, "first", scale("2", "1", account="staging"), approvalKey="together")
    callers("together", 1)
    judged(stack, "second", scale("2", "1"), approvalKey="together")
    callers("together", 2)
    assert decide(world, "omar", "together") == "NOT_REQUESTED"

    judged(stack, "early", scale("2", "1", account="staging"), approvalKey="ahead")
    callers("ahead", 1)
    assert decide(world, "omar", "ahead") == "APPROVED"
    judged(stack, "late", scale("2", "1"), approvalKey="ahead")
    (error,) = pipelines.ended(stack, "late").errors
    assert (error.code, "before any pipeline in local asked" in error.message) == ("NOT_APPROVED", True)
