"""For each way that a run can end: what its page, the command line and a notification say, against the cloud."""

import re

import pytest

from orchestrator.local.sample import CANARY
from tests.support import pipelines, policy, runs, shop
from tests.support.cli import cloudops, eventually, timed
from tests.support.delivery import Sides
from tests.support.hook import Hook
from tests.support.pages import Pages
from tests.support.scheduled_tasks import ScheduledTask
from tests.support.serve import served
from tests.support.services import EAST, NUMBERED_EC2, OTHER, PLAIN_ECS

LONG_WATCH = {"watch": {"duration": "1h"}}
UNDONE, NOTHING = "Everything that it changed was undone.", "It changed nothing in the cloud."


def said_to_serve(page):
    """The version in each row of "What serves", by region."""
    found, region = {}, None
    for row in page["serving"].all("tr")[1:]:
        region = next(iter(re.findall(r"us-east-[12]", row.children[1].text)), region)
        (image,) = row.all(**{"data-label": "Image"})
        found.setdefault(region, set()).add(re.findall(r"[:-]([0-9]\.[0-9])", image.text)[-1])
    return found


def check(stack, pages, id, service, verdict, versions, regions=(EAST,)):
    """The page names just the versions that take traffic, and the command line has the same verdict and images."""
    page = pages.ended(id)
    in_the_cloud = {region: set(service.serving(stack, region)) for region in regions}
    assert said_to_serve(page) == in_the_cloud == dict(zip(regions, versions, strict=True))
    printed = cloudops("status", id, env=stack.environment).out
    assert verdict in page["state"].text and verdict in printed
    assert all(service.image(version) in printed for each in versions for version in each)
    return page


def watched(stack, service, **fields):
    id = runs.start(stack, "deployService", service.deploy("1.1", **LONG_WATCH | fields))
    eventually(lambda: runs.status(stack, id).watches)
    return id


def test_a_run_that_succeeds_is_refused_is_undone_or_stops_between_regions(local_stack, pages):
    stack, service = local_stack, NUMBERED_EC2.make(local_stack)
    service.make(stack, OTHER)
    both = (EAST, OTHER)
    refused = stack.run("scaleService", service.stage(desired=0)).operation_id
    check(stack, pages, refused, service, NOTHING, [{"1.0"}] * 2, both)

    stack.faults.refuse("autoscaling:CreateAutoScalingGroup", call=2)
    halfway = stack.run("deployService", service.deploy("1.1")).operation_id
    stack.faults.clear()
    check(stack, pages, halfway, service, "Some of its changes stand", [{"1.1"}, {"1.0"}], both)

    cancelled = watched(stack, service, regions=[OTHER])
    lines = cloudops("status", cancelled, env=stack.environment).out.splitlines()
    assert len([line for line in lines if "the record of versions" in line]) == 1
    assert "Regions that it has finished stay" in pages.open("/run", id=cancelled)["cancel"].text
    pages.send(pages.open("/run", id=cancelled)["cancel"])
    row = check(stack, pages, cancelled, service, UNDONE, [{"1.0"}], [OTHER])["serving"].text
    assert "Cancelled, and is as it was" in row

    done = stack.run("deployService", service.deploy("1.1")).operation_id
    assert "When it ended" in check(stack, pages, done, service, "", [{"1.1"}] * 2, both)["serving"].text


def test_services_that_ship_together_and_a_scheduled_task_each_have_their_row(local_stack, pages):
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    nightly = ScheduledTask("nightly").make(stack, image=service.image("1.0"))
    bag = {"account": "local", "services": [service.name, nightly.name], "image": service.image("1.1")}
    id = shop.succeeded(stack.run("deployService", bag)).operation_id
    rows = [row.text for row in pages.ended(id)["serving"].all("tr")[1:]]
    change = "example.com/order-api:1.0 →to example.com/order-api:1.1"
    assert rows == [
        f"order-api local / {EAST} Deployed order-api {change} 2 When it ended",
        f"nightly local / {EAST} Deployed nightly {change} When it ended",
    ]
    assert service.serving(stack) == ["1.1"] * 2
    page = pages.open("/service", "On its schedule", "order-api:1.1", "Versions", account="local", name=nightly.name)
    assert "Restart" not in page.text and "Scale" not in page.text


@pytest.mark.parametrize("ending", ["preempted", "terminated"])
def test_a_run_that_ends_unfinished_says_what_a_fresh_read_shows_and_can_be_acknowledged(local_stack, pages, ending):
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    id = watched(stack, service)
    if ending == "preempted":
        shop.succeeded(stack.run("scaleService", service.stage(desired=3), preempt=True))
    else:
        stack.call(stack._temporal.get_workflow_handle(id).terminate())
    page = check(stack, pages, id, service, "which needs a person.", [{"1.1"}])
    assert "Read from the cloud" in page["serving"].text
    pages.open("/", "Needs attention", "Left behind")

    pages.send(page["acknowledge"], reason="Looked")
    assert "needs a person" not in pages.open("/run", "has dealt with that", id=id).text
    pages.open("/", without="Needs attention")


def test_a_run_whose_retries_give_out_and_its_retry(idle_stack, soon_due):
    stack, service = idle_stack, NUMBERED_EC2.make(idle_stack)
    with stack._worker(timed(retry_window_seconds=5)), served(stack) as http:
        pages, env = Pages(http), stack.environment
        deploy = ("deploy", service.name, "--image", service.image("1.1"), "--id", "once", "--retry-failed")
        stack.faults.inject("throttle", "autoscaling:CreateAutoScalingGroup", times=None)
        assert "RETRIES_EXHAUSTED" in cloudops(*deploy, env=env).out
        check(stack, pages, "once", service, UNDONE, [{"1.0"}])

        stack.faults.clear()
        assert cloudops(*deploy, env=env).code == 0
        eventually(lambda: said_to_serve(pages.ended("once")) == {EAST: {"1.1"}})
        assert set(service.serving(stack)) == {"1.1"}


def test_a_shift_whose_weights_were_changed_from_outside_names_all_that_serves(local_stack, pages):
    stack, service, sides = local_stack, NUMBERED_EC2.make(local_stack), Sides(local_stack)
    id = watched(stack, service, **sides.weighted([25], "1h"))
    sides.weigh(40, 60)
    page = pages.ended(id)
    assert sides.split() == (40, 60) and said_to_serve(page) == {EAST: {"1.0", "1.1"}}
    assert "2 healthy, 60% of the traffic" in page["serving"].text


def test_a_watch_that_trips_keeps_its_plot(local_stack, pages):
    stack, service, cloud = local_stack, PLAIN_ECS.make(local_stack), local_stack._servers.cloud
    cloud.set_metric("Shop", "Errors", 7, EAST)
    limit = {"name": "errors", "cloudwatch": {"namespace": "Shop", "metricName": "Errors", "period": 10}, "max": 1}
    id = runs.start(stack, "deployService", service.deploy("1.1", watch={"duration": "1h", "checks": [limit]}))
    watch = check(stack, pages, id, service, UNDONE, [{"1.0"}])["watches"]
    assert "Failed errors 7 (max 1)" in watch.text and watch.all("polyline")


def test_a_resumed_pipeline_accounts_for_every_attempt_and_so_does_its_notification(idle_stack, soon_due):
    stack, service = idle_stack, PLAIN_ECS.make(idle_stack)
    stages = pipelines.stage("Ship", "deployService", **service.deploy("1.1")), pipelines.failing("Check", "Ship")
    with Hook() as hook, stack._worker(policy.governed(hook)), served(stack) as http:
        pages = Pages(http)
        pipelines.ended(stack, pipelines.start(stack, pipelines.request(*stages), id="release-1.4"))
        first = runs.status(stack, "release-1.4").attempt_id
        pages.send(pages.ended("release-1.4")["resume"])
        page = check(stack, pages, "release-1.4", service, "Its changes so far stand.", [{"1.1"}])
        assert first in page["facts"].link("Failed") and runs.status(stack, "release-1.4").attempt_id != first
        eventually(lambda: len(hook.heard("Its changes so far stand.\norder-api in local/us-east-1: deployed")) == 2)

        earlier = pages.ended("release-1.4", attempt=first)
        assert "This is an earlier attempt" in earlier.text and not earlier.all(id="resume")
        assert pages.open(earlier["stages"].link("Details of Ship")).link("Its pipeline") == "/run?id=release-1.4"

        pipelines.start(stack, pipelines.request(pipelines.wait("1", seconds=3600)), id="release-1.4.1")
        assert "their deploys are not rolled back" in pages.open("/run", "Stages", id="release-1.4.1")["cancel"].text
        stack.call(stack._temporal.get_workflow_handle("release-1.4.1").terminate())

        def listed(**filters):
            links = [each.attributes["href"] for each in pages.open("/runs", **filters)["runs"].all("a")]
            return [re.split("[=&]", each)[1] for each in links if each.startswith("/run?")]

        eventually(lambda: listed(status="FAILED") == ["release-1.4.1", "release-1.4", "release-1.4"])
        assert listed(account="local") == ["release-1.4"] * 2


def test_what_an_earlier_attempt_left_can_be_acknowledged_after_a_resume_to_success(local_stack, pages):
    stack, service = local_stack, NUMBERED_EC2.make(local_stack)
    stack.faults.refuse("autoscaling:DeleteAutoScalingGroup")
    ship = pipelines.stage("Ship", "deployService", **service.deploy("1.1", strategy="highlander"))
    id = pipelines.run(stack, ship).operation_id
    shop.succeeded(pipelines.resumed(stack, id, skip=["Ship"]))
    page = pages.ended(id)
    assert "An earlier attempt left something behind" in page["state"].text and service.group in page["left"].text
    assert service.group in service.groups(stack)

    eventually(lambda: len(stack.call(stack.client.list(left_behind=True))) == 2)
    pages.send(page["acknowledge"])
    assert stack.call(stack.client.list(left_behind=True)) == []


def test_a_failed_canary_leaves_the_service_as_it_was_and_blames_no_muted_metric(local_stack, pages):
    stack, service, cloud = local_stack, NUMBERED_EC2.make(local_stack), local_stack._servers.cloud
    for name in ("Latency", "Errors"):
        for role, value in (("canary", 900), ("baseline", 1)):
            cloud.set_metric("Shop", name, value, EAST, AutoScalingGroupName=f"web-store-{role}-v000")
    latency, errors = CANARY["metrics"]
    muted = errors | {"analysisConfigurations": {"canary": {"direction": "increase", "muted": True}}}
    fields = {
        "amiName": "shop-1.1",
        "deployments": {
            "baseline": {"account": "local", "cluster": service.name, "region": EAST},
            "delayBeforeCleanup": 60,
        },
        "canaryConfig": CANARY | {"lifetimeDuration": "PT6S", "metrics": [latency, muted]},
    }
    id = pipelines.start(stack, pipelines.request(pipelines.stage("Try", "kayentaCanary", **fields)))
    assert "Running" in pages.open("/run", "The verdicts of Try", "latency High", id=id)["status"].text

    runs.cancel(stack, id)
    page = pages.ended(id)
    assert UNDONE in page["state"].text and not page.all(id="changed") and "The verdicts of Try" in page.text
    assert "latency is High" in page["state"].text and "errors is High" not in page["state"].text
    assert (list(service.groups(stack)), service.serving(stack)) == ([service.group], ["1.0"] * 2)
