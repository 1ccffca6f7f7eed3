"""A service that OpenTofu owns, with the manual's own blocks, and that `cloudops` deploys."""

import base64
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from tests.support.cli import cloudops, eventually
from tests.support.foreign_groups import image_id, security_group, subnets
from tests.support.manual import blocks, sections
from tests.support.provider_ecs import Ecs
from tests.support.services import PLAIN_EC2, PLAIN_ECS, EcsService, Service
from tests.support.tofu import Tofu

CONFIGURATIONS = Path(__file__).with_name("terraform")
# The first test fetches the provider.
pytestmark = pytest.mark.timeout(900)


@dataclass
class Owned:
    stack: object
    service: Service
    tofu: Tofu

    def cloudops(self, command, *options, code=0):
        ran = cloudops(command, self.service, *options, "--json", env=self.stack.environment)
        assert ran.code == code, ran.out + ran.err
        return ran.json

    def deploy(self, version, *options, code=0):
        return self.cloudops("deploy", "--image", self.service.image(version), *options, code=code)

    def fail_a_deploy(self):
        self.deploy("unhealthy", "--set", "stageTimeoutMs=5000", code=1)

    def serving(self):
        """The version that both instances or tasks serve, and the setting that they were started with."""
        first, second = self.service.serving(self.stack)
        [setting] = self._settings()
        assert first == second
        return first, setting

    def launches(self):
        """The version that its next instance or task would get."""
        group = self.service.groups(self.stack)[self.service.name]
        if isinstance(self.service, EcsService):
            return self._container(group["taskDefinition"])["image"].rpartition(":")[2]
        [image] = self.stack.aws("ec2").describe_images(ImageIds=[self._launch_data(group)["ImageId"]])["Images"]
        return image["Name"].removeprefix("shop-")

    def _settings(self):
        if isinstance(self.service, EcsService):
            tasks = Ecs(self.stack).tasks(self.service.name)
            return {self._container(each["taskDefinitionArn"])["environment"][0]["value"] for each in tasks}
        instances = self.service.groups(self.stack)[self.service.name]["Instances"]
        in_service = [each for each in instances if each["LifecycleState"] == "InService"]
        return {base64.b64decode(self._launch_data(each)["UserData"]).decode() for each in in_service}

    def _launch_data(self, holder):
        id, number = (holder["LaunchTemplate"][key] for key in ("LaunchTemplateId", "Version"))
        found = self.stack.aws("ec2").describe_launch_template_versions(LaunchTemplateId=id, Versions=[number])
        return found["LaunchTemplateVersions"][0]["LaunchTemplateData"]

    def _container(self, revision):
        described = self.stack.aws("ecs").describe_task_definition(taskDefinition=revision)
        return described["taskDefinition"]["containerDefinitions"][0]


@pytest.fixture
def applied(local_stack, tmp_path):
    def apply(service, *, recipe=True, own_balancer=False):
        on_ec2 = service is PLAIN_EC2
        for name in ("common.tf", "ec2.tf" if on_ec2 else "ecs.tf"):
            shutil.copy(CONFIGURATIONS / name, tmp_path)
        if recipe:
            # OpenTofu merges a file of this name into the resources, as a reader would by hand.
            ec2, ecs = blocks(sections("docs/guides/terraform.md")["Ignore the image"], "hcl")
            (tmp_path / "override.tf").write_text(ec2 if on_ec2 else ecs)
        groups = local_stack.aws("elbv2").describe_target_groups(Names=["shop-main" if on_ec2 else "shop-ecs"])
        seeded = groups["TargetGroups"][0]
        if own_balancer:
            shutil.copy(CONFIGURATIONS / "balancer.tf", tmp_path)
            file = tmp_path / ("ec2.tf" if on_ec2 else "ecs.tf")
            attached = "one(aws_lb_listener.own.default_action).target_group_arn"
            file.write_text(file.read_text().replace("var.target_group", attached))
            service = replace(service, target_group="own")
        tofu = Tofu(
            tmp_path,
            local_stack.environment,
            subnets=sorted(subnets(local_stack)),
            security_group=security_group(local_stack)["GroupId"],
            target_group=seeded["TargetGroupArn"],
            vpc=seeded["VpcId"],
            target_type=seeded["TargetType"],
            image=image_id(local_stack, "shop-1.0") if on_ec2 else service.image("1.0"),
        )
        tofu.apply(setting="first")
        eventually(lambda: service.serving(local_stack) == ["1.0"] * 2)
        return Owned(local_stack, service, tofu)

    return apply


@pytest.mark.parametrize("service", [PLAIN_EC2, PLAIN_ECS], ids=str)
def test_with_the_recipe_neither_tool_undoes_the_other(applied, service):
    owned = applied(service)

    owned.deploy("1.1")
    owned.tofu.assert_no_change()

    owned.tofu.apply(setting="second")
    assert owned.serving() == ("1.1", "first")

    owned.fail_a_deploy()
    assert owned.serving() == ("1.1", "first")
    assert owned.cloudops("rollback", code=1)["errors"][0]["code"] == "ALREADY_ROLLED_BACK"
    assert owned.serving() == ("1.1", "first")
    owned.tofu.assert_no_change()

    # On ECS a deploy copies the revision that runs, and on EC2 the template version that the group names.
    owned.deploy("1.2")
    assert owned.serving() == ("1.2", "second" if service is PLAIN_EC2 else "first")

    owned.cloudops("rollback")
    assert owned.serving() == ("1.1", "first")
    owned.cloudops("rollback", "--further")
    assert owned.serving() == ("1.0", "first")

    # The rollbacks took the setting back too. On EC2, OpenTofu now puts it in the template again, on the same image.
    owned.tofu.apply()
    assert (owned.serving(), owned.launches()) == (("1.0", "first"), "1.0")


@pytest.mark.parametrize("service", [PLAIN_EC2, PLAIN_ECS], ids=str)
def test_without_the_recipe_the_old_image_comes_back_and_can_be_replaced_again(applied, service):
    owned = applied(service, recipe=False)
    assert "MANAGED_ELSEWHERE" in [each["code"] for each in owned.deploy("1.1")["warnings"]]

    owned.tofu.apply()

    assert owned.launches() == "1.0"
    if service is PLAIN_EC2:
        assert owned.serving() == ("1.1", "first")
        owned.deploy("1.1")
    else:
        eventually(lambda: service.serving(owned.stack) == ["1.0"] * 2)
        assert owned.cloudops("rollback", code=1)["errors"][0]["code"] == "ALREADY_ROLLED_BACK"
        assert owned.deploy("1.1", code=1)["errors"][0]["code"] == "KNOWN_BAD"
        owned.deploy("1.1", "--allow-known-bad")
    assert (owned.serving(), owned.launches()) == (("1.1", "first"), "1.1")


@pytest.mark.parametrize("service", [PLAIN_EC2, PLAIN_ECS], ids=str)
def test_a_shift_needs_no_change_to_the_configuration_and_leaves_none(applied, service):
    owned = applied(service, own_balancer=True)
    cloud, elbv2 = owned.stack._servers.cloud, owned.stack.aws("elbv2")
    start, target_groups = cloud.requests(), elbv2.describe_target_groups()["TargetGroups"]

    owned.deploy("1.1", "--shift", "5,25", "--set", "shift.pause=2s")

    assert (owned.serving(), (cloud.requests() - start).failed) == (("1.1", "first"), 0)
    owned.tofu.assert_no_change()

    [error] = owned.deploy("flaky", "--shift", "5,25", code=1)["errors"]

    assert error["code"] == "WATCH_FAILED" and "at 5% of the traffic" in error["message"]
    assert (owned.serving(), (cloud.requests() - start).dropped) == (("1.1", "first"), 0)
    assert elbv2.describe_target_groups()["TargetGroups"] == target_groups
    assert list(owned.service.groups(owned.stack)) == [service.name]
    owned.tofu.assert_no_change()
