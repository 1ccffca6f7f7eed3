"""A probe: one belief about AWS, and the experiment that tests it."""

from collections.abc import Callable
from dataclasses import dataclass

from botocore.exceptions import ClientError

from orchestrator.conformance.sandbox import Sandbox
from providers.aws.client.errors import Kind, classify, explain

Experiment = Callable[[Sandbox], str]


class Contradicted(Exception):
    """AWS did not behave as we believe. The message says what it did."""


@dataclass(frozen=True)
class Probe:
    name: str
    belief: str
    source: str
    # Returns what it saw.
    experiment: Experiment
    # AWS's documents do not say, and the product is built for either answer.
    open_question: bool


def probe(belief: str, *, source: str, open_question: bool = False) -> Callable[[Experiment], Probe]:
    return lambda experiment: Probe(experiment.__name__.replace("_", "-"), belief, source, experiment, open_question)


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Contradicted(otherwise)


def expect_error(kind: Kind, call: Callable[[], object]) -> str:
    """Makes a call that AWS should refuse, and checks that our error table reads the refusal rightly."""
    try:
        call()
    except ClientError as error:
        if classify(error) is Kind.DENIED:
            raise
        read_as = classify(error)
        expect(read_as is kind, f"{explain(error)} We read that as {read_as.name}, not {kind.name}.")
        return explain(error)
    raise Contradicted("AWS accepted the call.")
