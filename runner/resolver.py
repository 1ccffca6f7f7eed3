"""Turns an untyped request into an operation class and its typed input, or into a list of all that is wrong."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from cloud_ops.core.formats import CURRENT_FORMAT, FIRST_FORMAT
from cloud_ops.core.inputs import OperationInput, problems_in, wire_names
from cloud_ops.core.operation import Credentials
from cloud_ops.core.registry import OperationClass, Registry, key_of
from cloud_ops.core.stray_keys import judge_stray_keys
from providers.outcomes import Notice, invalid
from providers.settings import Timing
from providers.suggestions import close_names
from runner.clouddriver.live_rules import LiveRules
from runner.clouddriver.messages import sent_together
from runner.clouddriver.router import route
from runner.contract import UNSUPPORTED, Engine, OperationRequest
from runner.limits import MAX_DEPTH, MAX_FORWARDED_BYTES, MAX_REQUEST_BYTES, excess
from runner.lock.messages import ClusterKey
from runner.policy.contract import NOT_ALLOWED
from runner.policy.rules import AccountRules
from runner.refused_deploys import ids_to_look_for, ids_to_note
from runner.settings import Settings
from runner.stage_context import (
    account_of,
    clusters_of,
    listed_services,
    provider_of,
    regions_named,
    regions_of,
    source_of,
    source_regions_of,
    without,
)

MAX_PROBLEMS = 100
USER_HEADER = "x-spinnaker-user"
# Orca fails its stage after an hour, and cancels nothing. This leaves room in that hour for an undo that takes as long.
ORCA_RETRY_SECONDS = 1500.0


class Resolution(BaseModel):
    """Recorded in history, so that a replay makes the same choice whatever has been installed or configured since."""

    timing: Timing
    errors: list[Notice] = []
    warnings: list[Notice] = []
    # With errors too, these two are set if the bag can be read without the keys in `unusable`.
    operation: str | None = None
    credentials: Credentials | None = None
    unusable: list[str] = []
    # None when there are no routing rules.
    engine: Engine | None = None
    # What to lock for Clouddriver, if `operation` cannot say.
    clusters: list[ClusterKey] = []
    searchable: bool = False
    format: int = FIRST_FORMAT
    # None for a plan, for a request that is refused, and in runs of format 1.
    policy: AccountRules | None = None
    # Where a deploy notes that it was refused, and where a rollback looks for that. See `runner/refused_deploys.py`.
    notes_refusal_as: list[str] = []
    looks_for_refusal: list[str] = []
    deploy_refused_at: datetime | None = None

    def accounts_at_stake(self, request: OperationRequest) -> list[str]:
        """Where it may write. Our own writes are each checked as they are made, but Clouddriver's cannot be."""
        if self.credentials and self.engine is not Engine.CLOUDDRIVER:
            return [self.credentials.name]
        bags = [each.stage_context for each in reversed(sent_together(request))]
        others = (bag.get(key) for bag in bags for key in ("account", "targetAccount", "imageOwnerAccount"))
        return [*map(account_of, bags), *(str(name) for name in others if name)]


class Resolver:
    """Checks a request against the registry and the settings, and chooses its operation and engine."""

    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._settings = settings
        self.rules = LiveRules(settings.routing.rules_file) if settings.routing else None
        self.searchable = False
        # Whether what Temporal stores is encrypted.
        self.encrypted = False

    def resolve(self, argument: Any, pinned: Engine | None = None) -> Resolution:
        resolution = Resolution(timing=self._settings.timing, searchable=self.searchable, format=CURRENT_FORMAT)
        if not isinstance(argument, dict):
            shape = f"one JSON object, nested at most {MAX_DEPTH} deep, with operationType and stageContext"
            resolution.errors.append(invalid(None, f"Pass {shape}."))
        elif problem := excess(argument, MAX_FORWARDED_BYTES if argument.get("forwarded") else MAX_REQUEST_BYTES):
            resolution.errors.append(invalid("stageContext", f"The request is {problem}."))
        else:
            try:
                request = OperationRequest.model_validate(argument, by_name=False)
            except ValidationError as error:
                resolution.errors += problems_in(error)
            else:
                self._route(request, resolution, pinned)
        resolution.errors = list(dict.fromkeys(resolution.errors))[:MAX_PROBLEMS]
        return resolution

    def _route(self, request: OperationRequest, resolution: Resolution, pinned: Engine | None) -> None:
        if self.rules or pinned or len(sent_together(request)) > 1:
            chosen = route(request, self._registry, self.rules, pinned)
            resolution.errors += chosen.errors
            resolution.warnings += chosen.warnings
            resolution.engine = Engine.TEMPORAL if request.plan else chosen.engine
        if resolution.errors:
            return
        if resolution.engine is not Engine.CLOUDDRIVER:
            self._resolve_request(request, resolution)
            self._require_deployers(request, resolution)
            if request.forwarded and resolution.timing.retry_window_seconds > ORCA_RETRY_SECONDS:
                resolution.timing = resolution.timing.model_copy(update={"retry_window_seconds": ORCA_RETRY_SECONDS})
            return
        # Clouddriver judges its own input, or there would be no way back from a fault in ours.
        ours = Resolution(timing=resolution.timing)
        self._resolve_request(request, ours)
        together = sent_together(request)
        # Our plan of one operation would say nothing of the others.
        if not ours.errors and len(together) == 1:
            resolution.operation, resolution.credentials = ours.operation, ours.credentials
        resolution.clusters = list(dict.fromkeys(key for each in together for key in self._named_clusters(each)))

    def _require_deployers(self, request: OperationRequest, resolution: Resolution) -> None:
        """Clouddriver asks Fiat whether Orca's user may write in the account. Here only the policy can say."""
        from_orca = request.forwarded and (self.rules or USER_HEADER in request.forwarded.headers)
        if not (from_orca and resolution.credentials and resolution.operation):
            return
        account = resolution.credentials.name
        policy = self._settings.policy(account)
        if not (self._registry.by_key[resolution.operation].read_only or (policy and policy.deployers is not None)):
            message = (
                f"Fiat does not check work that has moved off Clouddriver, and the policy of {account} names no "
                f"deployers. Add deployers under [accounts.{account}.policy], or route this to clouddriver."
            )
            resolution.errors.append(Notice(code=NOT_ALLOWED, message=message))

    def _named_clusters(self, request: OperationRequest) -> list[ClusterKey]:
        bag = request.stage_context
        account = self._settings.accounts.get(account_of(bag))
        owner = account.account_id if account else account_of(bag)
        return [ClusterKey(owner, region, name) for region in regions_of(bag) for name in clusters_of(bag)]

    def _resolve_request(self, request: OperationRequest, resolution: Resolution) -> None:
        bag = request.stage_context
        if request.forwarded and (problem := excess(bag)):
            resolution.errors.append(invalid("stageContext", f"The request is {problem}."))
            return
        operation = self._choose(request, resolution.errors)
        input_type = operation.input_type() if operation else OperationInput
        credentials = self._credentials(input_type, bag, resolution.errors)
        if operation is None:
            return
        if operation.role == "deploy" and not (request.plan or request.atomic):
            resolution.notes_refusal_as = ids_to_note(request)
        elif operation.role == "rollback":
            resolution.looks_for_refusal = ids_to_look_for(request)
        for is_error, notice in judge_stray_keys(input_type, bag, self._registry.field_names):
            (resolution.errors if is_error else resolution.warnings).append(notice)
        input = self._parse(input_type, request, resolution)
        if input is not None and credentials is not None:
            resolution.operation, resolution.credentials = key_of(operation), credentials

    def _choose(self, request: OperationRequest, errors: list[Notice]) -> OperationClass | None:
        name, provider = request.operation_type, provider_of(request.stage_context)
        by_provider = self._registry.named(name)
        if provider in by_provider:
            return by_provider[provider]
        if by_provider:
            field = "cloudProvider"
            message = f"{name} is not supported on {provider!r}, only on {', '.join(by_provider)}."
        else:
            field = "operationType"
            close = close_names(name, [each.operation_type for each in self._registry.current])
            advice = f"Did you mean {close[0]}?" if close else "`cloudops operations` lists those that are."
            message = f"The operation {name!r} is not supported. {advice}"
        errors.append(Notice(code=UNSUPPORTED, message=message, field=field))
        return None

    def _parse(
        self, input_type: type[OperationInput], request: OperationRequest, resolution: Resolution
    ) -> OperationInput | None:
        """Parses the stage context. Where some fields are wrong it reads the rest, to report their problems too."""
        try:
            input = input_type.model_validate(request.stage_context)
        except ValidationError as error:
            resolution.errors += problems_in(error)
            resolution.unusable = sorted({str(each["loc"][0]) for each in error.errors() if each["loc"]})
            try:
                input = input_type.model_validate(without(request.stage_context, resolution.unusable))
            except ValidationError:
                return None
        unusable = {
            name
            for field in input_type.model_fields.values()
            if set(wire_names(field)) & set(resolution.unusable)
            for name in wire_names(field)
        }
        problems = [each for each in input.problems(request.atomic) if each.field not in unusable]
        resolution.errors += problems
        resolution.unusable += [each.field for each in problems if each.field in request.stage_context and each.field]
        try:
            return input_type.model_validate(without(request.stage_context, resolution.unusable)) if problems else input
        except ValidationError:
            return None

    def _credentials(
        self, input_type: type[OperationInput], bag: dict[str, Any], errors: list[Notice]
    ) -> Credentials | None:
        accounts = self._settings.accounts
        names = list(dict.fromkeys(str(name) for name in input_type.accounts_named(bag)))
        if len(names) > 1:
            errors.append(invalid("account", f"account and credentials disagree: {' and '.join(names)}. Give one."))
        elif names and names[0] not in accounts:
            known = ", ".join(accounts) or "none"
            errors.append(invalid("account", f"There is no account {names[0]!r}. The worker's settings name: {known}."))
        elif names:
            account = accounts[names[0]]
            unknown = [
                invalid(field, f"Account {names[0]} has no region {region!r}, only {', '.join(account.regions)}.")
                for each in (bag, *listed_services(bag))
                for field, region in regions_named(each)
                if region not in account.regions
            ]
            if "source" in input_type.model_fields and isinstance(bag.get("source"), dict):
                unknown += self._unknown_source(bag["source"], names[0])
            more: dict[str, Any] = {"logs_in_results": self.encrypted or account.logs_in_results}
            if "from_account" in input_type.model_fields and (source := source_of(bag)):
                regions = [region for each in (bag, *listed_services(bag)) for region in source_regions_of(each)]
                for region in regions or [""]:
                    unknown += self._unknown_place(source, region, "fromAccount", "fromRegions")
                more["source"] = None if unknown else self._settings.credentials(source)
            errors += unknown
            return None if unknown else self._settings.credentials(names[0]).model_copy(update=more)
        return None

    def _unknown_source(self, source: dict[str, Any], own_account: str) -> Iterator[Notice]:
        name = str(source.get("account") or source.get("credentials") or own_account)
        return self._unknown_place(name, source.get("region"), "source.account", "source.region")

    def _unknown_place(self, name: str, region: Any, account_field: str, region_field: str) -> Iterator[Notice]:
        accounts = self._settings.accounts
        if name not in accounts:
            known = ", ".join(accounts)
            yield invalid(account_field, f"There is no account {name!r}. The worker's settings name: {known}.")
        elif region and region not in accounts[name].regions:
            known = ", ".join(accounts[name].regions)
            yield invalid(region_field, f"Account {name} has no region {region!r}, only {known}.")
