"""The approval that a policy requires: what is asked, and which answers count."""

import hashlib
import json
import re
import textwrap
from collections.abc import Callable, Iterator

from temporalio import workflow
from temporalio.exceptions import NexusOperationError

from providers.outcomes import OperationFailed
from runner.approvals import asking
from runner.approvals.contract import (
    MAX_INSTRUCTIONS,
    Approval,
    ApprovalRequest,
    ApprovalScope,
    ApprovalStatus,
    requester_name,
)
from runner.approvals.wording import COMMAND, approve_command
from runner.contract import ApprovalSubject, OperationRequest
from runner.identity import identity_of, matches, person
from runner.policy.approval_subjects import covers, shipment_of
from runner.policy.contract import NOT_APPROVED
from runner.policy.preview import Preview
from runner.policy.rules import AccountRules
from runner.stage_context import commands_named, images_named, summarize

MAX_LINE = 400


class RequiredApproval:
    def __init__(self, request: OperationRequest, rules: AccountRules, preview: Preview) -> None:
        self._request, self._rules, self._preview = request, rules, preview
        self._requester = requester_name(identity_of(request.identity, request.actor).name)
        origin = self._origin = request.origin
        self._run = origin.id if origin else workflow.info().workflow_id
        self._skipped = origin.skipped if origin else []
        self._own = ApprovalSubject(images=sorted(preview.images), commands=commands_named(request.stage_context))
        if origin:
            self._own = shipment_of(origin.stage, request.stage_context, request.force)
            # A pipeline knows its images as they are spelt, and not at all for a clone that names none.
            new = [image for image in self._own.images if image not in origin.already_running]
            self._own.images = new if self._own.images else sorted(preview.images)

    async def obtain(self, say: Callable[[str], None]) -> Approval:
        """Returns a judgment that counts, or else asks and returns the outcome, whatever it is."""
        if problem := await asking.approvals_problem():
            raise OperationFailed.of([problem])
        for key in self._origin.judgments if self._origin else []:
            if (judgment := await asking.find_approval(key)) and self.is_met_by(judgment):
                return judgment
        request = self._as_request()
        say(f"Waiting for one of {', '.join(request.approvers)} to run `{approve_command(request.key)}`")
        try:
            return await asking.await_decision(request)
        except NexusOperationError as error:
            raise OperationFailed(NOT_APPROVED, asking.why_undecided(request.key, error)) from None

    def is_met_by(self, approval: Approval) -> bool:
        """Whether it is a yes to this run, in this account, for this change, from someone who may give it."""
        who, scope = identity_of(approval.identity, approval.decided_by), approval.scope
        return (
            approval.status is ApprovalStatus.APPROVED
            and matches(who, self._rules.approvers)
            and person(who.name) != person(self._requester)
            and (who.verified or not self._rules.verified_only)
            and scope is not None
            and scope.run == self._run
            and not set(scope.accounts).isdisjoint(self._rules.names)
            and covers(scope, self._own)
            and set(self._skipped) <= set(scope.skipped)
        )

    def _as_request(self) -> ApprovalRequest:
        """The key depends on the run, so no other request can use the answer. A pipeline's operations share one."""
        origin, rules, account = self._origin, self._rules, self._rules.names[0]
        shown = origin.shipment if origin else ApprovalSubject()
        scope = ApprovalScope(
            run=self._run,
            accounts=[account],
            images=sorted({*self._own.images, *shown.images}),
            commands=list(dict.fromkeys([*self._own.commands, *shown.commands])),
            stages=sorted({*self._own.stages, *shown.stages}),
            subjects=sorted({*self._own.subjects, *shown.subjects}),
            skipped=self._skipped,
            required=True,
            verified_only=rules.verified_only,
        )
        run_id = origin.run_id if origin else workflow.info().run_id
        digest = hashlib.sha256(json.dumps([run_id, rules.account_id, scope.model_dump()]).encode()).hexdigest()
        what = summarize(self._request.operation_type, self._request.stage_context)
        return ApprovalRequest(
            key=re.sub(r"[^A-Za-z0-9._]+", "-", f"{self._run[:120]}-{digest[:16]}").lstrip("-"),
            requester=self._requester,
            subject=f"The pipeline {origin.id[:200]} in {account}" if origin else what,
            instructions=fitted(list(self._instructions(scope, what))),
            approvers=rules.approvers,
            withdraw_on_cancel=True,
            scope=scope,
        )

    def _instructions(self, scope: ApprovalScope, what: str) -> Iterator[str]:
        request, preview = self._request, self._preview
        yield from scope_lines(scope)
        if named := [each for each in images_named(request.stage_context) if each not in scope.images]:
            yield f"Image as requested: {', '.join(named)}"
        if request.reason:
            yield f"Reason: {request.reason}"
        if flags := [flag for flag in ("force", "preempt", "atomic") if getattr(request, flag)]:
            yield f"With: {', '.join(flags)}"
        if self._origin:
            yield "A yes covers these stages:"
            yield from (f"- {line}" for line in self._origin.shipment.lines)
        if preview.planned:
            yield from (f"{each['name']} in {each['region']}: {each['detail']}" for each in preview.differences)
            for each in preview.outcome.output.get("approach", []):
                yield f"How it ships in {each['region']}: {each['ships']}"
                yield from [f"Watched in {each['region']}: {each['watched']}"] if each["watched"] else []
            yield f"The plan of {what}:"
            yield from (f"{number}. {write}" for number, write in enumerate(preview.writes, start=1))
        else:
            yield f"There is no plan of {what}."
        yield from (f"{each.code}: {each.message}" for each in preview.outcome.errors + preview.outcome.warnings)


def scope_lines(scope: ApprovalScope) -> Iterator[str]:
    yield from (f"Image: {image}" for image in scope.images)
    for command in scope.commands:
        yield from textwrap.wrap(command, MAX_LINE, initial_indent=COMMAND, subsequent_indent=f"{COMMAND}  ")
    if scope.skipped:
        yield f"Skipped stages: {', '.join(scope.skipped)}"


def fitted(lines: list[str], room: int = MAX_INSTRUCTIONS) -> str:
    """As many of the lines as fit. Users' text cannot start a line of its own, and so pass for part of the plan."""
    text = ""
    for shown, line in enumerate(lines):
        if len(text) + 2 * MAX_LINE > room:
            return f"{text}…and {len(lines) - shown} more lines."
        text += "".join(char if char.isprintable() else " " for char in line[:MAX_LINE]) + "\n"
    return text.rstrip()
