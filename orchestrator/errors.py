"""What goes wrong before there is a result. Each message is one line: the cause, then the remedy."""

NO_NAMESPACE = "NO_NAMESPACE"
NO_WORKER = "No worker is polling the task queue cloud-operations. Start one with `cloudops worker`."


class CloudOpsError(Exception):
    exit_code = 1

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Refused(CloudOpsError):
    """The call itself is at fault, and nothing was started."""

    exit_code = 2


class Unavailable(CloudOpsError):
    """Temporal or a worker cannot be reached. Try again with the same id."""

    exit_code = 5


def unknown_id(id: str | None) -> Refused:
    return Refused("UNKNOWN_ID", f"There is nothing with the id {id!r}. `cloudops list` shows the ids.")
