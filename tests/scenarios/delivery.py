"""Weighted and watched releases, and going back from one, on both providers."""

from tests.scenarios import arranges
from tests.scenarios.ecs import two_services
from tests.support.delivery import Sides
from tests.support.providers import Ec2
from tests.support.shop import succeeded


def _arrange_for(cloud_provider):
    def fixture(inline):
        provider = Ec2(inline) if cloud_provider == "aws" else two_services(inline)
        sides = Sides(inline, cloud_provider)
        return provider, sides, {"duration": 10, "alarms": [sides.add_alarm()]}

    @arranges("createServerGroup", cloud_provider, scenario="weighted")
    def _(inline, example):
        _, sides, watch = fixture(inline)
        return example | sides.weighted([25], pause=10, watch=watch)

    @arranges("createServerGroup", cloud_provider, scenario="watched")
    def _(inline, example):
        return example | {"watch": fixture(inline)[2]}

    @arranges("rollbackCluster", cloud_provider, scenario="weighted")
    def _(inline, example):
        provider, sides, _ = fixture(inline)
        succeeded(provider.create(**sides.weighted([])))
        return example


_arrange_for("aws")
_arrange_for("ecs")
