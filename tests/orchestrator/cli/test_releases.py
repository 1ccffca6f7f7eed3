"""A release of several services on a real server: from the command line, under a policy, and beside another."""

from functools import partial
from pathlib import Path

from providers.settings import AccountPolicy
from tests.support.cli import cloudops, eventually
from tests.support.delivery import Sides
from tests.support.policy import decide, freeze, governed, pending, recorded
from tests.support.releases import NIGHTLY, SEARCH, WEB, WORKER, InAccount, release, running
from tests.support.runs import start, wait
from tests.support.services import EAST, OTHER
from tests.support.shop import codes, succeeded

EXAMPLE = Path(__file__).parents[3] / "docs/examples/shop"
SHOP = WORKER, WEB, NIGHTLY


def test_one_file_goes_to_staging_and_to_production_and_back_with_one_command_each(local_stack, tmp_path):
    stack = local_stack
    stack.add_account("staging", [EAST]), stack.add_account("prod")
    staging, prod = (InAccount(partial(stack.aws, account=name)) for name in ("staging", "prod"))
    places = [(staging, EAST), (prod, EAST), (prod, OTHER)]
    for account, region in places:
        WORKER.make(account, region), WEB.make(account, region), NIGHTLY.make(account, region)
        Sides(account, "ecs", region).add_alarm()
    # Only its times and its regions differ from the example's.
    text = (EXAMPLE / "shop.yaml").read_text().replace("[5, 25]", "[25], pause: 1s").replace("15m", "3s")
    (file := tmp_path / "shop.yaml").write_text(
        text.replace("[[us-west-2], [us-east-1, eu-west-1]]", f"[[{EAST}, {OTHER}]]")
    )
    (tmp_path / "ecs").symlink_to(EXAMPLE / "ecs")

    def run(command, *words, code=0):
        ran = cloudops(command, "-f", file, *words, env=stack.environment)
        assert ran.code == code, ran.out + ran.err
        return ran.out, [set(running(account, *SHOP, region=region)) for account, region in places]

    out, versions = run("deploy", "--environment", "staging", "--image", WEB.image("42"))
    assert versions == [{"42"}, {"1.0"}, {"1.0"}]
    assert "exited with 0" in out and all(f"{each.name} in staging/{EAST}: deployed" in out for each in SHOP)

    assert run("promote", "--from", "staging", "--to", "prod")[1] == [{"42"}] * 3
    assert run("rollback", "--environment", "prod")[1] == [{"42"}, {"1.0"}, {"1.0"}]

    out, versions = run("deploy", "--environment", "staging", "--image", WEB.image("43-flaky"), code=1)
    assert ("WATCH_FAILED" in out, versions) == (True, [{"42"}, {"1.0"}, {"1.0"}])


def test_two_releases_that_share_services_and_start_together_both_finish(local_stack):
    stack = local_stack
    WORKER.make(stack), WEB.make(stack), SEARCH.make(stack)
    orders = {"2": (WORKER, WEB), "3": (SEARCH, WEB, WORKER)}
    images = {"2": [WEB.image("2")], "3": [WEB.image("3"), SEARCH.image("3")]}

    ids = [start(stack, "deployService", release(*orders[each], image=images[each])) for each in orders]
    for id in ids:
        succeeded(wait(stack, id))

    assert running(stack, WORKER, WEB, SEARCH) in (["2", "2", "3"], ["3", "3", "3"])


def test_a_rollback_stops_the_release_that_is_running(local_stack):
    stack = local_stack
    WORKER.make(stack), WEB.make(stack)
    web = {"service": WEB.name, "watch": {"duration": "1h"}}
    id = start(stack, "deployService", release(WORKER, web, image=WEB.image("2")))
    eventually(lambda: running(stack) == ["2", "2"])

    ran = cloudops("rollback", WORKER.name, WEB.name, env=stack.environment)

    assert (ran.code, ran.out.count(": rolled back"), wait(stack, id).status) == (0, 2, "CANCELLED"), ran.out
    assert codes(stack.run("rollbackService", release()).errors) == ["ALREADY_ROLLED_BACK"]
    assert running(stack) == ["1.0", "1.0"]


def test_policy_holds_for_each_service_and_a_promotion_ships_what_its_approver_saw(idle_stack, tmp_path):
    stack = idle_stack
    for each in (WORKER, WEB):
        each.make(stack), each.make(stack, OTHER, image=each.image("2"))
    teams = {WEB.name: {"deployers": ["wes"]}}
    settings = governed(database=f"sqlite:///{tmp_path}/h.db", approvers=["ana"], deployers=["dee"], services=teams)
    closed = settings.accounts["alias"].model_copy(update={"account_id": "2" * 12, "policy": AccountPolicy(readers=[])})
    promotion = release(fromAccount="local", fromRegions=[OTHER], regions=[EAST])

    def refusal(actor="dee", **changes):
        return codes(stack.run("promoteService", promotion | changes, actor=actor).errors)

    with stack._worker(settings.model_copy(update={"accounts": settings.accounts | {"closed": closed}})):
        assert (refusal("wes"), refusal(fromAccount="closed")) == (["NOT_ALLOWED"], ["NOT_ALLOWED"])

        approval = pending(stack, id := start(stack, "promoteService", promotion, actor="dee"))
        assert all(f"{each.name} in {EAST}: image: " in approval.instructions for each in (WORKER, WEB))
        moved = release(image=WEB.image("3"), regions=[OTHER], build=3)
        succeeded(stack.run("deployService", moved, break_glass="the scene"))
        decide(stack, approval)
        assert (codes(wait(stack, id).errors), running(stack)) == (["PLAN_CHANGED"], ["1.0", "1.0"])

        decide(stack, pending(stack, id := start(stack, "promoteService", promotion, actor="dee")))
        succeeded(wait(stack, id))
        assert running(stack) == ["3", "3"]

        def rows():
            return [each for each in recorded(stack, 1) if each.operation_id == id]

        assert sorted((each.service, each.approved_by, each.build) for each in eventually(rows)) == [
            (WEB.name, "ana", 3),
            (WORKER.name, "ana", 3),
        ]

        freeze(stack, service=WEB.name, actor="dee")
        assert refusal(fromRegions=[EAST], regions=[OTHER], setEnv={"A": "1"}) == ["FROZEN"]
        back = stack.run("rollbackService", release(regions=[EAST]), actor="dee")
        assert (codes(back.errors), running(stack)) == (["ALREADY_ROLLED_BACK"], ["3", "3"])
        succeeded(stack.run("rollbackService", release(regions=[EAST], further=True), actor="dee"))
        assert running(stack) == ["1.0", "1.0"]
