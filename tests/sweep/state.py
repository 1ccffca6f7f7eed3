"""The cloud's state in a form that can be compared between runs: generated ids and times aside."""

import base64
import json
import re
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial

from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends

from providers.aws.version_store import PREFIX
from providers.local.patches.target_health import health
from providers.local.seed import ACCOUNT_ID, REGIONS
from tests.sweep.inventory import EVERYTHING, REACH, listed, records

GENERATED = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{8,}\b|\b[A-Z0-9]{13,}\b|\b\d+(?:\.\d+){3}\b(?!/)"
    r"|\d{4}-\d\d-\d\d[T ][\d:.+]+Z?"
)
TWINS = re.compile(r".+-twin-\w+-\*")
MACHINES = ("instance", "member", "target", "task")


def generic(value, known=frozenset()):
    """As text, with lists sorted, times dropped and every generated id but the known ones masked."""
    if isinstance(value, dict):
        parts = [f"{key}: {generic(each, known)}" for key, each in value.items() if each not in (None, [], {})]
        return "{" + ", ".join(sorted(parts)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(sorted(generic(each, known) for each in value)) + "]"
    if isinstance(value, datetime):
        return "*"
    return GENERATED.sub(lambda found: found[0] if found[0] in known else "*", str(value))


@dataclass(frozen=True)
class Resource:
    region: str
    kind: str
    text: str
    names: tuple = field(compare=False)

    def __str__(self):
        return f"{self.kind} {self.names[0]} in {self.region}"

    def is_named_by(self, change):
        said = set(re.split(r"[\s,;()]+", change.name)) | set(re.split(r"[\s,;():/]+", change.name))
        # A twin's alarms go by the start of their names.
        starts = tuple(each.removesuffix("*") for each in said if TWINS.fullmatch(each))
        return any(name in said or generic(name) in said or name.startswith(starts) for name in self.names)


class Survey:
    """Takes stock of the cloud, and later of what a run has made of it."""

    def __init__(self, cloud):
        self._cloud = cloud
        self._lists = {
            (region, lister): self._list(region, lister)
            for region in REGIONS
            for lister in EVERYTHING
            if lister is not records or region == REGIONS[0]
        }
        self.known = frozenset(GENERATED.findall(json.dumps(list(self._lists.values()), default=str)))
        self._before = {key: self._resources(key[0], found) for key, found in self._lists.items()}
        self.before = self._joined(self._before)

    def after(self, calls):
        """Lists again whatever these calls could have changed."""
        reached = {
            (REGIONS[0] if lister is records else call.region, lister)
            for call in calls
            if call.write
            for lister in next(listers for pattern, listers in REACH.items() if fnmatchcase(call.action, pattern))
        }
        return self._joined(self._before | {key: self._resources(key[0], self._list(*key)) for key in reached})

    def _list(self, region, lister):
        with self._cloud.observed():
            return list(lister(partial(self._cloud.client, region=region), region))

    def _resources(self, region, found):
        return [(region, kind, generic(description, self.known), names) for kind, names, description in found]

    def _joined(self, lists):
        found = [each for resources in lists.values() for each in resources]
        # A target goes by the name of the group or service that its machine belongs to, too.
        owners = {
            name: names[1]
            for _, kind, _, names in found
            if kind in ("instance", "terminated", "task")
            for name in names
        }
        return [
            Resource(region, kind, text, tuple(filter(None, [*names, owners.get(names[0])])))
            for region, kind, text, names in found
        ]


def differences(one, other):
    """The resources that only the first state has, and those that only the second has."""
    ours, theirs = Counter(one), Counter(other)
    return [each for each in one if ours[each] > theirs[each]], [each for each in other if theirs[each] > ours[each]]


def interchangeable(state):
    """An undo cannot bring back an instance or an ECS deployment, but it can have another take its place."""

    def text(resource):
        if resource.kind in MACHINES and len(resource.names) > 1:
            return generic(resource.text) + resource.names[-1]
        return re.sub(r"(ecs-svc|service-revision/[\w/-]+)/(\d+|\*)", r"\1/*", resource.text)

    return [replace(each, text=text(each)) for each in state if each.kind != "terminated"]


def serving():
    """By region, how many targets are healthy in some load balancer at this instant."""
    counts = {}
    for region in REGIONS:
        balancers = [
            *elbv2_backends[ACCOUNT_ID][region].target_groups.values(),
            *elb_backends[ACCOUNT_ID][region].load_balancers.values(),
        ]
        counts[region] = len(
            {
                target
                for balancer in balancers
                for target in vars(balancer).get("registrations", {})
                if health(balancer, target) == "healthy"
            }
        )
    return counts


def recorded_versions(cloud):
    """What each record of versions says: the verdicts, how the last event ended, and the temporary changes."""
    found = {}
    with cloud.observed():
        for region in REGIONS:
            for each in listed(
                cloud.client("ssm", region), "get_parameters_by_path", "Parameters", Path=PREFIX, Recursive=True
            ):
                record = json.loads(zlib.decompress(base64.b64decode(each["Value"])))
                verdicts = [(entry["version"]["images"][0]["name"], entry["verdict"]) for entry in record["entries"]]
                found[region, each["Name"]] = (verdicts, record.get("last", {}).get("outcome"), record["temporary"])
    return found
