"""The clusters that the chaos run changes, what each should look like, and what the cloud says of it."""

from moto.elbv2.models import elbv2_backends

from providers.local.patches.target_health import health
from providers.local.seed import ACCOUNT_ID
from tests.support.fleet import Inspector, add_clusters
from tests.support.provider_ecs import Ecs
from tests.support.providers import Ec2, capacity
from tests.support.shop import groups, serving

REGION = "us-east-1"
# One more than is asked for, since trimming keeps the last version that served well.
KEPT, MOST_GROUPS = 2, 3


class Cluster:
    """Chooses each operation from what the ones before it should have left."""

    def __init__(self, provider, stack):
        self.provider, self.stack, self.name = provider, stack, f"shop-{stack}"
        self.made = []
        self.serving, self.previous, self.size = None, None, 2
        self.previous_size = None
        self.images = {}
        self.has_served = False
        # A rollback that cannot list the schedules at once registers its revision again, and says so.
        self.announced_copies = 0

    def next_operation(self, random):
        """Returns the operation's type and its stage context, and notes what it should lead to."""
        kind = random.choice(["deploy"] * 3 + ["resize"] * 2 + ["rollback"] * 3 * bool(self.previous))
        if kind == "deploy" or not self.serving:
            self.made.append(f"{self.name}-v{len(self.made):03d}")
            self.serving, self.previous, self.previous_size = self.made[-1], self.serving, self.size
            # A rollback passes over a group of the same version.
            image = random.choice([each for each in ("1.0", "1.1", "1.2") if each != self.images.get(self.previous)])
            self.images[self.serving] = image
            mappings = {"targetGroupMappings": [{"targetGroup": self.name, "containerPort": 8080}]}
            return "createServerGroup", self.provider.deploy(
                image=image,
                stack=self.stack,
                capacity=capacity(self.size, self.size, 4),
                maxRemainingAsgs=KEPT,
                **mappings if isinstance(self.provider, Ecs) else {"targetGroups": [self.name]},
            )
        if kind == "rollback":
            # A rollback takes the larger of the two sizes.
            self.serving, self.previous, self.size = self.previous, None, max(self.size, self.previous_size)
            return "rollbackCluster", self.provider.stage(regions=[REGION], cluster=self.name)
        self.size = random.choice([size for size in (1, 2, 3) if size != self.size])
        size = capacity(self.size, self.size, 4)
        return "resizeServerGroup", self.provider.stage(region=REGION, serverGroupName=self.serving, capacity=size)

    def problem(self):
        serving = self.provider.serving_in(self.name)
        if serving != {self.serving: self.size}:
            return f"{serving or 'nothing'} serves, where {self.serving} should with {self.size}"
        return None


class ChaosEc2(Ec2):
    def serving_in(self, cluster):
        return serving(self.stack, target_group=cluster)


class ChaosEcs(Ecs):
    def serving_in(self, cluster):
        return self.serving(target_group=cluster)

    def services(self, region=REGION, ecs_cluster="shop"):
        ecs = self.stack.aws("ecs", region)
        pages = ecs.get_paginator("list_services").paginate(cluster=ecs_cluster, PaginationConfig={"PageSize": 100})
        return dict.fromkeys(arn.split("/")[-1] for page in pages for arn in page["serviceArns"])


class Fleet:
    """Half of its clusters are on EC2 and half on ECS. It notes any moment at which one has nothing serving."""

    def __init__(self, cloud, count):
        self.inspector = Inspector(cloud)
        self.ec2, self.ecs = ChaosEc2(self.inspector), ChaosEcs(self.inspector)
        self.clusters = [
            Cluster(provider, stack)
            for provider, prefix, target_type in ((self.ec2, "vm", "instance"), (self.ecs, "task", "ip"))
            for stack in add_clusters(cloud, max(1, count // 2), prefix, target_type=target_type)
        ]
        self.outages = {}
        cloud.watchers.append(self._look_for_outages)

    def _look_for_outages(self, call):
        watched = {cluster.name for cluster in self.clusters if cluster.has_served}
        for balancer in elbv2_backends[ACCOUNT_ID][REGION].target_groups.values():
            targets = vars(balancer).get("registrations", {})
            if balancer.name in watched and not any(health(balancer, target) == "healthy" for target in targets):
                self.outages.setdefault(balancer.name, f"{balancer.name} had nothing serving at {call.at:%H:%M:%S}")

    def orphans(self):
        """Groups that no deploy was to make or to keep, and the parts of groups that are gone."""
        services, on_ec2 = set(self.ecs.services()), set(groups(self.inspector))
        kept = set()
        for cluster in self.clusters:
            present = [name for name in cluster.made if name in services | on_ec2]
            kept |= {cluster.serving, *[name for name in present if name != cluster.serving][1 - MOST_GROUPS :]}
        ecs = self.inspector.aws("ecs")
        in_use = {
            ecs.describe_services(cluster="shop", services=[name])["services"][0]["taskDefinition"] for name in services
        }
        pages = ecs.get_paginator("list_task_definitions").paginate(status="ACTIVE")
        definitions = {arn for page in pages for arn in page["taskDefinitionArns"]}
        unused = definitions - in_use
        for cluster in self.clusters:
            unused -= set(sorted(each for each in unused if f"/{cluster.name}:" in each)[: cluster.announced_copies])
        return [
            *self.inspector.orphans(kept & on_ec2),
            *sorted(services - kept),
            *(f"the scalable target of {name}" for name in sorted(set(self.ecs.scalable_targets()) - services)),
            *sorted(unused),
        ]
