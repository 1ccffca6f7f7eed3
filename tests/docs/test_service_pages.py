"""Runs the commands of the pages about services as they are written, on services made with boto3 alone."""

import json
import re
import shlex

import jsonschema
import pytest

from orchestrator.files.documents import parse_document
from orchestrator.local.settings import LOCAL_SETTINGS
from runner.settings import load_settings
from tests.support.cli import cloudops, eventually
from tests.support.manual import ROOT, blocks, sections
from tests.support.runs import start, until_doing
from tests.support.services import PLAIN_EC2, PLAIN_ECS, Ec2Service
from tests.support.shop import succeeded

PROD = LOCAL_SETTINGS.model_copy(update={"accounts": {"prod": LOCAL_SETTINGS.accounts["local"]}})


@pytest.fixture
def follow(idle_stack, tmp_path, monkeypatch):
    """Saves a section's files and runs its commands. It returns what each printed."""
    monkeypatch.chdir(tmp_path)

    def run(section, codes=(0,), skipping=0):
        for text in blocks(section, "yaml"):
            (tmp_path / text.split()[1]).write_text(text)
        printed = []
        for line in "".join(blocks(section, "sh")).splitlines()[skipping:]:
            # The test's own Temporal and worker stand in for those that `dev --aws` starts.
            program, *words = shlex.split(line.removeprefix("cloudops dev --aws -- "), comments=True)
            ran = cloudops(*words, env=idle_stack.environment)
            assert (program, ran.code in codes) == ("cloudops", True), (line, ran)
            printed.append(ran.out)
        assert printed
        return printed

    return run


def serves(stack, service, *versions):
    eventually(lambda: service.serving(stack) == [*versions])


def test_the_first_real_deploy(idle_stack, follow):
    section = sections("README.md")["Your first real deploy"]
    idle_stack.aws("ec2").register_image(Name="user-api-1.1")
    serves(idle_stack, PLAIN_EC2.make(idle_stack), "1.0", "1.0")
    follow(f"```sh\n{blocks(section, 'sh')[0]}```")

    with idle_stack._worker(load_settings().model_copy(update={"timing": LOCAL_SETTINGS.timing})):
        _, plan, deployed, rolled_back = follow(section, skipping=1)

    assert re.search(r"image: shop-1.0 \(ami-\w+\) -> user-api-1.1 \(ami-\w+\)", plan)
    assert "Then: Wait for 2 healthy replacements" in plan
    assert deployed.splitlines()[-1] == "To go back: cloudops rollback user-api --account prod --region us-east-1"
    assert (len(deployed.splitlines()), "now user-api: shop-1.0 (ami-" in rolled_back) == (5, True)
    assert PLAIN_EC2.serving(idle_stack) == ["1.0"] * 2


def test_bring_an_existing_service(idle_stack, follow):
    page = sections("docs/existing-service.md")
    idle_stack.aws("ec2").register_image(Name="user-api-1.1")
    serves(idle_stack, PLAIN_EC2.make(idle_stack), "1.0", "1.0")
    serves(idle_stack, PLAIN_ECS.make(idle_stack, image="registry.example.com/order-api:1.0"), "1.0", "1.0")

    with idle_stack._worker(PROD):
        follow(page["Deploy it"])
        assert (PLAIN_EC2.serving(idle_stack), PLAIN_ECS.serving(idle_stack)) == (["user-api-1.1"] * 2, ["1.1"] * 2)
        follow(page["Change more than the image"])
        assert PLAIN_ECS.serving(idle_stack) == ["1.2"] * 2
        [deployed] = follow(page["From ecspresso or the GitHub action"])

    assert ("order-api:1.3: exited with 0" in deployed, PLAIN_ECS.serving(idle_stack)) == (True, ["1.3"] * 2)
    assert [name for name, text in page.items() if blocks(text, "sh")][3:] == []


def test_in_an_incident(idle_stack, follow):
    page, shop = sections("docs/incident.md"), Ec2Service("shop-main", "shop-main-v000")
    serves(idle_stack, shop.make(idle_stack), "1.0", "1.0")

    with idle_stack._worker(PROD):
        for version in ("1.1", "1.2"):
            succeeded(idle_stack.run("deployService", shop.deploy(version, account="prod"), actor="ana"))
        clusters, versions, _ = follow(page.pop("What changed?"))
        assert re.search(r"serving +shop-1.2 .* ana", versions)
        assert re.search(
            r"shop-main-v002 +enabled .* 100% +shop-1.2 \(ami-\w+\) +\d{4}-\d\d-\d\d \d\d:\d\d +ana", clusters
        )

        follow(page.pop("The last release is bad"))
        assert shop.serving(idle_stack) == ["1.1"] * 2

        start(idle_stack, "deployService", shop.deploy("unhealthy", account="prod"), id="release-42")
        until_doing(idle_stack, "release-42", "healthy")
        assert follow(page.pop("A deploy is still running"), codes=(0, 1))[1].startswith("CANCELLED")

        follow(page.pop("It needs more capacity"))
        assert shop.serving(idle_stack) == ["1.1"] * 4

        idle_stack.aws("ec2").register_image(Name="shop-1.3")
        follow(page.pop("Stop other changes"))
        assert shop.serving(idle_stack) == ["1.3"] * 4

        _, left_behind, history = follow(page.pop("Afterwards"))
    assert (left_behind, "rollbackService" in history, page) == ("Nothing to list.\n", True, {})


def test_an_editor_accepts_the_manuals_file_and_finds_a_misspelt_key():
    schema = json.loads(cloudops("operations", "deployService", "--schema").out)
    [text] = blocks((ROOT / "docs/services.md").read_text(), "yaml")
    file = parse_document(text.encode(), "service.yaml", is_json=False)

    jsonschema.validate(file, schema)
    jsonschema.validate(file | {"regions": ["us-east-1"], "shift": {"percentages": [5], "pause": 60}}, schema)
    for mistake in ({"regoins": []}, {"watch": {"alarm": "x"}}, {"before": [{}]}, {"image": ""}, {"strategy": "blue"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(file | mistake, schema)
