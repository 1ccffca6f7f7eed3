"""Several services as one, and promotions. The source is the other region, so that only the destination is judged."""

from tests.scenarios import arranges
from tests.support.releases import NIGHTLY, WEB, WORKER, digest_of, release
from tests.support.services import OTHER, PLAIN_EC2
from tests.support.shop import succeeded

PROMOTION = {"fromAccount": "local", "fromRegions": [OTHER], "regions": ["us-east-1"]}
SHOP = WORKER, WEB, NIGHTLY
SERVED = f"{WEB.image('1.1')}@{digest_of('shop', '1.1')}"


def made(inline, *services):
    for each in services:
        each.make(inline)
    inline.settle()


def promoting(*services):
    def arrange(inline, example):
        for each in services:
            each.make(inline, OTHER, image=SERVED)
        made(inline, *services)
        return (release(*services) if len(services) > 1 else services[0].stage()) | PROMOTION

    return arrange


@arranges("promoteService")
def _(inline, example):
    PLAIN_EC2.make(inline, OTHER, size=1)
    made(inline, PLAIN_EC2)
    succeeded(inline.run("deployService", PLAIN_EC2.deploy("1.1", regions=[OTHER])))
    return PLAIN_EC2.stage(**PROMOTION)


@arranges("deployService", "ecs", "several")
def _(inline, example):
    made(inline, *SHOP)
    return release(*SHOP, image=WEB.image("1.1"), before=[{"service": WEB.name, "command": ["./migrate"]}])


@arranges("rollbackService", "ecs", "several")
def _(inline, example):
    made(inline, *SHOP)
    succeeded(inline.run("deployService", release(*SHOP, image=SERVED)))
    return release(*SHOP)


arranges("promoteService", "ecs")(promoting(WEB))
arranges("promoteService", "schedule")(promoting(NIGHTLY))
arranges("promoteService", "ecs", "several")(promoting(WORKER, WEB))
