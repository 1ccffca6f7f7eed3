"""Follows the README, the tutorial and the guides on the local cloud, and has the CLI parse every other command.

Each page starts from services made with boto3 alone. It must print what it shows, and leave the right image running.
"""

import json
import re
import time
from functools import partial
from string import Template

import jsonschema
import pytest
from typer.core import TyperCommand

from orchestrator.cli.dev_session import FIRST_SERVICE
from orchestrator.cli.variables import CONSOLE_VARIABLE
from orchestrator.files.documents import parse_document
from orchestrator.local.settings import LOCAL_SETTINGS, settings_file
from providers.local.delivery_seed import add_errors_alarm
from providers.local.ecs_seed import add_plain_service
from providers.settings import AccountPolicy
from tests.support.cli import cloudops, eventually, finished
from tests.support.manual import FENCED, PAGES, ROOT, commands, files, pattern, text_of
from tests.support.provider_ecs import Ecs
from tests.support.releases import NIGHTLY, WEB, WORKER, InAccount, digest_of, running
from tests.support.runs import start, until_doing
from tests.support.services import EAST, PLAIN_EC2
from tests.support.shop import succeeded

# These are only parsed. `dev` never ends, and the test's own stack stands in for it. `conformance` takes minutes.
# Each has tests of its own, as does `--standalone`, which here uses the test's Temporal and worker.
ONLY_PARSED = ("dev", "conformance")
# A page's waits are cut to a second, and its regions to one that the local cloud has.
SHORTER = {
    "15m": "1s",
    "pause: 5m": "pause: 1s",
    "[5, 25]}": "[5, 25], pause: 1s}",
    "[[us-west-2], [us-east-1, eu-west-1]]": "[us-east-1]",
}
GITHUB = {"IMAGE": "registry.example.com/shop:42", "GITHUB_RUN_NUMBER": "7", "GITHUB_RUN_ID": "1234"}
# These show a run that is under way, so they are repeated until it gets there.
LOOKS = ("cloudops status", "cloudops approval list")
ORDERS = "registry.example.com/orders"


class Reader:
    """Someone who types a page's commands, in a folder of their own."""

    def __init__(self, stack, folder):
        self.stack, self.folder, self.printed = stack, folder, ""
        self.env = stack.environment | {CONSOLE_VARIABLE: "http://127.0.0.1:9", "LOGNAME": "you"}
        (folder / "docs").symlink_to(ROOT / "docs")
        (folder / "ecs").symlink_to(ROOT / "docs/examples/shop/ecs")
        self.save({"quick.yaml": "shift: {pause: 1s}"})

    def save(self, texts):
        for name, text in texts.items():
            for long, short in SHORTER.items():
                text = text.replace(long, short)
            (self.folder / name).write_text(text)

    def has_account(self, name, **changes):
        account = LOCAL_SETTINGS.accounts["local"].model_copy(update=changes)
        settings = LOCAL_SETTINGS.model_copy(update={"accounts": {name: account}})
        self.stack._running.enter_context(self.stack._worker(settings))
        return settings

    def has_orders(self):
        add_plain_service(self.stack.aws, *FIRST_SERVICE)
        [balancer] = self.stack.aws("elbv2").describe_load_balancers(Names=["shop"])["LoadBalancers"]
        add_errors_alarm(self.stack.aws("cloudwatch"), "orders-5xx", balancer["LoadBalancerArn"])
        eventually(lambda: self.orders() == ["41"] * 2)

    def orders(self):
        """The tag that each running task has. A rollback names it by its digest."""
        tags = {digest_of("orders", tag): str(tag) for tag in range(41, 46)}
        tasks = [each for each in Ecs(self.stack).tasks("orders") if each["lastStatus"] == "RUNNING"]
        return [tags.get(task["containers"][-1]["imageDigest"]) for task in tasks]

    def follow(self, page, before=None):
        self.save(files(page))
        for command in commands(page):
            (before or {}).get(command.line, lambda: None)()
            if command.words[0] not in ONLY_PARSED:
                printed, deadline = self.type(command), time.monotonic() + 90
                while command.unprinted(printed) and command.line.startswith(LOOKS) and time.monotonic() < deadline:
                    time.sleep(0.5)
                    printed = self.type(command)
                assert not (missing := command.unprinted(printed)), f"{command.line}\n{missing}\n{printed}"

    def type(self, command):
        words = [self.real(Template(word).safe_substitute(GITHUB)) for word in command.words]
        if "--shift" in words and "flaky" not in command.line:
            words += ["-f", "quick.yaml"]
        # A rehearsal has a local cloud of its own, and a process can hold only one.
        ran = (finished if words[0] == "rehearse" else cloudops)(*words, env=self.env)
        shown, printed = "\n".join(command.shown), ran.err + ran.out
        expected = 2 if shown.startswith("cloudops:") else 1 if re.search("FAILED|CANCELLED", shown) else 0
        assert ran.code == expected, f"{command.line}\n{printed}"
        self.printed += printed
        return printed

    def real(self, word):
        """A key that the reader would copy from what was printed before."""
        if re.search(r"[0-9a-f]{16}$", word):
            return next(each for each in self.printed.split()[::-1] if pattern(word).fullmatch(each))
        return word


@pytest.fixture
def reader(idle_stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with idle_stack._running:
        yield Reader(idle_stack, tmp_path)


def deploy(version):
    return {"account": "prod", "service": "orders", "image": f"{ORDERS}:{version}"}


ON_ORDERS = {
    # The page, the account that it names, and what runs at its end.
    "README.md": ("sandbox", ["41"] * 2),
    "docs/start/tutorial.md": ("local", ["42"] * 2),
    "docs/guides/deploy.md": ("prod", ["43"] * 4),
    "docs/guides/gradual-release.md": ("prod", ["44"] * 2),
    "docs/guides/task-definitions.md": ("prod", ["42"] * 2),
    "docs/guides/pipelines.md": ("prod", ["42"] * 3),
}
WITH_NO_DEPLOY = [f"docs/guides/{name}.md" for name in ("freezes", "troubleshooting", "rehearse", "console")]
WITH_NO_DEPLOY += ["docs/start/install.md"]


@pytest.mark.parametrize("page", ON_ORDERS)
def test_a_page_about_one_service(reader, page):
    account, at_the_end = ON_ORDERS[page]
    reader.has_account(account), reader.has_orders()
    reader.follow(page)
    assert reader.orders() == at_the_end


def test_the_pages_that_deploy_nothing(reader):
    (reader.folder / "cloudops.toml").write_text(settings_file(reader.has_account("prod")))
    reader.has_orders()
    for page in WITH_NO_DEPLOY:
        reader.follow(page)
    assert (reader.orders(), reader.stack.call(reader.stack.client.freezes())) == (["41"] * 2, [])


def test_the_first_day(reader):
    reader.has_account("sandbox")
    reader.stack.aws("ec2").register_image(Name="user-api-1.1")
    PLAIN_EC2.make(reader.stack)
    eventually(lambda: PLAIN_EC2.serving(reader.stack) == ["1.0"] * 2)
    reader.follow("docs/start/aws.md")
    assert ("now user-api: user-api-1.1" in reader.printed, PLAIN_EC2.serving(reader.stack)) == (True, ["1.0"] * 2)


def test_a_new_service(reader):
    reader.has_account("local")
    reader.follow("docs/guides/new-service.md")
    assert Ecs(reader.stack).serving() == {"shop-ecs-v000": 2}


def test_a_setting_from_terraform_and_a_rollback_past_it(reader):
    reader.has_account("prod"), reader.has_orders()
    ecs = reader.stack.aws("ecs")
    first = ecs.describe_task_definition(taskDefinition="orders")["taskDefinition"]
    kept = {key: first[key] for key in ("family", "networkMode", "requiresCompatibilities", "containerDefinitions")}
    ecs.register_task_definition(**kept, cpu="256", memory="1024")

    def state():
        [service] = ecs.describe_services(cluster="shop", services=["orders"])["services"]
        definition = ecs.describe_task_definition(taskDefinition=service["taskDefinition"])["taskDefinition"]
        return reader.orders(), definition["memory"]

    reader.follow("docs/guides/terraform.md")
    assert state() == (["42"] * 2, "1024")
    reader.follow("docs/guides/rollback.md")
    assert state() == (["41"] * 2, "512")


def test_an_approval(reader):
    reader.has_account("prod", policy=AccountPolicy(approvers=["ana@example.com"])), reader.has_orders()
    reader.follow("docs/guides/approvals.md")
    assert reader.orders() == ["42"] * 2


def test_an_incident(reader):
    def start_a_bad_deploy():
        assert reader.orders() == ["41"] * 2
        start(reader.stack, "deployService", deploy("43") | {"watch": {"duration": "1h"}}, id="release-42")
        until_doing(reader.stack, "release-42", "Watch")

    reader.has_account("prod"), reader.has_orders()
    succeeded(reader.stack.run("deployService", deploy("42")))
    reader.follow("docs/guides/incident.md", before={"cloudops cancel release-42": start_a_bad_deploy})
    assert reader.orders() == ["45"] * 4


def test_a_scheduled_task(reader):
    reader.has_account("prod"), NIGHTLY.make(reader.stack)
    reader.follow("docs/guides/scheduled-tasks.md")
    assert ("exited with 0" in reader.printed, running(reader.stack, NIGHTLY)) == (True, ["1.0"])


def staging_and_prod(reader, *services):
    places = []
    for name in ("staging", "prod"):
        reader.stack.add_account(name, [EAST])
        places.append(account := InAccount(partial(reader.stack.aws, account=name)))
        for each in services:
            each.make(account)
        [balancer] = account.aws("elbv2").describe_load_balancers(Names=["shop"])["LoadBalancers"]
        add_errors_alarm(account.aws("cloudwatch"), "shop-5xx", balancer["LoadBalancerArn"])
    return lambda: [running(each, *services) for each in places]


def test_a_release_of_several_services(reader):
    versions = staging_and_prod(reader, WORKER, WEB, NIGHTLY)
    reader.follow("docs/guides/releases.md")
    assert versions() == [["42"] * 3, ["1.0"] * 3]


def test_the_commands_of_the_github_workflows(reader):
    versions = staging_and_prod(reader, WORKER)
    environments = "{staging: {account: staging}, prod: {account: prod}}"
    reader.save({"shop.yaml": f"services: [shop-worker]\nenvironments: {environments}"})
    reader.follow("docs/guides/ci.md")
    assert versions() == [["42"], ["1.0"]]


def test_every_page_for_a_user_that_has_commands_is_followed():
    followed = {*ON_ORDERS, *WITH_NO_DEPLOY, *re.findall(r'follow\("(.*?)"', text_of(__file__))}
    for_users = [page for page in PAGES if page.startswith(("README", "docs/start/", "docs/guides/"))]
    assert [page for page in for_users if commands(page) and page not in followed] == []


def test_every_command_parses(monkeypatch):
    monkeypatch.setattr(TyperCommand, "invoke", lambda self, context: None)
    monkeypatch.chdir(ROOT)
    whole = {tuple(each.words) for page in PAGES if "/reference/cli" not in page for each in commands(page)}
    # A sentence may leave out a command's arguments, so only its name and options are checked, by asking for help.
    prose = [FENCED.sub("", text_of(page)) for page in PAGES if page != "CHANGELOG.md"]
    named = [line.partition(" -- ")[0] for text in prose for line in re.findall(r"`cloudops ([a-z][^`|\[]*)`", text)]
    partly = {(*line.split(), "--help", "--help") for line in named}

    ran = {words: cloudops(*words, env={CONSOLE_VARIABLE: "http://127.0.0.1:9"}) for words in whole | partly}
    assert {words: each.err for words, each in ran.items() if each.code} == {}


def test_the_guides_service_file_is_the_example():
    shown = parse_document(files("docs/guides/releases.md")["shop.yaml"].encode(), "shop.yaml", is_json=False)
    assert shown == parse_document((ROOT / "docs/examples/shop/shop.yaml").read_bytes(), "shop.yaml", is_json=False)


def test_an_editor_accepts_the_guides_file_and_finds_a_misspelt_key():
    schema = json.loads(cloudops("operations", "deployService", "--schema").out)
    file = parse_document(files("docs/guides/deploy.md")["service.yaml"].encode(), "service.yaml", is_json=False)

    jsonschema.validate(file, schema)
    jsonschema.validate(file | {"regions": ["us-east-1"], "shift": {"percentages": [5], "pause": 60}}, schema)
    for mistake in ({"regoins": []}, {"watch": {"alarm": "x"}}, {"before": [{}]}, {"image": ""}, {"strategy": "blue"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(file | mistake, schema)
