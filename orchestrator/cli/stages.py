"""A pipeline's stages, for people."""

from collections.abc import Sequence

from orchestrator.client.views import RunStatus
from orchestrator.pipelines.contract import StageStatus, StageView

LIVE_STAGES = 20
MARKS = {
    StageStatus.NOT_STARTED: " ",
    StageStatus.RUNNING: ">",
    StageStatus.SUCCEEDED: "+",
    StageStatus.SKIPPED: "-",
    StageStatus.CANCELED: "-",
}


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
