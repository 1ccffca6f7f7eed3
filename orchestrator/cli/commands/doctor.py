import asyncio

import typer

from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.doctor.diagnosis import diagnose
from orchestrator.doctor.findings import Finding


def command(as_json: JsonFlag = False) -> None:
    """Check the settings, Temporal, the workers, and what they can reach. It changes nothing."""

    async def run_checks() -> list[Finding]:
        findings = []
        async for finding in diagnose():
            findings.append(finding)
            if not as_json:
                show(f"{finding.status:8} {finding.subject}: {finding.detail}")
                show(*([f"{'':8} {finding.remedy}"] if finding.remedy else []))
        return findings

    findings = asyncio.run(run_checks())
    if as_json:
        print_json({"findings": findings})
    raise typer.Exit(1 if any(finding.status == "problem" for finding in findings) else 0)
