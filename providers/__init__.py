"""How a cloud is called: the steps that an operation is made of."""

from providers.aws.clients import Aws
from providers.outcomes import Change, NotYet, OperationFailed
from providers.steps import Location, Pending, Read, Wait, Write

__all__ = ["Aws", "Change", "Location", "NotYet", "OperationFailed", "Pending", "Read", "Wait", "Write"]
