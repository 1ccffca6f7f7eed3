"""Kills a real worker at each AWS call of a migration. It takes minutes: `pytest -s tests/chaos/migrations.py`."""

import subprocess

from tests.support.cli import eventually, process, timed, with_settings
from tests.support.runs import start, wait
from tests.support.services import PLAIN_ECS, started_tasks
from tests.support.shop import succeeded

MIGRATION = PLAIN_ECS.deploy("1.1", command=["./migrate"], cloudProvider="ecs", regions=["us-east-1"])


def serving_service(stack):
    PLAIN_ECS.make(stack)
    eventually(lambda: len(PLAIN_ECS.serving(stack)) == 2)


def migrate_with_a_kill(stack, folder, action, call=1):
    """The worker dies with that call in flight. The call then takes effect, and another worker finishes the run."""
    env, before = with_settings(stack.environment, folder, timed(heartbeat_seconds=3)), len(started_tasks())
    held = stack.faults.hold(action, call=call)
    with process("worker", env=env, stderr=subprocess.DEVNULL):
        id = start(stack, "runTask", MIGRATION)
        held.wait(120)
    held.release()
    with stack._worker():
        succeeded(wait(stack, id))
    assert len(started_tasks()) == before + 1


def test_a_migration_runs_once_wherever_its_worker_is_killed(idle_stack, tmp_path):
    serving_service(idle_stack)
    with idle_stack._worker():
        succeeded(idle_stack.run("runTask", MIGRATION))
    actions = [call.action for call in idle_stack.calls if call.action.startswith("ecs:")]
    for number, action in enumerate(actions, start=1):
        # How often a wait polls differs from run to run, so only its first poll is sure to come.
        if number > 1 and action == actions[number - 2] == "ecs:DescribeTasks":
            continue
        migrate_with_a_kill(idle_stack, tmp_path, action, actions[:number].count(action))
        print(f"Killed at call {number} of {len(actions)}, {action}: it ran once.")
