"""What a listener's rules accept, and when requests begin to follow a changed one. moto routes nothing.

Sources: botocore's ModifyRule, ModifyListener and ForwardActionConfig, and the Application Load Balancer guide's
"Quotas" and "Action types". AWS gives no figure for how soon a change takes effect, so that is `Delays.weight`.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from moto.core.exceptions import ServiceException
from moto.elbv2.exceptions import ActionTargetGroupNotFoundError
from moto.elbv2.models import ELBv2Backend
from moto.elbv2.responses import ELBV2Response

from providers.local.patches import wraps
from providers.local.patches.target_health import set_routed
from providers.local.simulation import simulation

MAX_WEIGHT = 999
MAX_TARGET_GROUPS = 5


class Split(NamedTuple):
    """How a rule's requests are shared from some time on."""

    since: datetime
    # By moto's target group. It is empty if the rule forwards nothing, or is gone.
    weights: dict[Any, int]
    sticky_seconds: int


@dataclass
class RuleHistory:
    """One rule's whole life. It outlives the rule, so that the requests that it carried stay counted."""

    balancer: Any
    splits: list[Split] = field(default_factory=list)


def routes(backend: Any) -> dict[str, RuleHistory]:
    """By the rule's ARN."""
    known: dict[str, RuleHistory] = vars(backend).setdefault("routes", {})
    return known


def weights_of(action: dict[str, Any]) -> dict[str, int]:
    listed = action.get("ForwardConfig", {}).get("TargetGroups") or ([action] if "TargetGroupArn" in action else [])
    return {each["TargetGroupArn"]: each.get("Weight", 1) for each in listed}


def forward_of(rule: Any) -> dict[str, Any]:
    return next((action.data for action in rule.actions if action.type == "forward"), {})


def _rules(backend: Any) -> dict[str, tuple[Any, Any]]:
    """Each rule with its load balancer, by the rule's ARN."""
    return {
        rule.arn: (balancer, rule)
        for balancer in backend.load_balancers.values()
        for listener in balancer.listeners.values()
        for rule in listener.rules.values()
    }


def _check_forward(backend: Any, action: dict[str, Any], balancer_arn: str) -> None:
    weights = weights_of(action)
    if len(weights) > MAX_TARGET_GROUPS:
        raise ServiceException("ValidationError", f"An action may name at most {MAX_TARGET_GROUPS} target groups")
    if not all(0 <= weight <= MAX_WEIGHT for weight in weights.values()):
        raise ServiceException("ValidationError", f"A target group's weight must be between 0 and {MAX_WEIGHT}")
    if "TargetGroupArn" in action and set(weights) != {action["TargetGroupArn"]}:
        raise ServiceException("ValidationError", "TargetGroupArn and ForwardConfig must name one and the same group")
    for arn in weights:
        if arn not in backend.target_groups:
            raise ActionTargetGroupNotFoundError(arn)
        group = backend.target_groups[arn]
        if getattr(group, "routed", False) and set(group.load_balancer_arns) - {balancer_arn}:
            message = f"The following target groups cannot be associated with more than one load balancer: {arn}"
            raise ServiceException("TargetGroupAssociationLimit", message)
        # The load balancer guide, "Forward actions".
        sticky_rule = action.get("ForwardConfig", {}).get("TargetGroupStickinessConfig", {}).get("Enabled")
        if len(weights) > 1 and group.attributes.get("stickiness.enabled") == "true" and not sticky_rule:
            message = "You must enable group stickiness on a rule if you enabled target stickiness on one of its groups"
            raise ServiceException("InvalidConfigurationRequest", message)


def _take_secret(oidc: dict[str, Any], had_one: bool) -> None:
    """The secret is never shown again, so a change must send it anew or ask to keep it."""
    secret, keep = oidc.pop("ClientSecret", None), oidc.pop("UseExistingClientSecret", False)
    if bool(secret) == keep or (keep and not had_one):
        message = "You must either specify a client secret or set UseExistingClientSecret to true"
        raise ServiceException("InvalidLoadBalancerAction", message)


@wraps(ELBV2Response, "create_listener")
@wraps(ELBV2Response, "create_rule")
@wraps(ELBV2Response, "modify_listener")
@wraps(ELBV2Response, "modify_rule")
def with_checked_actions(original: Any, self: Any) -> Any:
    backend, params = self.elbv2_backend, self.params
    balancer_arn, replaced = params.get("LoadBalancerArn"), []
    if "RuleArn" in params:
        [rule] = backend.describe_rules(None, [params["RuleArn"]])
        balancer_arn, replaced = _rules(backend)[rule.arn][0].arn, rule.actions
    elif "ListenerArn" in params:
        [listener] = backend.describe_listeners(None, [params["ListenerArn"]])
        balancer_arn, replaced = listener.load_balancer_arn, [] if "Priority" in params else listener.default_actions
    for action in params.get("Actions") or params.get("DefaultActions") or []:
        if action["Type"] == "forward":
            _check_forward(backend, action, balancer_arn)
        elif oidc := action.get("AuthenticateOidcConfig"):
            _take_secret(oidc, had_one=any(each.type == "authenticate-oidc" for each in replaced))
    return original(self)


@wraps(ELBv2Backend, "create_listener")
@wraps(ELBv2Backend, "create_rule")
@wraps(ELBv2Backend, "modify_listener")
@wraps(ELBv2Backend, "modify_rule")
@wraps(ELBv2Backend, "delete_listener")
@wraps(ELBv2Backend, "delete_rule")
@wraps(ELBv2Backend, "delete_load_balancer")
def noting_routes(original: Any, self: Any, *arguments: Any, **given: Any) -> Any:
    result = original(self, *arguments, **given)
    rules, known = _rules(self), routes(self)
    for arn, (balancer, rule) in rules.items():
        _note(self, known.setdefault(arn, RuleHistory(balancer)), forward_of(rule))
    for arn in known.keys() - rules.keys():
        if known[arn].splits[-1].weights:
            _split_from(known[arn], Split(simulation.now(), {}, 0))
    named = {group for route in known.values() for group in route.splits[-1].weights}
    for group in self.target_groups.values():
        if (group in named) != getattr(group, "routed", False):
            set_routed(group, group in named)
    return result


def _note(backend: Any, route: RuleHistory, action: dict[str, Any]) -> None:
    weights = {backend.target_groups[arn]: weight for arn, weight in weights_of(action).items()}
    stickiness = action.get("ForwardConfig", {}).get("TargetGroupStickinessConfig", {})
    sticky_seconds = stickiness.get("DurationSeconds", 0) if stickiness.get("Enabled") else 0
    if not route.splits:
        route.splits.append(Split(simulation.now(), weights, sticky_seconds))
    elif (last := route.splits[-1])[1:] != (weights, sticky_seconds):
        # The worst reading of stickiness: every client stays where it is until its cookie expires.
        since = simulation.later(simulation.delays.weight + last.sticky_seconds)
        _split_from(route, Split(since, weights, sticky_seconds))


def _split_from(route: RuleHistory, split: Split) -> None:
    route.splits = [*(each for each in route.splits if each.since < split.since), split]
