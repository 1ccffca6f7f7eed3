"""Finds all that can be found wrong with a pipeline before any of it runs."""

from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import Any

from cloud_ops.core.registry import installed_operations
from orchestrator.notifications.pipeline import undeliverable
from orchestrator.pipelines.contract import PipelineRequest, size_problem
from orchestrator.pipelines.definition import Definition, Stage, read, read_definition
from orchestrator.pipelines.execution import trigger_of, with_names
from orchestrator.pipelines.expressions.budget import Budget
from orchestrator.pipelines.expressions.evaluation import holds, render
from orchestrator.pipelines.expressions.inspection import inspect
from orchestrator.pipelines.expressions.syntax import ExpressionError, condition_source, has_expression, split
from orchestrator.pipelines.expressions.values import as_text
from orchestrator.pipelines.findings import DROPPED, LATER, EarlyScope, Findings, StageCheck
from orchestrator.pipelines.images import BAKE, DETAILS, FINDERS
from orchestrator.pipelines.reads import LeftOut, ReadsCheck, StageScope, parameter_in, shortest
from orchestrator.pipelines.stages.catalogue import STAGE_TYPES, is_runnable, stage_type, unread_keys
from orchestrator.pipelines.stages.spinnaker_types import LEFT_TO_SPINNAKER
from orchestrator.pipelines.stages.variables import VariablesInput
from orchestrator.pipelines.windows import Window
from providers.outcomes import Notice, OperationFailed, invalid
from providers.suggestions import close_names
from runner.contract import UNSUPPORTED
from runner.settings import Settings

# These keep a workflow task brief, and a history within Temporal's limits.
MAX_EXPRESSION_TEXT = 64 * 1024
MAX_OPERATIONS = 1000
# The `alias` of a stage whose type an installation of Spinnaker has defined for itself.
PRECONFIGURED = ("preconfiguredJob", "preconfiguredWebhook", "runJob")
DROPPED_KEYS = {
    "triggers": "Triggers are dropped. Start the pipeline from your CI or scheduler.",
    "expectedArtifacts": "Expected artifacts are dropped.",
    "roles": "Roles are dropped. Whoever can reach Temporal can start the pipeline.",
    "startTimeExpiry": "startTimeExpiry is dropped: the pipeline starts however long it has queued.",
    "templateVariables": "templateVariables are dropped. Give them as parameters.",
}


def validate(
    request: PipelineRequest, settings: Settings | None = None, id: str = "", finished: Collection[str] = ()
) -> Findings:
    """Checks a whole pipeline. Without a worker's settings, any account, region, host and secret passes.

    `finished` are the stages that ran before the pipeline was resumed.
    """
    findings = Findings()
    if problem := size_problem(vars(request)):
        findings.errors.append(invalid("pipeline", problem))
    else:
        _Validation(request, settings, findings, id, finished).run()
    findings.errors = list(dict.fromkeys(findings.errors))
    findings.warnings = list(dict.fromkeys(findings.warnings))
    return findings


class _Validation:
    def __init__(
        self,
        request: PipelineRequest,
        settings: Settings | None,
        findings: Findings,
        id: str,
        finished: Collection[str],
    ) -> None:
        self._request = request
        self._settings = settings
        self._findings = findings
        self._id = id
        self._finished = finished
        self._definition: Definition = read_definition(request.pipeline, findings.errors)
        called = self._definition.called
        self._skipped = {ref for each in request.left_out for ref in called(each)}
        given = {ref: outputs for each, outputs in request.given_outputs.items() for ref in called(each)}
        self._left_out = LeftOut(self._skipped - set(finished), given)
        self._names = {stage.name for stage in self._definition.stages.values()}
        self._parameters_read: set[str] = set()
        self._expression_text = 0
        self._budget = Budget()
        # Each expression is tried once more by itself, which must not use up the budget above.
        self._trial_budget = Budget()
        # By name: the stage that sets it, and its value if that is known already.
        self._variables: dict[str, tuple[str, Any]] = {}

    def run(self) -> None:
        findings = self._findings
        self._check_header()
        self._resolve_names(self._resolve_parameters())
        definition = self._definition = with_names(self._definition, findings.names)
        given = {"parameters": findings.parameters, "trigger": trigger_of(self._request, findings.parameters)}
        stages = (definition.stages[ref] for ref in definition.graph.order if ref not in self._skipped)
        running = [stage for stage in stages if stage.type]
        sources = [stage.ref for stage in running if stage.type in (*FINDERS, BAKE)]
        sources += [ref for ref, outputs in self._left_out.outputs.items() if DETAILS in outputs]
        for stage in running:
            follows_image = any(definition.graph.precedes(ref, stage.ref) for ref in sources)
            scope = StageScope(self._variables_before(stage) | given, self._budget, definition, stage, self._left_out)
            self._check_stage(
                StageCheck(
                    self._request, definition, self._settings, findings, stage, scope, stage.context, follows_image
                )
            )
            if findings.needs and findings.needs[-1][0] == f"--skip {stage.ref}":
                self._left_out.refs.add(stage.ref)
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
        for each, outputs in request.given_outputs.items():
            details = outputs.get(DETAILS, [])
            if len(self._definition.called(each)) != 1:
                message = f"Cannot give outputs to {each!r}: give the refId or name of one stage."
                findings.errors.append(invalid("outputs", message))
            elif not isinstance(details, list) or not all(map(_names_an_image, details)):
                message = f"In the outputs of {each!r}, {DETAILS} should list objects with a region and an imageId."
                findings.errors.append(invalid("outputs", message))
        if not findings.problems and (unused := sorted(set(request.images) - findings.images_used)):
            message = f"No stage would use the image {request.images[unused[0]]}. Skip the stage that finds one."
            findings.errors.append(invalid("images", message))
        known = {each.name for each in self._definition.header.parameter_config} | self._parameters_read
        for name in sorted(set(request.parameters) - known):
            if close := close_names(name, sorted(known - set(request.parameters))):
                findings.errors.append(
                    invalid("parameters", f"There is no parameter {name!r}. Did you mean {close[0]}?")
                )
            else:
                message = f"The pipeline neither declares nor names the parameter {name!r}."
                findings.warnings.append(Notice(code="FIELD_IGNORED", message=message, field="parameters"))

    def _resolve_parameters(self) -> EarlyScope:
        """Gives each parameter its value, and returns the scope that has them."""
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
        return scope

    def _resolve_names(self, scope: EarlyScope) -> None:
        """Runs queue by application and name, so a value that is missing would put every service in one queue."""
        findings, header = self._findings, self._definition.header
        for key, written in (("application", header.application), ("name", header.name)):
            try:
                for uses in map(inspect, split(written)[1::2]):
                    for name in filter(None, map(parameter_in, [*uses.paths, *uses.optional_paths])):
                        self._parameters_read.add(name)
                    for name in filter(None, map(parameter_in, uses.paths)):
                        if name not in findings.parameters or (key == "application" and not findings.parameters[name]):
                            self._need_parameter(name, f"The pipeline's {key} reads {name!r}.")
                if has_expression(written):
                    findings.names[key] = as_text(render(written, scope))
            except ExpressionError as error:
                if key == "name":
                    message = f"The name is used as it is written: {error}."
                    findings.warnings.append(Notice(code="EXPRESSION_FAILED", message=message, field=key))
                elif not findings.needs:
                    findings.errors.append(invalid(key, f"The application has no value: {error}."))

    def _need_parameter(self, name: str, why: str) -> None:
        flag = f"--param {name}=VALUE"
        if all(flag != known for known, _ in self._findings.needs):
            self._findings.needs.append((flag, invalid(f"parameters.{name}", f"{why} Pass {flag}.")))

    def _check_stage(self, check: StageCheck) -> None:
        stage, scope = check.stage, check.scope
        if not is_runnable(stage.type):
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
            if not (self._findings.needs and self._findings.needs[-1][0] == f"--skip {stage.ref}"):
                unread = list(unread_keys(stage.type, check.context))
                # A key may be there for expressions to read.
                read_names = {key for path in self._findings.paths for key in path[:1] + path[3:4]} if unread else ()
                self._findings.warnings += [stage.own(each) for each in unread if each.field not in read_names]
            if stage.type == "evaluateVariables":
                self._note_variables(stage, scope)
        except OperationFailed as failure:
            self._findings.errors += map(stage.own, failure.notices)
        except ExpressionError as error:
            check.refuse(None, f"{error}.")

    def _note_variables(self, stage: Stage, scope: EarlyScope) -> None:
        outputs = {}
        for variable in read(VariablesInput, stage.context).variables:
            # Which of two definitions applies is left to the run.
            certain = variable.key not in self._variables and _surely_runs(stage, scope)
            value = scope.foresee(variable.value) if certain else LATER
            self._variables[variable.key] = (stage.ref, value)
            scope.names.pop(variable.key, None)
            scope.names |= {} if has_expression(value) else {variable.key: value}
            outputs[variable.key] = value
        if _surely_runs(stage, scope) and not has_expression(outputs):
            self._left_out.foreseen[stage.ref] = outputs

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
        close = close_names(stage.type.strip(), known, likeness=88)
        message = f"cloudops does not run {stage.type!r} stages."
        if close or "stages" not in self._request.pipeline:
            advice = f"Did you mean {close[0]}?" if close else "`cloudops operations` lists the operations."
            check.refuse("type", f"{message} {advice}", UNSUPPORTED)
        elif self._settings or stage.type in LEFT_TO_SPINNAKER or stage.context.get("alias") in PRECONFIGURED:
            check.need(f"--skip {stage.ref}", f"{message} Run it where it belongs.", UNSUPPORTED)
        else:
            message = (
                f"Neither Spinnaker nor anything installed here has {stage.type!r} stages. It runs only if a plugin on "
                "the workers has it. Install the plugin here, or ask a worker with `cloudops pipeline plan`."
            )
            self._findings.plugins.append((stage, stage.own(Notice(code=UNSUPPORTED, message=message, field="type"))))

    def _check_expressions(self, check: StageCheck) -> bool:
        """Checks a stage's expressions, and returns False once there are too many to go on."""
        stage = check.stage
        if self._expression_text > MAX_EXPRESSION_TEXT:
            return False
        sources = [condition_source(stage.condition)] if stage.condition else []
        trial = StageScope(check.scope.names, self._trial_budget, self._definition, stage, self._left_out)
        reads = ReadsCheck(check, trial)
        for place, source in enumerate(chain(sources, stage_type(stage.type).expressions(stage.context))):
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
            if stage.ref not in self._finished:
                reads.expression(source, uses, is_condition=place < len(sources))
        return True

    def _check_path(self, check: StageCheck, path: tuple[str, ...], required: bool) -> None:
        path = shortest(path)
        self._findings.paths += [path] if required else []
        if path[0] == "parameters" and len(path) > 1:
            self._parameters_read.add(path[1])
            if required and path[1] not in self._findings.parameters:
                self._need_parameter(path[1], f"Stage {check.stage.name!r} ({check.stage.ref}) reads {path[1]!r}.")
        elif required and path[0] == "trigger" and len(path) > 1 and path[1] not in trigger_of(self._request, {}):
            message = f"It reads {'.'.join(path)}, and fails there unless --trigger gives it."
            self._findings.warnings.append(check.stage.own(Notice(code="TRIGGER_DATA_MISSING", message=message)))


def _names_an_image(details: Any) -> bool:
    return isinstance(details, dict) and bool(details.get("region") and (details.get("imageId") or details.get("ami")))


def _surely_runs(stage: Stage, scope: EarlyScope) -> bool:
    with suppress(ExpressionError):
        return not stage.condition or holds(stage.condition, scope)
    return False
