"""A promotion ships what has served in one account, by digest, with the other's own settings."""

import json

import pytest

from cloud_ops.core.earlier_run import EarlierRun
from tests.support.definitions import serving_definition, variables_in
from tests.support.foreign_groups import image_id
from tests.support.meanwhile import named
from tests.support.releases import WEB, WORKER, add_account
from tests.support.services import EAST, OTHER, PLAIN_EC2
from tests.support.shop import codes, succeeded
from tests.support.subjects import stopping_at

DIGEST = "sha256:" + "4" * 64


@pytest.fixture
def staging(inline):
    return add_account(inline, "staging")


def stage(inline, service, version, before_step=lambda runtime, step: None, **fields):
    return inline.run("deployService", service.deploy(version, account="staging") | fields, before_step)


def promote(inline, service, flags=None, **fields):
    return inline.run("promoteService", service.stage(fromAccount="staging", **fields), **flags or {})


def test_it_ships_the_digest_from_the_destinations_registry_with_its_settings(inline, staging):
    repositories = [f"{account}.dkr.ecr.{EAST}.amazonaws.com/shop" for account in ("123456789013", "123456789012")]
    for stack, repository in zip((staging, inline), repositories, strict=True):
        ecr = stack.aws("ecr")
        ecr.create_repository(repositoryName="shop")
        # The destination's tag 42 is another image than the one that served.
        for tag, digest in (("1", "1"), ("42" if stack is staging else "tested", "4"), ("42" * (stack is inline), "5")):
            manifest = json.dumps({"mediaType": "application/vnd.oci.image.manifest.v1+json", "n": digest})
            tagged = {"imageTag": tag} if tag else {}
            ecr.put_image(repositoryName="shop", imageManifest=manifest, imageDigest=f"sha256:{digest * 64}", **tagged)
        WEB.make(stack, image=f"{repository}:1")
    inline.settle()
    source = {"build": 42, "commit": "abc123", "link": "https://ci.example.com/42"}
    succeeded(stage(inline, WEB, "", image=f"{repositories[0]}:42", setEnv={"DB": "staging"}, **source))

    plan = succeeded(promote(inline, WEB, {"plan": True}))
    succeeded(promote(inline, WEB, image=f"{repositories[0]}:42"))

    details = [each["detail"] for each in plan.output["differences"]]
    assert "build 42" in details[0] and details[1].startswith(f"image: {repositories[1]}:1")
    assert WEB.images(inline) == [f"{repositories[1]}:42@{DIGEST}"]
    assert variables_in(serving_definition(inline, WEB)) == {"PASSWORD": "hunter2"}
    [newest, _] = succeeded(inline.run("listVersions", WEB.stage())).output["versions"]
    assert {key: newest[key] for key in source} == source
    assert codes(succeeded(promote(inline, WEB)).warnings) == ["NOTHING_CHANGED"]


def test_only_what_has_served_in_every_region_is_promoted(inline, staging, made):
    WORKER.make(staging), WORKER.make(staging, OTHER), made(WORKER)

    succeeded(stage(inline, WORKER, "2", regions=[EAST]))
    assert codes(promote(inline, WORKER).errors) == ["NOT_SERVED"]

    stage(inline, WORKER, "2", stopping_at(named("AwaitEcsTasksReplaced")), regions=[OTHER])
    inline.settle()
    assert "stopped part way" in promote(inline, WORKER).errors[0].message

    succeeded(stage(inline, WORKER, "3")), succeeded(inline.run("rollbackService", WORKER.stage(account="staging")))
    assert codes(promote(inline, WORKER, image=WORKER.image("3"), fromRegions=[EAST]).errors) == ["NOT_SERVED"]
    assert WORKER.serving(inline) == ["1.0"]

    succeeded(promote(inline, WORKER, image=WORKER.image("2"), fromRegions=[EAST]))
    assert WORKER.serving(inline) == ["2"]


def test_an_image_whose_digest_is_unknown_is_not_promoted_by_its_tag(inline, staging, made):
    WORKER.make(staging, image="example.com/shop:2"), made(WORKER, image="example.com/shop:1")

    assert (codes(promote(inline, WORKER).errors), WORKER.serving(inline)) == (["NOT_SERVED"], ["1"])


def test_a_retry_does_not_give_later_regions_what_the_source_has_got_since(inline, staging, made):
    WORKER.make(staging), made(WORKER, EAST, OTHER)
    succeeded(stage(inline, WORKER, "2"))
    stop = stopping_at(lambda step: step.at.region == OTHER and type(step).__name__.startswith("Register"), False)
    first = promote(inline, WORKER, {"before_step": stop})
    succeeded(stage(inline, WORKER, "3"))

    retried = promote(inline, WORKER, {"earlier": EarlierRun(output=first.output)})

    assert codes(retried.errors) == ["PLAN_CHANGED"]
    assert [WORKER.serving(inline, region) for region in (EAST, OTHER)] == [["2"], ["1.0"]]


@pytest.mark.parametrize("copied", [False, True])
def test_an_ami_is_found_by_its_copy_or_else_its_name(inline, staging, made, copied):
    PLAIN_EC2.make(staging, size=1), made(PLAIN_EC2, size=1)
    succeeded(stage(inline, PLAIN_EC2, "1.1"))
    if copied:
        served = image_id(staging, "shop-1.1", EAST)
        staging.aws("ec2").modify_image_attribute(
            ImageId=served, LaunchPermission={"Add": [{"UserId": "123456789012"}]}
        )
        inline.aws("ec2").copy_image(SourceImageId=served, SourceRegion=EAST, Name="shop-copy")
        staging.aws("ec2").modify_image_attribute(
            ImageId=served, LaunchPermission={"Remove": [{"UserId": "123456789012"}]}
        )

    succeeded(promote(inline, PLAIN_EC2))

    assert PLAIN_EC2.serving(inline) == ["copy" if copied else "1.1"]


def test_the_image_that_is_named_must_serve_in_every_service_of_its_repository(inline, staging, made):
    for service in (WEB, WORKER):
        service.make(staging), made(service)
    succeeded(stage(inline, WEB, "8")), succeeded(stage(inline, WORKER, "9"))
    before = [each.images(inline) for each in (WEB, WORKER)]
    request = {"account": "local", "fromAccount": "staging", "services": [WEB.name, WORKER.name]}

    refused = inline.run("promoteService", request | {"image": WEB.image("8")})

    assert codes(refused.errors) == ["NOT_SERVED"] and WORKER.name in refused.errors[0].message
    assert [each.images(inline) for each in (WEB, WORKER)] == before
