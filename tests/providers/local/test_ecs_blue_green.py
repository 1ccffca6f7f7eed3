import pytest
from botocore.exceptions import ClientError

from tests.support.blue_green import BLUE_GREEN, CANARY, LINEAR, BlueGreenService, pausing


def made(inline, configuration):
    service = BlueGreenService(inline, configuration)
    inline.settle()
    return service


def splits(inline, service, minutes=30):
    seen = []
    for _ in range(minutes):
        inline.clock.sleep(60)
        seen.append(service.sides.split())
    return list(dict.fromkeys(seen))


@pytest.mark.parametrize(
    ("configuration", "shares"), [(BLUE_GREEN, [100]), (CANARY, [5, 100]), (LINEAR, [40, 80, 100])]
)
def test_each_deployment_takes_its_steps_into_the_other_target_group(inline, configuration, shares):
    service = made(inline, configuration)

    service.another_tool_deploys("1.1")
    assert splits(inline, service) == [(100 - each, each) for each in shares]
    service.another_tool_deploys("1.2")
    assert splits(inline, service) == [(each, 100 - each) for each in shares]

    assert (service.statuses(), service.serving()) == (["SUCCESSFUL"] * 2, ["1.2"] * 2)
    assert inline.cloud.requests().dropped == 0


def test_a_hook_pauses_before_every_step_and_rolls_back_when_it_times_out(inline):
    service = made(inline, pausing(CANARY, "PRE_PRODUCTION_TRAFFIC_SHIFT", timeoutInMinutes=15))
    service.another_tool_deploys("1.1")
    assert splits(inline, service, 2) == [(100, 0)]
    [deployment] = service.deployments()
    hook = {"serviceDeploymentArn": deployment["serviceDeploymentArn"]}
    hook["hookId"] = deployment["lifecycleHookDetails"][0]["hookId"]

    service.ecs.continue_service_deployment(**hook)
    with pytest.raises(ClientError, match="not awaiting"):
        service.ecs.continue_service_deployment(**hook)

    assert splits(inline, service) == [(95, 5), (100, 0)]
    assert (service.statuses(), list(service.running().values())) == (["ROLLBACK_SUCCESSFUL"], ["1.0"] * 2)


def test_a_newer_deployment_stops_the_one_that_runs(inline):
    service = made(inline, CANARY)
    service.another_tool_deploys("1.1")
    inline.clock.sleep(120)

    service.another_tool_deploys("1.2")
    inline.clock.sleep(1800)

    assert (service.statuses(), list(service.running().values())) == (["STOPPED", "SUCCESSFUL"], ["1.2"] * 2)
