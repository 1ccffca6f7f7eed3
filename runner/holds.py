"""What `pause` and `continue` are asked and answer, and how a hold is worded."""

import shlex
from typing import Annotated

from pydantic import ConfigDict, Field

from runner.approvals.wording import moment
from runner.contract import MAX_JUSTIFICATION, Hold, Wire
from runner.identity import Identity

PAUSE_UPDATE = "pause"
CONTINUE_UPDATE = "continue"


class Pause(Wire):
    model_config = ConfigDict(extra="forbid")

    # An operation's, or a pipeline's.
    id: str
    actor: Annotated[str | None, Field(max_length=300)] = None
    reason: Annotated[str | None, Field(max_length=MAX_JUSTIFICATION)] = None
    # Set by `cloudops serve`, for a caller who has signed in.
    identity: Identity | None = None


class Continue(Pause):
    # Skips the remaining steps, but not the final watch.
    all: bool = False
    # The `number` of the hold that it is meant for. With it, a repeat can never pass a later step.
    hold: Annotated[int | None, Field(ge=1)] = None


class Steered(Wire):
    # What happened, for people: a sentence for each region.
    lines: list[str] = []
    # What is held now.
    holds: list[Hold] = []


def hold_lines(holds: list[Hold]) -> list[str]:
    """What is held and until when, and what to type."""
    lines = []
    for hold in holds:
        why = f"is paused by {hold.paused_by}" if hold.paused_by else "waits for a person"
        lines.append(
            f"{hold.server_group_name} in {hold.region} {why} {hold.title}. "
            f"Unless someone continues it by {moment(hold.until)}, it is undone."
        )
        lines += [
            f"To test it, call its targets directly. To list them: "
            f"aws elbv2 describe-target-health --region {hold.region} --target-group-arn {arn}"
            for arn in hold.idle_target_groups
        ]
    for command, id in {hold.command: hold.operation_id for hold in holds}.items():
        lines += [f"To go on: {command}", f"To undo it: cloudops cancel {shlex.quote(id)}"]
    return lines
