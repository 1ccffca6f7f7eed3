"""A canary is a workflow of its own, so that it tears its groups down even if the pipeline is terminated."""

import asyncio
import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel
from temporalio import workflow

from cloud_ops.compat.accepted_input import parse_accepted
from cloud_ops.core.execution import Outcome, Status, outcome_from_exception
from cloud_ops.core.formats import FIRST_FORMAT, adopt_format, began_before_v3
from cloud_ops.core.runtime import Interrupted
from orchestrator.pipelines.canary import groups
from orchestrator.pipelines.canary.config import CanaryConfig, CanaryInput, Deployments
from orchestrator.pipelines.canary.judge import Verdict, score
from orchestrator.pipelines.canary.measurement import CheckPrometheusQueries, JudgeCanaryMetrics, JudgePrometheusMetric
from orchestrator.pipelines.canary.prometheus import PrometheusQuery
from orchestrator.pipelines.children import ChildOperations, PolicyFields
from orchestrator.pipelines.contract import PipelineProgress
from providers.outcomes import OperationFailed
from providers.settings import Timing
from providers.steps import Location
from runner.contract import CANARY_OPERATION, CANARY_WORKFLOW, PROGRESS_QUERY, WorkflowResult, result_of
from runner.stage_context import account_of
from runner.steps.runtime import TemporalRuntime
from runner.workflow_support.conditions import until_done
from runner.workflow_support.ending import fail_unless_decided, finish_run, recorded_memo

# CloudWatch's newest periods are still filling.
SETTLING_PERIODS = 2
MAX_SETTLING_SECONDS = 300


class CanaryRequest(BaseModel):
    stage: dict[str, Any]
    # The image under test, by region.
    images: dict[str, str]
    timing: Timing
    actor: str | None
    reason: str | None
    format: int = FIRST_FORMAT
    # By account.
    # Stored histories know the field by this name.
    mandates: dict[str, PolicyFields] = {}


@workflow.defn(name=CANARY_WORKFLOW)
class CanaryAnalysis:
    """Makes a baseline and a canary group, judges their metrics, and destroys both."""

    @workflow.init
    def __init__(self, request: CanaryRequest) -> None:
        self._request = request
        self._children = ChildOperations(workflow.info().workflow_id, request.actor, request.reason)
        self._children.policy_fields = self._policy_fields
        self._runtime = TemporalRuntime()
        self._runtime.timing = request.timing
        self._output: dict[str, Any] = {"canaryScores": []}

    @workflow.run
    async def run(self, request: CanaryRequest) -> WorkflowResult:
        adopt_format(request.format)
        outcome = await until_done(
            asyncio.create_task(self._run(parse_accepted(CanaryInput, request.stage))), self._stop
        )
        result = result_of(outcome, workflow.info().workflow_id, CANARY_OPERATION)
        if workflow.patched("record-canary-status"):
            return finish_run(result, recorded_memo())
        return fail_unless_decided(result)

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> PipelineProgress:
        return PipelineProgress(**self._runtime.log.progress(self._runtime.current).model_dump(), output=self._output)

    async def pause_until(self, moment: datetime, why: str) -> None:
        self._runtime.current = f"{why} until {moment:%H:%M:%S} UTC"
        await self._children.sleep_until(moment, why)

    def _policy_fields(self, bag: dict[str, Any]) -> PolicyFields:
        return self._request.mandates.get(account_of(bag), PolicyFields())

    def _stop(self) -> None:
        self._children.stopping = True
        self._runtime.interrupt(Interrupted())

    async def _run(self, input: CanaryInput) -> Outcome:
        outcome = Outcome(Status.SUCCEEDED)
        try:
            await self._check_queries(input.canary_config)
            await self._create_groups(input.deployments)
            try:
                await self._analyse(input.canary_config, len(groups.regions(input.deployments)))
            except OperationFailed as failure:
                outcome = outcome_from_exception(failure)
            await self.pause_until(
                workflow.now() + timedelta(minutes=input.deployments.delay_before_cleanup), "Keeping"
            )
        except Exception as error:
            outcome = outcome if outcome.errors else outcome_from_exception(error)
        effects = self._children.effects
        await self._tear_down(outcome)
        status = Status.WORKFLOW_FAILED if effects.status is Status.WORKFLOW_FAILED else outcome.status
        return replace(effects, status=status, output=self._output, errors=outcome.errors + effects.errors)

    async def _create_groups(self, deployments: Deployments) -> None:
        self._runtime.current = "Creating the baseline and canary groups"
        creations = {}
        for pair, region in enumerate(groups.regions(deployments)):
            search = groups.baseline_search(deployments.baseline, region)
            (found,) = (await self._children.operate(f"find-{pair}", "findImage", search))["deploymentDetails"]
            images = {"baseline": found["imageId"], "canary": self._request.images[region]}
            if origin := self._policy_fields({"account": deployments.baseline.account}).origin:
                origin.already_running.append(found["imageId"])
            if images["canary"] in (found["imageId"], found["imageName"]):
                same = f"In {region} the canary has the image that is running already."
                if not (began_before_v3() or groups.differ_in_settings(deployments, pair)):
                    raise OperationFailed("SAME_IMAGE", f"{same} A pass would say nothing of a new one.", "amiName")
                self._children.warn("SAME_IMAGE", same)
            for role, image in images.items():
                creations[f"{role}-{pair}"] = groups.creation(
                    deployments, pair, role, found["sourceServerGroup"], image
                )
        await self._children.together(
            (self._children.operate(key, *each) for key, each in creations.items()), stop_on_failure=True
        )

    async def _analyse(self, config: CanaryConfig, pairs: int) -> None:
        warm = workflow.now().timestamp() + config.begin_canary_analysis_after_mins * 60
        origin = datetime.fromtimestamp(math.ceil(warm / config.step) * config.step, UTC)
        windows = [[origin + timedelta(seconds=each) for each in window] for window in config.windows()]
        settling = timedelta(seconds=min(SETTLING_PERIODS * config.step, MAX_SETTLING_SECONDS))
        for start, end in windows:
            await self.pause_until(end + settling, "Gathering metrics")
            self._output["canaryVerdicts"] = []
            for pair in range(pairs):
                canary, baseline = (self._made(f"{role}-{pair}")[0] for role in ("canary", "baseline"))
                at = Location(account=canary["account"], region=canary["location"])
                verdicts = await self._judge(
                    config, at, canary["serverGroupName"], baseline["serverGroupName"], start, end
                )
                self._conclude(config, at.region, verdicts, final=end == windows[-1][1])

    async def _check_queries(self, config: CanaryConfig) -> None:
        queries = [each.query for each in config.metrics if isinstance(each.query, PrometheusQuery)]
        if queries:
            tried = [config.promql(query, "group", "region") for query in queries]
            await self._runtime.perform(CheckPrometheusQueries(queries=tried, moment=workflow.now()))

    async def _judge(
        self, config: CanaryConfig, at: Location, canary: str, baseline: str, start: datetime, end: datetime
    ) -> list[Verdict]:
        window: dict[str, Any] = {"start": start, "end": end, "period": config.step, "min_samples": config.min_samples}
        metrics = list(zip(self._request.stage["canaryConfig"]["metrics"], config.metrics, strict=True))
        verdicts: list[Verdict] = []
        if written := [each for each, metric in metrics if not isinstance(metric.query, PrometheusQuery)]:
            step = JudgeCanaryMetrics(at=at, metrics=written, canary=canary, baseline=baseline, **window)
            verdicts += await self._runtime.perform(step)
        for each, metric in metrics:
            if isinstance(query := metric.query, PrometheusQuery):
                queries = config.promql(query, canary, at.region), config.promql(query, baseline, at.region)
                judgement = JudgePrometheusMetric(metric=each, queries=queries, groups=(canary, baseline), **window)
                verdicts += await self._runtime.perform(judgement)
        return verdicts

    def _conclude(self, config: CanaryConfig, region: str, verdicts: list[Verdict], final: bool) -> None:
        self._output["canaryVerdicts"] += [
            each.model_dump(exclude={"groups"}) | {"region": region} for each in verdicts
        ]
        # Until the end, more points may yet come.
        verdicts = [each for each in verdicts if final or each.classification != "Nodata"]
        if not final and not any(each.scored for each in verdicts):
            return
        total = score(verdicts, config.classifier.group_weights)
        needed = config.score_thresholds.passing if final else config.score_thresholds.marginal
        self._output["canaryScores"].append(total)
        self._runtime.report(f"Scored {total:g} in {region}, of the {needed:g} needed")
        critical = any(each.critical for each in verdicts)
        if total < needed or critical:
            faults = [
                f"{each.name} is {each.classification} ({each.reason})"
                for each in verdicts
                if each.classification != "Pass" and (each.scored or each.critical)
            ]
            message = f"The canary scored {total:g} in {region}, and needs {needed:g}: {'; '.join(faults[:10])}."
            raise OperationFailed("CANARY_FAILED", message)

    def _made(self, key: str) -> list[dict[str, Any]]:
        made: list[dict[str, Any]] = self._children.operations[key].output.get("deployments", [])
        return made

    async def _tear_down(self, outcome: Outcome) -> None:
        self._runtime.current = "Destroying the baseline and canary groups"
        # No request to stop reaches this one.
        cleanup = ChildOperations(self._children.id_prefix, self._children.actor, self._children.reason)
        cleanup.effects, cleanup.policy_fields = self._children.effects, self._policy_fields

        async def destroy(key: str, group: dict[str, Any]) -> None:
            at, name = Location(account=group["account"], region=group["location"]), group["serverGroupName"]
            bag = {"cloudProvider": group["cloudProvider"], "account": at.account, "region": at.region}
            bag |= {"serverGroupName": name, "deploy.server.groups": {at.region: [name]}}
            try:
                await cleanup.operate(f"destroy-{key}", "destroyServerGroup", bag)
            except (OperationFailed, Interrupted) as error:
                cleanup.effects.left_behind.append(at.change("serverGroup", name, "a canary's group, to be destroyed"))
                outcome.errors += outcome_from_exception(error).errors
                outcome.status = Status.FAILED if outcome.status is Status.SUCCEEDED else outcome.status

        await asyncio.gather(*(destroy(key, group) for key in self._children.operations for group in self._made(key)))
