import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator import PipelineRequest, Refused
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.pipelines.definition import read_definition
from orchestrator.pipelines.stages.catalogue import STAGE_TYPES
from orchestrator.pipelines.validation import validate
from tests.support.pipelines import cluster, request, stage, variables, wait

DEPLOY = stage("deploy", "deploy", "bake", clusters=[cluster()])
BAKE = stage("bake", "bake", regions=["us-east-1"], package="shop")


def messages(pipeline, settings=None):
    return [each.message for each in validate(pipeline, settings).problems]


def test_every_fault_is_reported_at_once():
    found = messages(
        request(
            wait("a", "b"),
            wait("b", "a"),
            wait("twice"),
            wait("twice"),
            wait("orphan", "gone"),
            wait("syntax", seconds="${1 +}"),
            wait("reads", seconds="${parameters.undeclared}"),
            wait("names", seconds="${#stage('nobody').status}"),
            wait("typo") | {"continuePipline": True},
            header={"parameterConfig": [{"name": "needed", "required": True}]},
        )
    )

    causes = ["2 stages have", "'gone'", "cycle", "too soon", "undeclared", "'nobody'", "continuePipeline?", "'needed'"]
    assert [sum(cause in message for message in found) for cause in causes] == [1] * len(found)


@pytest.mark.parametrize("provider", ["aws", "ecs"])
@pytest.mark.parametrize(("name", "refused"), [("t" * 32, False), ("t" * 33, True), ("arn:aws:" + "t" * 33, False)])
def test_a_name_that_no_target_group_can_have_is_refused(provider, name, refused):
    deploy = stage("deploy", "deploy", clusters=[cluster() | {"cloudProvider": provider, "targetGroups": [name]}])
    assert any("AWS allows 32 characters" in message for message in messages(request(deploy))) is refused


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"schema": "1", "stages": [{"id": "a", "type": "wait", "config": {"waitTime": 1}}]}, "a pipeline template"),
        ({"type": "templatedPipeline", "config": {}}, "a template's configuration"),
        ({"stages": [{"type": "wait", "context": {}, "status": "SUCCEEDED"}]}, "the record of an execution"),
    ],
)
def test_a_file_that_only_resembles_a_pipeline_is_named_for_what_it_is(document, cause):
    [message] = messages(PipelineRequest(pipeline=document))
    assert cause in message


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        (request(*(wait(str(n)) for n in range(501))), "501 stages"),
        (request(wait("a", comments="x" * 1024 * 1024)), "over 1024 KiB"),
        (request(wait("a"), parameters={"p": "x" * 300_000}), "over 256 KiB"),
    ],
)
def test_size_limits(pipeline, cause):
    assert cause in messages(pipeline)[0]
    with pytest.raises(Refused, match=cause):
        pipeline.check_size()


@pytest.mark.parametrize(
    ("pipeline", "verdict", "flags"),
    [
        (
            request(BAKE, DEPLOY, stage("ci", "jenkins", job="${new X()}")),
            "needs flags",
            ["--image IMAGE", "--skip ci"],
        ),
        (request(BAKE, DEPLOY, stage("ci", "jenkins"), images={"*": "a"}, skip=["ci"]), "runs", []),
        (request(BAKE, DEPLOY, skip=["bake"]), "needs flags", ["--image IMAGE"]),
        (
            request(BAKE, DEPLOY, stage("other", "bake", package="cart"), images={"*": "a", "bake": "b"}),
            "needs flags",
            ["--image other=IMAGE"],
        ),
        (request(stage("d", "deploy", clusters=[cluster(amiName="a")]), images={"*": "unused"}), "invalid", []),
        (request(stage("d", "destroyServerGrop")), "unsupported", []),
        (request(stage("d", " DEPLOY ")), "unsupported", []),
        (request(stage("c", "kayentaCanary", canaryConfig={"canaryConfigId": "1"})), "needs flags", ["--skip c"]),
        (request(wait("a"), skip=["b"]), "invalid", []),
        (request(wait("a"), header={"disabled": True}), "invalid", []),
        (request(wait("a", seconds="${parameters.soak ?: 1}"), parameters={"soakk": "2"}), "invalid", []),
        (request(wait("a", seconds="${parameters.n}"), parameters={"n": "soon"}), "invalid", []),
        (
            request(wait("a", seconds="${parameters.n}", stageEnabled="parameters.n != ''"), parameters={"n": ""}),
            "runs",
            [],
        ),
        (request(variables("v", n="soon"), wait("a", "v", seconds="${n}")), "invalid", []),
        (
            request(
                variables("v", x="${execution.id}", y="${execution.id.length()}"),
                stage("d", "deploy", "v", clusters=[cluster(amiName="${x}", capacity={"desired": "${y}"})]),
            ),
            "runs",
            [],
        ),
        (request(stage("d", "deploy", clusters=[cluster(amiName="${x}", strategy="custom")])), "unsupported", []),
    ],
)
def test_verdicts(pipeline, verdict, flags):
    findings = validate(pipeline)

    assert (findings.verdict, [flag for flag, _ in findings.needs]) == (verdict, flags), findings.problems


def test_a_worker_also_checks_accounts_regions_hosts_and_secrets():
    pipeline = request(
        stage("a", "deploy", clusters=[cluster(amiName="x", account="prod"), cluster("eu-west-1", amiName="x")]),
        stage("b", "webhook", url="https://ci.example.com/${execution.id}"),
        stage("c", "webhook", url="http://127.0.0.1:9", secretHeaders={"Authorization": "token"}),
    )

    assert messages(pipeline) == []
    causes = ["'prod'", "'eu-west-1'", "ci.example.com", "'token'"]
    assert all(cause in each for cause, each in zip(causes, messages(pipeline, LOCAL_SETTINGS), strict=True))


def test_what_is_dropped_is_said():
    header = {"triggers": [{"type": "cron"}], "notifications": [{"type": "email"}, {"type": "slack"}]}

    assert [each.field for each in validate(request(wait("a"), header=header)).warnings] == [
        "triggers",
        "notifications",
    ]


@pytest.mark.parametrize(
    ("document", "parents"),
    [
        ({"stages": [{"type": "wait"}, {"type": "wait"}]}, {"1": [], "2": ["1"]}),
        ({"job": [{"type": "wait"}, {"type": "wait"}]}, {"1": [], "2": ["1"]}),
        ({"type": "wait", "refId": "x", "requisiteStageRefIds": ["cut"]}, {"x": []}),
        ({"stages": [wait("1", 0), wait(0)]}, {"1": ["0"], "0": []}),
    ],
)
def test_shapes_of_file(document, parents):
    problems = []

    assert (read_definition(document, problems).graph.parents, problems) == (parents, [])


def test_a_task_keeps_its_name_and_a_stage_does_not():
    bag = {"type": "upsertSecurityGroup", "name": "shop"}

    assert [read_definition({key: [bag]}, []).stages["1"].context for key in ("job", "stages")] == [
        {"name": "shop"},
        {},
    ]


KEYS = st.sampled_from(
    """clusters cluster regions region account url variables preconditions context type refId requisiteStageRefIds name
    stageEnabled expression canaryConfig deployments baseline loadBalancers availabilityZones source imageDescription
    restrictExecutionDuringTimeWindow restrictedExecutionWindow waitTime cloudProvider""".split()  # noqa: SIM905
)
JUNK = st.recursive(
    st.sampled_from([None, True, 1, "", "x", "ecs", "${a}", "${", "expression"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.dictionaries(KEYS, JUNK, max_size=4), JUNK)
def test_junk_gets_a_verdict(fields, junk):
    stages = [{"type": type} | fields for type in STAGE_TYPES]
    document = {"stages": [*stages, junk], "parameterConfig": junk, "notifications": junk}

    assert validate(PipelineRequest(pipeline=document)).verdict in ("invalid", "unsupported")
