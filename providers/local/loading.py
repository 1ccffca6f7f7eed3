"""Imports moto's EC2, which would open three sessions and parse EC2's service model for each, to list the regions."""

from importlib import import_module
from unittest.mock import patch

from providers.local.sessions import fake_session

with patch("botocore.session.get_session", fake_session):
    import_module("moto.ec2.models")
