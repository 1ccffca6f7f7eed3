"""Every probe, in the order in which they run: the quick ones first, and whole deploys last."""

from orchestrator.conformance.probe import Probe
from orchestrator.conformance.probes import (
    alarms,
    auto_scaling,
    blue_green,
    deploys,
    ecs,
    errors,
    load_balancers,
    services,
    versions,
)

PROBES = {
    each.name: each
    for module in (errors, alarms, versions, auto_scaling, load_balancers, ecs, services, blue_green, deploys)
    for each in vars(module).values()
    if isinstance(each, Probe)
}
