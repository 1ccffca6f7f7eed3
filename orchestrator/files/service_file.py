"""A team's file for a service, or for several that ship as one, and its environments.

Environments are settled here, by the caller, since policy and routing go by the account that a request names.
"""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, Self

from cloud_ops.core.inputs import Fields, wire_names
from cloud_ops.operations.service.inputs import DeployServiceInput, DeploySettings, ListedDeploy
from orchestrator.errors import Refused
from orchestrator.files.definitions import filled_in, load_definition, variables_of
from orchestrator.files.documents import read_document
from providers.outcomes import INVALID_INPUT
from providers.suggestions import close_names
from runner.contract import OperationRequest
from runner.stage_context import account_of, regions_of, without

Bag = dict[str, Any]


def _keys(model: type[Fields]) -> list[str]:
    return [name for field in model.model_fields.values() for name in wire_names(field)]


# The commands that do not deploy pass over these.
DEPLOY_KEYS = frozenset([*_keys(DeploySettings), "before"])
# A promotion takes these from its source.
SHIPPED_KEYS = ["image", "build", "commit", "link"]
SPELLINGS = {"region": "regions", "credentials": "account"}


@dataclass(frozen=True)
class ServiceFile:
    """Makes the requests that `cloudops deploy -f`, `promote -f` and `rollback -f` make. `fields` win over the file."""

    document: Bag
    # Where its task definitions' paths start.
    folder: Path = Path()

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        if not isinstance(document := read_document(str(path)), dict):
            _refuse(f"{path} must hold one object of fields.")
        return cls(document, Path(path).parent)

    def deploy(self, environment: str | None = None, **fields: Any) -> OperationRequest:
        return self._shipping("deployService", in_environment(self.document, environment), fields)

    def promote(self, source: str, destination: str, **fields: Any) -> OperationRequest:
        return self._shipping("promoteService", promotion(self.document, source, destination), fields)

    def rollback(self, environment: str | None = None, **fields: Any) -> OperationRequest:
        bag = passing_over(in_environment(self.document, environment), DEPLOY_KEYS)
        return OperationRequest(operation_type="rollbackService", stage_context=bag | fields)

    def _shipping(self, operation_type: str, bag: Bag, fields: Bag) -> OperationRequest:
        bag |= without(fields, ["variables"])
        complete(bag, self.folder, fields.get("variables", {}))
        return OperationRequest(operation_type=operation_type, stage_context=bag)


def in_environment(document: Bag, name: str | None) -> Bag:
    """The file as it is in that environment. A mistake in another is refused too, so that staging finds it."""
    bag = copy.deepcopy(without(document, ["environments"]))
    if isinstance(bag.get("services"), list):
        bag["services"] = [{"service": each} if isinstance(each, str) else each for each in bag["services"]]
    if "environments" not in document:
        if name is not None:
            _refuse(f"There is no environment {name!r}: give a file that has environments, with -f.")
        return bag
    if not (isinstance(environments := document["environments"], dict) and environments):
        _refuse("environments should be an object, with a name for each.")
    settled = {key: _settled(bag, each, f"environments.{key}") for key, each in environments.items()}
    if name is None:
        _refuse(f"The file has environments. Choose one with --environment: {', '.join(settled)}.")
    if name not in settled:
        _refuse(f"There is no environment {name!r}. The file has: {', '.join(settled)}.")
    return settled[name]


def _settled(bag: Bag, environment: Any, path: str) -> Bag:
    _require_known(environment, _keys(DeployServiceInput), path, "a field")
    bag = _overlaid(copy.deepcopy(bag), without(environment, ["services"]))
    if not account_of(bag):
        # Looking the service up could find another environment's, and give it this one's settings.
        _refuse(f"{path} needs an account.")
    by_name = {str(each.get("service")): each for each in listed(bag) or [bag]}
    overrides = {} if environment.get("services") is None else environment["services"]
    _require_known(overrides, list(by_name), f"{path}.services", "a service of the file")
    for service, fields in overrides.items():
        _require_known(fields, _keys(ListedDeploy), f"{path}.services.{service}", "a field")
        entry = by_name[service]
        _overlaid(entry, fields)
        for task in _tasks(bag):
            if task.get("service") == service:
                task["service"] = entry.get("service")
    return bag


def _overlaid(bag: Bag, over: Bag) -> Bag:
    """Objects are merged key by key, but for a task definition, which is one whole. Null takes a key away."""
    for key, value in copy.deepcopy(over).items():
        for spellings in [each for each in SPELLINGS.items() if key in each]:
            for spelling in spellings:
                bag.pop(spelling, None)
        if value is None and key in bag:
            del bag[key]
        elif isinstance(value, dict) and isinstance(bag.get(key), dict) and key != "taskDefinition":
            _overlaid(bag[key], value)
        else:
            bag[key] = value
    return bag


def _require_known(given: Any, known: list[str], path: str, what: str) -> None:
    if not isinstance(given, dict):
        _refuse(f"{path} should be an object, whose every key is {what}.")
    for key in [each for each in given if each not in known]:
        meant = close_names(key, known)
        advice = f"Did you mean {meant[0]}?" if meant else f"Those are: {', '.join(sorted(known))}."
        _refuse(f"{path}.{key} is not {what}. {advice}")


def listed(bag: Bag) -> list[Bag]:
    """The entries of `services`. What is malformed is left for the operation to refuse."""
    return [each for each in bag["services"] if isinstance(each, dict)] if isinstance(bag.get("services"), list) else []


def _tasks(bag: Bag) -> list[Bag]:
    return [each for each in bag["before"] if isinstance(each, dict)] if isinstance(bag.get("before"), list) else []


def passing_over(bag: Bag, keys: Collection[str]) -> Bag:
    """Without these keys, in any of its services too."""
    variables = variables_of(bag.get("variables")) if "variables" in keys else None
    bag = without(copy.deepcopy(bag), [*keys])
    for entry in listed(bag):
        for key in keys:
            entry.pop(key, None)
    return bag if variables is None else dict(filled_in(bag, variables, "the file"))


def only(bag: Bag, service: str) -> Bag:
    """The request for one of its services alone."""
    if not (by_name := {str(each.get("service")): each for each in listed(bag)}):
        return bag
    if service not in by_name:
        _refuse(f"{service} is not one of the file's services: {', '.join(by_name)}.")
    entry = by_name[service]
    alone = without(bag, ["services", "name", "before", *["ecsCluster"] * (entry.get("cloudProvider") == "aws")])
    if tasks := [each for each in _tasks(bag) if each.get("service") in (None, service)]:
        alone["before"] = tasks
    alone |= {
        key: alone.get(key, {}) | entry[key] for key in ("setEnv", "variables") if isinstance(entry.get(key), dict)
    }
    alone |= without(entry, ["regions", "setEnv", "variables"])
    if own := regions_of(entry):
        alone = _overlaid(alone, {"regions": [each for each in regions_of(bag) or own if each in own]})
    return alone


def promotion(document: Bag, source: str, destination: str) -> Bag:
    """The two are environments of the file if it has any, and otherwise accounts."""
    if "environments" not in document:
        bag = _overlaid(passing_over(in_environment(document, None), SHIPPED_KEYS), {"account": destination})
        for each in [bag, *listed(bag)]:
            each |= {"fromEcsCluster": each["ecsCluster"]} if "ecsCluster" in each else {}
        return bag | {"fromAccount": source}
    there, bag = in_environment(document, source), passing_over(in_environment(document, destination), SHIPPED_KEYS)
    if source == destination:
        _refuse(f"--from and --to are both {source}.")
    there = passing_over(there, DEPLOY_KEYS)
    pairs = zip(listed(bag) or [bag], listed(there) or [there], strict=True)
    for entry, other in [(entry, only(there, str(other.get("service")))) for entry, other in pairs]:
        name = other.get("service") if other.get("service") != entry.get("service") else None
        found = {"fromService": name, "fromRegions": regions_of(other), "fromEcsCluster": other.get("ecsCluster")}
        entry |= {key: value for key, value in found.items() if value}
    return bag | {"fromAccount": account_of(there)}


def complete(bag: Bag, folder: Path, given: Mapping[str, Any]) -> None:
    """Reads its task definitions from `folder`, and replaces each ${var.NAME}. `given` wins over its `variables`."""
    shared, known = variables_of(bag.pop("variables", None)), set[str]()
    for each in [*listed(bag), bag]:
        written = shared | variables_of(each.pop("variables", None))
        variables = _Variables(written | variables_of(dict(given)), known)
        known.update(written)
        for key in [key for key in each if key != "services"]:
            if key == "taskDefinition":
                each[key] = load_definition(each[key], variables, folder)
            else:
                each[key] = filled_in(each[key], variables, key)
    # A misspelt one would leave the file's own value in force.
    if unused := sorted(set(given) - known):
        _refuse(f"Nothing uses the variable {unused[0][:100]}. The known ones: {', '.join(sorted(known)) or 'none'}.")


class _Variables(dict[str, str]):
    """Adds to `used` each name that is looked up."""

    def __init__(self, values: Mapping[str, str], used: set[str]) -> None:
        super().__init__(values)
        self._used = used

    def get(self, name: str, default: Any = None) -> Any:
        self._used.add(name)
        return super().get(name, default)


def _refuse(message: str) -> NoReturn:
    raise Refused(INVALID_INPUT, message)
