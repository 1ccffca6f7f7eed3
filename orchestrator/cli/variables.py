"""What a session tells the command that it runs."""

import os

# `cloudops dev` tells its child where the console is. Under --standalone there is none, and this is empty.
# It is not CLOUDOPS_URL, so the child still talks to Temporal.
CONSOLE_VARIABLE = "CLOUDOPS_DEV_CONSOLE"


def is_standalone() -> bool:
    return os.environ.get(CONSOLE_VARIABLE) == ""
