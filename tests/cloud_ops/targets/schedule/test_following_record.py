"""What is done to a service changes what its followers run, and their records know whose work that was."""

import pytest

from providers.aws.ecs.service_writes import RedeployEcsService
from providers.local.schedule_seed import add_job_definition
from tests.support.delivery import ALARM, Sides, once, watching
from tests.support.provider_ecs import Ecs
from tests.support.releases import NIGHTLY, REPOSITORY, WEB, WORKER, Nightly, release, tag_of
from tests.support.services import EAST, OTHER
from tests.support.shop import succeeded
from tests.support.subjects import WATCHED, stopping_at
from tests.sweep.state import recorded_versions

HOURLY = Nightly("shop-hourly", "schedule")
FAMILY = f"{WORKER.name}-family"
ALL = (WORKER, NIGHTLY, HOURLY, WEB)


class Shop:
    """The worker has a sidecar by its tag, and the hourly schedule follows the worker's family."""

    def __init__(self, inline, *others):
        self.inline, self.ecs = inline, inline.aws("ecs")
        WORKER.make(inline)
        own = self.definition(FAMILY)
        arn = self.ecs.register_task_definition(
            **{key: own[key] for key in ("family", "networkMode", "requiresCompatibilities", "cpu", "memory")},
            containerDefinitions=[
                {"name": "agent", "image": "registry.example.com/agent:7"},
                *own["containerDefinitions"],
            ],
        )["taskDefinition"]["taskDefinitionArn"]
        self.ecs.update_service(cluster="shop", service=WORKER.name, taskDefinition=arn)
        self.as_made = HOURLY.make(inline, family=FAMILY, follows=True).described(inline)
        for each in others:
            each.make(inline)
        inline.settle()

    def run(self, operation, request):
        result = self.inline.run(f"{operation}Service", request)
        self.inline.settle()
        return result

    def do(self, operation, request):
        return succeeded(self.run(operation, request))

    def ship(self, version, *services, **fields):
        return self.do("deploy", release(*services, image=f"{REPOSITORY}:{version}", **fields))

    def definition(self, name):
        return self.ecs.describe_task_definition(taskDefinition=name)["taskDefinition"]

    def container(self, service):
        if isinstance(service, Nightly):
            [name] = service.task_definitions(self.inline)
        else:
            name = Ecs(self.inline).services()[service.name]["taskDefinition"]
        return self.definition(name)["containerDefinitions"][-1]

    def variables(self, service):
        return {each["name"]: each["value"] for each in self.container(service).get("environment", [])}

    def at_rest(self, *services):
        """What each runs, once the schedule follows again and no record notes a hold."""
        assert HOURLY.described(self.inline) == self.as_made
        assert not any(temporary for _, _, temporary in recorded_versions(self.inline.cloud).values())
        return [
            tag_of(self.container(each)["image"]) if isinstance(each, Nightly) else " ".join(each.serving(self.inline))
            for each in services
        ]

    def versions(self):
        listed = succeeded(self.inline.run("listVersions", HOURLY.stage())).output["versions"]
        return {tag_of(each["images"][0]["image"]): each for each in listed}


def test_a_restart_leaves_the_rollback_of_a_release_as_it_was(inline):
    shop = Shop(inline, NIGHTLY, WEB)
    shop.ship("2", *ALL)
    shop.do("restart", WORKER.stage())
    assert "@" in shop.definition(FAMILY)["containerDefinitions"][0]["image"]

    shop.do("rollback", release(*ALL))

    assert shop.at_rest(*ALL) == ["1.0"] * 4


def test_a_release_goes_back_once_the_deploy_on_top_of_it_has(inline):
    shop = Shop(inline, NIGHTLY, WEB)
    shop.ship("2", *ALL, build=2)
    shop.do("deploy", WORKER.deploy("3", build=3))
    [refusal] = shop.run("rollback", release(*ALL)).errors
    assert (
        refusal.code == "AMBIGUOUS" and f"rollback {WORKER.name} --account local --region us-east-1`" in refusal.message
    )
    shop.do("rollback", WORKER.stage())
    assert shop.at_rest(*ALL) == ["2"] * 4

    listed = shop.versions()
    assert [(listed[each]["status"], listed[each]["build"]) for each in "32"] == [("rolledBack", 3), ("serving", 2)]
    assert listed["3"]["by"] == listed["2"]["by"] == listed["2"]["returnedBy"] != "another tool"
    shop.do("rollback", release(*ALL))

    assert shop.at_rest(*ALL) == ["1.0"] * 4


@pytest.mark.parametrize("seen", [True, False], ids=["its record had the version", "it had not"])
def test_it_never_goes_back_to_what_its_service_has_rolled_back(inline, seen):
    shop = Shop(inline)
    shop.ship("2", WORKER, HOURLY)
    shop.do("deploy", WORKER.deploy("3"))
    if seen:
        assert not shop.run("rollback", release(WORKER, HOURLY)).succeeded
    shop.do("rollback", WORKER.stage())
    assert shop.run("deploy", HOURLY.deploy("3")).errors[0].code == "KNOWN_BAD"
    shop.do("deploy", WORKER.deploy("42"))

    shop.do("rollback", HOURLY.stage())
    assert shop.at_rest(WORKER, HOURLY) == ["42", "2"]
    shop.do("rollback", HOURLY.stage(further=True))
    assert shop.at_rest(WORKER, HOURLY) == ["42", "1.0"]


def test_it_never_goes_back_to_what_failed_its_services_watch(inline):
    shop = Shop(inline)
    shop.do("deploy", HOURLY.deploy("2"))
    inline.cloud.hold_alarm(Sides(inline, "ecs").add_alarm(), "OK")
    alarm = once(watching(), lambda: inline.cloud.hold_alarm(ALARM))
    assert inline.run("deployService", WORKER.deploy("2", **WATCHED), alarm).errors[0].code == "WATCH_FAILED"
    shop.do("deploy", WORKER.deploy("3"))

    shop.do("rollback", HOURLY.stage())

    assert shop.at_rest(WORKER, HOURLY) == ["3", "1.0"]


def test_while_a_stopped_deploy_holds_it_its_versions_are_still_its_services(inline):
    shop = Shop(inline)
    shop.ship("2", WORKER, HOURLY)
    shop.do("restart", WORKER.stage())
    inline.run("deployService", WORKER.deploy("3"), stopping_at(lambda step: isinstance(step, RedeployEcsService)))

    assert shop.versions()["2"]["by"] != "another tool"
    shop.do("rollback", WORKER.stage())
    shop.do("rollback", release(WORKER, HOURLY))

    assert shop.at_rest(WORKER, HOURLY) == ["1.0", "1.0"]


def test_a_rollback_of_its_service_counts_as_its_own(inline):
    shop = Shop(inline)
    for version in "23":
        shop.do("deploy", WORKER.deploy(version))
    shop.do("rollback", WORKER.stage())

    assert shop.run("rollback", HOURLY.stage()).errors[0].code == "ALREADY_ROLLED_BACK"
    shop.do("rollback", HOURLY.stage(further=True))

    assert shop.at_rest(WORKER, HOURLY) == ["2", "1.0"]


def test_a_revision_that_another_tool_registers_is_still_that_tools(inline):
    shop = Shop(inline)
    shop.do("deploy", WORKER.deploy("2"))
    add_job_definition(shop.ecs, FAMILY, f"{REPOSITORY}:3")

    assert shop.versions()["3"]["by"] == "another tool"
    shop.do("rollback", HOURLY.stage())

    assert shop.at_rest(WORKER, HOURLY) == ["2", "2"]


@pytest.mark.parametrize("order", [1, -1], ids=["schedule first", "service first"])
def test_it_keeps_settings_of_its_own_through_a_release_and_a_restart(inline, order):
    shop = Shop(inline)
    services = [{"service": HOURLY.name, "setEnv": {"MODE": "batch"}}, {"service": WORKER.name}][::order]

    shop.ship("2", *services)
    assert (shop.variables(WORKER), shop.variables(HOURLY)) == ({}, {"MODE": "batch"})
    seen = []
    inline.cloud.watchers.append(lambda call: call.write and seen.append(shop.variables(HOURLY)))
    shop.do("restart", WORKER.stage())
    inline.cloud.watchers.pop()
    assert seen and all(each == {"MODE": "batch"} for each in seen) and shop.at_rest(WORKER, HOURLY) == ["2", "2"]

    shop.do("rollback", release(WORKER, HOURLY))
    assert shop.at_rest(WORKER, HOURLY) == ["1.0", "1.0"] and shop.variables(HOURLY) == {}


def test_it_keeps_what_a_release_asks_for_though_it_has_that_already(inline):
    shop = Shop(inline)
    hourly = {"service": HOURLY.name, "image": f"{REPOSITORY}:2@sha256:{'2' * 64}"}
    shop.do("deploy", {"account": "local"} | hourly)

    shop.do("deploy", release({"service": WORKER.name, "image": f"{REPOSITORY}:3"}, hourly))

    assert shop.at_rest(WORKER, HOURLY) == ["3", "2"]


def test_two_that_follow_one_family_are_not_given_different_versions(inline):
    shop = Shop(inline)
    NIGHTLY.make(inline, family=FAMILY, follows=True)
    request = release(WORKER, {"service": HOURLY.name, "setEnv": {"MODE": "batch"}}, NIGHTLY, image=f"{REPOSITORY}:2")

    assert shop.run("deploy", request).errors[0].code == "CONSTRAINT_NOT_MET"
    assert shop.at_rest(WORKER, HOURLY, NIGHTLY) == ["1.0"] * 3
    shop.ship("2", HOURLY, WORKER, NIGHTLY)
    assert shop.at_rest(WORKER, HOURLY, NIGHTLY) == ["2"] * 3


def test_a_refusal_names_only_the_regions_that_have_had_another_version(inline):
    for region in (EAST, OTHER):
        WORKER.make(inline, region)
        HOURLY.make(inline, region, family=FAMILY, follows=True)
    inline.settle()
    both = release(WORKER, HOURLY, regions=[EAST, OTHER])
    succeeded(inline.run("deployService", both | {"image": WORKER.image("2")}))
    succeeded(inline.run("deployService", WORKER.deploy("3", regions=[OTHER])))

    assert f"--account local --region {OTHER}`" in inline.run("rollbackService", both).errors[0].message
    succeeded(inline.run("rollbackService", WORKER.stage(regions=[OTHER])))
    succeeded(inline.run("rollbackService", both))

    inline.settle()
    for region in (EAST, OTHER):
        assert WORKER.serving(inline, region) == HOURLY.serving(inline, region) == ["1.0"]
