"""Finds the image that a request names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.build_info import build_info
from providers.aws.steps import Read
from providers.builds import BuiltImage
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.server_groups import Image


def find_image(aws: Aws, name_or_id: str, trusted_owners: list[str]) -> Any:
    """Finds an image by its id or name.

    Anyone can publish or share an image under any name, so a name matches only trusted owners' images.
    """
    if re.fullmatch(r"ami-[0-9a-f]+", name_or_id):
        images: list[Any] = []
        with ignoring(Kind.MISSING, Kind.REFUSED):
            images = aws.ec2.describe_images(ImageIds=[name_or_id])["Images"]
        remedy = ""
    else:
        images = _named(aws, name_or_id, ["self"]) or _named(aws, name_or_id, ["amazon", *trusted_owners])
        remedy = " If another account owns it, give its id or add that account to image_owners."
    if not images:
        raise OperationFailed(INVALID_INPUT, f"There is no image {name_or_id!r} in {aws.region}.{remedy}", "amiName")
    if len(images) > 1:
        ids = ", ".join(sorted(image["ImageId"] for image in images))
        raise OperationFailed(INVALID_INPUT, f"Several images are named {name_or_id!r}. Give one of {ids}.", "amiName")
    if images[0]["State"] != "available":
        raise OperationFailed(INVALID_INPUT, f"Image {name_or_id!r} is {images[0]['State']}, not available.", "amiName")
    aws.note(f"name of {images[0]['ImageId']}", images[0].get("Name"))
    return images[0]


class LookUpImage(Read[BuiltImage | None]):
    image: str
    owners: list[str]

    def run(self, aws: Aws) -> BuiltImage | None:
        try:
            found = find_image(aws, self.image, self.owners)
        except OperationFailed:
            return None
        build = build_info({tag["Key"]: tag["Value"] for tag in found.get("Tags", [])})
        return BuiltImage(id=found["ImageId"], name=found.get("Name") or found["ImageId"], build=build)


class RequireImage(Read[Image]):
    """Like `LookUpImage`, but says why there is none."""

    image: str
    owners: list[str]

    def run(self, aws: Aws) -> Image:
        try:
            found = find_image(aws, self.image, self.owners)
        except OperationFailed as failure:
            raise OperationFailed(INVALID_INPUT, str(failure), "image") from None
        return Image(id=found["ImageId"], name=found.get("Name") or found["ImageId"])


class RequireCopyOfImage(Read[Image]):
    """Finds here an image that serves elsewhere: itself if it is shared, else a copy of it, else one of its name."""

    # By region, its id where it serves.
    ids: dict[str, str]
    name: str
    owners: list[str]

    def run(self, aws: Aws) -> Image:
        for candidate in self._candidates(aws):
            with suppress(OperationFailed):
                found = find_image(aws, candidate, self.owners)
                return Image(id=found["ImageId"], name=found.get("Name") or found["ImageId"])
        message = (
            f"{self.at} has no one available image that is {self.name}, or a copy of it. Share it, or copy it there."
        )
        raise OperationFailed("NOT_FOUND", message, "fromAccount")

    def _candidates(self, aws: Aws) -> Iterator[str]:
        yield from filter(None, [self.ids.get(aws.region)])
        pages = aws.ec2.get_paginator("describe_images").paginate(
            Owners=["self", *self.owners],
            IncludeDeprecated=True,
            Filters=[{"Name": "source-image-id", "Values": sorted(self.ids.values())}],
        )
        # An image that was baked from an instance of it has it as its source too, and other contents.
        copies = [each for page in pages for each in page["Images"] if not each.get("SourceInstanceId")]
        yield from (each["ImageId"] for each in sorted(copies, key=lambda each: each["CreationDate"]))
        yield self.name


def _named(aws: Aws, name: str, owners: list[str]) -> list[Any]:
    pages = aws.ec2.get_paginator("describe_images").paginate(
        Owners=owners, IncludeDeprecated=True, Filters=[{"Name": "name", "Values": [name]}]
    )
    # The filter reads * and ? as wildcards.
    return [image for page in pages for image in page["Images"] if image.get("Name") == name]
