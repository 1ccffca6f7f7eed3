"""A shop of several ECS services that run one repository's image, and plain reads of what they run."""

from dataclasses import dataclass

from tests.support.provider_ecs import Ecs
from tests.support.services import EAST, EcsService

REPOSITORY = "registry.example.com/shop"


@dataclass(frozen=True)
class Part(EcsService):
    repository: str = REPOSITORY

    def image(self, version):
        return f"{self.repository}:{version}"

    def runs(self, stack, region=EAST):
        """The images of its running tasks, by tag or else by digest."""
        tasks = [task for name in self.groups(stack, region) for task in Ecs(stack).tasks(name, region)]
        return sorted({task["containers"][-1]["image"].removeprefix(self.repository)[1:] for task in tasks})


WORKER, WEB = Part("shop-worker", "shop-worker"), Part("shop-web", "shop-web")
SEARCH = Part("shop-search", "shop-search", repository="registry.example.com/search")


def release(*services, **fields):
    listed = [each.name if isinstance(each, Part) else each for each in services or (WORKER, WEB)]
    return {"account": "local", "services": listed} | fields


def running(stack, *services, region=EAST):
    return [" ".join(each.runs(stack, region)) for each in services or (WORKER, WEB)]


def statuses(result):
    return [[region["status"] for region in each["regions"]] for each in result.output["services"]]
