"""What a service's own blue/green, canary or linear strategy will do, and what would make ECS fail it.

The prerequisites are from the ECS guide's "Troubleshooting Amazon ECS blue/green deployments".
"""

import json
from collections.abc import Iterator
from math import ceil

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.limits import STEP_WAIT, Configuration, limits_of
from providers.aws.ecs.services import known_service
from providers.aws.ecs.tasks import Raw, last_part
from providers.aws.elb.weights import read_routing, read_weights
from providers.aws.steps import Read
from providers.routes import describe_split
from providers.server_groups import target_group_name
from providers.stages import Sides

PRINCIPAL = "ecs.amazonaws.com"
NEEDED = ("alternateTargetGroupArn", "productionListenerRule", "roleArn")


def steps_of(configuration: Configuration) -> list[float]:
    """The new revision's shares of the traffic, with AWS's defaults."""
    if configuration.get("strategy") == "CANARY":
        return sorted({configuration.get("canaryConfiguration", {}).get("canaryPercent", 5), 100})
    size = configuration.get("linearConfiguration", {}).get("stepPercent", 10)
    size = size if configuration.get("strategy") == "LINEAR" else 100
    return [min(100, round(size * step, 1)) for step in range(1, ceil(100 / size) + 1)]


def step_seconds(configuration: Configuration) -> int:
    return 60 * limits_of(configuration)[STEP_WAIT]


class StrategySetUp(BaseModel):
    sides: list[Sides] = []
    # The production rules and the test rules.
    rules: list[str] = []
    # What ECS would roll the deployment back for.
    faults: list[str] = []
    # The same, of the weights. These hold only between deployments.
    wrong_weights: list[str] = []
    # Other rules that send to the tasks, and that ECS would not move.
    stranded: list[str] = []


class ReadEcsStrategySetUp(Read[StrategySetUp]):
    ecs_cluster: str
    group: str
    # The target groups that its tasks are in.
    live: list[str]

    def run(self, aws: Aws) -> StrategySetUp:
        found = StrategySetUp()
        for mapping in known_service(aws, self.ecs_cluster, self.group).get("loadBalancers", []):
            advanced = mapping.get("advancedConfiguration", {})
            if missing := [key for key in NEEDED if not advanced.get(key)]:
                name = target_group_name(mapping.get("targetGroupArn") or mapping["loadBalancerName"])
                found.faults.append(f"the advancedConfiguration for {name} lacks {', '.join(missing)}")
            else:
                found.faults += _role_faults(aws, advanced["roleArn"])
                self._add(aws, mapping["targetGroupArn"], advanced, found)
        return found

    def _add(self, aws: Aws, named: str, advanced: Raw, found: StrategySetUp) -> None:
        pair, rule = [named, advanced["alternateTargetGroupArn"]], advanced["productionListenerRule"]
        old, new = pair if named in self.live else reversed(pair)
        rules = [rule, *filter(None, [advanced.get("testListenerRule")])]
        weights, routing = read_weights(aws, rules), read_routing(aws, pair)
        faults = [f"{each} is a listener, where ECS needs a rule" for each in rules if ":listener/app/" in each]
        faults += [f"{each} does not exist, or forwards nothing" for each in rules if not weights[each]]
        faults += [f"{each} does not exist" for each in pair if each not in routing.target_groups]
        faults += [f"{target_group_name(named)} is its own alternate"] * (old == new)
        unnamed = [each for each in pair if not any(each in one for one in weights.values())]
        found.faults += faults or [
            f"the production rule must name {target_group_name(each)} too, with a weight of 0" for each in unnamed
        ]
        found.sides.append(Sides(old=old, new=new, rule=rule))
        found.rules += rules
        if not faults and [arn for arn, weight in weights[rule].items() if weight] not in ([old], [new]):
            found.wrong_weights.append(
                f"the production rule has {describe_split(weights[rule])}, and must send everything to one of the two"
            )
        found.stranded += [each.label for each in routing.routes if each.rule not in rules and each.sends_to(old)]


def _role_faults(aws: Aws, arn: str) -> Iterator[str]:
    with ignoring(Kind.DENIED):
        trust = None
        with ignoring(Kind.MISSING):
            trust = json.dumps(aws.client("iam").get_role(RoleName=last_part(arn))["Role"]["AssumeRolePolicyDocument"])
        if trust is None:
            yield f"the role {arn} does not exist"
        elif PRINCIPAL not in trust and '"*"' not in trust:
            yield f"the role {arn} does not trust {PRINCIPAL}"
