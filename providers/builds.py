"""An image, with what is known of the build that it holds."""

from typing import Any

from providers.server_groups import Image


class BuiltImage(Image):
    # Under Spinnaker's names: jenkins, package_name, version and commit.
    build: dict[str, Any] = {}
