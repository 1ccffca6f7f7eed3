"""Who may do what in an account. The worker and `serve` both decide by this."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from providers.settings import AccountPolicy
from runner.identity import Identity, matches, matches_exactly
from runner.settings import Settings

ANYONE = "*"
# What the deployer of a service may run. Spinnaker's operations take any source, role and target group in the account,
# so they would reach the other teams' services.
SERVICE_OPERATIONS = frozenset(
    {"deployService", "promoteService", "restartService", "rollbackService", "runTask", "scaleService"}
)


@dataclass(frozen=True)
class Roles:
    """An account's policy, with the lists that it leaves out filled in."""

    readers: list[str]
    deployers: list[str]
    # By the pattern of a service's name.
    service_deployers: dict[str, list[str]]
    approvers: list[str]
    break_glass: list[str]
    unfreezers: list[str]

    @classmethod
    def of(cls, settings: Settings, account: str) -> Self:
        policy = settings.policy(account) or AccountPolicy()
        # An account that only Clouddriver has can have no policy. Clouddriver checks its callers itself.
        closed = settings.auth is not None and account in settings.accounts
        approvers, services = policy.approvers or [], {name: each.deployers for name, each in policy.services.items()}
        deployers = _or_default(policy.deployers, [] if closed or services else [ANYONE])
        break_glass = _or_default(policy.break_glass, [] if closed or approvers else deployers)
        named = [*(policy.deployers or []), *approvers, *(policy.break_glass or [])]
        named += [name for names in services.values() for name in names]
        return cls(
            readers=[*_or_default(policy.readers, [] if closed else [ANYONE]), *named],
            deployers=deployers,
            service_deployers=services,
            approvers=approvers,
            break_glass=break_glass,
            # Lifting a freeze is a way past it, so it falls to the deployers only where nobody else could.
            unfreezers=[*approvers, *_or_default(policy.break_glass, [] if approvers else deployers)],
        )

    def may_read(self, who: Identity) -> bool:
        return matches(who, self.readers)

    def may_deploy(self, who: Identity, services: Collection[str] = ()) -> bool:
        """Whether they may change these services or, with none given, anything in the account."""
        return matches(who, self.deployers) or covers_services(self.services_of(who), services)

    def services_of(self, who: Identity) -> list[str]:
        return [pattern for pattern, names in self.service_deployers.items() if matches(who, names)]

    def may_break_glass(self, who: Identity) -> bool:
        return matches(who, self.break_glass)

    def may_approve(self, who: Identity) -> bool:
        return matches(who, self.approvers)

    def may_unfreeze(self, who: Identity) -> bool:
        return matches(who, self.unfreezers)

    def may_freeze(self, who: Identity, services: Collection[str] = ()) -> bool:
        return self.may_deploy(who, services) or self.may_unfreeze(who)


def covers_services(patterns: Collection[str], services: Collection[str]) -> bool:
    """Whether there are services, and each matches a pattern. Case counts, as it does to AWS."""
    return bool(services) and all(any(matches_exactly(each, name) for each in patterns) for name in services)


def _or_default(given: list[str] | None, default: list[str]) -> list[str]:
    return default if given is None else given
