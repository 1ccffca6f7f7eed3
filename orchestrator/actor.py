"""Who is asking. It is a note for the record, not proof of identity."""

import getpass
import os

# (the variable that names the person, the one that names the job), by CI system.
CI_VARIABLES = {
    "github": ("GITHUB_ACTOR", "GITHUB_RUN_ID"),
    "gitlab": ("GITLAB_USER_LOGIN", "CI_JOB_ID"),
    "jenkins": ("BUILD_USER_ID", "BUILD_TAG"),
}


def current_actor() -> str:
    for system, (person, job) in CI_VARIABLES.items():
        if job in os.environ:
            return f"{os.environ.get(person, 'ci')} ({system} {os.environ[job]})"
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # Containers often run as a user id that has no name.
        return "unknown"
