"""Where a deploy came from: its build, its commit and a link, which CI knows without being told."""

import os
from collections.abc import Mapping
from typing import Any


def source_fields(bag: Mapping[str, Any], build: str | None, commit: str | None, link: str | None) -> dict[str, str]:
    """The options win over the file, and that over the environment.

    CI's number is not taken for the build: each workflow counts by itself, so one would make another's stale.
    """
    given = {"build": build, "commit": commit, "link": link}
    found = {key: value for key, value in _from_ci(os.environ).items() if value and key not in bag}
    return found | {key: value for key, value in given.items() if value is not None}


def _from_ci(environment: Mapping[str, str]) -> dict[str, str | None]:
    if environment.get("GITHUB_ACTIONS") == "true":
        server, repository, run = (environment.get(f"GITHUB_{key}") for key in ("SERVER_URL", "REPOSITORY", "RUN_ID"))
        link = f"{server}/{repository}/actions/runs/{run}" if server and repository and run else None
        return {"commit": environment.get("GITHUB_SHA"), "link": link}
    if environment.get("GITLAB_CI") == "true":
        return {"commit": environment.get("CI_COMMIT_SHA"), "link": environment.get("CI_PIPELINE_URL")}
    return {}
