"""Finds, before a pipeline starts, the expressions that will fail or mislead for want of a value."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrator.pipelines.contract import StageStatus
from orchestrator.pipelines.definition import Definition, Stage
from orchestrator.pipelines.expressions.budget import Budget
from orchestrator.pipelines.expressions.evaluation import Absent, evaluate, render
from orchestrator.pipelines.expressions.inspection import Uses
from orchestrator.pipelines.expressions.syntax import ExpressionError
from orchestrator.pipelines.findings import EarlyScope, StageCheck, Unknowable
from orchestrator.pipelines.stages.catalogue import is_runnable, may_output
from providers.outcomes import Notice

Path = tuple[str, ...]
# Only the running pipeline has these.
OF_THE_RUN = ("execution", "deployedServerGroups")
BY_NAME, BY_REF = "#stage", "#stageByRefId"
OUTPUTS_MISSING = "OUTPUTS_MISSING"


@dataclass
class LeftOut:
    """The stages that will not run, and the outputs that were given for some of them."""

    refs: set[str]
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The stages that do run, and whose every output is known already.
    foreseen: dict[str, dict[str, Any]] = field(default_factory=dict)


class EarlyExecution(dict[str, Any]):
    """`execution`, of which only some keys have a value yet."""

    def __init__(self, known: dict[str, Any], unknowable: Callable[[str], Exception]) -> None:
        super().__init__(known, id="", stages=[])
        self._unknowable = unknowable

    def __getitem__(self, key: str) -> Any:
        if key in ("id", "stages"):
            raise self._unknowable(f"execution.{key}")
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class StageScope(EarlyScope):
    """What one stage's expressions will see, as far as it is known. A name that nothing can supply is `Absent`."""

    def __init__(
        self, names: dict[str, Any], budget: Budget, definition: Definition, stage: Stage, left_out: LeftOut
    ) -> None:
        super().__init__(names, budget)
        self.stage = stage
        self.left_out = left_out
        # Whether an expression has asked for something that only the run will have.
        self.undecided = False
        # To ask what an expression would give had the stages that are left out succeeded.
        self.pretending = False
        self._definition = definition
        self._suppliers: dict[str, Stage | None] = {}
        self._rendering: set[str] = set()

    @cached_property
    def ancestors(self) -> list[Stage]:
        """The nearest first."""
        return [self._definition.stages[ref] for ref in self._definition.graph.ancestors(self.stage.ref)]

    def lookup(self, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        if name == "execution":
            header = self._definition.header
            known = {"name": header.name, "application": header.application, "trigger": self.names["trigger"]}
            return EarlyExecution(known, self._unknowable)
        if (supplier := self.supplier(name)) is None:
            raise Absent(f"{name!r} is neither a field of this stage nor an output of one before it")
        if supplier.ref in self.left_out.refs:
            return self.left_out.outputs[supplier.ref][name]
        is_field = supplier is self.stage and name not in OF_THE_RUN and not may_output(supplier, name)
        if not is_field or name in self._rendering:
            raise self._unknowable(repr(name))
        self._rendering.add(name)
        try:
            return render(self.stage.context[name], self)
        finally:
            self._rendering.remove(name)

    def call(self, function: str, *arguments: Any) -> Any:
        about_one = function in ("stage", "stageByRefId", "judgment", "judgement") and len(arguments) == 1
        stage = self._earlier(f"#{function}", str(arguments[0])) if about_one else None
        if stage is None or not (stage.ref in self.left_out.refs or stage.ref in self.left_out.foreseen):
            raise self._unknowable(f"#{function}")
        known = self.left_out.outputs.get(stage.ref, self.left_out.foreseen.get(stage.ref))
        outputs = known or {}
        if function.startswith("judg"):
            return outputs.get("judgmentInput")
        done = self.pretending or known is not None
        status = StageStatus.SUCCEEDED if done else StageStatus.SKIPPED
        names = {"refId": stage.ref, "id": stage.ref, "name": stage.name, "type": stage.type}
        return names | {"status": status.value, "context": stage.context | outputs, "outputs": outputs}

    def supplier(self, name: str) -> Stage | None:
        """The stage that a bare name would be read from."""
        if name not in self._suppliers:
            self._suppliers[name] = next(self._possible_suppliers(name), None)
        return self._suppliers[name]

    def left_out_stage(self, function: str, wanted: str) -> Stage | None:
        """The earlier stage that a function such as #stage names, if it will not run."""
        stage = self._earlier(function, wanted) if self.left_out.refs else None
        return stage if stage and stage.ref in self.left_out.refs else None

    def _earlier(self, function: str, wanted: str) -> Stage | None:
        return next(
            (each for each in self.ancestors if (each.ref if function == BY_REF else each.name) == wanted), None
        )

    def _possible_suppliers(self, name: str) -> Iterator[Stage]:
        if name in (*OF_THE_RUN, "parameters", "trigger") or may_output(self.stage, name):
            yield self.stage
        # In "region": "${region}", the name can only mean an earlier stage's output.
        if self.stage.context.get(name, f"${{{name}}}") != f"${{{name}}}":
            yield self.stage
        for each in self.ancestors:
            given = self.left_out.outputs.get(each.ref, ())
            if name in given if each.ref in self.left_out.refs else may_output(each, name):
                yield each

    def _unknowable(self, what: str) -> Unknowable:
        self.undecided = True
        return Unknowable(f"{what} has no value before the pipeline starts")


class ReadsCheck:
    """Tries each expression of one stage, and says which flag would supply what it lacks."""

    def __init__(self, check: StageCheck, scope: StageScope) -> None:
        self._check = check
        self._scope = scope
        # Whether the stage runs; None if that depends on earlier stages.
        self._runs: bool | None = None if check.stage.condition else True

    def expression(self, source: str, uses: Uses, *, is_condition: bool) -> None:
        """Checks one expression. The stage's condition comes first."""
        if self._runs is False and not is_condition:
            return
        value, error = self._tried(source)
        if is_condition and not error:
            self._runs = str(value).lower() == "true"
        surely_fails = error is not None and not self._scope.undecided
        required = list(self._unsupplied(uses.paths))
        # An expression fails on a missing output, but a skipped stage does have a status.
        outputs = [(stage, keys) for stage, keys in required if keys is not None]
        judged = [(BY_NAME, name, "outputs", "judgmentInput") for how, name in uses.stages if how.startswith("judg")]
        optional = list(self._unsupplied([*uses.optional_paths, *judged]))
        if error and (lacking := outputs or (optional if surely_fails else [])):
            for stage, keys in lacking:
                self._check.findings.missing_outputs.append((stage.ref, keys or ()))
                what = ".".join(keys or ()) or "the outputs"
                certain = bool(self._runs or is_condition) and self._check.stage.fails_pipeline_at_once
                self._need_outputs(stage, f"It reads {what} from {stage.name!r}, which does not run.", certain)
        elif surely_fails:
            self._report_failure(str(error), uses, certain=bool(self._runs or is_condition))
        elif error and (keys := self._missing_from_trigger(uses)):
            self._need_trigger(keys)
        elif is_condition and str(value).lower() != "true":
            self._report_condition(source, optional, [each for each in required if each not in outputs])
        else:
            for stage, _ in optional:
                self._warn(f"{stage.name!r} does not run, so what this stage reads from it is missing.", stage)

    def _tried(self, source: str) -> tuple[Any, ExpressionError | None]:
        self._scope.undecided = False
        try:
            value = evaluate(source, self._scope)
        except ExpressionError as error:
            return None, error
        return value, ExpressionError(f"${{{source[:100]}}}: it is null") if value is None else None

    def _unsupplied(self, paths: Collection[Path]) -> Iterator[tuple[Stage, Path | None]]:
        """Yields each stage that is left out with the keys that are read from it, or with None for its status."""
        scope = self._scope
        for path in paths:
            if path[0] in (BY_NAME, BY_REF):
                stage = scope.left_out_stage(path[0], path[1])
                if stage is None or stage.ref in scope.left_out.outputs:
                    continue
                if path[2:3] == ("status",):
                    yield stage, None
                elif path[2:3] == ("outputs",) or (path[2:3] == ("context",) and not _has(stage.context, path[3:])):
                    yield stage, path[3:]
            elif path[0] not in scope.names and scope.supplier(path[0]) is None:
                absent = (each for each in scope.ancestors if each.ref in scope.left_out.refs)
                unsupplied = (each for each in absent if each.ref not in scope.left_out.outputs)
                if stage := next((each for each in unsupplied if may_output(each, path[0])), None):
                    yield stage, path

    def _report_failure(self, error: str, uses: Uses, certain: bool) -> None:
        check = self._check
        if set(filter(None, map(parameter_in, uses.paths))) - set(check.findings.parameters):
            # The parameter is asked for already.
            return
        if keys := self._missing_from_trigger(uses):
            self._need_trigger(keys)
        elif certain and check.stage.fails_pipeline_at_once:
            check.foresee_failure(f"{error}.")
        else:
            notice = Notice(code="EXPRESSION_FAILED", message=f"If it runs, it will fail: {error}.")
            check.findings.warnings.append(check.stage.own(notice))

    def _report_condition(
        self, source: str, optional: list[tuple[Stage, Path | None]], statuses: list[tuple[Stage, Path | None]]
    ) -> None:
        """A stage that is turned off only because another is left out would let the pipeline succeed without it."""
        surely_off = not self._scope.undecided
        self._scope.pretending = True
        off_anyway = str(self._tried(source)[0]).lower() == "false"
        self._scope.pretending = False
        for stage, keys in [*optional, *statuses]:
            if off_anyway and keys is None:
                continue
            message = f"Its stageEnabled reads from {stage.name!r}, which does not run, so it may be skipped too."
            if is_runnable(stage.type):
                self._warn(message, stage)
            else:
                self._need_outputs(stage, message, certain=surely_off)

    def _missing_from_trigger(self, uses: Uses) -> Path | None:
        wanted = (path for path in map(shortest, uses.paths) if path[0] == "trigger")
        return next((path for path in wanted if not _has(self._scope.names, path)), None)

    def _need_trigger(self, keys: Path) -> None:
        if self._check.stage.fails_pipeline_at_once:
            message = f"It reads {'.'.join(keys)}. Pass --trigger FILE."
            self._check.foresee_failure(message, "--trigger FILE", "TRIGGER_DATA_MISSING")

    def _need_outputs(self, stage: Stage, message: str, certain: bool) -> None:
        flag = f"--outputs {stage.ref}=FILE"
        if certain:
            self._check.need(flag, message, OUTPUTS_MISSING)
        else:
            self._check.foresee_failure(f"{message} Pass {flag}.", flag, OUTPUTS_MISSING)

    def _warn(self, message: str, stage: Stage) -> None:
        notice = Notice(code=OUTPUTS_MISSING, message=f"{message} To supply it, pass --outputs {stage.ref}=FILE.")
        self._check.findings.warnings.append(self._check.stage.own(notice))


def shortest(path: Path) -> Path:
    """The trigger and the parameters can each be reached in several ways."""
    path = path[1:] if path[:2] == ("execution", "trigger") else path
    return path[1:] if path[:2] == ("trigger", "parameters") else path


def parameter_in(path: Path) -> str | None:
    """The parameter that the path reads."""
    path = shortest(path)
    return path[1] if path[0] == "parameters" and len(path) > 1 else None


def _has(holder: Any, keys: Path) -> bool:
    for key in keys:
        if not isinstance(holder, dict) or key not in holder:
            return False
        holder = holder[key]
    return True
