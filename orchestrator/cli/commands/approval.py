import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, TypeVar

import typer

from orchestrator.actor import current_actor
from orchestrator.cli.checking import from_flags
from orchestrator.cli.output import JsonFlag, print_json, show, table
from orchestrator.client.client import Client
from runner.approvals.contract import MAX_NAME, Approval, ApprovalSummary, Attachment, Decision, Input
from runner.approvals.wording import moment, outcome_phrase
from runner.identity import person

FLAGS = {"key": "KEY", "decided_by": "--as", "requester": "--as"}

T = TypeVar("T")
Key = Annotated[str, typer.Argument(help="The approval's key, as `cloudops approval list` shows it.")]
Who = Annotated[str | None, typer.Option("--as", metavar="NAME", help="Who you are; by default, the user or CI job.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the record.")]
Choice = Annotated[str | None, typer.Option("--input", help="One of the approval's inputs, if it offers any.")]
Namespace = Annotated[str | None, typer.Option(help="Where approvals live; by default, where the endpoint points.")]

command = typer.Typer(help="List and decide approvals, each by its KEY.", rich_markup_mode=None)


@command.command("list")
def list_approvals(
    ended_too: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    namespace: Namespace = None,
    as_json: JsonFlag = False,
) -> None:
    """List open approvals, oldest first."""
    approvals = _ask(lambda client: client.approvals(ended_too=ended_too, namespace=namespace))
    if as_json:
        print_json({"approvals": approvals})
    elif approvals:
        show(*table(["KEY", "STATUS", "REQUESTED BY", "EXPIRES", "SUBJECT"], map(_row, approvals)))
    else:
        show("Nothing to list.")


@command.command("show")
def show_approval(key: Key, namespace: Namespace = None, as_json: JsonFlag = False) -> None:
    """Show one approval, with its notes and its decision."""
    key = from_flags(Input, FLAGS, key=key).key
    approval = _ask(lambda client: client.approval(key, namespace=namespace))
    _answer(approval, as_json, *_description(approval))


def _deciding(approved: bool) -> Callable[..., None]:
    def decide(
        key: Key,
        who: Who = None,
        reason: Reason = None,
        choice: Choice = None,
        namespace: Namespace = None,
        as_json: JsonFlag = False,
    ) -> None:
        decision = from_flags(
            Decision, FLAGS, key=key, approved=approved, decided_by=_actor(who), reason=reason, input=choice
        )
        if person(decision.decided_by) != person(current_actor()):
            decision.submitted_by = current_actor()[:MAX_NAME]
        approval = _ask(lambda client: client.decide(decision, namespace=namespace))
        _answer(approval, as_json, f"The approval {approval.key} {outcome_phrase(approval)}.")

    return decide


command.command("approve", help="Approve a request, for everything that waits on it.")(_deciding(approved=True))
command.command("deny", help="Deny a request, for everything that waits on it.")(_deciding(approved=False))


@command.command()
def remind(key: Key, namespace: Namespace = None, as_json: JsonFlag = False) -> None:
    """Notify the approvers again."""
    key = from_flags(Input, FLAGS, key=key).key
    approval = _ask(lambda client: client.remind(key, namespace=namespace))
    _answer(approval, as_json, f"Recorded reminder {approval.reminders} for {key}.")


@command.command()
def attach(
    key: Key,
    note: Annotated[str | None, typer.Option(help="Something that the approver should know.")] = None,
    link: Annotated[str | None, typer.Option(help="An http or https URL.")] = None,
    subject: Annotated[str | None, typer.Option(help="Before the request: its subject, if that is not KEY.")] = None,
    who: Who = None,
    namespace: Namespace = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a note or a link, before or after the request."""
    given = from_flags(Attachment, FLAGS, key=key, requester=_actor(who), subject=subject or key, note=note, link=link)
    approval = _ask(lambda client: client.attach(given, any_subject=not subject, namespace=namespace))
    waiting = "" if approval.requesters else " Nobody has requested it yet."
    _answer(approval, as_json, f"Attached to {approval.key}.{waiting}")


def _actor(who: str | None) -> str:
    # `--as "$UNSET"` is a mistake, not a wish for the default.
    return current_actor() if who is None else who


def _ask(question: Callable[[Client], Awaitable[T]]) -> T:
    async def ask() -> T:
        return await question(await Client.connect())

    return asyncio.run(ask())


def _answer(approval: Approval, as_json: bool, *lines: str) -> None:
    if as_json:
        print_json(approval)
    else:
        show(*lines)


def _row(approval: ApprovalSummary) -> list[object]:
    expires = None if approval.ended else moment(approval.expires_at) or None
    return [approval.key, approval.status, ", ".join(approval.requesters) or None, expires, approval.subject]


def _description(approval: Approval) -> Iterator[str]:
    facts = [
        ("Key", approval.key),
        ("Subject", approval.subject),
        ("Status", f"{approval.status}: {outcome_phrase(approval)}" if approval.ended else approval.status),
        ("Requested by", ", ".join(approval.requesters)),
        ("Requested", moment(approval.requested_at)),
        ("Expires", not approval.ended and moment(approval.expires_at)),
        ("Approvers", ", ".join(approval.approvers)),
        ("Inputs", ", ".join(approval.inputs)),
        ("Reminders", approval.reminders),
        *(("Instructions", line) for line in (approval.instructions or "").splitlines()),
        *(("Note", f"{each.author}: {' '.join(filter(None, (each.note, each.link)))}") for each in approval.notes),
    ]
    return (f"{label:<14}{value}" for label, value in facts if value)
