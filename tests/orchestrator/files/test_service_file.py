"""What a service file and its environments come to."""

from pathlib import Path

import jsonschema
import pytest

from cloud_ops.core.registry import installed_operations
from orchestrator import Refused, ServiceFile, catalogue
from tests.support.cli import cloudops
from tests.support.definitions import serving_definition, variables_in
from tests.support.delivery import Sides
from tests.support.releases import NIGHTLY, WEB, WORKER, add_account, running
from tests.support.shop import succeeded

SHOP = Path(__file__).parents[3] / "docs/examples/shop/shop.yaml"
SINGLE = {
    "service": "api",
    "region": "us-east-1",
    "shift": {"percentages": [5]},
    "watch": {"duration": "15m", "alarms": ["${var.env}-5xx"]},
    "environments": {
        "staging": {"account": "one", "ecsCluster": "staging", "variables": {"env": "s"}, "shift": None},
        "prod": {"account": "one", "regions": ["us-east-2"], "variables": {"env": "p"}, "service": "api-prod"},
    },
}


def test_the_example_ships_to_staging_and_to_three_regions_of_production_and_goes_back(inline):
    places = {"staging": ["us-east-1"], "prod": ["us-west-2", "us-east-1", "eu-west-1"]}
    stacks = {name: add_account(inline, name, regions) for name, regions in places.items()}
    everywhere = [(stacks[name], region) for name, regions in places.items() for region in regions]
    for stack, region in everywhere:
        WORKER.make(stack, region), WEB.make(stack, region), NIGHTLY.make(stack, region)
        Sides(stack, "ecs", region).add_alarm()
    inline.settle()
    file = ServiceFile.read(SHOP)

    def run(request):
        succeeded(inline.run(request.operation_type, request.stage_context))
        return [set(running(stack, WORKER, WEB, NIGHTLY, region=region)) for stack, region in everywhere]

    assert run(file.deploy("staging", image=WEB.image("42"))) == [{"42"}, {"1.0"}, {"1.0"}, {"1.0"}]
    assert run(file.promote("staging", "prod")) == [{"42"}] * 4
    hosts = [variables_in(serving_definition(stack, WEB, region))["DB_HOST"] for stack, region in everywhere]
    assert hosts == ["db.staging.internal", *["db.prod.internal"] * 3]
    assert run(file.rollback("prod")) == [{"42"}, {"1.0"}, {"1.0"}, {"1.0"}]


def test_a_file_of_one_service_may_have_environments_too():
    file = ServiceFile(SINGLE)
    watch = {"duration": "15m", "alarms": ["s-5xx"]}
    where = {"service": "api", "region": "us-east-1", "account": "one", "ecsCluster": "staging"}

    assert file.deploy("staging", image="a:1").stage_context == where | {"watch": watch, "image": "a:1"}
    assert file.rollback("staging").stage_context == where
    assert file.promote("staging", "prod").stage_context == {
        "service": "api-prod",
        "account": "one",
        "regions": ["us-east-2"],
        "shift": SINGLE["shift"],
        "watch": watch | {"alarms": ["p-5xx"]},
        "fromAccount": "one",
        "fromService": "api",
        "fromRegions": ["us-east-1"],
        "fromEcsCluster": "staging",
    }


def test_an_environment_amends_one_services_fields():
    document = ServiceFile.read(SHOP).document
    document["environments"]["staging"]["services"] = {"shop-web": {"service": "web", "watch": {"duration": "1m"}}}

    bag = ServiceFile(document, SHOP.parent).deploy("staging").stage_context

    assert (bag["services"][1]["watch"], bag["before"][0]["service"]) == (
        {"duration": "1m", "alarms": ["shop-5xx"]},
        "web",
    )


@pytest.mark.parametrize(
    ("old", "new", "arguments", "named"),
    [
        ("", "", ["--environment", "stagin"], "'stagin'. The file has: staging, prod"),
        ("", "", [], "--environment"),
        ("", "", ["--environment", "staging", "--account", "prod"], "leave out --account"),
        ("", "", ["--environment", "staging", "shop-wb"], "shop-wb is not one of"),
        ("{db_host: db.staging", "{dbhost: db.staging", ["--environment", "staging"], "${var.db_host}"),
        ("", "", ["--environment", "staging", "--var", "dbhost=x"], "Nothing uses the variable dbhost"),
        ("prod, regions:", "prod, regoins:", ["--environment", "staging"], "environments.prod.regoins"),
        ("{account: staging,", "{", ["--environment", "staging"], "needs an account"),
        ("staging, variables", "staging, services: {web: {}}, variables", ["--environment", "staging"], "services.web"),
        ("ecs/web.json ", "ecs/wbe.json ", ["--environment", "staging"], "wbe.json"),
    ],
)
def test_a_mistake_exits_2_and_is_named_before_anything_is_sent(tmp_path, old, new, arguments, named):
    (tmp_path / "ecs").symlink_to(SHOP.parent / "ecs")
    (path := tmp_path / "shop.yaml").write_text(SHOP.read_text().replace(old, new))

    ran = cloudops("deploy", "-f", path, "--image", "a:1", *arguments)

    assert (ran.code, named in ran.err) == (2, True), ran.err


def test_an_environment_cannot_be_asked_of_a_file_that_has_none():
    with pytest.raises(Refused, match="no environment 'prod'"):
        ServiceFile({"service": "api", "account": "staging"}).deploy("prod")


def test_the_editors_schema_takes_the_example_and_not_a_slip_in_it():
    schema = catalogue.editor_schema(installed_operations().named("deployService")["aws"])
    document = ServiceFile.read(SHOP).document
    jsonschema.validate(document, schema), jsonschema.validate(SINGLE, schema)

    document["environments"]["prod"]["services"] = {"shop-web": {"wacth": {}}}
    with pytest.raises(jsonschema.ValidationError, match="wacth"):
        jsonschema.validate(document, schema)
