"""What checking a pipeline finds, and the tools with which each type of stage checks itself."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cloud_ops.core.registry import installed_operations
from cloud_ops.operations.spinnaker.ecs.service_input import ServiceInput, problems_known_offline
from orchestrator.pipelines.children import operation_request
from orchestrator.pipelines.contract import PipelineRequest
from orchestrator.pipelines.definition import Definition, Model, Stage, read
from orchestrator.pipelines.expressions.budget import Budget
from orchestrator.pipelines.expressions.evaluation import Scope, render
from orchestrator.pipelines.expressions.syntax import ExpressionError, has_expression
from providers.outcomes import INVALID_INPUT, Notice, OperationFailed
from providers.settings import Account
from runner.contract import UNSUPPORTED
from runner.limits import excess
from runner.resolver import Resolver
from runner.settings import Settings
from runner.stage_context import listed_services, regions_of, source_regions_of

ACCOUNT_KEYS = ("account", "credentials", "imageOwnerAccount", "targetAccount", "fromAccount")
DROPPED = "DROPPED"
# Stands for a value that only an earlier stage can supply.
LATER = "${later}"
MAX_FORESEEN_BYTES = 16 * 1024


@dataclass(frozen=True)
class PlannedOperation:
    """An operation that a stage will run, as far as it can be known beforehand."""

    ref: str
    operation_type: str
    bag: dict[str, Any]


@dataclass
class Findings:
    errors: list[Notice] = field(default_factory=list)
    # What a flag would mend, by the flag.
    needs: list[tuple[str, Notice]] = field(default_factory=list)
    # Failures that the run would meet on its way, each with the flag that would mend it, or "". A worker does not
    # refuse the pipeline for them: the stages before may be wanted all the same.
    foreseen: list[tuple[str, Notice]] = field(default_factory=list)
    # Stages of a type that is not known here, which a plugin on the workers may supply.
    plugins: list[tuple[Stage, Notice]] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    # The pipeline's application and name, where they hold expressions.
    names: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    operations: list[PlannedOperation] = field(default_factory=list)
    webhook_hosts: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    # Every name that an expression reads, such as ("trigger", "tag").
    paths: list[tuple[str, ...]] = field(default_factory=list)
    images_used: set[str] = field(default_factory=set)
    # (stage, keys) for what is read from a stage that does not run.
    missing_outputs: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)

    @property
    def problems(self) -> list[Notice]:
        return list(dict.fromkeys([*self.errors, *(notice for _, notice in self.needs)]))

    @property
    def reported(self) -> list[Notice]:
        """All that stands between the pipeline and its success."""
        others = (notice for _, notice in (*self.foreseen, *self.plugins))
        return list(dict.fromkeys([*self.problems, *others]))

    @property
    def flags(self) -> list[str]:
        return list(dict.fromkeys(flag for flag, _ in (*self.needs, *self.foreseen) if flag))

    @property
    def accounts(self) -> list[str]:
        return sorted({name for each in self.operations for name in accounts_named(each.bag)})

    @property
    def verdict(self) -> str:
        if self.errors:
            return "unsupported" if any(error.code == UNSUPPORTED for error in self.errors) else "invalid"
        if any(not flag for flag, _ in self.foreseen):
            return "invalid"
        return "needs flags" if self.flags else "needs a plugin" if self.plugins else "runs"


class Unknowable(ExpressionError):
    """Only the running pipeline has the value."""


class EarlyScope(Scope):
    def __init__(self, names: dict[str, Any], budget: Budget | None = None) -> None:
        self.names = names
        self.budget = budget or Budget()

    def lookup(self, name: str) -> Any:
        if name not in self.names:
            raise Unknowable(f"{name!r} is not known before the pipeline starts")
        return self.names[name]

    def call(self, function: str, *arguments: Any) -> Any:
        raise Unknowable(f"#{function} has no value before the pipeline starts")

    def foresee(self, value: Any) -> Any:
        """Fills in the expressions that already have a value."""
        if isinstance(value, dict):
            return {str(self.foresee(key)): self.foresee(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.foresee(each) for each in value]
        with suppress(ExpressionError):
            # Values built from one another can double at each step.
            if (result := render(value, self)) is value or not excess(result, MAX_FORESEEN_BYTES):
                return result
        return value


@dataclass
class StageCheck:
    request: PipelineRequest
    definition: Definition
    # None away from a worker: any account and host will do.
    settings: Settings | None
    findings: Findings
    stage: Stage
    scope: EarlyScope
    context: dict[str, Any]
    # Whether an earlier stage will supply an image.
    follows_image: bool

    def refuse(self, field: str | None, message: str, code: str = INVALID_INPUT) -> None:
        self.findings.errors.append(self.stage.own(Notice(code=code, message=message, field=field)))

    def need(self, flag: str, message: str, code: str = INVALID_INPUT) -> None:
        self.findings.needs.append((flag, self.stage.own(Notice(code=code, message=f"{message} Pass {flag}."))))

    def foresee_failure(self, message: str, flag: str = "", code: str = "EXPRESSION_FAILED") -> None:
        self.findings.foreseen.append((flag, self.stage.own(Notice(code=code, message=message))))

    def drop(self, field: str, message: str) -> None:
        self.findings.warnings.append(self.stage.own(Notice(code=DROPPED, message=message, field=field)))

    def read(self, model: type[Model], bag: dict[str, Any] | None = None) -> Model | None:
        bag = self.context if bag is None else bag
        try:
            return read(model, bag)
        except OperationFailed as failure:
            self.report(failure.notices, bag)
            return None

    def operation(self, operation_type: str, bag: dict[str, Any]) -> None:
        bag = {"type": self.stage.type} | bag
        self.findings.operations.append(PlannedOperation(self.stage.ref, operation_type, self.scope.foresee(bag)))
        resolver = Resolver(installed_operations(), self.settings or _settings_that_allow(bag))
        resolution = resolver.resolve(operation_request(operation_type, bag).to_wire())
        self.report(resolution.errors, bag)
        self.findings.warnings += map(self.stage.own, resolution.warnings)
        if (resolution.operation or "").startswith("ecs/createServerGroup/") and not resolution.errors:
            self.report(_task_problems(bag), bag)
        known = self.settings.accounts if self.settings and not resolution.errors else None
        for name in [each for each in accounts_named(bag) if known and each not in known and not has_expression(each)]:
            self.foresee_failure(f"The worker's settings have no account {name!r}.", code=INVALID_INPUT)

    def report(self, errors: Iterable[Notice], bag: dict[str, Any]) -> None:
        for error in errors:
            if not _may_mend(error, bag):
                self.findings.errors.append(self.stage.own(error))


def _task_problems(bag: dict[str, Any]) -> list[Notice]:
    """A run finds these only when it looks its resources up."""
    problems = problems_known_offline(ServiceInput.model_validate(bag))
    # What the other fields say of the containers cannot be judged until the definition is known.
    unsettled = has_expression([bag.get("taskDefinition"), bag.get("spelProcessedTaskDefinitionArtifact")])
    return [each for each in problems if not unsettled or (each.field or "").startswith("taskDefinition")]


def _may_mend(error: Notice, bag: dict[str, Any]) -> bool:
    """Whether an expression with no value yet could be all that is wrong."""
    if error.field == "operationType":
        return False
    if LATER in error.message:
        return True
    value: Any = bag
    for part in (error.field or "").split("."):
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and part in value:
            value = value[part]
        else:
            break
    if isinstance(value, dict):
        value = {key: each for key, each in value.items() if each != LATER}
    return has_expression(value)


def accounts_named(bag: dict[str, Any]) -> list[str]:
    """Every account that an operation acts in or reads from."""
    rules = bag.get("securityGroupIngress")
    named = [each.get(key) for each in (bag, bag.get("source")) if isinstance(each, dict) for key in ACCOUNT_KEYS]
    for rule in rules if isinstance(rules, list) else []:
        # A rule that gives the group's id needs no look-up.
        named += [rule.get("accountName")] if isinstance(rule, dict) and not rule.get("id") else []
    return list(dict.fromkeys(str(name) for name in named if name))


def _settings_that_allow(bag: dict[str, Any]) -> Settings:
    holders = [bag, bag["source"]] if isinstance(bag.get("source"), dict) else [bag]
    holders += listed_services(bag)
    account = Account.model_construct(
        account_id="0" * 12,
        regions=[each for some in holders for each in (*regions_of(some), *source_regions_of(some))],
    )
    return Settings.model_construct(accounts=dict.fromkeys(accounts_named(bag), account))
