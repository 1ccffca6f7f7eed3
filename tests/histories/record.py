"""Runs the tests that use Temporal, and keeps each history that shows something new. It replaces none."""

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
    from tests.histories.archive import UNRELEASED, is_encrypted, load, name_for, replay_failures, save, transitions

    UNRELEASED.mkdir(exist_ok=True)
    # Every history costs `make test` time for good, so one is kept only for what no other shows.
    known, new = {each for path in UNRELEASED.iterdir() for each in transitions(load(path))}, {}
    for history in session.config.stash.get(HARVEST, []):
        if not is_encrypted(history) and transitions(history) - known:
            known |= transitions(history)
            new[name_for(history)] = history
    for (name, history), failure in zip(new.items(), asyncio.run(replay_failures(new.values())), strict=True):
        print(f"{name}: {f'left out, since it does not replay: {failure}' if failure else 'recorded'}")
        if not failure:
            save(history, UNRELEASED / name)


if __name__ == "__main__":
    os.environ |= {"USER": "recorder", "LOGNAME": "recorder"}
    sys.exit(pytest.main(["-q", "-p", "tests.histories.record", *(sys.argv[1:] or SOURCES)]))
