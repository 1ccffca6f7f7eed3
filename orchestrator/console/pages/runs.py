"""The list of runs."""

from starlette.responses import Response

from orchestrator.client.attention import top_level
from orchestrator.client.calls import runs
from orchestrator.client.listing import RunQuery
from orchestrator.console.page_request import PageRequest, page

# The choices of status that are not one status.
FLAGS = {"FAILED": "failed", "LEFT_BEHIND": "left_behind"}


@page("/runs")
async def runs_page(page_request: PageRequest) -> Response:
    filters = {name: page_request.query.get(name) for name in ("application", "account", "status")}
    flag = FLAGS.get(filters["status"] or "")
    asked = filters | {"cursor": page_request.query.get("cursor")} | ({"status": None, flag: True} if flag else {})
    listed = await page_request.read("Runs", runs.list_runs, RunQuery.model_validate(asked))
    return await page_request.show(
        "runs.html",
        every=5,
        listed=listed,
        runs=top_level([run for run in listed.runs if run.is_change]) if listed else [],
        filters=filters,
        accounts=[*page_request.caller.roles()],
    )
