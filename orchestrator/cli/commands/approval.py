import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, TypeVar

import typer
from pydantic import ValidationError
from temporalio.client import Client as Temporal
from temporalio.client import WorkflowUpdateRPCTimeoutOrCancelledError

from orchestrator.actor import current_actor
from orchestrator.approvals import rules
from orchestrator.approvals.client import ApprovalClient
from orchestrator.cli.output import JsonFlag, print_json, show, table
from orchestrator.client.client import require_worker
from orchestrator.connection import connect, translate_rpc_errors
from orchestrator.errors import Refused, Unavailable
from providers.outcomes import INVALID_INPUT
from runner.approvals.contract import Approval, ApprovalSummary, Attachment, Decision, Input
from runner.approvals.endpoint import approvals_namespace
from runner.approvals.wording import moment, outcome_phrase

ANSWER_SECONDS = 45
FLAGS = {"key": "KEY", "decided_by": "--as", "requester": "--as"}

T = TypeVar("T")
Given = TypeVar("Given", bound=Input)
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
    approvals = _at_desk(namespace, lambda approvals: approvals.list(ended_too=ended_too))
    if as_json:
        print_json({"approvals": approvals})
    elif approvals:
        show(*table(["KEY", "STATUS", "REQUESTED BY", "EXPIRES", "SUBJECT"], map(_row, approvals)))
    else:
        show("Nothing to list.")


@command.command("show")
def show_approval(key: str, namespace: Namespace = None, as_json: JsonFlag = False) -> None:
    """Show one approval, with its notes and its decision."""
    key = _checked(Input, key=key).key
    approval = _at_desk(namespace, lambda approvals: approvals.get(key))
    _answer(approval, as_json, *_description(approval))


def _deciding(approved: bool) -> Callable[..., None]:
    def decide(
        key: str,
        who: Who = None,
        reason: Reason = None,
        choice: Choice = None,
        namespace: Namespace = None,
        as_json: JsonFlag = False,
    ) -> None:
        decision = _checked(Decision, key=key, approved=approved, decided_by=_actor(who), reason=reason, input=choice)

        async def send(approvals: ApprovalClient) -> Approval:
            # A decision sent while no worker answers could take effect after this command had reported failure.
            rules.check_decision(await approvals.get(decision.key), decision)
            return await approvals.decide(decision, str(uuid.uuid4()))

        approval = _at_desk(namespace, send)
        _answer(approval, as_json, f"The approval {approval.key} {outcome_phrase(approval)}.")

    return decide


command.command("approve", help="Approve a request, for everything that waits on it.")(_deciding(approved=True))
command.command("deny", help="Deny a request, for everything that waits on it.")(_deciding(approved=False))


@command.command()
def remind(key: str, namespace: Namespace = None, as_json: JsonFlag = False) -> None:
    """Notify the approvers again."""
    key = _checked(Input, key=key).key

    async def send(approvals: ApprovalClient) -> Approval:
        await require_worker(approvals.temporal)
        await approvals.remind(key, str(uuid.uuid4()))
        return await approvals.get(key)

    approval = _at_desk(namespace, send)
    _answer(approval, as_json, f"Recorded reminder {approval.reminders} for {key}.")


@command.command()
def attach(
    key: str,
    note: Annotated[str | None, typer.Option(help="Something that the approver should know.")] = None,
    link: Annotated[str | None, typer.Option(help="An http or https URL.")] = None,
    subject: Annotated[str | None, typer.Option(help="Before the request: its subject, if that is not KEY.")] = None,
    who: Who = None,
    namespace: Namespace = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a note or a link, before or after the request."""
    given = _checked(Attachment, key=key, requester=_actor(who), subject=subject or key, note=note, link=link)

    async def send(approvals: ApprovalClient) -> Approval:
        await require_worker(approvals.temporal)
        known = None if subject else await approvals.find(given.key)
        await approvals.attach(given.model_copy(update={"subject": known.subject}) if known else given)
        return await approvals.get(given.key)

    approval = _at_desk(namespace, send)
    waiting = "" if approval.requesters else " Nobody has requested it yet."
    _answer(approval, as_json, f"Attached to {approval.key}.{waiting}")


def _actor(who: str | None) -> str:
    # `--as "$UNSET"` is a mistake, not a wish for the default.
    return current_actor() if who is None else who


def _checked(model: type[Given], **fields: Any) -> Given:
    try:
        return model(**fields)
    except ValidationError as error:
        problems = (
            "".join(f"{FLAGS.get(str(name), f'--{name}')}: " for name in each["loc"]) + each["msg"]
            for each in error.errors()
        )
        raise Refused(INVALID_INPUT, f"{'; '.join(problems)}.") from None


def _at_desk(namespace: str | None, errand: Callable[[ApprovalClient], Awaitable[T]]) -> T:
    async def go() -> T:
        temporal = await connect()
        with translate_rpc_errors(temporal):
            config = temporal.config()
            config["namespace"] = namespace or await approvals_namespace(temporal)
            try:
                return await asyncio.wait_for(errand(ApprovalClient(Temporal(**config))), ANSWER_SECONDS)
            except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
                raise Unavailable(
                    "NO_WORKER",
                    f"No worker answered in the namespace {config['namespace']}. "
                    "Start one there, then check with `cloudops approval show`.",
                ) from None

    return asyncio.run(go())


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
