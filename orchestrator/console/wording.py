"""Puts the API's names and messages in the words of a page, which has no flags to pass and no commands to type."""

import re

# The others are spelt out from their names.
OPERATIONS = {
    "deployService": "Deploy",
    "rollbackService": "Roll back",
    "scaleService": "Scale",
    "restartService": "Restart",
    "promoteService": "Promote",
    "runTask": "Run a task of",
    "listVersions": "List the versions of",
    "kayentaCanary": "Canary",
    "manualJudgment": "Approval",
}
# A sentence that tells someone at a terminal what to type next.
FOR_A_TERMINAL = re.compile(r"(?<![\w-])--[a-z]|`cloudops |\buse (force|enableServerGroup)\b|\bor force\b|CLOUDOPS_")


def operation_name(operation_type: str) -> str:
    return OPERATIONS.get(operation_type) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", operation_type).capitalize()


def title(summary: str) -> str:
    """A run's summary starts with its operation's type, and may end with its strategy's name on the wire."""
    first, space, rest = summary.partition(" ")
    if not re.fullmatch(r"[a-z]+[A-Z][A-Za-z]+|pipeline|canary|plan", first):
        return summary
    if first == "plan":
        return f"Plan: {title(rest)}"
    return operation_name(first) + space + (rest if first == "pipeline" else re.sub(r" \([a-z]+\)\Z", "", rest))


def for_a_page(message: str) -> str:
    """Drops the advice to use a flag or a command. The first sentence says what is wrong, so it always stays."""
    first, *others = re.split(r"(?<=\.) (?=[A-Z`])", message)
    return " ".join([first, *(each for each in others if not FOR_A_TERMINAL.search(each))])
