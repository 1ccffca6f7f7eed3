"""A release must not strand the work that an earlier one left running."""

import asyncio
import hashlib
from functools import partial

import pytest
from temporalio import workflow

from cloud_ops.core.context import Context
from cloud_ops.core.registry import installed_operations, key_of
from cloud_ops.core.saga import Saga
from cloud_ops.operations.edits import Editor
from cloud_ops.release.new_group import NewGroup
from cloud_ops.release.strategies.terminate_first import TerminateFirst
from cloud_ops.targets.ec2.groups import AutoScalingGroups
from cloud_ops.targets.ecs.launch import ServiceLaunch
from cloud_ops.targets.ecs.services import EcsServices
from providers.batching import batches
from tests.histories.archive import (
    FOLDER,
    WORKFLOWS,
    load,
    operation_key,
    recorded_paths,
    replay_failures,
    workflow_type,
)

# Of the names and contents of each release's histories.
RELEASED = {
    "release-1": "ccc0bf8d08ef8f97a6c6c2d08d6580018fc1ae9139fd099acc032c663419f807",
    "release-2": "477905466a72b79c6574f7760646b71c9c94babc22daa69b26137b3b78e8e7dc",
    "release-3": "8351be6052a972443da9180524c1f44ca2cdf95bb066483bfe744011f34a75a3",
}


@pytest.fixture(scope="module")
def recorded():
    return {f"{path.parent.name}/{path.name}": load(path) for path in recorded_paths()}


@pytest.fixture
def undos(monkeypatch):
    """The undo functions that were registered, and those that were run."""
    registered, ran = set(), set()
    reserve, attempt = Saga.reserve, Context._attempt_undo

    def name_of(action):
        while isinstance(action, partial):
            action = action.args[0] if action.func.__name__ == "checked" else action.func
        return action.__qualname__

    def reserving(saga, text, action):
        registered.add(name_of(action))
        return reserve(saga, text, action)

    def attempting(context, errors, text, action):
        ran.add(name_of(action))
        return attempt(context, errors, text, action)

    monkeypatch.setattr(Saga, "reserve", reserving)
    monkeypatch.setattr(Context, "_attempt_undo", attempting)
    return registered, ran


def test_every_recorded_history_replays_and_every_undo_is_in_one(recorded, undos):
    failures = asyncio.run(replay_failures(recorded.values()))
    assert {name: str(failure) for name, failure in zip(recorded, failures, strict=True) if failure} == {}
    registered, ran = undos
    assert len(registered) > 10
    assert registered - ran == set(), "no history runs these, so a change to them could strand a run unnoticed"


@pytest.mark.parametrize("release", RELEASED)
def test_a_releases_histories_are_never_changed(release):
    digest = hashlib.sha256()
    for path in sorted((FOLDER / release).iterdir()):
        digest.update(path.name.encode() + path.read_bytes())
    assert digest.hexdigest() == RELEASED[release], "put them back, and patch the code instead"


def test_every_workflow_and_operation_has_a_history(recorded):
    advice = "run `python -m tests.histories.record`"
    workflows = {workflow._Definition.must_from_class(each).name for each in WORKFLOWS}
    assert workflows - {workflow_type(history) for history in recorded.values()} == set(), advice
    operations = {key_of(operation) for operation in installed_operations().built_in()}
    assert operations - {operation_key(history) for history in recorded.values()} == set(), advice


def breaks_a_replay(operation):
    """Whether any of the first release's runs of the operation no longer replays."""

    async def first_failure(paths):
        for some in batches(paths, 10):
            if failure := next(filter(None, await replay_failures(map(load, some))), None):
                return failure
        return None

    paths = sorted(FOLDER.glob(f"release-1/UntypedCloudOperationRunner-{operation}-*"))
    assert paths
    return isinstance(asyncio.run(first_failure(paths)), workflow.NondeterminismError)


@pytest.mark.parametrize("patched", [False, True])
def test_a_new_read_in_shared_code_needs_a_patch(monkeypatch, patched):
    start = NewGroup.start_healthy_group

    async def with_a_read(rollout):
        if not patched or rollout.context.patched("read-the-cluster-first"):
            await rollout.target.cluster(rollout.release.state.service)
        await start(rollout)

    monkeypatch.setattr(NewGroup, "start_healthy_group", with_a_read)
    assert breaks_a_replay("aws-cloneServerGroup") is not patched


@pytest.mark.parametrize(
    ("owner", "method", "operation"),
    [
        (TerminateFirst, "replace_them_again", "aws-createServerGroup"),
        (AutoScalingGroups, "_restore_size", "aws-resizeServerGroup"),
        (EcsServices, "_restore", "ecs-resizeServerGroup"),
        (Editor, "_undo", "aws-upsertLoadBalancer"),
        (ServiceLaunch, "discard", "ecs-cloneServerGroup"),
    ],
)
def test_a_replay_notices_a_changed_undo(monkeypatch, owner, method, operation):
    async def broken(*_):
        raise RuntimeError

    monkeypatch.setattr(owner, method, broken)
    assert breaks_a_replay(operation)
