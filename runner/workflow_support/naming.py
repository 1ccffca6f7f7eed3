"""Names and summaries, as Temporal is given them."""

MAX_SUMMARY = 200


def wait_queue(task_queue: str) -> str:
    """Waits have a queue of their own, so that any number of them leaves the writes their slots."""
    return f"{task_queue}-waits"


def clipped(text: str) -> str:
    return text.encode(errors="replace")[:MAX_SUMMARY].decode(errors="ignore")
