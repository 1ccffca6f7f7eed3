"""What one look at a release has found."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from providers.aws.client.errors import AWS_ERRORS, Kind, classify, explain
from providers.outcomes import NotYet
from providers.prometheus.client import PrometheusError
from providers.watching import ComparedErrors, Reading


class Tripped(Exception):
    """The release has failed its watch. The message says on what."""


@dataclass
class WatchFindings:
    readings: list[Reading] = field(default_factory=list)
    errors: list[ComparedErrors] = field(default_factory=list)
    # What has to be seen before the phase can pass.
    awaited: list[str] = field(default_factory=list)
    # What fails the watch unless it mends within `patience_seconds`.
    troubles: list[str] = field(default_factory=list)

    @contextmanager
    def reading(self, source: str) -> Iterator[None]:
        """Turns a failed read into a trouble. Retrying it for hours would leave the release serving unwatched."""
        try:
            yield
        except (PrometheusError, NotYet) as error:
            self.troubles.append(f"{source} cannot be read ({str(error).rstrip('.')})")
        except AWS_ERRORS as error:
            # The executor renews the credentials.
            if classify(error) is Kind.EXPIRED:
                raise
            self.troubles.append(f"{source} cannot be read ({explain(error).rstrip('.')})")
