"""Turns a seed into a service and its commands."""

import random

from tests.sequences.other_tools import Apply, Autoscale, OtherDeploy, OtherReturn, OtherSettings
from tests.sequences.releases import Deploy, Retry, Rollback, RollbackDuringDeploy
from tests.sequences.together import OnPartner, Release, RollbackOfRelease
from tests.sequences.upkeep import Restart, RunTask, Scale

LENGTH = 8
# One that does not fit is passed over, so those that seldom fit weigh more than their share of a sequence.
WEIGHTS = {
    Deploy: 36,
    Rollback: 26,
    RollbackDuringDeploy: 7,
    Retry: 16,
    Scale: 8,
    RunTask: 3,
    OtherDeploy: 5,
    OtherSettings: 5,
    OtherReturn: 7,
    Autoscale: 7,
    Restart: 8,
    Apply: 16,
}
WITH_A_PARTNER = WEIGHTS | {Deploy: 12, Rollback: 14, Release: 45, RollbackOfRelease: 45, OnPartner: 25}


def commands(service, seed, number, old_keys_only=False):
    """Endless. The same arguments give the same commands."""
    source = random.Random(f"{seed}/{number}")
    # With no past there is little to get wrong, so most sequences begin by making one.
    weights = WITH_A_PARTNER if service.partner else WEIGHTS
    opening = [Release if service.partner else Deploy] * source.choice([0, 1, 1, 2])
    while True:
        [kind] = [opening.pop()] if opening else source.choices(list(weights), list(weights.values()))
        command = kind.draw(source, service)
        if not (old_keys_only and command.uses_new_keys):
            yield command
