"""Runs the tests that use Temporal, and keeps each history of a shape not yet recorded. It replaces none."""

import asyncio
import os
import sys

import pytest

SOURCES = ["tests/histories/scenarios.py", "tests/histories/stopped_pipelines.py", "tests/runner", "tests/orchestrator"]
STACKS = ("local_stack", "idle_stack")


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if set(STACKS) & set(item.fixturenames)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    yield
    stack = next(item.funcargs[name] for name in STACKS if name in item.funcargs)
    item.config.stash.setdefault(HARVEST, []).extend(stack.call(_histories(stack._temporal)))


async def _histories(temporal):
    from tests.histories.archive import WORKFLOWS, workflow_type

    # The listing lags a little.
    await asyncio.sleep(0.3)
    ours = {each.__temporal_workflow_definition.name for each in WORKFLOWS}
    return [history async for history in temporal.list_workflows().map_histories() if workflow_type(history) in ours]


HARVEST = pytest.StashKey()


def pytest_sessionfinish(session):
    from tests.histories.archive import UNRELEASED, is_encrypted, name_for, recorded_paths, replay_failures, save

    known = {path.name for path in recorded_paths()}
    readable = [each for each in session.config.stash.get(HARVEST, []) if not is_encrypted(each)]
    new = {name: each for each in readable if (name := name_for(each)) not in known}
    UNRELEASED.mkdir(exist_ok=True)
    for (name, history), failure in zip(new.items(), asyncio.run(replay_failures(new.values())), strict=True):
        print(f"{name}: {f'left out, since it does not replay: {failure}' if failure else 'recorded'}")
        if not failure:
            save(history, UNRELEASED / name)


if __name__ == "__main__":
    os.environ |= {"USER": "recorder", "LOGNAME": "recorder"}
    sys.exit(pytest.main(["-q", "-p", "tests.histories.record", *(sys.argv[1:] or SOURCES)]))
