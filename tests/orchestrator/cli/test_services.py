"""deploy, rollback, scale and task at the command line, on a real Temporal."""

from pathlib import Path

import pytest

from cloud_ops.inputs import wire_names
from cloud_ops.services.inputs import DeployServiceInput, ServiceInput
from orchestrator.cli.services import DEPLOY_KEYS
from tests.support.cli import cloudops

EXAMPLE = Path(__file__).parents[3] / "docs/examples/deploy.yaml"


@pytest.mark.parametrize(
    "setting", ["dockerImageAddress=", "amiName=", "image=repo:2", "imageId=ami-1", "containerToImageMap.web=repo:"]
)
def test_a_setting_that_would_deploy_the_old_image_again_is_refused(setting):
    ran = cloudops("run", "cloneServerGroup", "--set", setting)
    assert (ran.code, setting.partition("=")[0] in ran.err) == (2, True)


def test_the_other_commands_pass_over_every_key_that_only_a_deploy_has():
    own = DeployServiceInput.model_fields.keys() - ServiceInput.model_fields.keys()
    assert {wire_names(DeployServiceInput.model_fields[name])[0] for name in own} == DEPLOY_KEYS
