"""Finds all that can be found wrong with a pipeline before any of it runs."""

import difflib
from contextlib import suppress
from itertools import chain
from typing import Any

from cloud_ops.registry import installed_operations
from orchestrator.notifications.pipeline import undeliverable
from orchestrator.pipelines.contract import PipelineRequest, size_problem
from orchestrator.pipelines.definition import Definition, Stage, read, read_definition
from orchestrator.pipelines.execution import trigger_of
from orchestrator.pipelines.expressions.budget import Budget
from orchestrator.pipelines.expressions.evaluation import holds, render
from orchestrator.pipelines.expressions.inspection import inspect
from orchestrator.pipelines.expressions.syntax import ExpressionError, condition_source, has_expression
from orchestrator.pipelines.expressions.values import as_text
from orchestrator.pipelines.findings import DROPPED, LATER, EarlyScope, Findings, StageCheck
from orchestrator.pipelines.images import BAKE, FINDERS
from orchestrator.pipelines.stages.catalogue import STAGE_TYPES, stage_type
from orchestrator.pipelines.stages.variables import VariablesInput
from orchestrator.pipelines.windows import Window
from providers.outcomes import Notice, OperationFailed, invalid
from runner.contract import UNSUPPORTED
from runner.settings import Settings

# These keep a workflow task brief, and a history within Temporal's limits.
MAX_EXPRESSION_TEXT = 64 * 1024
MAX_OPERATIONS = 1000
DROPPED_KEYS = {
    "triggers": "Triggers are dropped. Start the pipeline from your CI or scheduler.",
    "expectedArtifacts": "Expected artifacts are dropped.",
    "roles": "Roles are dropped. Whoever can reach Temporal can start the pipeline.",
}


def validate(request: PipelineRequest, settings: Settings | None = None, id: str = "") -> Findings:
    """Checks a whole pipeline. Without a worker's settings, any account, region, host and secret passes."""
    findings = Findings()
    if problem := size_problem(vars(request)):
        findings.errors.append(invalid("pipeline", problem))
    else:
        _Validation(request, settings, findings, id).run()
    findings.errors = list(dict.fromkeys(findings.errors))
    findings.warnings = list(dict.fromkeys(findings.warnings))
    return findings


class _Validation:
    def __init__(self, request: PipelineRequest, settings: Settings | None, findings: Findings, id: str) -> None:
        self._request = request
        self._settings = settings
        self._findings = findings
        self._id = id
        self._definition: Definition = read_definition(request.pipeline, findings.errors)
        self._skipped = {ref for each in request.skip + request.also_skip for ref in self._definition.called(each)}
        self._names = {stage.name for stage in self._definition.stages.values()}
        self._parameters_read: set[str] = set()
        self._expression_text = 0
        self._budget = Budget()
        # By name: the stage that sets it, and its value if that is known already.
        self._variables: dict[str, tuple[str, Any]] = {}

    def run(self) -> None:
        findings, definition = self._findings, self._definition
        self._check_header()
        self._resolve_parameters()
        given = {"parameters": findings.parameters, "trigger": trigger_of(self._request, findings.parameters)}
        stages = (definition.stages[ref] for ref in definition.graph.order if ref not in self._skipped)
        running = [stage for stage in stages if stage.type]
        sources = [stage.ref for stage in running if stage.type in (*FINDERS, BAKE)]
        for stage in running:
            follows_image = any(definition.graph.precedes(ref, stage.ref) for ref in sources)
            scope = EarlyScope(self._variables_before(stage) | given, self._budget)
            self._check_stage(
                StageCheck(
                    self._request, definition, self._settings, findings, stage, scope, stage.context, follows_image
                )
            )
        if len(findings.operations) > MAX_OPERATIONS:
            findings.errors.append(invalid("stages", f"The stages run over {MAX_OPERATIONS} operations. Split them."))
        self._check_flags()

    def _check_header(self) -> None:
        findings, document = self._findings, self._request.pipeline
        if self._definition.header.disabled:
            findings.errors.append(invalid("disabled", "The pipeline is disabled. Remove `disabled` to run it."))
        for key, message in DROPPED_KEYS.items():
            if document.get(key):
                findings.warnings.append(Notice(code=DROPPED, message=message, field=key))
        if types := undeliverable(document.get("notifications")):
            message = f"Notifications by {', '.join(types)} are dropped. Only Slack's are sent."
            findings.warnings.append(Notice(code=DROPPED, message=message, field="notifications"))
        for bag in document["stages"] if isinstance(document.get("stages"), list) else []:
            if isinstance(bag, dict) and bag.get("notifications") and bag.get("type") != "manualJudgment":
                message = "Notifications of single stages are dropped, except a manualJudgment's."
                findings.warnings.append(Notice(code=DROPPED, message=message, field="notifications"))

    def _check_flags(self) -> None:
        findings, request = self._findings, self._request
        for each in request.skip:
            if len(self._definition.called(each)) != 1:
                findings.errors.append(invalid("skip", f"Cannot skip {each!r}: give the refId or name of one stage."))
        if not findings.problems and (unused := sorted(set(request.images) - findings.images_used)):
            message = f"No stage would use the image {request.images[unused[0]]}. Skip the stage that finds one."
            findings.errors.append(invalid("images", message))
        known = {each.name for each in self._definition.header.parameter_config} | self._parameters_read
        for name in sorted(set(request.parameters) - known):
            if close := difflib.get_close_matches(name, sorted(known - set(request.parameters)), 1, 0.8):
                findings.errors.append(
                    invalid("parameters", f"There is no parameter {name!r}. Did you mean {close[0]}?")
                )
            else:
                message = f"The pipeline neither declares nor names the parameter {name!r}."
                findings.warnings.append(Notice(code="FIELD_IGNORED", message=message, field="parameters"))

    def _resolve_parameters(self) -> None:
        findings, request, header = self._findings, self._request, self._definition.header
        from_trigger = request.trigger.get("parameters")
        values = findings.parameters = (from_trigger if isinstance(from_trigger, dict) else {}) | request.parameters
        trigger = trigger_of(request, values)
        execution = {"id": self._id, "name": header.name, "application": header.application, "trigger": trigger}
        scope = EarlyScope({"parameters": values, "trigger": trigger, "execution": execution}, self._budget)
        for parameter in header.parameter_config:
            name, why = parameter.name, "is required"
            try:
                if values.get(name) is None:
                    values[name] = "" if parameter.default is None else render(parameter.default, scope)
                text, options = as_text(values[name]), [option.value for option in parameter.options]
            except ExpressionError as error:
                why = f"has a default that fails: {error}"
            else:
                if parameter.has_options and options and text and text not in options:
                    message = f"The parameter {name!r} should be one of {', '.join(options)}."
                    findings.errors.append(invalid(f"parameters.{name}", message))
                if text or not parameter.required:
                    continue
            values.pop(name, None)
            self._need_parameter(name, f"The parameter {name!r} {why}.")

    def _need_parameter(self, name: str, why: str) -> None:
        flag = f"--param {name}=VALUE"
        if all(flag != known for known, _ in self._findings.needs):
            self._findings.needs.append((flag, invalid(f"parameters.{name}", f"{why} Pass {flag}.")))

    def _check_stage(self, check: StageCheck) -> None:
        stage, scope = check.stage, check.scope
        if stage.type not in STAGE_TYPES and not installed_operations().named(stage.type):
            self._report_foreign(check)
            return
        try:
            if not self._check_expressions(check):
                return
            # Values that make no sense, such as a blank, are often the very reason that a stage is turned off.
            if _surely_runs(stage, scope):
                check.context = scope.foresee(stage.context)
            if stage.controls.restrict_execution_during_time_window:
                window = check.context.get("restrictedExecutionWindow") or {}
                if isinstance(window, dict):
                    check.read(Window, window)
                    if isinstance(window.get("jitter"), dict) and window["jitter"].get("enabled"):
                        check.drop("restrictedExecutionWindow", "The window's jitter is dropped.")
            stage_type(stage.type).check(check)
            if stage.type == "evaluateVariables":
                self._note_variables(stage, scope)
        except OperationFailed as failure:
            self._findings.errors += map(stage.own, failure.notices)
        except ExpressionError as error:
            check.refuse(None, f"{error}.")

    def _note_variables(self, stage: Stage, scope: EarlyScope) -> None:
        for variable in read(VariablesInput, stage.context).variables:
            # Which of two definitions applies is left to the run.
            certain = variable.key not in self._variables and _surely_runs(stage, scope)
            value = scope.foresee(variable.value) if certain else LATER
            self._variables[variable.key] = (stage.ref, value)
            scope.names.pop(variable.key, None)
            scope.names |= {} if has_expression(value) else {variable.key: value}

    def _variables_before(self, stage: Stage) -> dict[str, Any]:
        return {
            name: value
            for name, (ref, value) in self._variables.items()
            if self._definition.graph.precedes(ref, stage.ref) and not has_expression(value)
            if stage.context.get(name, f"${{{name}}}") == f"${{{name}}}"
        }

    def _report_foreign(self, check: StageCheck) -> None:
        stage = check.stage
        known = [*STAGE_TYPES, *(each.operation_type for each in installed_operations().current)]
        by_lower_case = {name.lower(): name for name in known}
        close = [
            by_lower_case[each]
            for each in difflib.get_close_matches(stage.type.strip().lower(), by_lower_case, 1, 0.88)
        ]
        message = f"cloudops does not run {stage.type!r} stages."
        if close or "stages" not in self._request.pipeline:
            advice = f"Did you mean {close[0]}?" if close else "`cloudops operations` lists the operations."
            check.refuse("type", f"{message} {advice}", UNSUPPORTED)
        else:
            check.need(f"--skip {stage.ref}", f"{message} Run it where it belongs.", UNSUPPORTED)

    def _check_expressions(self, check: StageCheck) -> bool:
        """Checks a stage's expressions, and returns False once there are too many to go on."""
        stage = check.stage
        if self._expression_text > MAX_EXPRESSION_TEXT:
            return False
        sources = [condition_source(stage.condition)] if stage.condition else []
        for source in chain(sources, stage_type(stage.type).expressions(stage.context)):
            self._expression_text += len(source)
            if self._expression_text > MAX_EXPRESSION_TEXT:
                message = f"The expressions come to over {MAX_EXPRESSION_TEXT // 1024} KiB. Split the pipeline."
                self._findings.errors.append(invalid("stages", message))
                return False
            try:
                uses = inspect(source)
            except ExpressionError as error:
                check.refuse(None, f"{error}.")
                continue
            for function, wanted in uses.stages:
                known = self._definition.stages if function == "stageByRefId" else self._names
                if function != "stageExists" and wanted not in known and ("stageExists", wanted) not in uses.stages:
                    check.refuse(None, f"#{function}({wanted!r}) names no stage.")
            for path in [*uses.paths, *uses.optional_paths]:
                self._check_path(check, path, required=path in uses.paths)
        return True

    def _check_path(self, check: StageCheck, path: tuple[str, ...], required: bool) -> None:
        path = path[1:] if path[:2] == ("execution", "trigger") else path
        path = path[1:] if path[:2] == ("trigger", "parameters") else path
        self._findings.paths += [path] if required else []
        if path[0] == "parameters" and len(path) > 1:
            self._parameters_read.add(path[1])
            if required and path[1] not in self._findings.parameters:
                self._need_parameter(path[1], f"Stage {check.stage.name!r} ({check.stage.ref}) reads {path[1]!r}.")
        elif required and path[0] == "trigger" and len(path) > 1 and path[1] not in trigger_of(self._request, {}):
            message = f"It reads {'.'.join(path)}, and fails there unless --trigger gives it."
            self._findings.warnings.append(check.stage.own(Notice(code="TRIGGER_DATA_MISSING", message=message)))


def _surely_runs(stage: Stage, scope: EarlyScope) -> bool:
    with suppress(ExpressionError):
        return not stage.condition or holds(stage.condition, scope)
    return False
