"""What every provider can say about the versions that a service runs, and those that it ran."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from providers.images import parse_address

ID_LENGTH = 8
MAX_LINK = 300
# Stands for the author of a change that was not made through us.
ANOTHER_TOOL = "another tool"


class VersionImage(BaseModel):
    """An AMI, or one container's image."""

    model_config = ConfigDict(frozen=True)

    # An AMI's id, or an address.
    id: str
    # An AMI's name, or the same address without a digest that pins its tag.
    name: str
    container: str | None = None
    # What the tag stood for. It is known from a running task, or from ECR.
    digest: str | None = None
    # Whether it is a proxy, a log router or an agent.
    sidecar: bool = False

    def same_as(self, other: Self) -> bool:
        if self.digest and other.digest:
            return self.digest == other.digest
        return parse_address(self.id) == parse_address(other.id)

    def is_copy_of(self, other: Self) -> bool:
        """Whether another region's image is this one. A copied AMI has a new id, and a replica a new registry."""
        if self.digest and other.digest:
            return self.digest == other.digest
        one, another = parse_address(self.name), parse_address(other.name)
        return one.shares_repository_with(another) and (one.tag, one.digest) == (another.tag, another.digest)

    def is_called(self, name: str) -> bool:
        digest = name.rpartition("@")[2] if "sha256:" in name else None
        return digest == self.digest if digest else self.id == name or self.is_copy_of(type(self)(id=name, name=name))

    def __str__(self) -> str:
        return self.id if self.id.startswith(self.name) else f"{self.name} ({self.id})"


class Version(BaseModel):
    """All that decides what a service runs: its images, and every other setting of its instances or tasks."""

    model_config = ConfigDict(frozen=True)

    # The one that is most likely the service's own comes first.
    images: tuple[VersionImage, ...]
    # A fingerprint of all but the images. It is empty where they are not known.
    settings: str = ""
    # Where the settings can be read: a task definition, a launch template's version or a launch configuration.
    reference: str = ""

    @property
    def id(self) -> str:
        content = " ".join([self.settings, *(each.digest or each.id for each in self._in_order())])
        return hashlib.sha256(content.encode()).hexdigest()[:ID_LENGTH]

    def image_of(self, container: str | None) -> VersionImage:
        """That container's image, or else the service's own."""
        return next((each for each in self.images if each.container == container), self.images[0])

    def with_images(self, images: Sequence[VersionImage]) -> Self:
        """The version that deploying these makes. The other containers' tags are then pulled anew too."""
        new = {each.container: each for each in images}
        kept = (each.model_copy(update={"digest": parse_address(each.id).digest or None}) for each in self.images)
        return self.model_copy(update={"images": tuple(new.get(each.container, each) for each in kept)})

    def has_images_of(self, other: Self) -> bool:
        return len(self.images) == len(other.images) and all(one.same_as(each) for one, each in self.beside(other))

    def same_as(self, other: Self | None) -> bool:
        """Equal content is the same version. A digest or a fingerprint that one of them lacks is not compared."""
        if other is None or (self.settings and other.settings and self.settings != other.settings):
            return False
        return self.has_images_of(other)

    def completed_by(self, other: Self) -> Self:
        """The same version, with what only `other` knows. An image that was pinned to its digest keeps its tag."""
        twins = dict(self.beside(other))
        images = tuple(
            each.model_copy(update={"digest": each.digest or twins.get(each, each).digest}) for each in self.images
        )
        known = {"settings": self.settings or other.settings, "reference": other.reference or self.reference}
        return self.model_copy(update={"images": images, **known})

    def beside(self, other: Self) -> Iterator[tuple[VersionImage, VersionImage]]:
        """Pairs the images by container. Spinnaker names a lone container after its group, so names may differ."""
        return zip(self._in_order(), other._in_order(), strict=False)

    def _in_order(self) -> list[VersionImage]:
        return sorted(self.images, key=lambda each: each.container or "")


class SettingsChange(BaseModel):
    """How a new version's settings differ from those that a service has. The values may be secrets."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    # A whole task definition, or the name of one.
    definition: dict[str, Any] | str | None = Field(None, repr=False)
    set_env: dict[str, str] = Field({}, repr=False)
    unset_env: list[str] = []
    # Those whose variables change. By default, the service's own.
    containers: list[str] = []


def _web_address(text: str) -> str:
    if not (
        re.fullmatch(r"https?://[^/@?#]+([/?#].*)?", text)
        and re.fullmatch(r"[^\s<>\"`|\\]+", text)
        and text.isprintable()
    ):
        raise ValueError("should be an http or https address, with no space, quote or password in it")
    return text


# What a request may give for the parts of a `Source`.
Build = Annotated[int, Field(ge=0, lt=2**53), BeforeValidator(lambda value: None if isinstance(value, bool) else value)]
Commit = Annotated[str, Field(pattern=r"^[0-9A-Za-z][0-9A-Za-z._+-]{0,63}$")]
Link = Annotated[str, Field(max_length=MAX_LINK), AfterValidator(_web_address)]


class Source(BaseModel):
    """Where a version came from, as its deploy said."""

    model_config = ConfigDict(frozen=True)

    build: int | None = None
    commit: str | None = None
    link: str | None = None

    def __str__(self) -> str:
        build, commit = f"build {self.build}" * (self.build is not None), self.commit and f"commit {self.commit[:12]}"
        return ", ".join(filter(None, (build, commit, self.link)))


class GroupVersions(BaseModel):
    """What one group runs."""

    # What its next instance would get.
    launches: Version
    # What its instances have, the commonest first.
    running: list[Version] = []
    # The one that serves, or is being rolled out.
    current: Version
    # Whether every instance has that one, and so will the next.
    uniform: bool
    # When `current` began, as far as the platform says.
    since: datetime | None = None
    # Whether its settings leave the image to a parameter, which may since have moved on from `launches`.
    follows_parameter: bool = False


class Evidence(StrEnum):
    HEALTHY = "healthy"
    # The platform gave it up, and kept the version before.
    FAILED = "failed"
    NONE = "none"


class Sighting(BaseModel):
    """A version that the cloud shows to have been put into service."""

    version: Version
    at: datetime
    evidence: Evidence = Evidence.NONE
    group: str = ""
