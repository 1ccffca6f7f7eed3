"""`--standalone`: a client command that brings its own Temporal and worker."""

import os
import sys
from typing import Annotated, Any

import typer

from orchestrator.cli.help import Command
from orchestrator.cli.variables import CONSOLE_VARIABLE

HELP = "Start a Temporal and a worker for this command alone, on the accounts of cloudops.toml."
# Whoever gives one of these an unfinished run, or its service, wants that run seen to its end.
TAKE_OVER = ("cancel", "continue", "rollback", "wait")
StandaloneFlag = Annotated[bool, typer.Option("--standalone", help=HELP)]


def _takes_the_flag(standalone: StandaloneFlag = False) -> None: ...


class ClientCommand(Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Typer makes an option only from a function's signature.
        holder = typer.Typer(add_completion=False)
        holder.command()(_takes_the_flag)
        self.params += typer.main.get_command(holder).params

    def invoke(self, ctx: Any) -> Any:
        """The command line has been parsed by now, so a mistake in it starts nothing."""
        asked = ctx.params.pop("standalone") or ctx.find_root().params["standalone"]
        # Under `cloudops dev --`, as the child below is, there is a Temporal and a worker already.
        if not asked or CONSOLE_VARIABLE in os.environ:
            return super().invoke(ctx)
        import asyncio

        from orchestrator import telemetry
        from orchestrator.cli.aws_session import on_aws

        telemetry.keep_quiet()
        # -P, so that a folder such as runner/ in the user's repository is not taken for ours.
        child = [sys.executable, "-P", "-m", "orchestrator.cli", *ctx.obj]
        named = ctx.obj if self.name in TAKE_OVER and "--plan" not in ctx.obj else ()
        # Nobody would be told the console's address, and under [auth] it needs the secrets of the team's server.
        session = on_aws(child, resume_unasked=False, as_json=False, with_console=False, takes_over=named)
        raise typer.Exit(asyncio.run(session))
