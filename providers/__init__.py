"""How a cloud is called: the steps that an operation is made of."""

from providers.aws.client.clients import Aws
from providers.aws.steps import Read, Wait, Write
from providers.outcomes import Change, Notice, NotYet, OperationFailed
from providers.steps import Location, Pending

__all__ = ["Aws", "Change", "Location", "NotYet", "Notice", "OperationFailed", "Pending", "Read", "Wait", "Write"]
