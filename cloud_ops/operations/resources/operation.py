"""What the operations on things other than server groups have in common."""

from collections.abc import Iterator

from cloud_ops.core.context import Context
from cloud_ops.core.inputs import Name, Names, OperationInput
from providers.outcomes import Notice, invalid
from providers.steps import Location


class RegionalInput(OperationInput):
    region: Name | None = None
    regions: Names = []
    """Used when there is no `region`."""

    def all_regions(self) -> list[str]:
        return [self.region] if self.region else list(dict.fromkeys(self.regions))

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if not self.all_regions():
            yield invalid("region", "Give region or regions.")


def locks_on(kind: str, name: str, regions: list[str]) -> list[tuple[str, str]]:
    """A resource is locked like a cluster. No group's name has a colon, so the two cannot clash."""
    return [(region, f"{kind}:{name.lower()}") for region in regions]


def warn_missing(context: Context, what: str, at: Location) -> None:
    context.warn("NOTHING_CHANGED", f"There is no {what} in {at}, so nothing changed.")
