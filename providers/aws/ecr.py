"""Asks ECR what a tag stands for now, and whether a task could run it."""

import json
from contextlib import closing, suppress
from typing import Any

from botocore.awsrequest import AWSRequest
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies

from providers.aws.client.clients import Aws
from providers.aws.client.errors import AWS_ERRORS, Kind, ignoring
from providers.aws.ecs.definitions import definition_of
from providers.aws.ecs.documents import architecture_of
from providers.aws.steps import Read
from providers.images import Address, parse_address
from providers.outcomes import Notice, OperationFailed, invalid

# With a multi-architecture image, ECS reports the digest of the index.
MANIFEST_TYPES = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
]


# As images spell them, by ECS's names.
ARCHITECTURES = {"X86_64": "amd64", "ARM64": "arm64"}
# The prefix of a cache rule that covers the whole registry.
EVERY_REPOSITORY = "ROOT"
DOWNLOAD_SECONDS = 3
# The last is for a registry in a region that the account's settings do not list.
UNKNOWN = (*AWS_ERRORS, OperationFailed)


class ReadImageDigests(Read[dict[str, str]]):
    """By address. A denial, an outage or another registry leaves an image out: unknown, which is not missing."""

    images: list[str]

    def run(self, aws: Aws) -> dict[str, str]:
        return {image: digest for image in self.images if (digest := self._digest(aws, image))}

    def _digest(self, aws: Aws, image: str) -> str | None:
        address = parse_address(image)
        if address.digest or not address.ecr:
            return address.digest
        with suppress(*UNKNOWN):
            if found := _EcrImage(aws, self.at.account, address).look_up():
                return str(found["imageId"]["imageDigest"])
        return None


class RequireEcrImages(Read[dict[str, str]]):
    """Like `ReadImageDigests`, but it refuses an image that is surely missing, or that the task could not run."""

    images: list[str]
    # What the task runs on; or else the revision that says so.
    architecture: str | None = None
    revision: str | None = None

    def summary(self) -> str:
        return f"Check the images for {self.at} in ECR"

    def run(self, aws: Aws) -> dict[str, str]:
        needed = architecture_of(definition_of(aws, self.revision)) if self.revision else self.architecture
        digests: dict[str, str] = {}
        problems: list[Notice] = []
        for name in self.images:
            with suppress(*UNKNOWN):
                image = _EcrImage(aws, self.at.account, parse_address(name))
                if found := image.look_up():
                    digests[name] = found["imageId"]["imageDigest"]
                    built = image.architectures(found["imageManifest"]) if needed in ARCHITECTURES else []
                    if built and ARCHITECTURES[needed or ""] not in built:
                        message = f"{name} is built for {' and '.join(built)}, and the task runs on {needed}."
                        problems.append(invalid("image", message))
                elif image.missing and not image.is_cached():
                    message = f"{name} is not in ECR. Push it first, or wait until it has been replicated there."
                    problems.append(Notice(code="NOT_FOUND", message=message, field="image"))
        if problems:
            raise OperationFailed.of(problems)
        return digests


class _EcrImage:
    def __init__(self, aws: Aws, account: str, address: Address) -> None:
        assert address.ecr
        self._registry, region = address.ecr
        self._ecr: Any = (aws if region == aws.region else aws.elsewhere(account, region)).client("ecr")
        self._address = address
        self._repository = {"registryId": self._registry, "repositoryName": address.repository}
        # Whether ECR has said so, and has not only failed to give it.
        self.missing = False

    def look_up(self) -> dict[str, Any]:
        address = self._address
        wanted = {"imageDigest": address.digest} if address.digest else {"imageTag": address.tag}
        with ignoring(Kind.MISSING):
            reply = self._ecr.batch_get_image(**self._repository, imageIds=[wanted], acceptedMediaTypes=MANIFEST_TYPES)
            self.missing = any(each.get("failureCode") == "ImageNotFound" for each in reply.get("failures", []))
            return next(iter(reply["images"]), {})
        self.missing = True
        return {}

    def is_cached(self) -> bool:
        """A pull-through cache gets an image, and even its repository, only at the first pull."""
        pages = self._ecr.get_paginator("describe_pull_through_cache_rules").paginate(registryId=self._registry)
        prefixes = [rule["ecrRepositoryPrefix"].rstrip("/") for page in pages for rule in page["pullThroughCacheRules"]]
        return any(each == EVERY_REPOSITORY or self._address.repository.startswith(f"{each}/") for each in prefixes)

    def architectures(self, manifest: str) -> list[str]:
        """Empty if they are not known. Anyone who can push may have written the manifest."""
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            parsed = json.loads(manifest)
            if "manifests" in parsed:
                found = {each["platform"]["architecture"] for each in parsed["manifests"]}
            else:
                found = {json.loads(self._download(parsed["config"]["digest"]))["architecture"]}
            # An attestation is listed as an image of no architecture.
            return sorted(each[:20] for each in found - {"unknown", ""})
        return []

    def _download(self, digest: str) -> bytes:
        url = self._ecr.get_download_url_for_layer(**self._repository, layerDigest=digest)["downloadUrl"]
        with closing(URLLib3Session(timeout=DOWNLOAD_SECONDS, proxies=get_environ_proxies(url))) as session:
            return bytes(session.send(AWSRequest("GET", url).prepare()).content)
