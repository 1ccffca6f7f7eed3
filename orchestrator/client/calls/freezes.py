"""The calls on freezes."""

from orchestrator.client.transport import Empty, call
from runner.policy.contract import (
    Freeze,
    FreezeList,
    FreezeRequest,
    UnfreezeRequest,
    Unfrozen,
)

list_freezes = call("GET", "/freezes", Empty, FreezeList, "freezes:list_freezes")
freeze = call("POST", "/freezes", FreezeRequest, Freeze, "freezes:freeze")
unfreeze = call("POST", "/freezes/lift", UnfreezeRequest, Unfrozen, "freezes:unfreeze")
