"""Spares botocore's sessions most of what they spend on reading service models and timestamps."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from botocore.loaders import create_loader
from botocore.session import Session
from botocore.utils import parse_timestamp

# A session would parse the service models for itself, which costs each account half a second and tens of megabytes.
_shared_loader = cache(create_loader)


def with_quick_parsing(session: Session) -> Session:
    session.register_component("data_loader", _shared_loader(session.get_config_variable("data_path")))
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=timestamp)
    return session


def timestamp(value: str | float) -> datetime:
    """Reads the two forms that AWS sends. botocore's own parser takes any, and is many times slower."""
    if not isinstance(value, str):
        return datetime.fromtimestamp(value, UTC)
    if value.endswith("Z"):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return parse_timestamp(value)
