"""Operations a second with the cloud made instant: the runner, beside the same work as a parent and a child."""

import asyncio
import statistics
from collections import Counter
from datetime import timedelta
from itertools import repeat
from unittest.mock import patch

from temporalio import workflow

from cloud_ops.core.execution import Outcome
from orchestrator import OperationRequest
from providers.executor import Executor
from providers.steps import WriteStep, result_adapter
from runner.contract import RUNNER_WORKFLOW, TASK_QUEUE
from runner.lock.holder import LockHolder
from runner.lock.messages import STATUS_SIGNAL, LockStatus
from runner.resolver import Resolution
from runner.runners import TemporalRunner
from runner.steps import activities
from runner.steps import runtime as temporal_runtime
from runner.worker import WorkerRegistrations, running_worker
from runner.workflow import RESOLVE_ACTIVITY, Unresolved, _job
from tests.benchmarks.harness import DEFAULT_SETTINGS, Figure, bench, timed
from tests.support.fleet import deploy_to

AT_ONCE, OPERATIONS, ROUNDS = 50, 100, 3


def runner_for(argument, resolution):
    runtime = temporal_runtime.TemporalRuntime()
    return runtime, TemporalRunner(runtime, _job(argument, resolution))


@workflow.defn
class Child:
    @workflow.run
    async def run(self, given: tuple[dict, Resolution]) -> Outcome:
        return await runner_for(*given)[1].run()


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, argument: dict) -> Outcome:
        resolution = await workflow.execute_activity(
            RESOLVE_ACTIVITY,
            Unresolved(argument=argument),
            result_type=Resolution,
            start_to_close_timeout=timedelta(minutes=1),
        )
        runtime, runner = runner_for(argument, resolution)
        self.locks = LockHolder(runtime)
        await self.locks.acquire(await runner.clusters(), False, before_waiting=None)
        outcome = await workflow.execute_child_workflow(
            Child.run, (argument, resolution), id=f"{workflow.info().workflow_id}-child"
        )
        await self.locks.release(DEFAULT_SETTINGS.timing.stale_read_seconds, outcome.changes)
        return outcome

    @workflow.signal(name=STATUS_SIGNAL)
    def lock_news(self, news: LockStatus) -> None:
        self.locks.on_status(news)


class InstantCloud:
    """Answers every step as the cloud answered it after as many writes, for a cluster of another name."""

    def __init__(self):
        self.answers = {}
        self.writes = Counter()

    def _moment(self, step, attempt):
        self.writes[attempt.operation_id] += isinstance(step, WriteStep) and attempt.number == 1
        return self.writes[attempt.operation_id]

    def recording(self, real=Executor.run):
        def run(executor, step, attempt):
            result = real(executor, step, attempt)
            answer = result_adapter(type(step)).dump_json(result).decode()
            self.answers.setdefault(type(step), {})[self._moment(step, attempt)] = answer
            return result

        return patch.object(Executor, "run", run)

    def replaying(self, recorded):
        def run(executor, step, attempt):
            stack = attempt.operation_id.removesuffix("-child")
            answers, now = self.answers[type(step)], self._moment(step, attempt)
            # A slower run reads again what the recorded one still knew.
            answer = answers[max((moment for moment in answers if moment <= now), default=min(answers))]
            return result_adapter(type(step)).validate_json(answer.replace(recorded, stack))

        return patch.multiple(Executor, run=run, poll=lambda *_: True)


async def measure(cloud):
    instant, rates = InstantCloud(), {RUNNER_WORKFLOW: [], "Parent": []}
    async with bench(cloud) as run:

        async def batch(workflow_type, number):
            stacks = iter([f"{workflow_type[0]}{number}n{n}" for n in range(OPERATIONS)])

            async def one_after_another():
                for stack in stacks:
                    request = OperationRequest(operation_type="createServerGroup", stage_context=deploy_to(stack))
                    result = await run.temporal.execute_workflow(
                        workflow_type, request.to_wire(), id=stack, task_queue=TASK_QUEUE
                    )
                    assert (result["status"], len(result["changes"])) == ("SUCCEEDED", writes), result

            return OPERATIONS / await timed(asyncio.gather(*(one_after_another() for _ in range(AT_ONCE))))

        sessions = cloud.sessions(DEFAULT_SETTINGS.accounts, DEFAULT_SETTINGS.timing)
        async with running_worker(
            run.temporal, DEFAULT_SETTINGS, sessions, WorkerRegistrations(workflows=[Parent, Child])
        ):
            [recorded] = await run.running_clusters(1, "recorded")
            with instant.recording():
                writes = len((await run.deploy(recorded)).changes)
            # A regular wait pauses before its first poll, which the baseline must not pay for.
            with instant.replaying(recorded), patch.object(activities, "poll_pauses", lambda _: repeat(0)):
                for number in range(ROUNDS):
                    rates[RUNNER_WORKFLOW].append(await batch(RUNNER_WORKFLOW, number))
                    with patch.object(temporal_runtime, "TRIED_LOCALLY", ()):
                        rates["Parent"].append(await batch("Parent", number))
    ours, theirs = map(statistics.median, rates.values())
    figure = f"{ours:.1f} ({ours / theirs:.2f}x)"
    baseline = f"parent and child, regular activities: {theirs:.1f}"
    return [Figure("Operations a second, 50 at once", figure, baseline, "at least 1.5x", ours >= 1.5 * theirs)]
