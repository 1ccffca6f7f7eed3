"""Searches, tags and shares images."""

import re
from typing import Any, ClassVar

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.images import find_image
from providers.aws.edits import KeyedEdit, ReadCache, Value, tag_list, tag_map
from providers.aws.steps import Read, Wait
from providers.steps import Pending


class MachineImage(BaseModel):
    id: str
    name: str
    owner: str
    created: str
    tags: dict[str, str]


def _parse(raw: Any) -> MachineImage:
    return MachineImage(
        id=raw["ImageId"],
        name=raw.get("Name", ""),
        owner=raw.get("OwnerId", ""),
        created=raw.get("CreationDate", ""),
        tags=tag_map(raw.get("Tags", [])),
    )


def image_by_id(aws: Aws, image_id: str) -> MachineImage | None:
    with ignoring(Kind.MISSING):
        return next(map(_parse, aws.ec2.describe_images(ImageIds=[image_id])["Images"]), None)
    return None


BY_APPVERSION, BY_VERSIONED_NAME = 3, 2


def closeness(image: MachineImage, package: str) -> int:
    """A bakery's appversion tag, such as shop-1.2-h7.abc/job/7, says which package it is; a name only hints."""
    versioned = re.compile(rf"{re.escape(package)}([-_. ]v?\d|$)")
    if versioned.match(image.tags.get("appversion", "")):
        return BY_APPVERSION
    if versioned.match(image.name):
        return BY_VERSIONED_NAME
    return int(image.name.startswith(package))


class ResolveImage(Read[MachineImage]):
    image: str
    trusted_owners: list[str]

    def run(self, aws: Aws) -> MachineImage:
        return _parse(find_image(aws, self.image, self.trusted_owners))


class FindNewestImage(Read[MachineImage | None]):
    """Chooses here, since the candidates may be too many for a workflow's history."""

    package: str
    tags: dict[str, str]
    owners: list[str]

    def run(self, aws: Aws) -> MachineImage | None:
        filters: list[Any] = [{"Name": "state", "Values": ["available"]}]
        filters += [{"Name": "name", "Values": [f"*{self.package}*"]}] if self.package else []
        filters += [{"Name": f"tag:{key}", "Values": [value]} for key, value in self.tags.items()]
        pages = aws.ec2.get_paginator("describe_images").paginate(Owners=self.owners, Filters=filters)
        images = (_parse(raw) for page in pages for raw in page["Images"])
        # Filters read * and ? as wildcards.
        matches = [image for image in images if self.package in image.name and self.tags.items() <= image.tags.items()]
        return max(matches, key=lambda image: (closeness(image, self.package), image.created, image.name), default=None)


class ImageAsSeen(BaseModel):
    account_id: str
    visible: bool


class LookForImage(Read[ImageAsSeen]):
    image_id: str

    def run(self, aws: Aws) -> ImageAsSeen:
        return ImageAsSeen(account_id=aws.account_id, visible=image_by_id(aws, self.image_id) is not None)


class AwaitImageVisible(Wait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    image_id: str

    def check(self, aws: Aws) -> Pending | None:
        return None if image_by_id(aws, self.image_id) else Pending(detail=f"{self.image_id} not listed there")


class Ec2Tags(KeyedEdit):
    """The tags of any EC2 resource."""

    def resource_id(self, aws: Aws) -> str:
        return self.name

    def put(self, aws: Aws, value: Value) -> None:
        aws.ec2.create_tags(Resources=[self.resource_id(aws)], Tags=tag_list(value))

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        aws.ec2.delete_tags(Resources=[self.resource_id(aws)], Tags=[{"Key": key} for key in keys])


class SetImageTags(Ec2Tags):
    kind = "imageTags"

    def current(self, read: ReadCache) -> Value | None:
        image = read(image_by_id, self.name)
        return image.tags if image else None


def launch_permissions(aws: Aws, image_id: str) -> Value:
    reply = aws.ec2.describe_image_attribute(ImageId=image_id, Attribute="launchPermission")
    return {each["UserId"]: "allowed" for each in reply.get("LaunchPermissions", []) if "UserId" in each}


class SetLaunchPermission(KeyedEdit):
    """By account id."""

    kind = "launchPermission"

    def current(self, read: ReadCache) -> Value:
        return read(launch_permissions, self.name)

    def put(self, aws: Aws, value: Value) -> None:
        aws.ec2.modify_image_attribute(ImageId=self.name, LaunchPermission={"Add": [{"UserId": id} for id in value]})

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        aws.ec2.modify_image_attribute(ImageId=self.name, LaunchPermission={"Remove": [{"UserId": id} for id in keys]})
