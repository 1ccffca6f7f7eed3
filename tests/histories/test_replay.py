"""A release must not strand the work that an earlier one left running."""

import asyncio

import pytest
from temporalio import workflow

from cloud_ops.registry import installed_operations, key_of
from cloud_ops.server_groups.rollout import Rollout
from tests.histories.archive import WORKFLOWS, load, operation_key, recorded_paths, replay_failures, workflow_type


@pytest.fixture(scope="module")
def recorded():
    return {f"{path.parent.name}/{path.name}": load(path) for path in recorded_paths()}


def test_every_recorded_history_replays(recorded):
    failures = asyncio.run(replay_failures(recorded.values()))
    assert {name: str(failure) for name, failure in zip(recorded, failures, strict=True) if failure} == {}


def test_every_workflow_and_operation_has_a_history(recorded):
    advice = "run `python -m tests.histories.record`"
    workflows = {workflow._Definition.must_from_class(each).name for each in WORKFLOWS}
    assert workflows - {workflow_type(history) for history in recorded.values()} == set(), advice
    operations = {key_of(operation) for operation in installed_operations().built_in()}
    assert operations - {operation_key(history) for history in recorded.values()} == set(), advice


def test_a_replay_notices_a_changed_operation(recorded, monkeypatch):
    monkeypatch.setattr(Rollout, "serve_side_by_side", lambda rollout: rollout.context.sleep(1, "Something new"))
    deploys = [history for history in recorded.values() if operation_key(history) == "aws/createServerGroup/1"]
    assert any(isinstance(failure, workflow.NondeterminismError) for failure in asyncio.run(replay_failures(deploys)))
