"""The arguments that the pipeline commands share, and the request that they add up to."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from orchestrator.errors import Refused
from orchestrator.files.documents import read_document
from orchestrator.pipelines.contract import EVERYWHERE, MAX_PIPELINE_BYTES, PipelineRequest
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


@dataclass(frozen=True)
class PipelineOptions:
    params: ParamOption = None
    trigger: TriggerOption = None
    images: ImageOption = None
    skip: SkipOption = None
    outputs: OutputsOption = None

    def request(self, file: str) -> PipelineRequest:
        return build_pipeline(file, self.params, self.trigger, self.images, self.skip, self.outputs)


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
