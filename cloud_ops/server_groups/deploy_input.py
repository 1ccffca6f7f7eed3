"""The fields of a deploy that every provider shares."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from cloud_ops import naming
from cloud_ops.inputs import Count, Fields, Name, Names, Seconds, either
from cloud_ops.server_groups.base import ServerGroupInput
from cloud_ops.server_groups.capacity import CapacityFields
from providers.outcomes import Notice, invalid

MAX_CLUSTER_NAME = 250


class Source(Fields):
    account: Name | None = Field(None, validation_alias=either("account", "credentials"))
    region: Name | None = None
    server_group_name: Name | None = Field(None, validation_alias=either("asgName", "serverGroupName"))
    use_source_capacity: bool = False


class Rollback(Fields):
    on_failure: bool = True
    """False leaves a failed new group as it is, for inspection."""
    destroy_latest: bool = True
    """False keeps a failed new group, disabled."""


class DeployInput(ServerGroupInput):
    application: Name | None = None
    """Required. The group is named application-stack-detail-vNNN."""
    stack: str | None = None
    free_form_details: str | None = Field(None, validation_alias=either("freeFormDetails", "detail"))
    availability_zones: dict[str, Names] = {}
    """Zones by region. Each region is deployed in turn."""
    region: Name | None = None
    """Enough in place of `availabilityZones` when subnets are given."""
    capacity: CapacityFields = CapacityFields()
    """Required unless the source's capacity is used."""
    strategy: Annotated[str, AfterValidator(str.lower)] = "none"
    """What becomes of the cluster's other groups once the new one is healthy."""
    source: Source = Source()
    """The group to copy capacity and scaling from. By default, the cluster's newest enabled one."""
    use_source_capacity: bool = False
    prefer_source_capacity: bool = False
    """With `useSourceCapacity` and no source, use `capacity` instead of failing."""
    copy_source_scaling_policies_and_actions: bool = True
    rollback: Rollback = Rollback()
    delay_before_disable_sec: Seconds = Field(0, validation_alias=either("delayBeforeDisableSec", "delayBeforeCleanup"))
    """How long old and new serve side by side."""
    scale_down: bool = False
    """Shrink the old groups to nothing once they are disabled."""
    delay_before_scale_down_sec: Seconds = 0
    max_remaining_asgs: Count = 0
    """With redblack, destroy the oldest groups beyond this many, but none that was active. 0 keeps all."""
    sequence: Annotated[Count, Field(lt=naming.SEQUENCES)] | None = None
    """Use this number in the name, not the next one."""
    ignore_sequence: bool = False
    """Name the group after its cluster, with no number."""

    @property
    def cluster(self) -> str:
        return naming.cluster_name(self.application or "", self.stack, self.free_form_details)

    @property
    def zones_by_region(self) -> dict[str, list[str]]:
        return self.availability_zones or ({self.region: []} if self.region else {})

    def wants_source_capacity(self, atomic: bool) -> bool:
        # The top-level flag is Orca's, which has applied it by the time that it sends an atomic operation.
        return self.source.use_source_capacity or (self.use_source_capacity and not atomic)

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        yield from self._naming_problems()
        if not self.zones_by_region:
            yield invalid("availabilityZones", "Give availabilityZones, or region.")
        elif self.region and self.region not in self.zones_by_region:
            yield invalid("region", f"region is {self.region}, which availabilityZones does not list.")
        if self.capacity.is_empty() and not self.wants_source_capacity(atomic):
            yield invalid("capacity", "Give capacity, or useSourceCapacity.")

    def _naming_problems(self) -> Iterator[Notice]:
        if not self.application:
            yield invalid("application", "application is required.")
        for field, value in (("application", self.application), ("stack", self.stack)):
            if value and not re.fullmatch(f"{naming.PART}+", value):
                yield invalid(field, f"{field} may hold only letters, digits, dots and underscores.")
        if self.free_form_details and not re.fullmatch(f"{naming.DETAIL}+", self.free_form_details):
            yield invalid("freeFormDetails", "freeFormDetails may hold only letters, digits and ._-~^")
        if len(self.cluster) > MAX_CLUSTER_NAME:
            yield invalid("application", f"The cluster's name is over {MAX_CLUSTER_NAME} characters.")
        if self.ignore_sequence and naming.cluster_of(self.cluster) != self.cluster:
            yield invalid("ignoreSequence", f"A group named {self.cluster} would belong to another cluster.")
