"""The Terraform module keeps to an ALB's rules and to the printed policy, and the CI recipe holds no secret."""

import re
from pathlib import Path

from ruamel.yaml import YAML

from orchestrator.client.http import TIMEOUT
from orchestrator.server.timeouts import IDLE_SECONDS
from tests.support.serve import served, with_tokens

DOCS = Path(__file__).parents[2] / "docs"
MODULE = "\n".join(path.read_text() for path in sorted((DOCS / "examples/terraform").glob("*.tf")))


def value(name, text=MODULE):
    (found,) = re.findall(rf"^\s*{name}\s*= (.*)$", text, re.MULTILINE)
    return found.strip('"')


def test_the_health_check_takes_codes_that_an_alb_allows_and_serve_gives(idle_stack):
    codes = [int(each) for each in re.split("[,-]", value("matcher"))]

    assert all(200 <= code <= 499 for code in codes)
    with served(idle_stack, with_tokens(ci=("read", "*"))) as http:
        assert http.get(value("path"), headers={"Host": "10.0.0.5:8080"}).status_code in codes


def test_the_load_balancer_waits_for_the_slowest_call_and_closes_idle_connections_before_serve_does():
    assert TIMEOUT.read < int(value("idle_timeout")) < IDLE_SECONDS


def test_the_worker_gets_the_printed_policy_as_it_is():
    resource = re.search(r'resource "aws_iam_role_policy" "operations" {(.*?)\n}', MODULE, re.DOTALL)[1]

    assert value("policy", resource) == 'file("${path.module}/iam-policy.json")'


def test_every_variable_of_the_module_is_declared_and_used():
    assert set(re.findall(r"\bvar\.(\w+)", MODULE)) == set(re.findall(r'variable "(\w+)"', MODULE))


def test_the_ci_recipe_goes_through_serve_and_holds_no_secret():
    recipes = re.findall(r"```yaml\n(.*?)```", (DOCS / "guides/ci.md").read_text(), re.DOTALL)

    assert len(recipes) == 2
    for recipe in recipes:
        workflow = YAML(typ="safe").load(recipe)
        assert (workflow["permissions"]["id-token"], workflow["env"]["CLOUDOPS_URL"][:8]) == ("write", "https://")
        assert not re.search("secrets|TEMPORAL_|_KEY|TOKEN", recipe)
