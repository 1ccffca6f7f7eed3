"""How a cloud is called: the steps that an operation is made of."""

from typing import TYPE_CHECKING

from providers.lazy_names import loaded_on_use

if TYPE_CHECKING:
    from providers.aws.client.clients import Aws
    from providers.aws.steps import Read, Wait, Write
    from providers.outcomes import Change, Notice, NotYet, OperationFailed
    from providers.steps import Location, Pending
else:
    __getattr__ = loaded_on_use(
        __name__,
        {
            "providers.aws.client.clients": ["Aws"],
            "providers.aws.steps": ["Read", "Wait", "Write"],
            "providers.outcomes": ["Change", "Notice", "NotYet", "OperationFailed"],
            "providers.steps": ["Location", "Pending"],
        },
    )

__all__ = ["Aws", "Change", "Location", "NotYet", "Notice", "OperationFailed", "Pending", "Read", "Wait", "Write"]
