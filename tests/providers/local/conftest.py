import pytest

from tests.support.plain_aws import PlainAws


@pytest.fixture
def aws(inline):
    return PlainAws(inline)
