"""Finds where a service is. There is no registry of services: the cloud is asked."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import SUFFIX, cluster_pattern
from cloud_ops.core.operation import Credentials
from cloud_ops.core.reading import read_confirming_absence
from cloud_ops.release.target import Target
from cloud_ops.targets.providers import LAST_RESORT, TARGETS, USUAL
from providers.outcomes import Notice, OperationFailed
from providers.service_names import NameSearch, NamesFound, no_such_service


@dataclass
class SearchResult:
    """What one account says of a name. The keys are cloud providers."""

    regions: dict[str, list[str]] = field(default_factory=dict)
    near: list[str] = field(default_factory=list)
    # By region, the ECS clusters that have it.
    ecs_clusters: dict[str, list[str]] = field(default_factory=dict)
    refusals: dict[str, list[Notice]] = field(default_factory=dict)


@dataclass(frozen=True)
class ServiceLocation:
    provider: type[Target[Any]]
    regions: list[str]
    # By region, on ECS.
    ecs_clusters: dict[str, str] = field(default_factory=dict)
    # Whether the request named the ECS cluster. Only then may another have a service of this name.
    is_named: bool = False


async def search(
    context: Context,
    credentials: Credentials,
    service: str,
    regions: Sequence[str],
    provider: str | None,
    scope: str | None = None,
) -> SearchResult:
    wanted = NameSearch(service=service, pattern=cluster_pattern(service), suffix=SUFFIX)

    async def ask(name: str, region: str) -> NamesFound | OperationFailed:
        try:
            return await TARGETS[name](context, credentials, region, scope).find_names(wanted)
        except OperationFailed as failure:
            return failure

    places = [(name, region) for name in ([provider] if provider else USUAL) for region in regions]
    # Every read ends before any failure is raised, so that none is left running.
    answers = await asyncio.gather(*(ask(*place) for place in places), return_exceptions=True)
    result = SearchResult()
    for (name, region), answer in zip(places, answers, strict=True):
        if isinstance(answer, OperationFailed):
            result.refusals.setdefault(name, []).extend(answer.notices)
        elif isinstance(answer, BaseException):
            raise answer
        elif answer.groups:
            result.regions.setdefault(name, []).append(region)
            result.ecs_clusters |= {region: answer.ecs_clusters} if answer.ecs_clusters else {}
        else:
            result.near += [each for each in answer.near if each not in result.near]
    return result


async def locate(
    context: Context,
    credentials: Credentials,
    service: str,
    regions: Sequence[str],
    provider: str | None,
    ecs_cluster: str | None = None,
) -> ServiceLocation:
    """Looks in the given regions, all of which must have it, or else in all of the account's."""

    scope = ecs_cluster.rpartition("/")[2] if ecs_cluster and not began_before_v3() else None

    async def look(on: str | None) -> SearchResult:
        return await read_confirming_absence(
            context,
            lambda: search(
                context, credentials, service, regions or credentials.regions, on, scope if on == "ecs" else None
            ),
            lambda found: found.refusals or any(set(regions) <= set(each) for each in found.regions.values()),
            what=service,
        )

    seen = await look("ecs" if ecs_cluster and provider != LAST_RESORT else provider)
    unsearched: list[Notice] = []
    # Where ECS could not be listed, it may have a service of this name, which would come first.
    if not (seen.regions or provider or "ecs" in seen.refusals or began_before_v3()):
        scheduled = await look(LAST_RESORT)
        if scheduled.regions:
            seen = replace(scheduled, refusals=seen.refusals | scheduled.refusals)
        else:
            seen.near = scheduled.near + seen.near
            unsearched = [
                Notice(code=each.code, message=f"Scheduled tasks were not searched. {each.message}")
                for each in scheduled.refusals.get(LAST_RESORT, [])[:1]
            ]
    if len(seen.regions) > 1:
        choices = " and ".join(f"on {TARGETS[name].title} in {', '.join(at)}" for name, at in seen.regions.items())
        message = f"{credentials.name} has a {service} {choices}. Give cloudProvider: {' or '.join(seen.regions)}."
        raise OperationFailed("AMBIGUOUS", message, "cloudProvider")
    for name, refusals in seen.refusals.items():
        # A region that cannot be listed may have the service too, and must not be passed over.
        if name in seen.regions or not seen.regions:
            raise OperationFailed.of(refusals)
        message = f"{TARGETS[name].title} was not searched for {service}. {refusals[0].message}"
        context.warn("NOT_LISTED", message, "cloudProvider")
    if not seen.regions:
        where = f"{credentials.name}/{', '.join(regions)}" if regions else credentials.name
        absent = Notice(code="NOT_FOUND", message=no_such_service(service, where, seen.near), field="service")
        raise OperationFailed.of([absent, *unsearched])
    [(name, found)] = seen.regions.items()
    if missing := [region for region in regions if region not in found]:
        message = f"There is no {service} in {credentials.name}/{', '.join(missing)}. It is in {', '.join(found)}."
        raise OperationFailed("NOT_FOUND", message, "regions")
    if not seen.ecs_clusters or began_before_v3():
        return ServiceLocation(TARGETS[name], found)
    chosen = _choose_ecs_clusters(
        seen.ecs_clusters, f"{service} in {credentials.name}", ecs_cluster, all_must=bool(regions)
    )
    return ServiceLocation(TARGETS[name], list(chosen), chosen, is_named=bool(scope))


def _choose_ecs_clusters(
    found: dict[str, list[str]], service: str, named: str | None, *, all_must: bool
) -> dict[str, str]:
    """By region. A service may be in an ECS cluster of another name in each."""
    names = sorted({each for in_region in found.values() for each in in_region})
    if named is None:
        if any(len(each) > 1 for each in found.values()):
            message = (
                f"The ECS clusters {' and '.join(names)} each have a service {service}. Choose one with --ecs-cluster."
            )
            raise OperationFailed("AMBIGUOUS", message, "ecsCluster")
        return {region: each[0] for region, each in found.items()}
    named = named.rpartition("/")[2]
    chosen = {region: named for region, each in found.items() if named in each}
    if not chosen or (all_must and len(chosen) < len(found)):
        lacking = ", ".join(region for region in found if region not in chosen)
        message = f"There is no {service} in the ECS cluster {named} of {lacking}. It is in {' and '.join(names)}."
        raise OperationFailed("NOT_FOUND", message, "ecsCluster")
    return chosen
