"""The release that is installed."""

from importlib.metadata import version


def installed_version() -> str:
    return version("cloud-ops-orchestrator")
