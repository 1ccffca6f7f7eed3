"""How a request asks its operation to run."""

from dataclasses import dataclass

from cloud_ops.core.earlier_run import EarlierRun


@dataclass(frozen=True)
class Mode:
    atomic: bool = False
    plan: bool = False
    force: bool = False
    earlier: EarlierRun | None = None
