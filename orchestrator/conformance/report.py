"""Runs probes, cleans up whatever happens, and says what was seen in a form that can be shared."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal

from orchestrator.conformance.clean_up import clean_up, remove_workloads
from orchestrator.conformance.probe import Contradicted, Probe
from orchestrator.conformance.sandbox import Inconclusive, Sandbox
from providers.aws.client.errors import AWS_ERRORS, explain
from runner.contract import Wire
from runner.version import installed_version

Verdict = Literal["holds", "answered", "contradicted", "inconclusive"]
# An ARN can name a person as well as an account, and EC2's encoded refusal holds both.
IDENTIFYING = re.compile(r"arn:aws[\w-]*:\S+|\d{12}|(?<=Encoded authorization failure message: )\S+")


class ProbeResult(Wire):
    name: str
    belief: str
    source: str
    verdict: Verdict
    observed: str
    seconds: int


class ConformanceReport(Wire):
    version: str
    region: str
    started: datetime
    probes: list[ProbeResult]
    left_behind: list[str]

    @property
    def passed(self) -> bool:
        return not self.left_behind and all(each.verdict in ("holds", "answered") for each in self.probes)


def run_probes(
    sandbox: Sandbox, probes: Iterable[Probe], on_result: Callable[[ProbeResult], None]
) -> ConformanceReport:
    started, results = sandbox.clock.now(), []
    try:
        for probe in probes:
            results.append(_result(sandbox, probe))
            on_result(results[-1])
            if not sandbox.stopping.is_set():
                remove_workloads(sandbox)
    finally:
        left = [_anonymous(each) for each in clean_up(sandbox)]
    return ConformanceReport(
        version=installed_version(), region=sandbox.aws.region, started=started, probes=results, left_behind=left
    )


def _result(sandbox: Sandbox, probe: Probe) -> ProbeResult:
    start = sandbox.clock.now()
    verdict: Verdict
    try:
        sandbox.raise_if_stopping()
        verdict, observed = "answered" if probe.open_question else "holds", probe.experiment(sandbox)
    except Contradicted as error:
        verdict, observed = "contradicted", str(error)
    except (Inconclusive, *AWS_ERRORS) as error:
        verdict, observed = "inconclusive", explain(error)
    except (LookupError, TypeError, ValueError) as error:
        verdict, observed = "inconclusive", f"AWS's reply had an unexpected shape: {error!r}"
    return ProbeResult(
        name=probe.name,
        belief=probe.belief,
        source=probe.source,
        verdict=verdict,
        observed=_anonymous(observed),
        seconds=round(sandbox.seconds_since(start)),
    )


def _anonymous(text: str) -> str:
    return IDENTIFYING.sub("[hidden]", text)
