"""The arguments that `run`, `plan` and their kin share, and the request that they add up to."""

import os
import re
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from orchestrator.client.runs import check_size
from orchestrator.errors import Refused
from orchestrator.files.documents import parse_document, read_document, scalar
from providers.outcomes import INVALID_INPUT
from runner.contract import MAX_JUSTIFICATION, OperationRequest


def _justification(text: str | None) -> str | None:
    """`--break-glass "$UNSET"` is a mistake, and must not be taken as leaving the flag out."""
    if text is not None and not 0 < len(text := text.strip()) <= MAX_JUSTIFICATION:
        raise typer.BadParameter(f"Give a reason, of at most {MAX_JUSTIFICATION} characters")
    return text


IdArgument = Annotated[str, typer.Argument(help="The run's id, as `cloudops list` shows it.")]
TypeArgument = Annotated[str | None, typer.Argument(metavar="[TYPE]", help="Defaults to the file's `type`.")]
FileOption = Annotated[
    str | None, typer.Option("--file", "-f", help="Read the request from a JSON or YAML file. - is stdin.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a field, as in watch.duration=15m.")
]
IdOption = Annotated[
    str | None, typer.Option("--id", help="A name for the run. Repeating the command with it runs nothing twice.")
]
DetachOption = Annotated[bool, typer.Option("--detach", help="Print the id and do not wait.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Override safety checks, such as that on lost capacity.")]
PreemptOption = Annotated[
    bool, typer.Option("--preempt", help="Stop the run that is in the way, without undoing it, and go next.")
]
ReasonOption = Annotated[str | None, typer.Option("--reason", help="Why, for the record.")]
BreakGlassOption = Annotated[
    str | None,
    typer.Option(
        "--break-glass",
        metavar="REASON",
        callback=_justification,
        help="Pass a freeze or a required approval. It is recorded and announced.",
    ),
]
YesOption = Annotated[
    bool, typer.Option("--yes", "-y", help="On a terminal, do not show a harmful plan and ask first.")
]
RetryFailedOption = Annotated[bool, typer.Option("--retry-failed", help="Start anew if this id's last run failed.")]
CancelOnSignalOption = Annotated[
    bool, typer.Option("--cancel-on-signal", help="On SIGINT or SIGTERM, cancel the run and wait for its undo.")
]

SHIP_IMAGES = (
    *("createServerGroup", "basicAmazonDeployDescription", "cloneServerGroup", "copyLastAsgDescription"),
    "updateLaunchTemplate",
)
IMAGE_KEYS = ("amiName", "dockerImageAddress")


def build_request(type: str | None, file: str | None, settings: list[str] | None, **flags: Any) -> OperationRequest:
    document = {} if file is None else read_document(file)
    if not isinstance(document, dict):
        raise Refused(
            INVALID_INPUT, f"{file} must hold one object of fields. `cloudops operations TYPE` shows an example."
        )
    if "stages" in document or "job" in document:
        raise Refused(INVALID_INPUT, f"{file} is a pipeline or a task. Use `cloudops pipeline run`.")
    # The workflow's own argument, as other clients send it, is welcome too.
    wire = document if "stageContext" in document else {"stageContext": document}
    if not isinstance(bag := wire["stageContext"], dict):
        raise Refused(INVALID_INPUT, f"stageContext in {file} must be an object.")
    for setting in settings or []:
        assign(bag, setting)
    if not (named := type or wire.get("operationType") or bag.get("type")):
        raise Refused(INVALID_INPUT, "Name the operation, as in `cloudops run createServerGroup -f FILE`.")
    if named in SHIP_IMAGES:
        for setting in settings or []:
            _check_image_setting(*setting.split("=", 1))
    try:
        request = OperationRequest.model_validate(
            wire | {"operationType": named} | {k: v for k, v in flags.items() if v}
        )
    except ValidationError as error:
        problems = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise Refused(INVALID_INPUT, f"Correct the request: {problems}.") from None
    check_size(request)
    return request


def _check_image_setting(key: str, text: str) -> None:
    """These operations read a missing image as "the same again", so a slip would deploy the old one and succeed."""
    if re.fullmatch(r"(docker|container)?[_-]?(image|ami)[_-]?(id|name|tag|uri|url|address)?|tag", key, re.IGNORECASE):
        if key not in IMAGE_KEYS:
            advice = "Use amiName on EC2 and dockerImageAddress on ECS, or `cloudops deploy SERVICE --image IMAGE`."
            raise Refused(INVALID_INPUT, f"--set {key}: {key} is not a field. {advice}")
    elif not key.startswith(("containerToImageMap.", "imageDescription.")) and key != "taskDefinition":
        return
    if scalar(text.strip(" \"'")) in (None, "") or text.endswith((":", "@")):
        raise Refused(INVALID_INPUT, f"--set {key}: the image is empty or lacks its tag. Is a variable unset?")


def assign(bag: dict[str, Any], setting: str) -> None:
    key, equals, text = setting.partition("=")
    *parents, last = parts = key.split(".")
    if not equals or not all(parts):
        raise Refused(INVALID_INPUT, f"--set takes KEY=VALUE, as in capacity.desired=3, not {key!r}.")
    for parent in parents:
        if bag.get(parent) is None:
            bag[parent] = {}
        if not isinstance(bag := bag[parent], dict):
            raise Refused(INVALID_INPUT, f"--set {key}: {parent} is not an object. Set the whole of it.")
    structured = text.startswith(("[", "{", '"', "'"))
    bag[last] = parse_document(os.fsencode(text), f"--set {key}", is_json=False) if structured else scalar(text)
