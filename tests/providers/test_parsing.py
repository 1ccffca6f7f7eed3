"""Our quicker parsing gives what botocore's own would."""

import pytest
from botocore.utils import parse_timestamp

from providers.aws.client.parsing import timestamp


@pytest.mark.parametrize(
    "sent",
    [
        "2026-03-01T12:30:45Z",
        "2026-03-01T12:30:45.123Z",
        "2026-03-01T12:30:45.123456789Z",
        "2026-03-01T12:30:45+02:00",
        "Sun, 01 Mar 2026 12:30:45 GMT",
        "1 Mar 2026 12:30:45Z",
        "1772368245",
        1772368245,
        1772368245.123,
        0,
    ],
)
def test_a_timestamp_is_the_moment_that_botocore_would_read(sent):
    assert timestamp(sent) == parse_timestamp(sent)
