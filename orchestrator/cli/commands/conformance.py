import asyncio
import re
import secrets
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.output import JsonFlag, agrees, on_terminal, print_json, show, tell
from orchestrator.errors import Refused
from providers.steps import Location
from runner.settings import load_settings

NAME = re.compile(r"cloudops[0-9a-f]{10}")
WILL_CREATE = (
    "a VPC with two subnets, an internet gateway and a security group that admits only its own members",
    "an internal application load balancer, with target groups",
    "launch templates and auto scaling groups, with up to three t3.micro instances at a time",
    "an ECS cluster, with up to three of the smallest Fargate tasks at a time, each with a public address",
    "a few CloudWatch alarms, and SSM parameters under /cloudops/versions",
)


def command(
    account: Annotated[str, typer.Option(help="A sandbox account in cloudops.toml.")],
    region: Annotated[str, typer.Option(help="One of its regions.")],
    only: Annotated[list[str] | None, typer.Option(metavar="PROBE", help="Run this probe. Repeat for more.")] = None,
    image: Annotated[str | None, typer.Option(help="An image with python3. By default, Amazon Linux.")] = None,
    report_file: Annotated[Path, typer.Option("--report", metavar="FILE", help="Where to write the report.")] = Path(
        "conformance.json"
    ),
    leftover: Annotated[
        str | None, typer.Option("--clean-up", metavar="NAME", help="Only delete what a killed run left.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Test our beliefs about AWS, then real deploys, in a sandbox account. It deletes what it makes."""
    from orchestrator import telemetry
    from orchestrator.cli.conformance_session import in_sandbox
    from orchestrator.conformance.clean_up import clean_up
    from orchestrator.conformance.probes import PROBES
    from orchestrator.conformance.report import ConformanceReport, ProbeResult, run_probes
    from orchestrator.conformance.sandbox import TAG, Sandbox

    settings, at = load_settings(), Location(account=account, region=region)
    if account not in settings.accounts or region not in settings.accounts[account].regions:
        raise Refused("USAGE", f"cloudops.toml does not list {at}.")
    if settings.policy(account):
        raise Refused("USAGE", f"{account} has a policy, which the probes would go round. Use a sandbox account.")
    if unknown := [name for name in only or [] if name not in PROBES]:
        raise Refused("USAGE", f"There is no probe {unknown[0]!r}. There are: {', '.join(PROBES)}.")
    telemetry.keep_quiet()
    if leftover is not None:
        if not NAME.fullmatch(leftover):
            raise Refused("USAGE", "--clean-up takes the name that the run printed, such as cloudops0123456789.")
        left = asyncio.run(in_sandbox(settings, at, leftover, clean_up))
        print_json({"leftBehind": left}) if as_json else show(*(f"Left behind: {each}" for each in left))
        raise typer.Exit(1 if left else 0)

    name = f"cloudops{secrets.token_hex(5)}"
    tell(f"In {at}, this creates and then deletes, tagged {TAG}={name}:", *(f"  {each}" for each in WILL_CREATE))
    tell("AWS charges for them. All of the probes may take two hours, and the credentials must last as long.")
    if not (yes or (on_terminal() and agrees("Go ahead?"))):
        raise Refused("NOT_CONFIRMED", "Nothing was created. Pass --yes to go ahead unasked.")
    try:
        report_file.touch()
    except OSError as error:
        raise Refused("USAGE", f"Cannot write {report_file}: {error.strerror}.") from None

    def print_result(result: ProbeResult) -> None:
        (tell if as_json else show)(f"{result.verdict:12}  {result.name}: {result.observed}")

    def work(sandbox: Sandbox) -> ConformanceReport:
        sandbox.image_name = image or sandbox.image_name
        return run_probes(sandbox, [PROBES[each] for each in dict.fromkeys(only or PROBES)], print_result)

    report = asyncio.run(in_sandbox(settings, at, name, work))
    report_file.write_text(report.model_dump_json(indent=2) + "\n")
    if as_json:
        print_json(report)
    tell(*(f"Left behind: {each}" for each in report.left_behind))
    tell(f"Try again with --clean-up {name}." if report.left_behind else "Everything that it made is deleted.")
    tell(f"The report, which names no account, is in {report_file}.")
    raise typer.Exit(0 if report.passed else 1)
