"""Several services ship as one operation, and go back as one."""

from tests.support.releases import WEB, WORKER, release, running, statuses
from tests.support.shop import codes, succeeded


def deploy(inline, version, *services, before_step=lambda runtime, step: None, **fields):
    return inline.run("deployService", release(*services, **{"image": WEB.image(version)} | fields), before_step)


def rollback(inline, *services, stopped=False, **fields):
    return inline.run("rollbackService", release(*services, **fields), stopped=stopped)


def test_they_ship_together_and_go_back_together_once(inline, made):
    made(WORKER), made(WEB)
    succeeded(deploy(inline, "2"))
    result = succeeded(deploy(inline, "3"))
    assert (running(inline), statuses(result)) == (["3", "3"], [["deployed"], ["deployed"]])
    assert result.output["undoCommand"] == "cloudops rollback shop-worker shop-web --account local --region us-east-1"

    assert statuses(succeeded(rollback(inline))) == [["rolledBack"], ["rolledBack"]]
    assert codes(rollback(inline).errors) == ["ALREADY_ROLLED_BACK"]
    assert running(inline) == ["2", "2"]

    succeeded(rollback(inline, further=True))
    assert running(inline) == ["1.0", "1.0"]
