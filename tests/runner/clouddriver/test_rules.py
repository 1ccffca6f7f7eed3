import os
import re
import subprocess
from pathlib import Path

import pytest

from cloud_ops.core.registry import installed_operations
from runner.clouddriver.live_rules import LiveRules
from runner.clouddriver.router import route
from runner.contract import OperationRequest
from runner.lock.messages import ClusterKey
from runner.resolver import Resolver
from runner.settings import SettingsError, load_settings
from tests.support.cli import CLOUDOPS, cloudops
from tests.support.clouddriver import TO_CLOUDDRIVER, TO_TEMPORAL, routed_settings
from tests.support.shop import codes, deploy, target

NOWHERE = "http://127.0.0.1:9"
RESIZE = target("shop-main-v001", capacity={"desired": 3})


@pytest.fixture
def rules_file(tmp_path):
    (path := tmp_path / "routing.toml").write_text(TO_CLOUDDRIVER)
    return path


def routed(rules, operation_type="resizeServerGroup", bag=RESIZE, **flags):
    request = OperationRequest(operation_type=operation_type, stage_context=bag, **{"atomic": True} | flags)
    return route(request, installed_operations(), rules)


@pytest.mark.parametrize(
    ("condition", "operation_type", "bag", "applies"),
    [
        ('account = "local"', "resizeServerGroup", RESIZE, True),
        ('account = ["prod", "loc*"]', "resizeServerGroup", {"credentials": "local"}, True),
        ('account = "prod"', "resizeServerGroup", RESIZE, False),
        ('application = " Shop"', "resizeServerGroup", RESIZE, True),
        ('application = "shop"', "createServerGroup", deploy(application="SHOP"), True),
        ('application = "shop"', "resizeServerGroup", target("shopping-v001"), False),
        ('application = "shop"', "resizeServerGroup", target("cart-v001", application="shop"), False),
        ('application = "shop"', "disableServerGroup", {"moniker": {"cluster": "shop-main"}}, True),
        ('application = "shop"', "upsertSecurityGroup", {"application": "shop"}, True),
        ('application = "shop"', "upsertSecurityGroup", {}, False),
        ('application = "shop"', "disableServerGroup", {"asgs": [{"asgName": "shop-v1"}, {"asgName": "cart"}]}, False),
        ('operation_type = "resizeServerGroup"', "resizeAsgDescription", RESIZE, True),
        ('operation_type = "resizeAsgDescription"', "resizeServerGroup", RESIZE, True),
        ('operation_type = "resizeServerGroup"', "destroyServerGroup", RESIZE, False),
        ('stage_type = "deploy"', "createServerGroup", deploy(type="deploy"), True),
        ('stage_type = "deploy"', "createServerGroup", deploy(), False),
        ('stage_type = "createServerGroup"', "createServerGroup", deploy(), True),
        ('cloud_provider = "aws"', "resizeServerGroup", RESIZE, True),
        ('cloud_provider = "aws"', "resizeServerGroup", RESIZE | {"cloudProvider": "ecs"}, False),
        ("atomic = false", "resizeServerGroup", RESIZE, False),
        ('account = "local"\napplication = "cart"', "resizeServerGroup", RESIZE, False),
    ],
)
def test_a_rule_applies_when_all_its_conditions_hold(rules_file, condition, operation_type, bag, applies):
    rules_file.write_text(TO_CLOUDDRIVER + condition)
    assert routed(LiveRules(rules_file), operation_type, bag).engine == ("clouddriver" if applies else "temporal")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is empty"),
        ("[[rules]\n", "line 1"),
        ('[[rules]]\nengine = "legacy"', "rules.1.engine"),
        (TO_CLOUDDRIVER + 'acount = "prod"', "rules.1.acount"),
        (TO_CLOUDDRIVER + "account = []", "rules.1.account"),
        (TO_CLOUDDRIVER + 'application = "shop, cart"', "is not one name"),
        ('[[rule]]\nengine = "temporal"', "rule: Extra"),
        pytest.param("#" * 2**20 + "\n" + TO_TEMPORAL, "over 1 MiB", id="huge"),
        (None, "No such file"),
    ],
)
def test_a_broken_edit_keeps_the_last_good_rules_and_says_so_once(rules_file, caplog, text, complaint):
    rules = LiveRules(rules_file)
    rules_file.unlink() if text is None else rules_file.write_text(text)

    for answer in (routed(rules), routed(rules)):
        assert (answer.engine, codes(answer.warnings)) == ("clouddriver", ["ROUTING_RULES_STALE"])
        assert complaint in answer.warnings[0].message
    assert [record.levelname for record in caplog.records] == ["ERROR"]
    with pytest.raises(SettingsError, match=complaint):
        LiveRules(rules_file)

    rules_file.write_text(TO_CLOUDDRIVER)
    assert routed(rules).warnings == []


def test_an_edit_is_seen_even_with_the_same_size_and_time(rules_file):
    rules, before = LiveRules(rules_file), rules_file.stat()
    rules_file.write_text(TO_CLOUDDRIVER.replace('"clouddriver"', '"temporal"   '))
    os.utime(rules_file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert routed(rules).engine == "temporal"


@pytest.mark.parametrize(
    ("operation_type", "bag", "atomic", "field", "words"),
    [
        ("createServerGroup", deploy(), False, "strategy", "would drop the redblack strategy, any wait for health"),
        ("resizeServerGroup", RESIZE, False, "atomic", "would drop any wait for health"),
        ("shrinkCluster", RESIZE, True, "operationType", "cannot do shrinkCluster"),
        ("cloneServerGroup", RESIZE | {"cloudProvider": "ecs"}, True, "operationType", "cloneServerGroup on ecs"),
    ],
)
def test_what_clouddriver_would_drop_is_refused(rules_file, operation_type, bag, atomic, field, words):
    (error,) = routed(LiveRules(rules_file), operation_type, bag, atomic=atomic).errors
    assert (error.code, error.field) == ("UNSUPPORTED", field)
    assert words in error.message


def test_clouddriver_gets_what_temporal_would_refuse_under_the_same_lock(rules_file):
    resolver = Resolver(installed_operations(), routed_settings(rules_file, NOWHERE))
    for name, bag in [("startServerGroup", RESIZE), ("createServerGroup", deploy(instanceType=[]))]:
        resolution = resolver.resolve({"operationType": name, "stageContext": bag, "atomic": True})
        assert (resolution.errors, resolution.engine, resolution.operation) == ([], "clouddriver", None)
        assert resolution.clusters == [ClusterKey("123456789012", "us-east-1", "shop-main")]


def test_a_plan_is_never_sent_to_clouddriver(rules_file):
    resolver = Resolver(installed_operations(), routed_settings(rules_file, NOWHERE))
    request = {"operationType": "resizeServerGroup", "stageContext": RESIZE, "atomic": True, "plan": True}
    resolution = resolver.resolve(request)
    assert (resolution.engine, codes(resolution.warnings)) == ("temporal", ["PLANNED_ON_TEMPORAL"])


def test_the_rules_file_is_found_beside_the_settings(rules_file, monkeypatch):
    settings = rules_file.with_name("cloudops.toml")
    settings.write_text(f'[routing]\nrules_file = "routing.toml"\nclouddriver_url = "{NOWHERE}"')
    monkeypatch.setenv("CLOUDOPS_CONFIG", str(settings))
    assert load_settings().routing.rules_file == rules_file


def test_the_manual_shows_what_route_prints_for_its_example():
    manual = (Path(__file__).parents[3] / "docs/spinnaker/migrating.md").read_text()
    command, shown = re.search(r"\$ cloudops (route .*?)\n(.*?)```", manual, re.DOTALL).groups()
    *arguments, example = command.split()
    assert cloudops(*arguments, Path(__file__).parents[3] / example).out == shown


def test_a_name_that_the_locale_cannot_show_is_spelt_out(rules_file):
    rules_file.write_text(TO_CLOUDDRIVER + 'name = "Zoë"', encoding="utf-8")
    command = [*CLOUDOPS, "route", "any", "--set=account=a", "--atomic", "--rules", rules_file]
    assert rb"rule 1 (Zo\xeb) applies" in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )


def test_route_explains_a_draft_as_windows_saves_it(rules_file):
    text = '[[rules]]\nname = "moved"\nengine = "temporal"\napplication = "cart"\n' + TO_CLOUDDRIVER * 2
    rules_file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    asked = [
        "route",
        "resizeServerGroup",
        "--set",
        "account=local",
        "--set",
        "asgName=shop-v001",
        "--rules",
        rules_file,
    ]

    ran = cloudops(*asked, "--atomic")

    assert (ran.code, ran.out.splitlines()) == (
        0,
        [
            "clouddriver, since rule 2 applies.",
            "  rule 1 (moved) -> temporal: application is 'shop', not 'cart'",
            "  rule 2 -> clouddriver: every condition holds",
        ],
    )
    refused = cloudops(*asked, "--json")
    assert (refused.code, refused.json["errors"][0]["field"]) == (1, "atomic")
