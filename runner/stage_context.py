"""Reads names from a stage context that nothing has checked yet: for listings, routing and locks."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cloud_ops.core.formats import began_before_v3, began_under_v1
from cloud_ops.core.naming import cluster_name, cluster_of
from providers.versions import Build, Commit, Link
from runner.contract import MAX_IN_MEMO, OperationRequest, RunMemo
from runner.workflow_support.naming import clipped

PROVIDER_KEYS = ("cloudProvider", "cloudProviderType", "provider")
PROMOTION_KEYS = ("fromAccount", "from_account")
# Those that an operation acts in, or copies from.
ACCOUNT_KEYS = (
    "account",
    "credentials",
    "targetAccount",
    "target_account",
    "imageOwnerAccount",
    "image_owner_account",
    *PROMOTION_KEYS,
)
SOURCE_TYPES: dict[str, TypeAdapter[Any]] = {
    "build": TypeAdapter(Build),
    "commit": TypeAdapter(Commit),
    "link": TypeAdapter(Link),
}
EVERY_ACCOUNT = "*"
SUBJECT_KEYS = ("service", "serverGroupName", "asgName", "cluster", "loadBalancerName", "securityGroupName")


def summarize(operation_type: str, bag: dict[str, Any], plan: bool = False) -> str:
    """Takes the bag unchecked, and uses only names from it: the rest may be secret."""

    def text(*keys: str) -> str:
        return next((bag[key][:80] for key in keys if isinstance(bag.get(key), str) and bag[key]), "")

    made = cluster_name(text("application"), text("stack"), text("freeFormDetails"))
    several = ",".join(services_named(bag))[:200] if listed_services(bag) else ""
    subject = text(*SUBJECT_KEYS) or several or made or "".join(_source_named(bag))[:80]
    account, strategy = text("account", "credentials"), text("strategy")
    words = [
        "plan" if plan else "",
        operation_type[:80],
        subject,
        account and f"in {account}",
        strategy and f"({strategy})",
    ]
    return " ".join(word for word in words if word)


def subject_of(bag: dict[str, Any]) -> str:
    """The name of a resource that is not a server group."""
    return "".join(_texts(bag, "loadBalancerName", "securityGroupName", "name")[:1])


def listed_services(bag: dict[str, Any]) -> list[dict[str, Any]]:
    """What a request for several services says of each."""
    listed = bag["services"] if isinstance(bag.get("services"), list) and not began_before_v3() else []
    return [{"service": each} if isinstance(each, str) else each for each in listed if isinstance(each, str | dict)]


def services_named(bag: dict[str, Any]) -> list[str]:
    named = [name for each in (bag, *listed_services(bag)) for name in _texts(each, "service")]
    return [*map(cluster_of, named), *clusters_of(bag)]


def source_of(bag: dict[str, Any]) -> str:
    """The account that a promotion reads."""
    return str(next(filter(None, map(bag.get, PROMOTION_KEYS)), ""))


def source_regions_of(bag: dict[str, Any]) -> list[str]:
    return regions_of({"regions": bag.get("fromRegions") or bag.get("from_regions")})


def subjects_named(bag: dict[str, Any]) -> list[str]:
    """The services that the request is about or, failing that, whatever else it names."""
    made = cluster_name(*("".join(_texts(bag, key)) for key in ("application", "stack", "freeFormDetails")))
    resource = _texts(bag, "loadBalancerName", "securityGroupName")
    return services_named(bag) or resource or ([made] if made else _source_named(bag))


def images_named(bag: dict[str, Any]) -> list[str]:
    """Each image that the request asks for, as it spells it."""
    containers = bag.get("containerToImageMap")
    named = _texts(bag, "amiName", "image", "dockerImageAddress", "taskDefinition")
    several = bag["image"] if isinstance(bag.get("image"), list) else []
    for each in [*several, bag.get("imageDescription"), *(containers.values() if isinstance(containers, dict) else [])]:
        parts = _texts(each, "imageId", "registry", "repository", "tag")
        named += [each] if isinstance(each, str) else [" ".join(parts)]
    named += [image for each in listed_services(bag) for image in images_named(each)]
    return list(dict.fromkeys(filter(None, named)))


def source_named(bag: dict[str, Any]) -> dict[str, Any]:
    """Its build, commit and link, where each is well formed. A request that is refused is recorded too."""
    found = {}
    for key in [] if began_before_v3() or ("service" not in bag and "services" not in bag) else SOURCE_TYPES:
        with suppress(KeyError, ValidationError):
            found[key] = SOURCE_TYPES[key].validate_python(str(bag[key]) if isinstance(bag[key], int) else bag[key])
    return found


def commands_named(bag: dict[str, Any]) -> list[str]:
    """What the request's one-off tasks run. They may hold a secret."""
    before = bag.get("before")
    commands = [
        each.get("command") for each in [bag, *(before if isinstance(before, list) else [])] if isinstance(each, dict)
    ]
    return [shlex.join(map(str, words)) for words in commands if isinstance(words, list)]


def provider_of(bag: dict[str, Any]) -> str:
    return str(next(filter(None, map(bag.get, PROVIDER_KEYS)), "aws"))


def names_provider(bag: dict[str, Any]) -> bool:
    return any(map(bag.get, PROVIDER_KEYS))


def account_of(bag: dict[str, Any]) -> str:
    """The account that the bag names. Where it differs from `account`, Clouddriver acts in `credentials`."""
    return str(bag.get("credentials") or bag.get("account") or "")


def ecs_cluster_of(bag: dict[str, Any]) -> str:
    return "".join(_texts(bag, "ecsCluster", "ecs_cluster")[:1])


def applications_of(bag: dict[str, Any]) -> list[str]:
    """The applications that the bag is about, in lower case.

    A group's name says more than `application`, which may be that of the pipeline.
    """
    names = [name.partition("-")[0] for name in services_named(bag)] or _texts(bag, "application")
    names = names or _texts(bag.get("moniker"), "app") or [name.partition("-")[0] for name in _source_named(bag)]
    return list(dict.fromkeys(name.lower() for name in names))


def clusters_of(bag: dict[str, Any]) -> list[str]:
    asgs = bag.get("asgs")
    holders = asgs if asgs and isinstance(asgs, list) else [bag]
    named = [cluster_of(name) for each in holders for name in _texts(each, "serverGroupName", "asgName")[:1]]
    if not named and "availabilityZones" in bag and (application := _texts(bag, "application")):
        stack, detail = ("".join(_texts(bag, *keys)[:1]) for keys in (["stack"], ["freeFormDetails", "detail"]))
        return [cluster_name(application[0], stack, detail)]
    return named or (_texts(bag.get("moniker"), "cluster") + _texts(bag, "cluster"))[:1]


def regions_of(bag: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(region for _, region in regions_named(bag)))


def regions_named(bag: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields each (field, region) in the raw bag, so that a bad region is reported whatever else is wrong."""
    asgs = bag.get("asgs")
    named: dict[str, Any] = {key: bag.get(key) for key in ("region", "regions", "availabilityZones")}
    named["asgs"] = [each.get("region") for each in asgs if isinstance(each, dict)] if isinstance(asgs, list) else []
    for field, value in named.items():
        listed = value if isinstance(value, list | dict) else [value]
        # A list within the list is a wave.
        for region in (each for item in listed for each in (item if isinstance(item, list) else [item])):
            if isinstance(region, str) and region:
                yield field, region


def _source_named(bag: dict[str, Any]) -> list[str]:
    """The cluster of a push or a clone that names only its source."""
    names = _texts(bag.get("source"), "serverGroupName", "asgName") + _texts(bag, "targetCluster")
    # A run of format 1 must replay with the memo that it had.
    return [cluster_of(name) for name in names[:1]] if not began_under_v1() else []


def _texts(holder: Any, *keys: str) -> list[str]:
    values = [holder.get(key) for key in keys] if isinstance(holder, dict) else []
    return [value for value in values if value and isinstance(value, str)]


def memo_of(request: OperationRequest) -> RunMemo:
    # A rollback or a promotion names no image, but the plan that a person confirmed does.
    bag, intents = request.stage_context, (request.shown and request.shown.intents) or []

    def some(names: list[str]) -> list[str] | None:
        return [*map(clipped, dict.fromkeys(names))][:MAX_IN_MEMO] or None

    return RunMemo(
        services=some(services_named(bag)),
        regions=some(regions_of(bag)),
        images=some(
            images_named(bag) or [one.name for each in intents if each.version for one in each.version.images[:1]]
        ),
        summary=summarize(request.operation_type, bag, request.plan),
        application=clipped("".join(applications_of(bag)[:1])) or None,
        account=clipped(account_of(bag)) or None,
        actor=request.actor and clipped(request.actor),
        reason=request.reason and clipped(request.reason),
    )


def without(bag: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    return {key: value for key, value in bag.items() if key not in keys}
