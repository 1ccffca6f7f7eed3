from tests.support.providers import ec2, provider  # noqa: F401
