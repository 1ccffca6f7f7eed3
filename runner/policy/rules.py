"""Who may do what in an account, and what one run is told of its account's policy."""

from pydantic import BaseModel

from providers.settings import AccountPolicy
from runner.identity import Identity, matches
from runner.policy.contract import Freeze


class AccountRules(BaseModel):
    """Recorded in history, so that a replay decides the same whatever has been configured or frozen since."""

    # Every name of the AWS account, in the order of the settings.
    names: list[str]
    account_id: str
    may_deploy: bool = True
    may_break_glass: bool = True
    approvers: list[str] = []
    verified_only: bool = False
    freezes: list[Freeze] = []
    # The account has a policy.
    protected: bool = False
    # The worker has a database.
    recorded: bool = False
    # Other accounts that have a policy or a freeze. The run was not admitted to those.
    guarded_elsewhere: list[str] = []
    # Those of them that a request for Clouddriver names as well.
    also_named: list[str] = []
    # False if the request has an `origin` that Temporal's record of its parents does not bear out.
    origin_confirmed: bool = True
    # A canary started it, to destroy a group that the canary made.
    canary_cleanup: bool = False


def may_deploy(policy: AccountPolicy | None, who: Identity) -> bool:
    return policy is None or policy.deployers is None or matches(who, policy.deployers)


def may_break_glass(policy: AccountPolicy | None, who: Identity) -> bool:
    return may_deploy(policy, who) if policy is None or policy.break_glass is None else matches(who, policy.break_glass)


def may_approve(policy: AccountPolicy | None, who: Identity) -> bool:
    return policy is not None and matches(who, policy.approvers or [])


def may_unfreeze(policy: AccountPolicy | None, who: Identity) -> bool:
    """Lifting a freeze is a way past it, so a deployer who may not break glass may not do this either."""
    return may_break_glass(policy, who) or may_approve(policy, who)


def may_freeze(policy: AccountPolicy | None, who: Identity) -> bool:
    return may_deploy(policy, who) or may_unfreeze(policy, who)
