"""Walks every route of the API as every kind of caller."""

import urllib.error
import urllib.request
from pathlib import Path

import pytest

from orchestrator import OperationRequest
from orchestrator.api.accounts_touched import pipeline_reach
from orchestrator.api.rules import RULES
from orchestrator.client.transport import API_PREFIX, CALLS
from orchestrator.local.testing import LocalStack
from tests.support import pipelines, policy, shop
from tests.support.cli import eventually
from tests.support.services import Ec2Service
from tests.support.sign_in import browser, issuing, site_on, team_settings

# In the account `local`: a reader, a deployer, an approver, one who may break glass, and one who may not see it.
# Then a job that deploys there, one that does not, and three tokens.
CALLERS = "rita dana ana omar sam acme/shop acme/blog writer watcher elsewhere".split()  # noqa: SIM905
EVERYONE = set(CALLERS)
READERS = EVERYONE - {"sam", "acme/blog", "elsewhere"}
DEPLOYERS = {"dana", "acme/shop", "writer"}
WRITERS = DEPLOYERS | {"ana", "omar"}

RESIZE = shop.target("shop-none-v000", capacity={"min": 1, "desired": 1, "max": 1})
FIND = {"account": "local", "cluster": "shop-none", "regions": ["us-east-1"]}


def operation(type="resizeServerGroup", bag=RESIZE, **flags):
    return {"request": {"operationType": type, "stageContext": bag} | flags}


def pipeline(account, **flags):
    stage = pipelines.stage("1", "resizeServerGroup", **RESIZE | {"account": account})
    return {"request": pipelines.request(stage, **flags).to_wire()}


# A method and path, an argument, and those who get past the route's rule. KEY stands for a pending approval's.
WALK = [
    ("POST /operations", operation(), DEPLOYERS),
    ("POST /operations", operation(bag=RESIZE | {"account": "LOCAL"}), DEPLOYERS - {"writer"}),
    ("POST /operations", operation(plan=True), READERS),
    ("POST /operations", operation("findImage", FIND), READERS),
    ("POST /operations", operation(breakGlass="an outage"), {"omar"}),
    ("POST /operations", operation(bag=RESIZE | {"account": "other", "source": {"account": "local"}}), set()),
    ("POST /operations", operation(bag=RESIZE | {"account": None}), DEPLOYERS - {"writer"}),
    ("POST /pipelines", pipeline("local"), DEPLOYERS),
    ("POST /pipelines", pipeline("${'lo' + 'cal'}"), DEPLOYERS - {"writer"}),
    ("POST /pipelines", pipeline("local", break_glass="an outage"), {"omar"}),
    ("POST /pipelines/resume", {"id": "failed"}, DEPLOYERS),
    ("GET /runs", {}, EVERYONE),
    ("GET /runs/exists", {"id": "failed"}, EVERYONE),
    ("GET /runs/status", {"id": "waiting"}, READERS),
    ("GET /runs/status", {"id": "approval/KEY"}, set()),
    ("GET /runs/outcome", {"id": "ended"}, READERS),
    ("GET /runs/result", {"id": "ended"}, READERS),
    ("POST /runs/cancel", {"id": "ended"}, WRITERS),
    ("POST /runs/cancel", {"id": "freezes"}, set()),
    ("POST /runs/pause", {"id": "ended"}, WRITERS),
    ("POST /runs/continue", {"id": "ended"}, WRITERS),
    ("POST /runs/acknowledge", {"id": "ended"}, WRITERS),
    ("GET /workers", {}, EVERYONE),
    ("GET /clusters", {"account": "local", "region": "us-east-1", "application": "none"}, READERS),
    ("GET /versions", {"account": "local", "service": "shop-cold"}, READERS),
    ("POST /route", operation()["request"], READERS),
    ("GET /whoami", {}, EVERYONE),
    ("POST /sessions/end", {"name": "someone@example.com"}, set()),
    ("GET /approvals", {}, EVERYONE),
    ("GET /approvals/status", {"key": "KEY"}, READERS),
    # It takes no input, so even an approver's decision leaves it pending.
    ("POST /approvals/decide", {"decision": {"key": "KEY", "approved": True, "decidedBy": "x", "input": "y"}}, {"ana"}),
    ("POST /approvals/remind", {"key": "KEY"}, WRITERS),
    ("POST /approvals/attach", {"attachment": {"key": "KEY", "requester": "x", "subject": "s", "note": "n"}}, WRITERS),
    ("GET /freezes", {}, EVERYONE),
    ("POST /freezes", {"account": "local", "service": "shop-cold", "reason": "a test"}, WRITERS),
    ("POST /freezes/lift", {"account": "local", "service": "shop-cold"}, {"ana", "omar"}),
    ("GET /history", {"accounts": "local"}, READERS),
    ("GET /retention", {}, EVERYONE),
]


class Team:
    def __init__(self, stack, site, http):
        self.stack, self.site, self.http = stack, site, http
        self.tokens = {name: site.token_of(name) for name in CALLERS}
        asked = {"stage_context": shop.deploy(), "actor": "github:acme/shop"}
        stack.call(stack.client.start(OperationRequest(operation_type="createServerGroup", **asked), id="waiting"))
        self.key = policy.pending(stack, "waiting").key
        stack.call(stack.client.run(OperationRequest(operation_type="findImage", stage_context=FIND), id="ended"))
        never = pipelines.stage("2", "findImage", "1", **FIND)
        pipelines.ended(stack, pipelines.start(stack, pipelines.request(pipelines.failing("1"), never), id="failed"))
        for name in ("shop-frozen", "shop-cold"):
            Ec2Service(name, name).make(stack, size=1)
        policy.freeze(stack, service="shop-frozen", actor="token admin")

    def send(self, name, route, argument):
        method, path = route.split()
        argument = self._with_key(argument)
        headers = {"Authorization": f"Bearer {self.tokens[name]}"} if name else {}
        content = {"params" if method == "GET" else "json": argument}
        return self.http.request(method, API_PREFIX + path, headers=headers, **content)

    def _with_key(self, value):
        if isinstance(value, dict):
            return {name: self._with_key(each) for name, each in value.items()}
        return value.replace("KEY", self.key) if isinstance(value, str) else value


@pytest.fixture(scope="module")
def team(_cloudops_servers):
    stack = LocalStack(_cloudops_servers)
    with issuing() as issuer:
        settings = team_settings(issuer)
        with stack._worker(settings), site_on(stack, issuer, settings) as site, browser(base_url=site.url) as http:
            yield Team(stack, site, http)


def test_the_walk_has_every_route_and_every_call_has_one(team):
    paths = team.http.get("/openapi.json").json()["paths"]
    documented = {
        f"{method.upper()} {path.removeprefix(API_PREFIX)}"
        for path, methods in paths.items()
        for method in methods
        if path.startswith(API_PREFIX)
    }
    assert documented == {route for route, _, _ in WALK} == {f"{call.method} {call.path}" for call in CALLS}
    assert set(RULES) == set(CALLS) and "/ops" in paths


@pytest.mark.parametrize(("route", "argument", "allowed"), WALK, ids=[route for route, _, _ in WALK])
def test_each_caller_gets_as_far_as_their_role(team, route, argument, allowed):
    assert team.send(None, route, argument).status_code == 401
    statuses = {name: team.send(name, route, argument).status_code for name in CALLERS}
    assert {name for name, status in statuses.items() if status not in (403, 404)} == allowed, statuses
    assert max(statuses.values()) < 500


def test_the_manuals_table_says_what_the_walk_finds():
    requests = {
        "See its": [("GET /clusters", 0), ("GET /runs/status", 0), ("GET /approvals/status", 0), ("GET /history", 0)],
        "Plan,": [("POST /operations", 2), ("POST /operations", 3)],
        "Ask for a change": [("POST /operations", 0)],
        "Start or resume": [("POST /pipelines", 0), ("POST /pipelines/resume", 0)],
        "Approve or deny": [("POST /approvals/decide", 0)],
        "Add a note": [("POST /approvals/attach", 0), ("POST /approvals/remind", 0)],
        "Cancel": [("POST /runs/cancel", 0)],
        "Freeze": [("POST /freezes", 0)],
        "Lift": [("POST /freezes/lift", 0)],
        "Make a change with": [("POST /operations", 4), ("POST /pipelines", 2)],
    }
    page = (Path(__file__).parents[3] / "docs/operate/access.md").read_text()
    _, _, *rows = page[page.index("| In an account |") :].partition("\n\n")[0].splitlines()
    for row, (start, walked) in zip(rows, requests.items(), strict=True):
        what, *cells = (cell.strip() for cell in row.strip("|").split("|"))
        for route, number in walked:
            allowed = [each for named, _, each in WALK if named == route][number]
            found = ["yes" if name in allowed else "no" for name in ("rita", "dana", "ana", "omar")]
            assert (what.startswith(start), cells[:4]) == (True, found), row


def test_listings_leave_out_the_accounts_that_a_caller_may_not_see(team):
    def listed(name, path, key):
        return team.send(name, f"GET {path}", {}).json()[key]

    for path, key in (("/runs", "runs"), ("/approvals", "approvals"), ("/freezes", "freezes"), ("/history", "changes")):
        eventually(lambda path=path, key=key: listed("rita", path, key))
        assert listed("sam", path, key) == listed("elsewhere", path, key) == [], path


def test_the_server_alone_says_who_is_asking(team):
    forged = {"actor": "ana@example.com", "identity": {"name": "ana@example.com", "verified": True}, "plan": True}
    id = team.send("rita", "POST /operations", operation(**forged)).json()["id"]
    assert team.send("rita", "GET /runs/status", {"id": id}).json()["actor"] == "rita@example.com"

    forged = {"name": "x", "groups": ["release"], "verified": True}
    decision = {"key": "KEY", "approved": True, "decidedBy": "ana@example.com", "identity": forged}
    assert team.send("dana", "POST /approvals/decide", {"decision": decision}).status_code == 403
    assert team.stack.call(team.stack.client.approval(team.key)).status == "PENDING"


def test_a_judgment_that_names_no_approver_is_still_not_for_a_reader(team):
    pipelines.start(team.stack, pipelines.request(pipelines.stage("1", "manualJudgment")), id="judged")
    decision = {"key": policy.pending(team.stack, "judged").key, "approved": True, "decidedBy": "x"}
    replies = [team.send(name, "POST /approvals/decide", {"decision": decision}) for name in ("rita", "writer", "dana")]
    assert [reply.status_code for reply in replies] == [403, 404, 200]
    assert pipelines.ended(team.stack, "judged").succeeded


@pytest.mark.parametrize(
    ("route", "argument", "fragment"),
    [
        ("POST /operations", operation() | {"id": "freezes"}, "keeps for itself"),
        ("POST /operations", operation() | {"id": "cluster-lock/0"}, "keeps for itself"),
        ("POST /operations", operation() | {"id": "session/0"}, "keeps for itself"),
        ("POST /operations", operation(origin={"id": "p", "runId": "r"}), "not for a caller"),
        ("POST /operations", operation(forse=True), "request.forse"),
        ("POST /operations", operation(bag=RESIZE | {"userData": "x" * 2_000_000}), "Make it smaller"),
        ("POST /pipelines", pipeline("local", resumes="another-run"), "not for a caller"),
        ("GET /approvals", {"namespace": "elsewhere"}, "chooses the namespace"),
        ("GET /history", {"until": "9999-12-31T23:59:59-05:00"}, "until"),
        ("GET /history", {"since": "0001-01-01T00:00:00+05:00"}, "since"),
        ("GET /runs", {"limit": 501}, "limit"),
        ("GET /runs", {"cursor": "???"}, "cursor"),
        ("GET /runs", {"acount": "local"}, "acount"),
    ],
)
def test_a_bad_argument_is_named(team, route, argument, fragment):
    reply = team.send("dana", route, argument)
    assert (reply.status_code, fragment in reply.json()["errors"][0]["message"]) == (400, True), reply.text


def test_a_body_that_cannot_be_read_is_refused(team):
    start = b'{"request": {"operationType": "x", "stageContext": {"account": "local", "a": %s}}}'
    headers = {"Authorization": f"Bearer {team.tokens['dana']}", "Content-Type": "application/json"}
    bodies = [b"", b"{", b"\xff", start % b'"\\ud800"', start % (b"[" * 300 + b"]" * 300), start % (b"[" * 10**5)]
    for body in bodies:
        assert team.http.post("/api/v1/operations", content=body, headers=headers).status_code == 400, body[:100]
    assert team.http.post("/api/v1/operations", content=b" " * 5_000_000, headers=headers).status_code == 413


@pytest.mark.parametrize("path", ["/api/v1/operations", "/ops"])
def test_a_caller_that_sends_a_huge_body_whole_still_gets_its_refusal(team, path):
    """urllib asks for the connection to be closed, and reads nothing until it has sent everything."""
    headers = {"Authorization": f"Bearer {team.tokens['writer']}", "Content-Type": "application/json"}
    huge = urllib.request.Request(str(team.http.base_url.join(path)), b" " * 40_000_000, headers)

    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(huge, timeout=30)

    assert refusal.value.code == 413


@pytest.mark.parametrize(
    ("stage", "changed", "open_ended"),
    [
        (
            {"type": "deploy", "clusters": [{"account": "a", "source": {"account": "b"}, "tags": {"account": "c"}}]},
            "a",
            False,
        ),
        ({"type": "deploy", "cluster": {"credentials": "a"}}, "a", False),
        ({"type": "findImage", "credentials": "a", "cluster": "${x}"}, "", False),
        ({"type": "kayentaCanary", "deployments": {"serverGroupPairs": [{"control": {"account": "a"}}]}}, "a", False),
        ({"type": "deploy", "clusters": "${x}"}, "", True),
        ({"type": "deploy", "clusters": ["${x}"]}, "", True),
        ({"type": "deploy", "cluster": "${x}"}, "", True),
        ({"type": "resizeServerGroup", "account": "a", "${'cred' + 'entials'}": "b"}, "a", True),
        ({"type": ["odd"], "clusters": 7}, "", False),
    ],
)
def test_the_accounts_of_a_pipeline(stage, changed, open_ended):
    for document in (stage, {"stages": [stage]}, {"job": [stage]}):
        reach = pipeline_reach({"pipeline": document})
        assert (reach.changed, reach.open_ended) == (set(changed), open_ended)
