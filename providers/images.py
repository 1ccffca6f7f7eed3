"""Container images' addresses, however they are spelt."""

import re
from typing import NamedTuple

DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")
ECR_HOST = re.compile(
    r"(\d{12})\.(?:dkr\.ecr(?:-fips)?|dkr-ecr(?:-fips)?)\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)"
)


class Address(NamedTuple):
    """With what Docker assumes filled in, so that two spellings of one image are equal."""

    registry: str
    repository: str
    tag: str
    digest: str

    @property
    def ecr(self) -> tuple[str, str] | None:
        """The account id and the region, if the registry is a private one of ECR's."""
        found = ECR_HOST.fullmatch(self.registry)
        return (found[1], found[2]) if found else None

    def shares_repository_with(self, other: "Address") -> bool:
        """ECR replicates a repository to other regions and accounts under the same name."""
        return self.repository == other.repository and (self.registry == other.registry or bool(self.ecr and other.ecr))


def parse_address(image: str) -> Address:
    path, digest = repository_of(image), image.partition("@")[2]
    tag = image.partition("@")[0].removeprefix(path).removeprefix(":")
    host, slash, rest = path.partition("/")
    has_host = slash and ("." in host or ":" in host or host == "localhost")
    registry, repository = (host.lower().removesuffix(":443"), rest) if has_host else (DOCKER_HUB[0], path)
    if registry in DOCKER_HUB:
        registry, repository = DOCKER_HUB[0], repository.removeprefix("library/")
    return Address(registry, repository, tag or ("" if digest else "latest"), digest)


def repository_of(image: str) -> str:
    """As it is spelt, without the tag or the digest. A colon before the last slash belongs to the registry's port."""
    registry, slash, name = image.partition("@")[0].rpartition("/")
    return registry + slash + name.partition(":")[0]


def readable(image: str) -> str:
    """Without its digest, if a tag names it too."""
    return image.partition("@")[0] if parse_address(image).tag else image


def pinned(image: str, digest: str | None) -> str:
    """The tag stays, for people to read. What is pulled is the digest."""
    return f"{image}@{digest}" if digest and "@" not in image else image


def in_registry_of(other: str, image: str) -> str:
    """The image's tag or digest, in the repository that `other` is pulled from."""
    return repository_of(other) + image.removeprefix(repository_of(image))


def same_repository(image: str, other: str) -> bool:
    return parse_address(image).shares_repository_with(parse_address(other))
