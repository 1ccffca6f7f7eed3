"""The service's contract, under the name that the first release gave it."""

from runner.approvals.contract import *  # noqa: F403
