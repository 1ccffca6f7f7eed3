"""The record, from a change to the `history` command."""

import csv
import io
import re

import psycopg
import pytest

from orchestrator.history.spreadsheet import spreadsheet_cell
from tests.support.cli import cloudops, eventually
from tests.support.policy import decide, freeze, governed, pending, recorded, unfreeze
from tests.support.postgresql import PASSWORD
from tests.support.runs import start, wait
from tests.support.shop import deploy, groups, serving, succeeded, target

FORMULA = '=HYPERLINK("http://example.com","fix")'


def name(image):
    return image and image.partition(" (")[0]


def test_deploys_finish_while_the_database_is_down_and_each_row_arrives_once(idle_stack, postgresql, caplog):
    stack, settings = idle_stack, governed(database=postgresql.url)
    postgresql.stop()
    try:
        with stack._worker(settings):
            succeeded(stack.run("createServerGroup", deploy()))
            succeeded(stack.run("createServerGroup", deploy(amiName="shop-1.1")))
            assert serving(stack) == {"shop-main-v001": 2}
            stuck = start(stack, "createServerGroup", deploy(amiName="shop-unhealthy"))
            eventually(lambda: len(groups(stack)) == 3)
            stack.call(stack._temporal.get_workflow_handle(stuck).terminate())
            freeze(stack)
            ran = cloudops("history", env=stack.environment)
            assert (ran.code, "cannot be used" in ran.err, PASSWORD in ran.err + caplog.text) == (5, True, False)
    finally:
        postgresql.start()

    with stack._worker(settings):
        rows = recorded(stack, 4)
        query = "WorkflowType IN ('RecordChange', 'RecordFreeze') AND ExecutionStatus = 'Completed'"
        eventually(lambda: stack.call(stack._temporal.count_workflows(query)).count == 4)
    assert [
        (row.kind, row.status, row.error, name(row.image_before), name(row.image_after), row.size_after) for row in rows
    ] == [
        ("change", "SUCCEEDED", None, None, "shop-1.0", 2),
        ("change", "SUCCEEDED", None, "shop-1.0", "shop-1.1", 2),
        ("change", "WORKFLOW_FAILED", "STATE_UNKNOWN", "shop-1.1", None, None),
        ("freeze", "SUCCEEDED", None, None, None, None),
    ]
    assert [(row.image_asked, row.size_before) for row in rows[:3]] == [
        ("shop-1.0", 0),
        ("shop-1.1", 2),
        ("shop-unhealthy", 2),
    ]
    with psycopg.connect(postgresql.url) as connection:
        assert connection.execute("SELECT count(*) FROM cloudops_history").fetchone() == (4,)


def test_one_command_says_who_shipped_what_and_who_approved(idle_stack, tmp_path):
    stack = idle_stack
    with stack._worker(governed(database=f"sqlite:///{tmp_path}/history.db", approvers=["ana"])):
        id = start(stack, "createServerGroup", deploy(account="alias"), actor="rita", reason=FORMULA)
        decide(stack, pending(stack, id))
        succeeded(wait(stack, id))
        succeeded(stack.run("resizeServerGroup", target("shop-main-v000", capacity={"desired": 3}), plan=True))
        succeeded(stack.run("findImage", {"account": "local", "cluster": "shop-main", "regions": ["us-east-1"]}))
        stack.run("resizeServerGroup", target("shop-main-v000", capacity={"min": 1, "desired": 1}), break_glass="-1")
        recorded(stack, 2)

        ran = cloudops("history", "--account", "local", "--since", "90d", "--csv", env=stack.environment)
        table = cloudops("history", "shop-main", "--by", "rita", env=stack.environment)
        assert cloudops("history", "--until", "2001-01-01", "--json", env=stack.environment).json["changes"] == []
    glass, shipped = csv.DictReader(io.StringIO(ran.out))
    wanted = {
        "service": "shop-main",
        "region": "us-east-1",
        "actor": "rita",
        "verified": "false",
    }
    assert shipped.items() >= (wanted | {"approvedBy": "ana", "reason": f"'{FORMULA}"}).items()
    assert re.fullmatch(r"shop-1.0 \(ami-\w+\)", shipped["imageAfter"])
    assert glass.items() >= {"kind": "break-glass", "breakGlass": "'-1", "sizeBefore": "2", "sizeAfter": "1"}.items()
    assert (ran.err, len(table.out.splitlines())) == ("", 2)


def test_with_no_database_it_reads_temporal_and_says_how_far_back_that_reaches(local_stack):
    stack = local_stack
    succeeded(stack.run("createServerGroup", deploy(), actor="rita"))
    stack.run("createServerGroup", deploy(), plan=True)
    freeze(stack)
    stack.run("destroyServerGroup", target("shop-main-v000"))
    unfreeze(stack)

    rows = recorded(stack, 4)
    assert [(row.operation_type or row.kind, row.error) for row in rows] == [
        ("createServerGroup", None),
        ("freeze", None),
        ("destroyServerGroup", "FROZEN"),
        ("unfreeze", None),
    ]
    assert recorded(stack, 1, service="shop-main", by="rita") == rows[:1]
    first = cloudops("history", "--limit", "3", "--json", env=stack.environment)
    assert "reaches back only to" in first.err and first.json["reachesBackTo"]
    assert recorded(stack, 1, cursor=first.json["nextCursor"]) == rows[:1]

    assert "only 1d" in cloudops("list", "--since", "90d", env=stack.environment).err
    assert cloudops("list", "--since", "1h", env=stack.environment).err == ""


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", "\r=1", "\N{FULLWIDTH EQUALS SIGN}1"])
def test_no_cell_starts_a_formula(text):
    assert spreadsheet_cell(text)[0] == "'"
    assert spreadsheet_cell([text])[0] == "'"


@pytest.mark.parametrize(
    "words", [["--since", "2026"], ["--until", "2026-02-30"], ["--since", "1d", "--until", "2d"], ["--by", ""]]
)
def test_bad_filters_are_refused_before_anything_is_contacted(words):
    assert cloudops("history", *words).code == 2
