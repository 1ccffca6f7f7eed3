"""The record of a service's versions: what it lists, and what happens when it cannot be kept."""

import hashlib
from datetime import UTC, datetime, timedelta

import pytest

from cloud_ops.release.history import Event, History, Kind
from providers.aws.version_store import packed_record, parameter_name
from providers.versions import Source, Version, VersionImage
from tests.support.meanwhile import named
from tests.support.shop import codes, succeeded, writes
from tests.support.subjects import Subject, stopping_at


@pytest.fixture(params=["plain-ec2", "proxied-ecs"])
def subject(request, inline):
    return Subject(inline, request.param)


def test_each_version_is_listed_with_what_became_of_it(subject):
    subject.ship("1.1", "1.2").rollback()
    subject.trip("1.3")
    subject.deploy("1.4", stopping_at(named("Healthy", "TasksReplaced")))

    listed = dict(subject.statuses())

    assert listed == {"1.4": "unfinished", "1.3": "failed", "1.2": "rolledBack", "1.1": listed["1.1"], "1.0": "served"}
    succeeded(subject.rollback())
    assert [name for name, status in subject.statuses() if status == "serving"] == ["1.1"]


def test_another_tools_change_is_credited_to_it(subject):
    subject.ship("1.1").another_tool_puts("2.1")
    assert [each["by"] for each in subject.versions()] == ["another tool", "cloudops", "another tool"]
    assert subject.statuses()[0] == ("2.1", "serving")


def test_a_template_version_that_no_instance_has_does_not_serve(inline):
    subject = Subject(inline, "plain-ec2").ship("1.1")
    template = {"LaunchTemplateName": subject.name}
    data = {"ImageId": subject.site.amis["2.1"]}
    subject.site.ec2.create_launch_template_version(**template, SourceVersion="1", LaunchTemplateData=data)
    subject.site.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=subject.name, LaunchTemplate=template | {"Version": "$Latest"}
    )
    assert subject.statuses()[0] == ("1.1", "serving")


@pytest.mark.parametrize("action", ["ssm:GetParameters", "ssm:PutParameter"])
def test_nothing_is_deployed_without_the_record(subject, action):
    subject.stack.faults.refuse(action)
    subject.stack.cloud.calls.clear()
    assert (codes(subject.deploy("1.1").errors), writes(subject.stack.cloud.calls)) == (["ACCESS_DENIED"], [])


@pytest.mark.parametrize("action", ["ssm:GetParameters", "ssm:PutParameter"])
@pytest.mark.parametrize("outage", [False, True])
def test_a_rollback_runs_without_the_record_and_is_not_repeated(subject, action, outage):
    subject.ship("1.1", "1.2")
    faults = subject.stack.faults
    faults.outage(3600, action) if outage else faults.refuse(action)

    assert "NOT_RECORDED" in codes(succeeded(subject.rollback()).warnings)

    faults.clear()
    assert (codes(subject.rollback().errors), subject.serving()) == (["ALREADY_ROLLED_BACK"], ["1.1"])


def test_a_record_that_someone_overwrote_stops_a_deploy_and_is_left_as_it_is(subject):
    ssm = subject.ship("1.1").stack.aws("ssm")
    [parameter] = ssm.get_parameters_by_path(Path="/cloudops", Recursive=True)["Parameters"]
    ssm.put_parameter(Name=parameter["Name"], Value="mine", Type="String", Overwrite=True)

    assert codes(subject.deploy("1.2").errors) == ["RECORD_DAMAGED"]
    succeeded(subject.rollback())
    assert (subject.serving(), ssm.get_parameter(Name=parameter["Name"])["Parameter"]["Value"]) == (["1.0"], "mine")


@pytest.mark.parametrize(("containers", "changing", "kept"), [(1, 1, 20), (10, 1, 20), (4, 4, 10), (10, 10, 4)])
def test_the_record_of_a_long_life_fits_in_a_parameter(containers, changing, kept):
    def noise(*seed):
        return hashlib.sha256(str(seed).encode()).hexdigest()

    def image(container, build):
        address = f"123456789012.dkr.ecr.ap-southeast-2.amazonaws.com/team/{noise(container)[:12]}:{noise(build)[:40]}"
        digest = f"sha256:{noise(container, build)}"
        return VersionImage(id=f"{address}@{digest}", name=address, container=f"c{container}", digest=digest)

    history, at = History(), datetime(2026, 1, 1, tzinfo=UTC)
    for build in range(1, 40):
        images = tuple(image(each, build if each < changing else 0) for each in range(containers))
        reference = f"arn:aws:ecs:ap-southeast-2:123456789012:task-definition/family:{build}"
        version = Version(images=images, settings=noise("settings", build)[:16], reference=reference)
        at += timedelta(seconds=int(noise(build)[:8], 16) / 10_000)
        origin = {"at": at, "asked_at": at - timedelta(seconds=build * 7.77), "run": noise("run", build)[:36]}
        link = f"https://ci.example.com/{''.join(noise('link', build, part) for part in range(4))}"
        origin["source"] = Source(build=build, commit=noise("commit", build)[:40], link=link)
        event = Event(
            kind=Kind.DEPLOY, version=version, before=history.in_service, by=f"ci (github {build}7)", **origin
        )
        history = history.begun(event).finished(version, at, healthy=True).trimmed()

    assert len(history.entries) >= kept and history.entries[-1].source.link == link
    assert len(packed_record(history.model_dump_json(exclude_none=True))) < 7800


def test_two_services_never_share_a_parameter():
    assert len({parameter_name("ec2", name) for name in ("a b", "a_b", "a:b", "a/b", "a.b")}) == 5
