"""The weights interface, for application load balancers. EC2 and ECS share it."""

from collections.abc import Sequence
from dataclasses import dataclass

from cloud_ops.core.context import Context
from cloud_ops.release.capabilities import Weights
from providers.aws.elb.target_group_copy import CopyTargetGroup, DeleteTargetGroupCopy
from providers.aws.elb.weights import AwaitWeights, CountHealthyTargets, ReadRouting, ReadTrafficShares, SetWeights
from providers.routes import ForwardingRule, Routing, WeightChange
from providers.steps import Location

WEIGHT_READS = tuple(f"elasticloadbalancing:Describe{each}" for each in ("Listeners", "Rules", "TargetGroups"))
WEIGHT_WRITES = (
    "elasticloadbalancing:ModifyListener",
    "elasticloadbalancing:ModifyRule",
    # Elastic Load Balancing asks this in the caller's name whenever a rule that signs in with Cognito is written.
    "cognito-idp:DescribeUserPoolClient",
)
TWIN_ACTIONS = (
    *WEIGHT_WRITES,
    *(f"cloudwatch:Put{kind}Alarm" for kind in ("Composite", "Metric")),
    *(f"elasticloadbalancing:{each}" for each in ("AddTags", "DescribeTags", "ModifyTargetGroupAttributes")),
    "elasticloadbalancing:CreateTargetGroup",
)
# Any release may find a twin that a stopped run left.
TWIN_REMOVAL_ACTIONS = (*WEIGHT_WRITES, "elasticloadbalancing:DeleteTargetGroup")


@dataclass(frozen=True)
class ListenerWeights(Weights):
    context: Context
    at: Location

    async def shares(self, target_groups: Sequence[str]) -> dict[str, float]:
        return await self.context.read(ReadTrafficShares(at=self.at, target_groups=list(target_groups)))

    async def read(self, target_groups: Sequence[str], *, count_targets: bool = False) -> Routing:
        step = ReadRouting(at=self.at, target_groups=list(target_groups), count_targets=count_targets)
        return await self.context.read(step)

    async def healthy_targets(self, target_groups: Sequence[str]) -> dict[str, int]:
        return await self.context.read(CountHealthyTargets(at=self.at, target_groups=list(target_groups)))

    async def write(self, changes: Sequence[WeightChange], *, skip_changed: bool = False) -> None:
        await self.context.write(SetWeights(at=self.at, changes=list(changes), skip_changed=skip_changed))

    async def confirm(self, routes: Sequence[ForwardingRule], vacated: str | None = None) -> None:
        await self.context.wait(AwaitWeights(at=self.at, routes=list(routes), vacated=vacated))

    async def copy(self, target_group: str, name: str) -> str:
        return await self.context.write(
            CopyTargetGroup(at=self.at, source=target_group, name=name, owner=self.context.owner)
        )

    async def delete_copy(self, name: str) -> None:
        await self.context.write(DeleteTargetGroupCopy(at=self.at, name=name))
