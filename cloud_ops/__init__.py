"""What each operation means. These names are all that an operation of your own needs."""

from typing import TYPE_CHECKING

from providers.lazy_names import loaded_on_use

if TYPE_CHECKING:
    from cloud_ops.core.context import Context
    from cloud_ops.core.inputs import Fields, OperationInput
    from cloud_ops.core.operation import CloudOperation, Credentials
else:
    __getattr__ = loaded_on_use(
        __name__,
        {
            "cloud_ops.core.context": ["Context"],
            "cloud_ops.core.inputs": ["Fields", "OperationInput"],
            "cloud_ops.core.operation": ["CloudOperation", "Credentials"],
        },
    )

__all__ = ["CloudOperation", "Context", "Credentials", "Fields", "OperationInput"]
