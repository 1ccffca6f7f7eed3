"""Reads what a bakery's tags say of the build that is in an image."""

import re
from typing import Any

# As Netflix's Frigga reads it: shop-1.2-h7.abc123/job/7.
APPVERSION = re.compile(r"([\w.~^-]+)-([0-9.a-zA-Z~]+)-(\w+)(?:\.(\w+))?(?:/([\w.~^-]+)/[0-9]+)?", re.ASCII)


def build_info(tags: dict[str, str]) -> dict[str, Any]:
    """Returns the keys that Spinnaker adds to an image's details, or none if it has no `appversion`."""
    if not (found := APPVERSION.fullmatch(tags.get("appversion", ""))):
        return {}
    package, version, first, second, job = found.groups()
    build, commit = (first, second) if first.startswith("h") else (second, first)
    jenkins = {"host": tags.get("build_host"), "name": job, "number": build and build[1:]}
    return {"package_name": package, "version": version, "commit": commit, "jenkins": jenkins}
