"""Keeps a step's argument and result within Temporal's limits, however many instances they list.

A `PayloadCodec` cannot do this: released histories hold packed values as plain JSON, and every client would need it.
"""

import base64
import json
import lzma
from typing import Any

from providers.outcomes import OperationFailed

TOO_LARGE = "TOO_LARGE"
# The only key of a packed value.
PACKED = "cloudops:lzma"
# Temporal refuses a payload of 2 MiB.
MAX_PAYLOAD_BYTES = 1900 * 1024
# Every payload goes into the history, so all but small ones are packed.
PACK_FROM_BYTES = 32 * 1024
# The window must span a large group's ids, since a result can list each of them three times.
FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 4 * 1024 * 1024}]


def packed(value: Any, step_summary: str) -> Any:
    """Compresses a JSON value unless it is small. It raises OperationFailed if that is not enough."""
    text = json.dumps(value, separators=(",", ":")).encode()
    if len(text) < PACK_FROM_BYTES:
        return value
    compressed = base64.b64encode(lzma.compress(text, filters=FILTERS)).decode()
    if len(compressed) > MAX_PAYLOAD_BYTES:
        failure = OperationFailed(
            TOO_LARGE,
            f"{step_summary}: {len(text) / 2**20:.0f} MiB of data is more than Temporal can carry, even compressed. "
            "Destroy the cluster's old groups, or split the cluster.",
        )
        failure.untouched = True
        raise failure
    return {PACKED: compressed}


def packed_size(value: Any) -> int:
    """The size of a packed value, and 0 for any other."""
    return len(value[PACKED]) if isinstance(value, dict) and value.keys() == {PACKED} else 0


def unpacked(value: Any) -> Any:
    return json.loads(lzma.decompress(base64.b64decode(value[PACKED]))) if packed_size(value) else value
