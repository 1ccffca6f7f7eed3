"""An image in ECR is checked and pinned before anything is written."""

import hashlib
import json
from types import SimpleNamespace

import pytest
from botocore.httpsession import URLLib3Session
from moto.ecr.responses import ECRResponse

from tests.support.definitions import serving_definition, written
from tests.support.delivery import once
from tests.support.meanwhile import named
from tests.support.services import NUMBERED_ECS, PLAIN_ECS
from tests.support.shop import codes, succeeded

REGISTRY = "123456789012.dkr.ecr.us-east-1.amazonaws.com"
APP = f"{REGISTRY}/app"
CONFIG_URL = "http://127.0.0.1:9/config"


def push(inline, tag, build, architectures=()):
    manifest = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json"}
    digest = "sha256:" + hashlib.sha256(build.encode()).hexdigest()
    if architectures:
        listed = [{"digest": digest, "size": 1, "platform": {"architecture": each}} for each in architectures]
        manifest |= {"mediaType": "application/vnd.oci.image.index.v1+json", "manifests": listed}
    else:
        manifest |= {"config": {"digest": digest}, "layers": [{"digest": digest, "size": 1}]}
    inline.aws("ecr").put_image(
        repositoryName="app", imageTag=tag, imageManifest=json.dumps(manifest), imageDigest=digest
    )
    return digest


def in_ecr(inline, service=PLAIN_ECS):
    """Returns the digest that it runs, as app:latest."""
    inline.aws("ecr").create_repository(repositoryName="app")
    push(inline, "1", "first")
    digest = push(inline, "latest", "first")
    service.make(inline, image=f"{APP}:latest")
    inline.settle()
    return digest


def deploy(inline, *before_step, service=PLAIN_ECS, **fields):
    return inline.run("deployService", service.stage(**fields), *before_step)


def image_of(inline, service=PLAIN_ECS):
    return serving_definition(inline, service)["containerDefinitions"][-1]["image"]


@pytest.mark.parametrize("service", [PLAIN_ECS, NUMBERED_ECS], ids=str)
def test_an_image_is_pinned_and_keeps_its_tag(inline, service):
    in_ecr(inline, service)
    digest = push(inline, "2", "second", ["arm64", "amd64", "unknown"])

    result = succeeded(deploy(inline, service=service, image=f"{APP}:2"))

    assert (image_of(inline, service), result.output["regions"][0]["imageName"]) == (f"{APP}:2@{digest}", f"{APP}:2")
    assert codes(succeeded(deploy(inline, service=service, image=f"{APP}:2")).warnings) == ["NOTHING_CHANGED"]


def test_what_the_migration_ran_is_what_ships(inline):
    in_ecr(inline)
    digest = push(inline, "2", "second")
    moves = once(named("RunEcsTask"), lambda: push(inline, "2", "third"))

    succeeded(deploy(inline, moves, image=f"{APP}:2", before=[{"command": ["./migrate"]}]))

    assert image_of(inline) == f"{APP}:2@{digest}"


def test_a_variable_does_not_ship_a_tag_that_has_moved(inline):
    digest = in_ecr(inline)
    push(inline, "latest", "second")

    succeeded(deploy(inline, setEnv={"A": "b"}))

    assert image_of(inline) == f"{APP}:latest@{digest}"


@pytest.mark.parametrize("image", [f"{APP}:9", f"{APP}@sha256:{'9' * 64}", f"{REGISTRY}/typo:1"])
def test_a_missing_image_changes_nothing(inline, image):
    in_ecr(inline)

    result = deploy(inline, image=image, container="web")

    assert (codes(result.errors), result.changes, image_of(inline)) == (["NOT_FOUND"], [], f"{APP}:latest")


@pytest.mark.parametrize(
    "image",
    [f"{REGISTRY}/hub/app:1", f"{APP.replace('1234', '9999')}:1", f"{REGISTRY.replace('us-east', 'ap-south')}/far:1"],
)
def test_a_cache_or_a_denial_is_unknown_and_not_missing(inline, image):
    in_ecr(inline)
    inline.aws("ecr").create_pull_through_cache_rule(ecrRepositoryPrefix="hub", upstreamRegistryUrl="quay.io")

    result = succeeded(deploy(inline, image=image, container="web"))

    assert (codes(result.warnings), image_of(inline)) == (["IMAGE_NOT_CHECKED"], image)


@pytest.mark.parametrize("index", [["arm64", "unknown"], []], ids=["index", "one-image"])
def test_an_image_must_fit_the_architecture_of_its_task(inline, monkeypatch, index):
    in_ecr(inline)
    digest = push(inline, "2", "second", index)
    send, config = URLLib3Session.send, SimpleNamespace(content=b'{"architecture": "arm64"}')
    link = json.dumps({"downloadUrl": CONFIG_URL})
    monkeypatch.setattr(ECRResponse, "get_download_url_for_layer", lambda self: link, raising=False)
    monkeypatch.setattr(URLLib3Session, "send", lambda it, call: config if call.url == CONFIG_URL else send(it, call))

    refused = deploy(inline, image=f"{APP}:2")

    assert (refused.errors[0].message, refused.changes) == (
        f"{APP}:2 is built for arm64, and the task runs on X86_64.",
        [],
    )
    on_arm = written(PLAIN_ECS) | {"runtimePlatform": {"cpuArchitecture": "ARM64"}}
    succeeded(deploy(inline, taskDefinition=on_arm, image=f"{APP}:2", container="web"))
    assert image_of(inline) == f"{APP}:2@{digest}"
