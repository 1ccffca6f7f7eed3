"""What viewers cost, and what they see while something does not answer. These need no browser."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

from temporalio.service import RPCError, RPCStatusCode

from orchestrator.console import shared_reads
from orchestrator.console.page_request import ACTIONS, PAGES
from orchestrator.local.sample import CANARY
from providers.attempts import Transient
from providers.executor import Executor
from tests.support import pipelines, policy
from tests.support.cli import eventually, timed
from tests.support.serve import served
from tests.support.services import NUMBERED_EC2, PLAIN_ECS
from tests.support.sign_in import browser, issuing, site_on, team_settings


def showing(http, path, *texts, **options):
    """The page, once it has loaded and has each of the texts."""

    def look():
        page = http.get(path, **options).text
        return "Still loading" not in page and all(text in page for text in texts) and page

    return eventually(look)


def test_twenty_viewers_cost_aws_the_reads_of_one(local_stack, monkeypatch):
    monkeypatch.setitem(shared_reads.FRESH_SECONDS, shared_reads.workers.clusters, 3600)
    NUMBERED_EC2.make(local_stack)
    PLAIN_ECS.make(local_stack)

    def reads_of(viewers):
        def browse(number):
            for path in (f"/?q={'e' * (number % 2)}", "/service?account=local&name=web-store"):
                showing(http, path, "web-store", "2 healthy")

        before = len(local_stack.calls)
        with served(local_stack) as http, ThreadPoolExecutor(viewers) as pool:
            list(pool.map(browse, range(viewers)))
        return Counter((call.region, call.action) for call in local_stack.calls[before:])

    # A worker's first calls also check its account.
    local_stack.call(local_stack.client.clusters())
    one = reads_of(1)
    assert one and reads_of(20) == one


def test_a_deploy_does_not_wait_for_a_listing_that_hangs(idle_stack):
    service = NUMBERED_EC2.make(idle_stack)
    holds = [idle_stack.faults.hold("autoscaling:DescribeAutoScalingGroups", call=number) for number in (1, 2)]
    with idle_stack._worker(timed(write_timeout_seconds=600)), served(idle_stack) as http:
        try:
            assert "Still loading" in http.get("/").text
            for hold in holds:
                hold.wait()
            assert idle_stack.run("deployService", service.deploy("1.1")).succeeded
            assert "Not every region has been read" in http.get("/").text
        finally:
            for hold in holds:
                hold.release()
        showing(http, "/", "shop-1.1")


def test_what_was_read_still_shows_with_its_age_when_a_region_a_worker_or_temporal_is_gone(
    idle_stack, monkeypatch, always_due
):
    monkeypatch.setattr("orchestrator.client.runs.WORKER_GRACE_SECONDS", 0)
    NUMBERED_EC2.make(idle_stack, "us-east-2")
    as_of = "local/us-east-2 (as of <time"
    with served(idle_stack) as http, ExitStack() as worker:
        showing(http, "/", "No worker is running", "Not every region has been read")
        worker.enter_context(idle_stack._worker())
        id = pipelines.start(idle_stack, pipelines.request(pipelines.wait("1", seconds=3600)))
        eventually(lambda: "old or missing" not in showing(http, "/", "web-store", "Under way"))

        def refuse_in_one_region(self, step, attempt, run=Executor.run):
            if step.at.region == "us-east-2":
                raise Transient("The region does not answer.")
            return run(self, step, attempt)

        with monkeypatch.context() as broken:
            broken.setattr(Executor, "run", refuse_in_one_region)
            PLAIN_ECS.make(idle_stack)
            page = showing(http, "/", as_of, "The region does not answer", "web-store", "order-api")
        assert "local/us-east-1 (" not in page

        async def unreachable(*arguments, **options):
            raise RPCError("connection refused", RPCStatusCode.UNAVAILABLE, b"")

        with monkeypatch.context() as broken:
            broken.setattr(type(idle_stack._temporal.service_client), "_rpc_call", unreachable)
            showing(http, "/", as_of, "Runs (as of", "connection refused", "web-store", "Under way")
            run = http.get("/run", params={"id": id})
        assert (run.status_code, "keeps trying" in run.text) == (503, True)
        eventually(lambda: "old or missing" not in showing(http, "/", "web-store"))


def test_a_shared_read_shows_each_viewer_only_their_own_accounts_and_no_other_site_can_act(idle_stack):
    NUMBERED_EC2.make(idle_stack)
    with issuing() as issuer:
        settings = team_settings(issuer, tokens={})
        with (
            idle_stack._worker(settings),
            site_on(idle_stack, issuer, settings) as site,
            browser(base_url=site.url) as http,
        ):
            rita, sam, dana = ({"Cookie": f"cloudops={site.token_of(name)}"} for name in ("rita", "sam", "dana"))
            stage = pipelines.stage("2", "scaleService", "1", **NUMBERED_EC2.stage(desired=3))
            id = pipelines.start(idle_stack, pipelines.request(pipelines.wait("1", seconds=3600), stage))
            paths = ["/", "/runs", f"/run?id={id}", "/service?account=local&name=web-store"]
            for path, text in zip(paths, ["web-store", id, "· scale", "web-store-v007"], strict=True):
                showing(http, path, text, headers=rita)
                assert text not in http.get(path, headers=sam).text, path

            for path in PAGES:
                reply = http.get(path)
                assert reply.headers["location"].startswith(f"{site.url}/auth/login"), path
                assert "default-src 'none'" in reply.headers["content-security-policy"]
                for query in ("", "id=%00&key=%ff&name=%00&account=local&page=-1&cursor=x&since=x&status=%27"):
                    assert http.get(f"{path}?{query}", headers=dana).status_code in (200, 400, 404), (path, query)
            for path in ACTIONS:
                assert http.post(path, headers={"Origin": site.url}).status_code == 401, path
                assert http.post(path, headers=dana | {"Origin": "https://evil.example"}).status_code == 403, path
                assert http.post(path, headers=dana | {"Origin": site.url}).status_code in (400, 403, 404), path


def test_a_change_runs_only_as_it_was_planned_and_only_soon_after(local_stack, monkeypatch):
    service = NUMBERED_EC2.make(local_stack)
    with served(local_stack) as http:
        asked = {"verb": "scale", "account": "local", "service": service.name, "desired": "3"}
        plan = http.post("/console/plan", data=asked).next_request.url
        showing(http, plan, "What changes")
        assert http.post("/console/run", data={**plan.params, "desired": "0"}).status_code == 404
        monkeypatch.setattr("orchestrator.console.pages.plan.PLAN_HOLDS_FOR", timedelta(0))
        assert "Plan it again" in http.post("/console/run", data=dict(plan.params), follow_redirects=True).text
    assert service.serving(local_stack) == ["1.0", "1.0"]


def test_a_canarys_verdicts_are_plotted_while_its_pipeline_waits_and_after_it_ends(local_stack):
    NUMBERED_EC2.make(local_stack)
    baseline = {"account": "local", "cluster": "web-store", "region": "us-east-1"}
    config = CANARY | {"lifetimeDuration": "PT6S"}
    fields = {"amiName": "shop-1.1", "deployments": {"baseline": baseline}, "canaryConfig": config}
    stages = pipelines.stage("Try", "kayentaCanary", **fields), pipelines.stage("Ship", "manualJudgment", "Try")
    id = pipelines.start(local_stack, pipelines.request(*stages), id="tried")
    with served(local_stack) as http:
        approval = policy.pending(local_stack, id)
        waiting = showing(http, "/run?id=tried", "The verdicts of Try", f"/approval?key={approval.key}")
        policy.decide(local_stack, approval)
        ended = showing(http, "/run?id=tried", "<title>Succeeded")
    for page in (waiting, ended):
        assert page.count('<g class="series-1">') == page.count('<g class="series-2">') == len(config["metrics"])
