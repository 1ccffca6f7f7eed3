"""What a reader, a deployer and someone on call do in a real browser, each checked in the cloud."""

import re
from datetime import timedelta

from playwright.sync_api import expect

from orchestrator import OperationRequest
from tests.support import pipelines, policy, shop
from tests.support.browser import PHONE, check_accessible
from tests.support.cli import eventually
from tests.support.delivery import Sides
from tests.support.services import NUMBERED_EC2, PLAIN_ECS, Ec2Service

HOSTILE = '<img src=x onerror="window.broken=1">\u202e & `<b>`'


def start_as_on_call(console, operation_type, bag, **flags):
    request = OperationRequest(operation_type=operation_type, stage_context=bag, break_glass="a test", **flags)
    return console.stack.call(console.site.client("omar").start(request))


def runs_of(console, word):
    listed = console.stack.call(console.stack.client.list())
    return [run for run in listed if run.summary.startswith(word)]


def expect_status(page, word):
    expect(page.locator("#status")).to_have_text(word)


def test_a_deployer_deploys_once_however_often_they_click_and_then_goes_back(console):
    stack, service = console.stack, NUMBERED_EC2.make(console.stack)
    page = console.open("dana")
    page.get_by_role("link", name=service.name, exact=True).click()
    expect(page.get_by_role("row", name=service.group)).to_contain_text("2 of 2 healthy")
    check_accessible(page)

    page.get_by_role("link", name="Deploy", exact=True).click()
    page.get_by_label("Image", exact=True).fill("shop-9.9")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Image", exact=True)).to_have_accessible_description(re.compile("shop-9.9"))
    check_accessible(page)
    page.get_by_label("Image", exact=True).fill(" shop-1.1 ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="The plan")).to_contain_text("A new group takes all the traffic")
    check_accessible(page)
    assert list(service.groups(stack)) == [service.group]

    page.get_by_label("Reason, for the history").fill(HOSTILE)
    with page.expect_request("**/console/run") as sent:
        page.get_by_role("button", name="Deploy web-store").click()
    headers = {"Origin": console.site.url, "Content-Type": "application/x-www-form-urlencoded"}
    assert page.request.post(sent.value.url, data=sent.value.post_data, headers=headers).url == page.url
    expect(page.get_by_text("Waiting for an approval").first).to_be_visible()
    expect(page.locator("#facts")).to_contain_text(HOSTILE.replace("\u202e", "\\u202e"))

    (run,) = runs_of(console, "deployService")
    approval = policy.pending(stack, run.operation_id)
    stack.call(console.site.client("ana").decide(policy.Decision(key=approval.key, approved=True, decided_by="ana")))
    expect_status(page, "Succeeded")
    assert service.serving(stack) == ["1.1", "1.1"] and page.evaluate("window.broken") is None

    page.locator("#facts").get_by_role("link", name=service.name).click()
    expect(page.get_by_role("row", name="web-store-v008")).to_contain_text("shop-1.1")
    expect(page.get_by_role("region", name="History")).to_contain_text("Approved by ana@example.com")
    expect(page.get_by_role("region", name="Versions")).to_contain_text("shop-1.1")
    check_accessible(page)
    page.get_by_role("link", name="Go back to this version, shop-1.0").click()
    page.get_by_role("button", name="Show the plan").click()
    expect(page.get_by_role("region", name="The plan")).to_contain_text("shop-1.0")
    page.get_by_role("button", name="Roll back web-store").click()
    expect_status(page, "Succeeded")
    assert service.serving(stack) == ["1.0", "1.0"]


def test_a_reader_finds_a_service_and_is_told_why_they_cannot_change_it(console):
    stack, service = console.stack, PLAIN_ECS.make(console.stack)
    console.stop()
    console.start()
    page = console.open("rita", "/?q=no-such", timezone_id="Asia/Kolkata", **PHONE)
    expect(page.get_by_text("No service matches")).to_be_visible()
    page.keyboard.press("/")
    page.get_by_role("searchbox").fill("ORDER-API:1.0")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("q=ORDER-API"))
    expect(page.get_by_role("heading", name="1 service")).to_be_visible()
    created = service.groups(stack)[service.group]["createdAt"]
    in_kolkata = created - created.utcoffset() + timedelta(hours=5.5)
    expect(page.locator("#fleet tbody time")).to_contain_text(f"{in_kolkata.hour}:{in_kolkata:%M}")
    check_accessible(page)

    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("no-such")
    page.goto("/where")
    page.get_by_role("link", name="order-api:1.0").wait_for()
    check_accessible(page)
    page.get_by_role("link", name="order-api:1.0").click()
    page.get_by_role("link", name="Scale", exact=True).click()
    page.get_by_label("Size in each region").fill("3")
    page.keyboard.press("Enter")
    page.get_by_label("Reason, for the history").fill("Half typed")
    refreshed = page.locator("#page").get_attribute("data-at")
    expect(page.locator("#page")).not_to_have_attribute("data-at", refreshed)
    expect(page.get_by_label("Reason, for the history")).to_have_value("Half typed")
    expect(page.get_by_role("button", name="Scale order-api")).to_be_disabled()
    expect(page.get_by_text("rita@example.com may not deploy in local.")).to_be_visible()
    page.evaluate("document.querySelector('form[action$=run]').submit()")
    expect(page.get_by_role("heading", name="That is not allowed")).to_be_visible()
    assert service.serving(stack) == ["1.0", "1.0"]

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="You have signed out")).to_be_visible()
    assert page.request.get("/api/v1/whoami").status == 401


def test_someone_on_call_breaks_glass_to_scale_down_in_a_freeze(console):
    stack, service = console.stack, Ec2Service("mail-api", "mail-api").make(console.stack)
    policy.freeze(stack, service=service.name, actor="github:acme/shop")
    console.stop()
    console.start()
    page = console.open("omar", "/service?account=local&name=mail-api")
    expect(page.get_by_text("the sale")).to_have_count(2)
    page.get_by_role("link", name="Scale", exact=True).click()
    page.get_by_label("Size in each region").fill("1")
    page.keyboard.press("Enter")
    page.get_by_text("In an emergency").click()
    page.get_by_label("Why it cannot wait").fill("It floods the database")
    page.keyboard.press("Enter")
    expect_status(page, "Succeeded")
    assert shop.size(service.groups(stack)[service.group]) == (1, 1, 2)
    assert policy.recorded(stack, 2, service=service.name)[-1].break_glass == "It floods the database"


def test_a_rollout_stays_live_across_a_restart_of_the_server_and_is_cancelled(console):
    stack, cloud = console.stack, console.stack._servers.cloud
    service, sides = Ec2Service("pay-main", "pay-main-v000"), Sides(stack, region="us-east-2")
    service.make(stack, "us-east-2")
    cloud.set_metric("Shop", "Errors", 0.25, "us-east-2")
    check = {"name": "errors", "cloudwatch": {"namespace": "Shop", "metricName": "Errors", "period": 10}, "max": 1}
    bag = service.deploy("1.1", watch={"checks": [check]}, **sides.weighted([25], "1h"))
    page = console.open("dana", f"/run?id={start_as_on_call(console, 'deployService', bag)}")
    expect(page.locator("#watches")).to_contain_text(re.compile(r"Traffic to shop-main-green\s*25%"))

    console.stop()
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator("#watches")).to_contain_text("25%")
    console.start()
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.get_by_role("img", name="errors over time")).to_contain_text("max 1")
    check_accessible(page)

    expect(page.locator("#facts")).to_contain_text("shop-1.1")
    page.get_by_text("Pause", exact=True).click()
    page.get_by_role("button", name="Hold it here").click()
    expect(page.get_by_text("Paused by dana@example.com")).to_be_visible()
    check_accessible(page)
    page.get_by_text("Cancel the run").click()
    page.get_by_role("button", name="Stop and undo").click()
    expect_status(page, "Cancelled")
    expect(page.locator("#undone")).to_contain_text("pay-main-v001")
    assert (sides.split(), list(service.groups(stack, "us-east-2"))) == ((100, 0), ["pay-main-v000"])


def test_a_failed_pipeline_opens_on_its_cause_and_is_resumed(console):
    stack, service = console.stack, Ec2Service("feed-api", "feed-api")
    scale = pipelines.stage("Grow", "scaleService", "Pause", **service.stage(desired=3))
    request = pipelines.request(pipelines.wait("Pause"), pipelines.wait(HOSTILE), scale)
    id = stack.call(console.site.client("dana").start_pipeline(request, id="feed/../1?"))
    page = console.open("dana")
    page.get_by_role("region", name="Needs attention").get_by_role("link", name="pipeline test").click()
    expect(page.locator("#state")).to_contain_text("feed-api")
    expect(page.locator(".graph .node")).to_have_count(3)
    expect(page.locator(".graph .node.bad")).to_contain_text("Grow")
    check_accessible(page)

    service.make(stack)
    page.get_by_text("Resume", exact=True).click()
    expect(page.locator("#resume")).to_contain_text("These stages run, under your name: Grow.")
    page.get_by_role("button", name="Run these stages").dblclick()
    expect_status(page, "Succeeded")
    assert service.serving(stack) == ["1.0"] * 3 and pipelines.ended(stack, id).succeeded
    eventually(lambda: len(runs_of(console, "pipeline")) == 2)

    page.get_by_role("navigation").get_by_role("link", name="Runs").click()
    page.get_by_label("Status").select_option("FAILED")
    expect(page.get_by_role("row", name="pipeline test")).to_have_count(1)
    check_accessible(page)

    page.context.clear_cookies()
    expect(page.locator("#signed-out")).to_be_visible()
