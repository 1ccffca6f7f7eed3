"""Has someone else change the cloud at a chosen point of an operation."""

from datetime import timedelta

from tests.sweep.interference.outside_changes import make_change


def meanwhile(provider, condition, *changes):
    """Flags that make each (change, group) once, before the first step for which `condition(step)` holds."""
    due = list(changes)

    def before_step(_, step):
        if due and condition(step):
            while due:
                assert make_change(provider.stack.cloud, *due.pop(0))

    return {"before_step": before_step}


def named(*endings):
    return lambda step: type(step).__name__.endswith(endings)


def after(provider, seconds):
    """Holds at the end of the first long pause."""
    moment = provider.stack.clock.now() + timedelta(seconds=seconds)
    return lambda _: provider.stack.clock.now() >= moment


BOOTING = named("GroupHealthy", "ServiceHealthy")
DRAINING = named("GroupOutOfService", "TasksDrained")
