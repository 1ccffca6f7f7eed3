"""Finds the command, runs it, and turns whatever stops it into one line and an exit code."""

import gc
import importlib
import os
import sys
from collections.abc import Collection
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from orchestrator.cli import catalogue, commands
from orchestrator.cli.help import Command
from orchestrator.cli.output import print_json, show, tell
from orchestrator.cli.standalone import ClientCommand, StandaloneFlag
from orchestrator.errors import CloudOpsError, Refused
from runner.errors import SettingsError

INTERRUPTED = 130


def _print_version(asked: bool) -> None:
    if asked:
        from runner.version import installed_version

        show(f"cloudops {installed_version()}")
        raise typer.Exit


VersionFlag = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, catalogue.SUMMARIES))
        for heading, group in catalogue.GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in group.items()])


def build(loaded: Collection[str]) -> typer.Typer:
    """Any command that is not in `loaded` is only a name, to be listed or suggested."""
    app = typer.Typer(cls=GroupedCommands, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def about(ctx: typer.Context, version: VersionFlag = False, standalone: StandaloneFlag = False) -> None:
        """Changes cloud infrastructure, and finishes the change whatever fails on the way. Try `cloudops demo`."""
        if standalone and ctx.invoked_subcommand in catalogue.NOT_CLIENTS:
            raise Refused("USAGE", f"`{ctx.invoked_subcommand}` asks no worker. Drop --standalone.")

    for name, summary in catalogue.SUMMARIES.items():
        command = importlib.import_module(f"{commands.__name__}.{name}").command if name in loaded else lambda: None
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = _class_of(f"{name} {each.name or getattr(each.callback, '__name__', '')}")
            app.add_typer(command, name=name, short_help=summary)
        else:
            app.command(name, cls=_class_of(name), short_help=summary)(command)
    return app


def _class_of(command: str) -> type[Command]:
    return Command if command in catalogue.NOT_CLIENTS else ClientCommand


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
        print_json({"errors": [{"code": failure.code, "message": str(failure), "field": None}]})
    return failure.exit_code


def app_exit_code(arguments: list[str]) -> int:
    # A shell that is completing passes its words in the environment.
    completing = "_CLOUDOPS_COMPLETE" in os.environ
    app = build(catalogue.SUMMARIES if completing else [word for word in arguments if not word.startswith("-")][:1])
    try:
        code = app(arguments or ["--help"], prog_name="cloudops", standalone_mode=False, obj=arguments)
    except typer.TyperException as error:
        said = error.format_message().rstrip(".")
        raise Refused("USAGE", f"{said}{'' if said.endswith('?') else '.'} See --help.") from None
    return code if isinstance(code, int) else 0


def _after_imports(*_: object) -> None:
    gc.callbacks.remove(_after_imports)
    gc.freeze()
    gc.set_threshold(50_000)


def main() -> None:
    # A name that the locale cannot show must not cost the answer.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # httpx would load a command line of its own, with click, rich and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Imports make many objects that all stay, so the first search for garbage waits for them, and skips them.
    gc.set_threshold(750_000)
    gc.callbacks.append(_after_imports)
    code = run(sys.argv[1:])
    # Collecting what is about to go anyway would add a tenth of a second to every command.
    gc.freeze()
    sys.exit(code)
