"""The recorded histories: how they are named, kept and replayed."""

import gzip
import hashlib
import json
import re
from base64 import b64decode, b64encode
from itertools import groupby, pairwise
from pathlib import Path

from google.protobuf.json_format import ParseDict
from temporalio.api.history.v1 import History
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from cloud_ops.core.registry import installed_operations
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.worker import all_extras
from runner.worker import RUNNER_WORKFLOWS

# One folder for each release, which never changes, and one for the work since.
FOLDER = Path(__file__).parent / "recorded"
UNRELEASED = FOLDER / "unreleased"
WORKFLOWS = [*RUNNER_WORKFLOWS, *all_extras(LOCAL_SETTINGS).workflows]
# These tell of the machine that made the recording, and a replay does not read them.
LOCAL_KEYS = ("identity", "stackTrace")
TEST_FOLDER = rb"[\w/]*/pytest-of-\w+/pytest-\d+/\w+"


def workflow_type(history):
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name


def is_encrypted(history):
    """Replaying such a history would take its key."""
    return any(b"binary/encrypted" in event.SerializeToString() for event in history.events)


def operation_key(history):
    """What the resolver chose, if this is a runner's history and it chose."""
    for event in history.events if workflow_type(history) == "UntypedCloudOperationRunner" else []:
        if result := event.marker_recorded_event_attributes.details.get("result"):
            return json.loads(result.payloads[0].data).get("operation")
    return None


def steps_of(history):
    """The activities, local ones too, and the child workflows that it started, in order."""
    for event in history.events:
        if marker := event.marker_recorded_event_attributes.details.get("data"):
            yield json.loads(marker.payloads[0].data)["activity_type"]
        else:
            activity = event.activity_task_scheduled_event_attributes.activity_type.name
            child = event.start_child_workflow_execution_initiated_event_attributes.workflow_type.name
            yield from filter(None, (activity, child))


def name_for(history):
    """One name for each sequence of steps and set of events."""
    kinds = sorted({str(event.event_type) for event in history.events})
    # A wait shows once or twice, depending on whether its first look was enough.
    steps = [name for name, _ in groupby(steps_of(history))]
    shape = hashlib.sha256(" ".join(kinds + steps).encode()).hexdigest()[:8]
    parts = [workflow_type(history), *(operation_key(history) or "").split("/"), shape]
    return f"{'-'.join(filter(None, parts))}.json.gz"


def transitions(history):
    """Which step follows which, and which kinds of event occur, for its workflow and operation."""
    steps = ["start", *steps_of(history), "end"]
    seen = {*pairwise(steps), *(event.event_type for event in history.events)}
    return {(workflow_type(history), operation_key(history), each) for each in seen}


def recorded_paths():
    return sorted(FOLDER.glob("*/*.json.gz"))


def save(history, path):
    def anonymous(fields):
        if isinstance(fields.get("data"), str):
            fields["data"] = b64encode(re.sub(TEST_FOLDER, b".", b64decode(fields["data"]))).decode()
        sticky = fields.get("kind") == "TASK_QUEUE_KIND_STICKY"
        return {key: value for key, value in fields.items() if key not in LOCAL_KEYS and not (sticky and key == "name")}

    document = {"id": history.workflow_id, "history": json.loads(history.to_json(), object_hook=anonymous)}
    path.write_bytes(gzip.compress(json.dumps(document).encode(), mtime=0))


def load(path):
    document = json.loads(gzip.decompress(path.read_bytes()))
    # `WorkflowHistory.from_json` spends most of its time on the spellings of older tools.
    return WorkflowHistory(document["id"], ParseDict(document["history"], History()).events)


async def replay_failures(histories):
    """For each history, what went wrong in replaying it on today's code, or None."""

    async def each():
        for history in histories:
            yield history

    # As a worker does. Importing every operation within the first workflow task could pass for a deadlock.
    installed_operations()
    replayer = Replayer(
        workflows=WORKFLOWS,
        data_converter=pydantic_data_converter,
        workflow_runner=UnsandboxedWorkflowRunner(),
        # Otherwise the SDK hashes every module, and hands each workflow task to another thread.
        build_id="replay",
        debug_mode=True,
    )
    async with replayer.workflow_replay_iterator(each()) as results:
        return [result.replay_failure async for result in results]
