import asyncio
import shlex

from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.cli.requests import IdArgument
from orchestrator.client.client import Client


def command(id: IdArgument, as_json: JsonFlag = False) -> None:
    """Ask an operation or a pipeline to stop and undo what it has not committed."""

    async def cancel() -> bool:
        return await (await Client.connect()).cancel(id)

    asked = asyncio.run(cancel())
    if as_json:
        print_json({"operationId": id, "cancelRequested": asked})
    elif asked:
        show(f"Asked {id} to stop. `cloudops wait {shlex.quote(id)}` shows what it undoes.")
    else:
        show(f"{id} has already ended, so there is nothing to cancel.")
