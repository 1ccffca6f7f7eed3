"""The services that sequences are run on."""

import re
from dataclasses import dataclass

from providers.local.seed import REGIONS
from tests.sequences.model import Size

IN_PLACE = "rollingpush"
# A shift that names no target group.
TWIN = "twin"
USUAL_SIZE = Size(1, 2, 3)


@dataclass(frozen=True)
class Service:
    name: str
    provider: str
    numbered: bool = False
    size: Size = USUAL_SIZE
    regions: tuple = REGIONS[:1]
    balanced: bool = True
    tag_count: int = 1
    # On ECS, a container that is listed before the application's. A proxy takes the traffic too.
    sidecar: str | None = None
    moving_tag: bool = False
    # Without a scalable target, an ECS service has only a count.
    has_bounds: bool = True
    # ECS's own strategy.
    declares: str | None = None
    # For a scheduled task, what starts it. A schedule follows its family's newest revision, and a rule names one.
    started_by: str | None = None
    # Another service, which is released before this one and with it.
    partner: "Service | None" = None

    def __str__(self):
        return self.name

    @property
    def on_ecs(self):
        """Whether its versions are task definitions."""
        return self.provider != "aws"

    @property
    def keeps_history(self):
        return self.provider == "ecs"

    @property
    def has_a_size(self):
        return not self.started_by

    @property
    def can_have_a_twin(self):
        return self.balanced and not self.declares

    @property
    def has_a_written_rule(self):
        """Whether Terraform could own its rule. A numbered cluster's target groups swap roles for good."""
        return self.balanced and not self.numbered

    def owns(self, group):
        """Whether the group is one of the service's, and not something that stands in for it."""
        return re.fullmatch(rf"{self.name}(-v\d+)?", group) is not None

    @property
    def first_group(self):
        return f"{self.name}-v007" if self.numbered else self.name

    @property
    def tags(self):
        return {f"label-{number}": "x" for number in range(self.tag_count)}

    @property
    def strategies(self):
        numbered = ("redblack", "highlander", "rollingredblack", "weighted", IN_PLACE)
        return (None, *(numbered if self.numbered else ()), *[TWIN] * self.can_have_a_twin)

    @property
    def can_be_unhealthy(self):
        """The local cloud goes by an image's name, which a digest hides, and on EC2 by a load balancer's checks."""
        return self.has_a_size and not self.moving_tag and (self.on_ecs or self.balanced)

    @property
    def can_be_empty(self):
        """Only the product's own records tell an empty numbered ECS service from a disabled one."""
        return len(self.regions) == 1 and not self.moving_tag and not (self.on_ecs and self.numbered)

    @property
    def has_other_tools(self):
        """Nothing on EC2 says in which of two regions another tool acted last."""
        return len(self.regions) == 1 and not self.moving_tag


SERVICES = (
    Service("plain-ec2", "aws"),
    Service("plain-ecs", "ecs", size=Size(2, 2, 2), has_bounds=False),
    Service("numbered-ec2", "aws", numbered=True, size=Size(1, 1, 3)),
    Service("numbered-ecs", "ecs", numbered=True),
    Service("proxied-ecs", "ecs", sidecar="proxy"),
    Service("unbalanced-ecs", "ecs", balanced=False, sidecar="log-router"),
    Service("unbalanced-ec2", "aws", balanced=False, size=Size(1, 1, 2)),
    Service("latest-ecs", "ecs", moving_tag=True, sidecar="log-router"),
    Service("empty-ec2", "aws", size=Size(0, 0, 2)),
    Service("empty-ecs", "ecs", size=Size(0, 0, 2)),
    Service("tagged-ec2", "aws", tag_count=48, size=Size(1, 1, 2)),
    Service("tagged-ecs", "ecs", numbered=True, tag_count=48, sidecar="proxy"),
    Service("regional-ec2", "aws", numbered=True, regions=REGIONS, size=Size(1, 1, 2)),
    Service("regional-ecs", "ecs", regions=REGIONS),
    Service("canary-ecs", "ecs", declares="CANARY"),
    Service("blue-green-ecs", "ecs", declares="BLUE_GREEN", size=Size(1, 1, 3)),
    Service("nightly-rule", "schedule", size=Size(1, 1, 1), balanced=False, started_by="rule"),
    Service("nightly-schedule", "schedule", size=Size(1, 1, 1), balanced=False, started_by="schedule"),
    Service("together-web", "ecs", partner=Service("together-worker", "ecs", size=Size(1, 1, 2), balanced=False)),
)
