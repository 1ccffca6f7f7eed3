"""Approving, freezing and auditing in a real browser, each checked in the cloud or the record."""

import csv
import io
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from orchestrator import OperationRequest
from tests.support import pipelines, policy, shop
from tests.support.browser import PHONE, check_accessible
from tests.support.runs import wait
from tests.support.services import Ec2Service

FORMULA = '=HYPERLINK("http://example.com","<b>é</b>")'


def ask_to_shrink(console, service, **flags):
    request = OperationRequest(operation_type="scaleService", stage_context=service.stage(desired=1), **flags)
    return console.stack.call(console.site.client("dana").start(request))


def press_twice(console, page, name):
    """Presses the button, and sends its form again as a second click would."""
    with page.expect_request("**/console/*") as sent:
        page.get_by_role("button", name=name, exact=True).click()
    headers = {"Origin": console.site.url, "Content-Type": "application/x-www-form-urlencoded"}
    return page.request.post(sent.value.url, data=sent.value.post_data, headers=headers)


def test_an_approver_decides_on_a_phone_and_an_auditor_downloads_the_record(console):
    stack, service = console.stack, Ec2Service("bill-api", "bill-api").make(console.stack)
    id = ask_to_shrink(console, service, reason=FORMULA)
    address = f"/approval?key={policy.pending(stack, id).key}"

    asker = console.open("dana", address)
    expect(asker.get_by_role("button", name="Approve")).to_be_disabled()
    expect(asker.get_by_text("someone else must approve it")).to_be_visible()
    asker.get_by_text("Add a note").click()
    asker.get_by_label("What the approver should know").fill("<i>Traffic</i> has halved")
    asker.get_by_role("button", name="Add the note").click()

    page = console.open("ana", address, timezone_id="Pacific/Kiritimati", **PHONE)
    expect(page.get_by_role("region", name="What will change")).to_contain_text("desired 2, max 2 -> min 1, desired 1")
    expect(page.get_by_role("region", name="Notes")).to_contain_text("dana@example.com <i>Traffic</i> has halved")
    check_accessible(page)
    page.get_by_label("Reason, for the record").fill("Agreed")
    assert "late" not in press_twice(console, page, "Approve").url
    expect(asker.locator("#outcome")).to_contain_text("Approved by ana@example.com")
    shop.succeeded(wait(stack, id))
    assert service.serving(stack) == ["1.0"]

    policy.recorded(stack, 1, service=service.name)
    page.get_by_role("link", name="History").click()
    # It is already tomorrow there for ten hours of each day in UTC.
    today = (datetime.now(UTC) + timedelta(hours=14)).date()
    page.get_by_label("Service").fill(service.name)
    page.get_by_label("From").fill(str(today - timedelta(days=1)))
    page.get_by_label("To", exact=True).fill(str(today))
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("row", name="Scale")).to_contain_text(FORMULA)
    check_accessible(page)
    download = page.request.get(page.get_by_role("link", name="Download these as CSV").get_attribute("href"))
    (row,) = csv.DictReader(io.StringIO(download.body().decode("utf-8-sig")))
    told = {"actor": "dana@example.com", "verified": "true", "approvedBy": "ana@example.com", "reason": f"'{FORMULA}"}
    assert row.items() >= told.items()
    page.get_by_label("To", exact=True).fill(str(today - timedelta(days=1)))
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_a_judgment_is_denied_and_a_late_yes_is_told_that_it_did_not_count(console):
    judgment = pipelines.stage("Promote", "manualJudgment", judgmentInputs=["east", "west"])
    id = pipelines.start(console.stack, pipelines.request(judgment))
    policy.pending(console.stack, id)
    page = console.open("ana", "/approvals")
    expect(page.get_by_role("region", name="Waiting")).to_contain_text(id)
    check_accessible(page)
    page.get_by_role("link", name=id).click()
    form = {"key": page.locator("#decide [name=key]").input_value(), "verdict": "approve", "input": "east"}

    page.get_by_role("button", name="Deny").click()
    expect(page.locator("#outcome")).to_contain_text("Denied by ana@example.com")
    late = page.request.post("/console/decide", form=form, headers={"Origin": console.site.url})
    assert "Your decision did not count" in late.text()
    assert shop.codes(pipelines.ended(console.stack, id).errors) == ["NOT_APPROVED"]


def test_a_deployer_freezes_and_only_an_approver_lifts_it(console):
    stack, service = console.stack, Ec2Service("tax-api", "tax-api").make(console.stack)
    page = console.open("dana", "/freezes")
    page.get_by_label("Reason, shown").fill("<b>The sale</b>")
    page.get_by_role("combobox", name="For").select_option("4 hours")
    press_twice(console, page, "Freeze")
    (whole,) = stack.call(stack.client.freezes())
    assert (whole.by, whole.service, whole.until - whole.since) == ("dana@example.com", None, timedelta(hours=4))
    expect(page.get_by_role("button", name="Lift")).to_be_disabled()
    expect(page.get_by_text("dana@example.com may not lift a freeze of local")).to_be_visible()
    assert shop.codes(wait(stack, ask_to_shrink(console, service)).errors) == ["FROZEN"]
    assert service.serving(stack) == ["1.0", "1.0"]

    kept = policy.freeze(stack, service="tax-api", actor="github:acme/shop")
    page = console.open("ana", "/freezes")
    page.get_by_role("row", name="<b>The sale</b>").get_by_text("Lift", exact=True).click()
    check_accessible(page)
    page.get_by_role("button", name="Lift this freeze").click()
    expect(page.get_by_role("region", name="In force")).not_to_contain_text("The sale</b>")
    assert stack.call(stack.client.freezes()) == [kept]
