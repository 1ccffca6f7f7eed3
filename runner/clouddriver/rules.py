"""The rules file, and which of its rules a request meets."""

import re
import tomllib
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, StringConstraints, ValidationError

from cloud_ops.core.inputs import Names
from cloud_ops.core.registry import Registry
from providers.settings import Table
from runner.contract import Engine, OperationRequest
from runner.errors import SettingsError
from runner.questions import Facts, RuleVerdict
from runner.settings import listed_problems
from runner.stage_context import account_of, applications_of, provider_of

MAX_RULES_BYTES = 1024 * 1024


def _one_name_each(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        # It would never match, and the work would quietly go to the other engine.
        if re.search(r"[\s,]", pattern):
            raise ValueError(f'{pattern!r} is not one name. List several as ["a", "b"], and match a space with ?')
    return patterns


Patterns = Annotated[Names, Field(min_length=1), AfterValidator(_one_name_each)]


def facts_of(request: OperationRequest, registry: Registry) -> Facts:
    bag, name = request.stage_context, request.operation_type
    synonyms = [other for each in registry.named(name).values() for other in (each.operation_type, *each.aliases)]
    return Facts(
        stage_type=str(bag.get("type") or name),
        account=account_of(bag),
        applications=applications_of(bag),
        operation_types=list(dict.fromkeys([name, *synonyms])),
        cloud_provider=provider_of(bag),
        atomic=request.atomic,
    )


class RoutingRule(Table):
    model_config = Table.model_config | {"str_strip_whitespace": True}

    engine: Engine
    name: Annotated[str, StringConstraints(max_length=200)] | None = None
    stage_type: Patterns | None = None
    account: Patterns | None = None
    application: Patterns | None = None
    operation_type: Patterns | None = None
    cloud_provider: Patterns | None = None
    atomic: StrictBool | None = None

    def mismatch(self, facts: Facts) -> str | None:
        """The first condition that the request does not meet."""
        # Spinnaker itself treats an application's name as the same in any case.
        applications = [pattern.lower() for pattern in self.application or []]
        conditions = [
            ("stage_type", self.stage_type, [facts.stage_type]),
            ("account", self.account, [facts.account]),
            *(("application", applications, [each]) for each in facts.applications or [""]),
            ("operation_type", self.operation_type, facts.operation_types),
            ("cloud_provider", self.cloud_provider, [facts.cloud_provider]),
        ]
        for key, patterns, values in conditions:
            if patterns and not any(fnmatchcase(value, pattern) for value in values for pattern in patterns):
                return f"{key} is {values[0]!r}, not {' or '.join(map(repr, patterns))}"
        if self.atomic not in (None, facts.atomic):
            return "the request is atomic" if facts.atomic else "the request is not atomic"
        return None


class Rules(Table):
    rules: list[RoutingRule]

    @classmethod
    def parse(cls, content: bytes, source: object) -> Self:
        if len(content) > MAX_RULES_BYTES:
            raise SettingsError(f"{source} is over 1 MiB. A rule can list many applications, or use a pattern.")
        try:
            document = tomllib.loads(content.decode("utf-8-sig"))
            if not document:
                # A file is empty for a moment while it is being saved, which must not move everything to Temporal.
                raise SettingsError(f"{source} is empty. To have no rules, write `rules = []`.")
            return cls.model_validate(document)
        except ValidationError as error:
            raise SettingsError(f"Correct {source}: {listed_problems(error)}.") from None
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"Cannot read {source} as UTF-8 TOML: {error}.") from None

    def judge(self, facts: Facts) -> list[RuleVerdict]:
        """The rules in order, as far as the first that applies."""
        verdicts = []
        for number, rule in enumerate(self.rules, start=1):
            label = f"rule {number} ({rule.name})" if rule.name else f"rule {number}"
            verdicts.append(RuleVerdict(rule=label, engine=rule.engine, mismatch=rule.mismatch(facts)))
            if verdicts[-1].mismatch is None:
                break
        return verdicts
