"""Finds the command, runs it, and turns whatever stops it into one line and an exit code."""

import gc
import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from orchestrator.cli import commands
from orchestrator.cli.output import print_json, show, tell
from orchestrator.errors import CloudOpsError, Refused
from providers.outcomes import Notice
from runner.settings import SettingsError

INTERRUPTED = 130


def _print_version(asked: bool) -> None:
    if asked:
        from runner.version import installed_version

        show(f"cloudops {installed_version()}")
        raise typer.Exit


VersionFlag = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]


def build(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def about(version: VersionFlag = False) -> None:
        """Changes cloud infrastructure, and finishes the change whatever fails on the way. Try `cloudops demo`."""

    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # Loading one command alone keeps start-up short.
    for name in [name for name in names if [name] == arguments[:1]] or names:
        command = importlib.import_module(f"{commands.__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def run(arguments: list[str]) -> int:
    try:
        return app_exit_code(arguments)
    except SettingsError as error:
        failure: CloudOpsError = Refused("BAD_SETTINGS", str(error))
    except CloudOpsError as error:
        failure = error
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    tell(f"cloudops: {failure}")
    if "--json" in arguments[: arguments.index("--") if "--" in arguments else None]:
        print_json({"errors": [Notice(code=failure.code, message=str(failure))]})
    return failure.exit_code


def app_exit_code(arguments: list[str]) -> int:
    try:
        code = build(arguments)(arguments or ["--help"], prog_name="cloudops", standalone_mode=False)
    except typer.TyperException as error:
        raise Refused("USAGE", f"{error.format_message().rstrip('.')}. See --help.") from None
    return code if isinstance(code, int) else 0


def main() -> None:
    # A name that the locale cannot show must not cost the answer.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = run(sys.argv[1:])
    # Collecting what is about to go anyway would add a tenth of a second to every command.
    gc.freeze()
    sys.exit(code)
