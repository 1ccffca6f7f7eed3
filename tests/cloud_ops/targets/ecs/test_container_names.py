"""Spinnaker names a lone container after its group, and the service's load balancer knows it by that name."""

import pytest

from tests.support.provider_ecs import Ecs
from tests.support.shop import codes, succeeded

SERVICE = "shop-main-v001"
ROLLBACKS = {"rollbackCluster": {"cluster": "shop-main"}, "rollbackService": {"service": "shop-main"}}


@pytest.mark.parametrize("operation", ROLLBACKS)
def test_a_service_goes_back_to_the_version_of_a_group_that_is_gone(inline, operation):
    ecs = Ecs(inline)
    for image in ("1.0", "1.1"):
        succeeded(ecs.create(image=image, strategy="highlander"))
        inline.settle()
    rollback = ecs.stage(regions=["us-east-1"], **ROLLBACKS[operation])

    succeeded(inline.run(operation, rollback))

    inline.settle()
    assert (ecs.serving(), ecs.running_images(SERVICE)) == ({SERVICE: 2}, ["1.0", "1.0"])
    [container] = ecs.definition(SERVICE)["containerDefinitions"]
    assert (container["name"], container["dockerLabels"]["spinnaker.servergroup"]) == ("v001", SERVICE)
    assert codes(inline.run(operation, rollback).errors) == ["ALREADY_ROLLED_BACK"]
