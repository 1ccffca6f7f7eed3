"""A shop of several services that run one repository's image, and plain reads of what they run."""

import hashlib
from dataclasses import dataclass
from functools import partial

from providers.images import parse_address
from providers.local.schedule_seed import add_job_definition
from providers.local.seed import ACCOUNT_ID, REGIONS, seed_region
from providers.settings import Account
from tests.support.foreign_groups import subnets
from tests.support.provider_ecs import Ecs
from tests.support.scheduled_tasks import ScheduledTask
from tests.support.services import EAST, EcsService

REPOSITORY = "registry.example.com/shop"


def tag_of(image):
    """A rollback names an image by its digest alone, which the local cloud makes from its repository and tag."""
    address = parse_address(image)
    tags = ("1.0", "1.1", "2", "3", "42")
    return address.tag or next(tag for tag in tags if address.digest == digest_of(address.repository, tag))


def digest_of(repository, tag):
    return f"sha256:{hashlib.sha256(f'{repository}:{tag}'.encode()).hexdigest()}"


@dataclass(frozen=True)
class Part(EcsService):
    repository: str = REPOSITORY
    balanced: bool = False

    def image(self, version):
        return f"{self.repository}:{version}"

    def make(self, stack, region=EAST, size=1, **options):
        if self.balanced:
            return super().make(stack, region, size, **options)
        ecs = stack.aws("ecs", region)
        ecs.create_service(
            cluster="shop",
            serviceName=self.group,
            taskDefinition=add_job_definition(ecs, f"{self.name}-family", options.get("image") or self.image("1.0")),
            desiredCount=size,
            launchType="FARGATE",
            networkConfiguration={"awsvpcConfiguration": {"subnets": sorted(subnets(stack, region))}},
        )
        return self

    def images(self, stack, region=EAST):
        tasks = [task for name in self.groups(stack, region) for task in Ecs(stack).tasks(name, region)]
        return sorted({task["containers"][-1]["image"] for task in tasks})

    def serving(self, stack, region=EAST):
        return sorted(set(map(tag_of, self.images(stack, region))))


class Nightly(ScheduledTask):
    def image(self, version):
        return f"{REPOSITORY}:{version}"


WORKER, WEB = Part("shop-worker", "shop-worker"), Part("shop-web", "shop-web", balanced=True)
SEARCH = Part("shop-search", "shop-search", repository="registry.example.com/search")
NIGHTLY = Nightly("shop-nightly")


def release(*services, **fields):
    listed = [getattr(each, "name", each) for each in services or (WORKER, WEB)]
    return {"account": "local", "services": listed} | fields


def running(stack, *services, region=EAST):
    return [" ".join(each.serving(stack, region)) for each in services or (WORKER, WEB)]


def statuses(result):
    return [[region["status"] for region in each["regions"]] for each in result.output["services"]]


class InAccount:
    """Stands for a stack where the helpers that make and read services are to act in another account."""

    def __init__(self, aws):
        self._aws = aws

    def aws(self, service, region=EAST):
        return self._aws(service, region)


def add_account(inline, name, regions=REGIONS):
    id = str(int(ACCOUNT_ID) + len(inline.settings.accounts))
    account = Account(account_id=id, regions=list(regions), role_arn=f"arn:aws:iam::{id}:role/cloudops")
    inline.settings = inline.settings.model_copy(update={"accounts": inline.settings.accounts | {name: account}})
    clients = {}

    def aws(service, region):
        if (service, region) not in clients:
            clients[service, region] = inline.cloud.client(service, region, account.role_arn)
        return clients[service, region]

    for region in regions:
        seed_region(partial(aws, region=region), region)
    return InAccount(aws)
