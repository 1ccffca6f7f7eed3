"""The arguments that the pipeline commands share, and how a pipeline is drawn."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from orchestrator.client.views import RunStatus
from orchestrator.errors import Refused
from orchestrator.files.documents import read_document
from orchestrator.pipelines.contract import EVERYWHERE, MAX_PIPELINE_BYTES, PipelineRequest, StageStatus, StageView
from providers.outcomes import INVALID_INPUT

FileArgument = Annotated[str, typer.Argument(metavar="FILE", help="A pipeline, task or stage, in JSON or YAML.")]
ParamOption = Annotated[list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="Set a parameter.")]
TriggerOption = Annotated[str | None, typer.Option("--trigger", metavar="FILE", help="What `trigger` holds.")]
ImageOption = Annotated[
    list[str] | None,
    typer.Option(
        "--image", metavar="[WHERE=]IMAGE", help="What a bake made. WHERE is a region, a stage or STAGE/REGION."
    ),
]
SkipOption = Annotated[list[str] | None, typer.Option("--skip", metavar="STAGE", help="Leave out this refId or name.")]
OutputsOption = Annotated[
    list[str] | None,
    typer.Option("--outputs", metavar="STAGE=FILE", help="Leave out this stage, and take its outputs from the file."),
]

LIVE_STAGES = 20
MARKS = {
    StageStatus.NOT_STARTED: " ",
    StageStatus.RUNNING: ">",
    StageStatus.SUCCEEDED: "+",
    StageStatus.SKIPPED: "-",
    StageStatus.CANCELED: "-",
}


def build_pipeline(
    file: str,
    params: list[str] | None,
    trigger: str | None,
    images: list[str] | None,
    skip: list[str] | None,
    outputs: list[str] | None = None,
) -> PipelineRequest:
    document = read_document(file, MAX_PIPELINE_BYTES)
    # An application's export is a list.
    if isinstance(document, list) and len(document) == 1:
        (document,) = document
    if not isinstance(document, dict):
        raise Refused(INVALID_INPUT, f"{file} must hold one pipeline, task or stage, as one object.")
    if isinstance(bag := document.get("stageContext"), dict):
        if flags := sorted(set(document) - {"stageContext", "operationType", "force", "actor", "reason"}):
            raise Refused(
                INVALID_INPUT, f"A stage cannot have {flags[0]}. Take it out of {file}, or use `cloudops run`."
            )
        document = bag | {"type": document.get("operationType"), "force": document.get("force")}
    fired = {} if trigger is None else read_document(trigger)
    if not isinstance(fired, dict):
        raise Refused(INVALID_INPUT, f"{trigger} must hold one object.")
    request = PipelineRequest(
        pipeline=document,
        parameters=_pairs("--param", params or []),
        trigger=fired,
        images=_pairs("--image", [each if "=" in each else f"{EVERYWHERE}={each}" for each in images or []]),
        skip=skip or [],
        outputs=read_outputs(outputs),
    )
    request.check_size()
    return request


def read_outputs(given: list[str] | None) -> dict[str, dict[str, Any]]:
    """Reads the file of each STAGE=FILE."""
    files = _pairs("--outputs", given or [])
    outputs = {stage: read_document(file) for stage, file in files.items()}
    for stage in [stage for stage in files if not isinstance(outputs[stage], dict)]:
        raise Refused(INVALID_INPUT, f"{files[stage]} must hold one object: the outputs of {stage}, by name.")
    return outputs


def _pairs(flag: str, given: list[str]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for each in given:
        key, equals, value = each.partition("=")
        if not (equals and key) or (flag != "--param" and not value):
            raise Refused(INVALID_INPUT, f"{flag} takes NAME=VALUE, and {key!r} has no value or no name.")
        if pairs.setdefault(key, value) != value:
            raise Refused(INVALID_INPUT, f"{flag} gives {key!r} two different values.")
    return pairs


def stage_lines(stages: Sequence[StageView]) -> list[str]:
    """One for each stage, saying what it comes after unless that is the line above."""
    # A stage with no name goes by its type, which several may share.
    names = {each.ref_id: f"{each.ref_id} ({each.type})" if each.name == each.type else each.name for each in stages}
    width = min(40, max(map(len, names.values()), default=0))
    lines = []
    for place, stage in enumerate(stages):
        parents = stage.requisite_stage_ref_ids
        in_line = parents == [each.ref_id for each in stages[max(0, place - 1) : place]]
        after = (
            "" if in_line else f"[after {', '.join(names[ref] for ref in parents)}]" if parents else "[at the start]"
        )
        label = names[stage.ref_id].ljust(width)
        words = [MARKS.get(stage.status, "!"), label, stage.status.ljust(15), after, stage.detail]
        lines.append(" ".join(word for word in words if word).rstrip())
    return lines


def graph_picture(status: RunStatus) -> list[str]:
    """The part of the graph where the work is."""
    stages = status.progress.stages if status.progress else []
    busy = next((place for place, stage in enumerate(stages) if stage.status is StageStatus.RUNNING), 0)
    first = max(0, min(busy - 3, len(stages) - LIVE_STAGES))
    return stage_lines(stages)[first : first + LIVE_STAGES]
