"""Parameters in a pipeline's names, outputs that stand in for a stage, running stages again, and plans."""

import json

import pytest

from orchestrator import Refused
from tests.support.cli import cloudops
from tests.support.pipelines import (
    cluster,
    ended,
    request,
    resumed,
    run,
    stage,
    stages_of,
    start,
    statuses,
    until_running,
    variables,
    wait,
    web_server,
)
from tests.support.shop import codes, deploy, groups, succeeded


def gate(ref, parent):
    passed = {"type": "stageStatus", "context": {"stageName": parent, "stageStatus": "SUCCEEDED"}}
    return stage(ref, "checkPreconditions", parent, preconditions=[passed])


def test_each_service_has_a_queue_of_its_own_and_a_terminated_run_tells_the_truth(local_stack):
    header = {"application": "${parameters.app}", "name": "Release ${parameters.app}", "limitConcurrent": True}

    def release(app, seconds):
        stages = (wait("soak", seconds=seconds), variables("v", "soak", app="${execution.application}"))
        return start(local_stack, request(*stages, header=header, parameters={"app": app}))

    cart = release("cart", 3600)
    until_running(local_stack, cart, "soak")
    orders = release("orders", 0)

    assert stages_of(succeeded(ended(local_stack, orders)))["v"]["outputs"] == {"app": "orders"}
    status = local_stack.call(local_stack.client.status(orders))
    assert (status.application, status.summary) == ("orders", "pipeline Release orders of orders")
    local_stack.call(local_stack._temporal.get_workflow_handle(cart).terminate())
    assert "undo themselves" in ended(local_stack, cart).errors[0].message


def test_rerun_repeats_a_stage_and_what_follows_it_and_retry_failed_resumes(local_stack):
    answers = {"/build": [(200, {})], "/test": [(400, {}), (200, {})], "/ship": [(400, {}), (200, {})]}
    with web_server(lambda received: answers[received.path].pop(0)) as server:
        pipeline = request(
            stage("build", "webhook", url=f"{server.url}/build"),
            stage("test", "webhook", "build", url=f"{server.url}/test", continuePipeline=True),
            wait("celebrate", "test", stageEnabled="#stage('test').status == 'SUCCEEDED'"),
            gate("gate", "test"),
            stage("ship", "webhook", "gate", url=f"{server.url}/ship"),
        )
        assert statuses(ended(local_stack, start(local_stack, pipeline, "r")))["gate"] == "TERMINAL"
        with pytest.raises(Refused, match="Cannot rerun"):
            resumed(local_stack, "r", rerun=["tset"])
        assert statuses(resumed(local_stack, "r", rerun=["test"]))["ship"] == "TERMINAL"
        results = [local_stack.call(local_stack.client.run_pipeline(pipeline, id="r", retry_failed=True)) for _ in "12"]

    assert [set(statuses(succeeded(each)).values()) for each in results] == [{"SUCCEEDED"}] * 2
    assert [each.path for each in server.received] == ["/build", "/test", "/test", "/ship", "/ship"]


def test_a_resumption_can_give_outputs_to_a_stage_that_failed(local_stack):
    broken = variables("lookup", "first", port="${first / 0}") | {"continuePipeline": True}
    stages = (variables("first", first=1), broken, variables("use", "lookup", url="shop:${port}"))
    id = start(local_stack, request(*stages))
    assert statuses(ended(local_stack, id))["use"] == "TERMINAL"

    with pytest.raises(Refused, match="has its own"):
        resumed(local_stack, id, outputs={"first": {}})
    result = resumed(local_stack, id, outputs={"lookup": {"port": 80}})

    assert stages_of(succeeded(result))["use"]["outputs"] == {"url": "shop:80"}


def test_outputs_stand_in_for_a_stage_on_the_command_line(local_stack, tmp_path):
    details = [{"region": "us-east-1", "imageId": "shop-1.1"}]
    release = stage("deploy", "deploy", "Build", clusters=[cluster(stack="${branch}")])
    pipeline = request(stage("Build", "jenkins"), release | {"stageEnabled": "#stage('Build').status == 'SUCCEEDED'"})
    (file := tmp_path / "release.json").write_text(json.dumps(pipeline.pipeline))
    (built := tmp_path / "built.json").write_text(json.dumps({"branch": "main", "deploymentDetails": details}))

    assert "OUTPUTS_MISSING" in codes(run(local_stack, *pipeline.pipeline["stages"], skip=["Build"]).errors)
    ran = cloudops("pipeline", "run", file, f"--outputs=Build={built}", "--json", env=local_stack.environment)

    assert [each["status"] for each in ran.json["output"]["stages"]] == ["SKIPPED", "SUCCEEDED"]
    assert list(groups(local_stack)) == ["shop-main-v000"]


def test_a_plan_changes_nothing_and_says_what_it_cannot_know(local_stack):
    image = local_stack.aws("ec2").describe_images(Filters=[{"Name": "name", "Values": ["shop-1.1"]}])["Images"][0]
    tags = {"appversion": "shop-1.1-h42.abc123/shop-build/42", "build_host": "https://ci.example/"}
    local_stack.aws("ec2").create_tags(
        Resources=[image["ImageId"]], Tags=[{"Key": k, "Value": v} for k, v in tags.items()]
    )
    succeeded(local_stack.run("createServerGroup", deploy(amiName="shop-1.1")))
    where = {"account": "local", "regions": ["us-east-1"]}
    local_stack.calls.clear()
    with web_server(lambda _: (200, {})) as server:
        result = run(
            local_stack,
            stage("tagged", "findImageFromTags", packageName="shop-1.1", **where),
            variables("job", "tagged", jenkins="${deploymentDetails[0].jenkins}"),
            stage("find", "findImage", "job", cluster="shop-main", **where),
            variables("build", "find", number="${deploymentDetails[0].jenkins.number}"),
            stage("hook", "webhook", url=server.url),
            stage("ask", "manualJudgment", "build", "hook"),
            stage("deploy", "deploy", "ask", clusters=[cluster()], stageEnabled="#judgment('ask') == 'go'"),
            stage("grow", "resizeServerGroup", "deploy", asgName="shop-main-v001", capacity={"max": 9}, **where),
            wait("soak", "grow", seconds="${webhook.body.seconds}"),
            wait("day", "soak", seconds=86400),
            header={"limitConcurrent": True},
            plan=True,
        )
    wrong = run(local_stack, stage("d", "deploy", clusters=[cluster(amiName="no-such-image")]), plan=True)

    stages, plan = stages_of(succeeded(result)), result.output["plan"]
    assert (server.received, [call for call in local_stack.calls if call.write], result.changes) == ([], [], [])
    assert stages["job"]["outputs"]["jenkins"] == {"host": "https://ci.example/", "name": "shop-build", "number": "42"}
    assert stages["build"]["outputs"] == {"number": "42"}
    assert {each["stage"] for each in plan} == {"deploy"}
    assert {"shop-main-v001", "shop-main-v000"} <= {each["name"] for each in plan}
    assert [stages[ref]["detail"] for ref in ("ask", "grow", "soak", "day")] == [
        "would wait for an approval",
        "not known until 'deploy' has run",
        "not known until 'hook' has run",
        "would wait 86400 s",
    ]
    assert (wrong.status, "no-such-image" in wrong.errors[0].message) == ("FAILED", True)


def test_the_fixture_has_accounts_of_ones_own_choosing(local_stack):
    local_stack.add_account("prod", regions=["us-east-1"])
    succeeded(local_stack.run("createServerGroup", deploy()))

    find = stage("find", "findImage", account="local", cluster="shop-main", regions=["us-east-1"])
    succeeded(run(local_stack, find, stage("promote", "deploy", "find", clusters=[cluster(account="prod")])))

    promoted = local_stack.aws("autoscaling", account="prod").describe_auto_scaling_groups()["AutoScalingGroups"]
    assert [each["AutoScalingGroupName"] for each in promoted] == list(groups(local_stack)) == ["shop-main-v000"]


def test_a_rehearsal_invents_every_account_and_says_what_it_assumed(local_stack):
    rule = {"name": "web", "accountName": "edge", "type": "tcp", "startPort": 80, "endPort": 80}
    where = {"account": "${#judgment('pick')}", "regions": ["us-east-1"]}
    pipeline = request(
        stage("ci", "jenkins"),
        stage("pick", "manualJudgment", judgmentInputs=[{"value": "prod"}]),
        stage(
            "open",
            "upsertSecurityGroup",
            "pick",
            securityGroupName="shop",
            vpcId="vpc-1",
            securityGroupIngress=[rule],
            **where,
        ),
        stage("end", "destroyServerGroup", "pick", cluster="shop-main", target="current_asg_dynamic", **where),
        variables("v", "ci", build="${buildInfo.number}"),
        skip=["ci"],
    )

    report = local_stack.rehearse(pipeline)

    succeeded(report.result)
    assert {"account prod", "account edge", "edge/us-east-1: security group web"} <= set(report.invented)
    assert "shop-main in prod/us-east-1 has a second healthy group" in report.does_not_prove[0]
    assert report.flags == ["--outputs ci=FILE"]
