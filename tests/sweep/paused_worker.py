"""Pauses a real worker between a step's read and its write, until others have overtaken it."""

import signal
import subprocess
import sys
import tempfile

from orchestrator.local.testing import LocalStack, Servers
from tests.support.cli import CLOUDOPS, process, timed, with_settings
from tests.support.runs import start, wait
from tests.support.shop import deploy, serving, succeeded
from tests.sweep import jobs

# A woken worker may also hear from Temporal just before it calls. That is luck, so it is taken out with the lease.
WITHOUT_THE_FENCE = [
    sys.executable,
    "-c",
    f"from providers.attempts import Attempt; Attempt.admit_call = lambda _: None; {CLOUDOPS[-1]}",
]
# The attempt's own time limit is put out of reach, so that nothing but the fence can stop it.
SETTINGS = timed(heartbeat_seconds=3, write_timeout_seconds=900)
ROLLBACK = {"account": "local", "regions": ["us-east-1"], "cluster": "shop-main"}


def hold_read_of(stack, id, activity, after):
    """Holds each read of a group that follows the write `after`, until it is one that the activity makes."""
    handle = stack._temporal.get_workflow_handle(id)
    held = after
    held.wait(120)
    while True:
        following = stack.faults.hold("autoscaling:DescribeAutoScalingGroups")
        held.release()
        (held := following).wait(120)
        pending = stack.call(handle.describe()).raw_description.pending_activities
        if [each.activity_type.name for each in pending] == [activity]:
            return held


def overtake(stack, folder, command=CLOUDOPS):
    """Returns the deploy's result, and what is wrong once the worker has woken."""
    with stack._worker(SETTINGS):
        succeeded(stack.run("createServerGroup", deploy()))
    suspending = stack.faults.hold("autoscaling:SuspendProcesses")
    env = with_settings(stack.environment, folder, SETTINGS)
    with process("worker", env=env, command=command, stderr=subprocess.DEVNULL) as sleeper:
        id = start(stack, "createServerGroup", deploy(amiName="shop-1.1"))
        reading = hold_read_of(stack, id, "DeregisterGroupInstances", after=suspending)
        sleeper.send_signal(signal.SIGSTOP)
        reading.release()
        with stack._worker(SETTINGS):
            result = succeeded(wait(stack, id))
            succeeded(stack.run("rollbackCluster", ROLLBACK))
        made = len(stack.calls)
        sleeper.send_signal(signal.SIGCONT)
        # It lets its attempts end before it stops.
        sleeper.terminate()
        sleeper.wait(120)
    problems = [f"the woken worker called {call.action}" for call in stack.calls[made:] if call.write]
    if serving(stack) != {"shop-main-v000": 2}:
        problems.append(f"{serving(stack) or 'nothing'} is serving")
    return result, problems


def problem_without_the_fence():
    """For `make proof`. With the fence in, `make test` runs the same and must find nothing."""
    servers = Servers(jobs.cloud())
    with servers.entered(servers.temporal), tempfile.TemporaryDirectory() as folder:
        _, problems = overtake(LocalStack(servers), folder, WITHOUT_THE_FENCE)
    return "; ".join(problems) or None
