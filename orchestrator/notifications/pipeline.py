"""A pipeline's `notifications`, as Spinnaker writes them."""

from typing import Any, Literal

from temporalio import workflow

from orchestrator.notifications.delivery import announce
from orchestrator.notifications.message import DEFAULT_CHANNEL, EndedRun, run_page

Event = Literal["starting", "complete", "failed"]
VERBS: dict[Event, str] = {"starting": "started", "complete": "succeeded", "failed": "failed"}
DELIVERED_TYPE = "slack"
MAX_CHANNEL = 200


async def notify_pipeline(
    notifications: list[dict[str, Any]], event: Event, *, pipeline_id: str, application: str, name: str, detail: str
) -> None:
    """Sends a pipeline's notifications from workflow code.

    It waits for no hook, and raises nothing but the caller's own cancellation.
    """
    title = " ".join(part for part in ("Pipeline", name, application and f"of {application}") if part)
    about = None if event == "starting" else EndedRun(id=pipeline_id, run_id=workflow.info().run_id)
    for remark, channels in audiences(notifications, f"pipeline.{event}").items():
        lines = [f"{title} {VERBS[event]} ({pipeline_id}).", detail, remark]
        await announce(lines, channels, run_page(pipeline_id), about)


def audiences(notifications: Any, when: str) -> dict[str, list[str]]:
    """The channels to tell, by the text that their entry adds. With no Slack entry, the default hook hears all."""
    entries = [entry for entry in _listed(notifications) if _deliverable(entry)]
    found: dict[str, list[str]] = {} if entries else {"": [DEFAULT_CHANNEL]}
    for entry in entries:
        if not entry.get("when") or when in _listed(entry["when"]):
            found.setdefault(_remark(entry, when), []).append(_channel(entry))
    return found


def slack_channels(notifications: Any) -> list[str]:
    return [_channel(entry) for entry in _listed(notifications) if _deliverable(entry)]


def undeliverable(notifications: Any) -> list[str]:
    """The types, such as email, that nothing is sent for."""
    return list(dict.fromkeys(_type(entry) for entry in _listed(notifications) if not _deliverable(entry)))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _type(entry: Any) -> str:
    return str(entry["type"]) if isinstance(entry, dict) and entry.get("type") else "untyped"


def _deliverable(entry: Any) -> bool:
    return _type(entry).lower() == DELIVERED_TYPE


def _channel(entry: dict[str, Any]) -> str:
    return str(entry.get("address") or DEFAULT_CHANNEL)[:MAX_CHANNEL]


def _remark(entry: dict[str, Any], when: str) -> str:
    value: Any = entry
    for key in ("message", when, "text"):
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
