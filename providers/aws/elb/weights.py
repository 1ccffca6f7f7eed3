"""Reads and changes the weights in an application load balancer's rules."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from providers.answers import each_of
from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.elb.listeners import raw_listeners, raw_rules
from providers.aws.elb.targets import TargetState, target_group_targets
from providers.aws.steps import Read, Wait, Write
from providers.batching import batches
from providers.outcomes import Change, Notice, OperationFailed
from providers.routes import (
    PAIR_MARK,
    ForwardingRule,
    Routing,
    TargetGroupInfo,
    WeightChange,
    describe_split,
    interference,
)
from providers.server_groups import CHANGED_MEANWHILE, ServerGroup
from providers.steps import Location, Pending

TARGET_GROUPS_PER_CALL = 20


def read_routing(aws: Aws, target_groups: Iterable[str]) -> Routing:
    """Finds every rule that names these target groups, given by name or ARN. One that is missing is left out."""
    found = _target_groups(aws, target_groups)
    balancers = sorted({each.balancer for each in found.values() if each.balancer})
    routes = [route for arn in balancers for route in _routes_of(aws, arn) if found.keys() & route.weights.keys()]
    found |= _target_groups(aws, {arn for route in routes for arn in route.weights} - found.keys())
    return Routing(target_groups=found, routes=routes)


def read_shares(aws: Aws, target_groups: Iterable[str]) -> dict[str, float]:
    """Reads the greatest percentage that any rule gives each target group. One that no rule names is left out."""
    wanted, read_now = sorted(set(target_groups)), False

    def balancers() -> dict[str, str | None]:
        nonlocal read_now
        read_now = True
        return {arn: each.balancer or each.other_balancer for arn, each in _target_groups(aws, wanted).items()}

    shares = _shares_in(aws, aws.once(f"balancers of {wanted}", balancers))
    # A target group has one load balancer at a time, so a rule that names it shows that it has not moved.
    return shares if read_now or len(shares) == len(wanted) else _shares_in(aws, balancers())


def _shares_in(aws: Aws, found: Mapping[str, str | None]) -> dict[str, float]:
    shares: dict[str, float] = {}
    for balancer in sorted(set(filter(None, found.values()))):
        wanted = {arn for arn in found if found[arn] == balancer}
        for weights in map(_weights, _action_lists(aws, balancer)):
            for arn in sorted(wanted & weights.keys()):
                shares[arn] = max(shares.get(arn, 0), 100 * weights[arn] / (sum(weights.values()) or 1))
            # Most target groups have a rule to themselves, and then the other listeners need not be read.
            if all(shares.get(arn) == 100 for arn in wanted):
                break
    return shares


def read_weights(aws: Aws, rules: Iterable[str]) -> dict[str, dict[str, int]]:
    """By the ARN of a rule, or of a listener. One that is gone has none."""
    found: dict[str, dict[str, int]] = {}
    for arn in rules:
        found[arn] = {}
        with ignoring(Kind.MISSING):
            if ":listener-rule/" in arn:
                found[arn] = _weights(aws.elbv2.describe_rules(RuleArns=[arn])["Rules"][0]["Actions"])
            else:
                found[arn] = _weights(
                    aws.elbv2.describe_listeners(ListenerArns=[arn])["Listeners"][0]["DefaultActions"]
                )
    return found


def shares_among(aws: Aws, groups: Sequence[ServerGroup]) -> dict[str, float]:
    """Like `read_shares`, for judging which of these groups serve.

    It makes no call if the groups share their target groups and none has had traffic shifted, because weights then
    cannot tell one from another. A role from before weights may be denied the read, but not for groups that use them.
    """
    populated = [group for group in groups if group.instances and group.target_groups]
    shifted = any(PAIR_MARK in group.marks for group in groups)
    if shifted or len({frozenset(group.target_groups) for group in populated}) > 1:
        with ignoring(*([] if shifted else [Kind.DENIED])):
            return read_shares(aws, {arn for group in populated for arn in group.target_groups})
    return {}


def changed_by_others(at: Location, how: str) -> Notice:
    message = (
        f"Something else has changed the rules in {at}: {how}. Try again once it has finished. "
        "If Terraform or CloudFormation keeps putting weights back, have it ignore the rule's actions."
    )
    return Notice(code=CHANGED_MEANWHILE, message=message)


class ReadTrafficShares(Read[dict[str, float]]):
    target_groups: list[str]

    def run(self, aws: Aws) -> dict[str, float]:
        return read_shares(aws, self.target_groups)


class CountHealthyTargets(Read[dict[str, int]]):
    target_groups: list[str]

    def run(self, aws: Aws) -> dict[str, int]:
        return {
            arn: sum(target.state is TargetState.HEALTHY for target in target_group_targets(aws, arn).values())
            for arn in self.target_groups
        }


class ReadRouting(Read[Routing]):
    target_groups: list[str]
    count_targets: bool = False

    def run(self, aws: Aws) -> Routing:
        routing = read_routing(aws, self.target_groups)
        for arn, info in routing.target_groups.items() if self.count_targets else ():
            targets = target_group_targets(aws, arn).values()
            info.targets = sum(target.state is not TargetState.DRAINING for target in targets)
            attributes = aws.elbv2.describe_target_group_attributes(TargetGroupArn=arn)["Attributes"]
            info.sticky = {"Key": "stickiness.enabled", "Value": "true"} in attributes
        return routing


class SetWeights(Write[None]):
    """Changes only the weights of each rule's forward action. AWS has no conditional write, so it reads just before."""

    changes: list[WeightChange]
    # An undo passes over a rule that someone else has changed. Otherwise one such rule stops the whole step.
    skip_changed: bool = False

    def change(self) -> Change:
        first = self.changes[0]
        kind = "listener" if first.route.is_default else "listenerRule"
        labels = ", ".join(each.route.label for each in self.changes)
        return self.at.change(kind, labels, f"{describe_split(first.expected[-1])} -> {first.route.split()}")

    def is_destructive(self) -> bool:
        """Whether it takes traffic from a target group, other than to put it back where it was."""
        moves = any(each.expected[-1].items() - each.route.weights.items() for each in self.changes)
        return moves and not self.skip_changed

    def run(self, aws: Aws) -> None:
        listeners = dict.fromkeys(each.route.listener for each in self.changes)
        rules = {raw["RuleArn"]: raw for listener in listeners for raw in raw_rules(aws, listener)}
        ours = []
        for each in self.changes:
            weights = _weights(rules[each.route.rule]["Actions"]) if each.route.rule in rules else {}
            if weights in (each.route.weights, *each.expected):
                ours.append(each.route)
            elif not self.skip_changed:
                how = f"{each.route.label} has {describe_split(weights) or 'gone'}"
                raise OperationFailed.of([changed_by_others(self.at, how)])
        # Even a rule that shows the new weights is written, since the read may be stale.
        for route in ours:
            actions = [_resendable(action, route) for action in rules[route.rule]["Actions"]]
            if route.is_default:
                aws.elbv2.modify_listener(ListenerArn=route.listener, DefaultActions=actions)
            else:
                aws.elbv2.modify_rule(RuleArn=route.rule, Actions=actions)


class AwaitWeights(Wait):
    """Confirms weights by reading them back."""

    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    routes: list[ForwardingRule]
    vacated: str | None = None

    def summary(self) -> str:
        return f"Confirm {self.routes[0].split()} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        found = read_routing(aws, {arn for route in self.routes for arn in route.weights})
        how = interference(self.routes, found, self.vacated)
        return Pending(detail=how, give_up=changed_by_others(self.at, how)) if how else None


def _target_groups(aws: Aws, wanted: Iterable[str]) -> dict[str, TargetGroupInfo]:
    names = sorted(set(wanted))
    raws = [raw for name in names if not name.startswith("arn:") for raw in _described(aws, "Names", [name])]

    def by_arn(arns: list[str]) -> dict[str, Any]:
        found = (_described(aws, "TargetGroupArns", batch) for batch in batches(arns, TARGET_GROUPS_PER_CALL))
        return {raw["TargetGroupArn"]: raw for batch in found for raw in batch}

    raws += each_of(aws.known("target groups"), [name for name in names if name.startswith("arn:")], by_arn)
    return {
        raw["TargetGroupArn"]: TargetGroupInfo(
            arn=raw["TargetGroupArn"],
            kind=f"{raw.get('TargetType', 'instance')} targets in {raw.get('VpcId')}",
            balancer=next((arn for arn in raw.get("LoadBalancerArns", []) if _is_application(arn)), None),
            other_balancer=next((arn for arn in raw.get("LoadBalancerArns", []) if not _is_application(arn)), None),
        )
        for raw in raws
    }


def _is_application(balancer_arn: str) -> bool:
    return not any(f":loadbalancer/{kind}/" in balancer_arn for kind in ("net", "gwy"))


def _described(aws: Aws, key: str, values: Collection[str]) -> list[Any]:
    by: dict[str, Any] = {key: list(values)}
    # A name that no target group could have is refused as invalid.
    with ignoring(Kind.MISSING, *([Kind.REFUSED] if key == "Names" else [])):
        pages = aws.elbv2.get_paginator("describe_target_groups").paginate(**by)
        return [raw for page in pages for raw in page["TargetGroups"]]
    # One that is missing fails the whole call.
    return [raw for value in values for raw in _described(aws, key, [value])] if len(values) > 1 else []


def _action_lists(aws: Aws, balancer_arn: str) -> Iterator[Any]:
    """Yields the actions of each rule. The default rules come first, since they take no further call."""
    listeners = raw_listeners(aws, balancer_arn)
    yield from (listener["DefaultActions"] for listener in listeners)
    if _is_application(balancer_arn):
        yield from (rule["Actions"] for listener in listeners for rule in raw_rules(aws, listener["ListenerArn"]))


def _routes_of(aws: Aws, balancer_arn: str) -> Iterator[ForwardingRule]:
    for listener in sorted(raw_listeners(aws, balancer_arn), key=lambda each: each.get("Port", 0)):
        place = f"{balancer_arn.split('/')[-2]}:{listener.get('Port', 0)}"
        for raw in raw_rules(aws, listener["ListenerArn"]):
            stickiness = _forward(raw["Actions"]).get("ForwardConfig", {}).get("TargetGroupStickinessConfig", {})
            yield ForwardingRule(
                rule=raw["RuleArn"],
                listener=listener["ListenerArn"],
                label=place if raw["IsDefault"] else f"{place} priority {raw['Priority']}",
                is_default=raw["IsDefault"],
                weights=_weights(raw["Actions"]),
                sticky_seconds=stickiness.get("DurationSeconds", 0) if stickiness.get("Enabled") else 0,
                as_found=_forward(raw["Actions"]) if len(_weights(raw["Actions"])) == 1 else None,
            )


def _forward(actions: Any) -> Any:
    return next((action for action in actions if action["Type"] == "forward"), {})


def _weights(actions: Any) -> dict[str, int]:
    action = _forward(actions)
    listed = action.get("ForwardConfig", {}).get("TargetGroups") or ([action] if "TargetGroupArn" in action else [])
    weights = {each["TargetGroupArn"]: each.get("Weight", 1) for each in listed}
    return {arn: min(weight, 1) for arn, weight in weights.items()} if len(weights) == 1 else weights


def _resendable(action: Any, route: ForwardingRule) -> Any:
    """Turns a described action into one that AWS accepts, since a change replaces all of a rule's actions."""
    if oidc := action.get("AuthenticateOidcConfig"):
        # AWS never shows the secret.
        kept = {key: value for key, value in oidc.items() if key != "ClientSecret"}
        return action | {"AuthenticateOidcConfig": kept | {"UseExistingClientSecret": True}}
    if action["Type"] != "forward":
        return action
    rest = {key: value for key, value in action.items() if key not in ("TargetGroupArn", "ForwardConfig")}
    weights, found = route.weights, route.as_found or {}
    if found and _weights([found]) == weights:
        rest |= {key: found[key] for key in ("TargetGroupArn", "ForwardConfig") if key in found}
        return rest | ({"ForwardConfig": _sendable(found["ForwardConfig"])} if "ForwardConfig" in found else {})
    config = action.get("ForwardConfig", {})
    if len(weights) == 1 and not config.get("TargetGroupStickinessConfig", {}).get("Enabled"):
        return rest | {"TargetGroupArn": next(iter(weights))}
    listed = [{"TargetGroupArn": arn, "Weight": weight} for arn, weight in weights.items()]
    return rest | {"ForwardConfig": _sendable(config | {"TargetGroups": listed})}


def _sendable(config: dict[str, Any]) -> dict[str, Any]:
    """Stickiness that is off may be described with no duration, or with 0, which AWS refuses to be sent."""
    lasts = config.get("TargetGroupStickinessConfig", {}).get("DurationSeconds")
    return {key: value for key, value in config.items() if lasts or key != "TargetGroupStickinessConfig"}
