from tests.support.cli import eventually
from tests.support.pipelines import cluster, ended, request, resumed, run, stage, stages_of, start, statuses, variables
from tests.support.shop import codes, deploy, groups, serving, succeeded, templates

WHERE = {"account": "local", "regions": ["us-east-1"], "cluster": "shop-main"}


def image_of(stack, name, region="us-east-1"):
    ec2, instance = stack.aws("ec2", region), groups(stack, region)[name]["Instances"][0]["InstanceId"]
    id = ec2.describe_instances(InstanceIds=[instance])["Reservations"][0]["Instances"][0]["ImageId"]
    return ec2.describe_images(ImageIds=[id])["Images"][0]


def test_images_and_new_groups_flow_down(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    one_enabled = {"type": "clusterSize", "context": WHERE | {"onlyEnabledServerGroups": True}}
    result = run(
        local_stack,
        stage("bake", "bake", regions=["us-east-1"]),
        stage("deploy", "deploy", "bake", clusters=[cluster(strategy="")]),
        stage(
            "tag",
            "upsertImageTags",
            "deploy",
            account="local",
            tags={"group": "${deployedServerGroups[0].serverGroup}"},
        ),
        stage("disable", "disableCluster", "deploy", **WHERE),
        stage("count", "checkPreconditions", "disable", preconditions=[one_enabled]),
        variables("v", "count", made="${#stage('deploy').context['deploy.server.groups']}"),
        images={"*": "shop-1.1", "us-east-1": "shop-1.2"},
    )

    assert stages_of(succeeded(result))["v"]["outputs"] == {"made": {"us-east-1": ["shop-main-v001"]}}
    assert serving(local_stack) == {"shop-main-v001": 2}
    image = image_of(local_stack, "shop-main-v001")
    assert (image["Name"], image["Tags"]) == ("shop-1.2", [{"Key": "group", "Value": "shop-main-v001"}])


def test_two_branches_that_give_different_images_deploy_neither(local_stack):
    bakes = [stage(ref, "bake", regions=["us-east-1"]) for ref in "ab"]
    result = run(
        local_stack,
        *bakes,
        stage("d", "deploy", *"ab", clusters=[cluster()]),
        images={"a": "shop-1.0", "b": "shop-1.1"},
    )

    assert (codes(result.errors), groups(local_stack)) == (["AMBIGUOUS_IMAGE"], {})


def test_the_guard_holds_unless_the_stage_has_force(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    destroy = stage("d", "destroyServerGroup", target="current_asg_dynamic", **WHERE)

    assert codes(run(local_stack, destroy).errors) == ["TRAFFIC_GUARD"]
    succeeded(run(local_stack, destroy | {"force": True}))
    assert groups(local_stack) == {}


def test_a_resumed_stage_repeats_only_the_regions_that_failed(local_stack):
    local_stack.aws("ec2", "us-east-1").register_image(Name="late")
    zones = {"us-east-1": ["us-east-1a"], "us-east-2": ["us-east-2a"]}
    failed = run(local_stack, stage("d", "deploy", clusters=[cluster(amiName="late", availabilityZones=zones)]))
    assert failed.status == "FAILED"
    local_stack.aws("ec2", "us-east-2").register_image(Name="late")

    result = succeeded(resumed(local_stack, failed.operation_id))

    assert stages_of(result)["d"]["outputs"]["serverGroupNames"] == [f"{each}:shop-main-v000" for each in zones]
    assert [list(groups(local_stack, region)) for region in zones] == [["shop-main-v000"]] * 2


def test_cancelling_undoes_the_running_operations_and_reports_what_stays(local_stack):
    stuck = [cluster(region, amiName="shop-unhealthy") for region in ("us-east-1", "us-east-2")]
    id = start(local_stack, request(stage("d", "deploy", clusters=stuck)))
    eventually(lambda: groups(local_stack) and groups(local_stack, "us-east-2"))
    local_stack.faults.refuse("ec2:DeleteLaunchTemplate", times=1)
    local_stack.call(local_stack.client.cancel(id))
    result = ended(local_stack, id)

    assert (result.status, result.exit_code, statuses(result)) == ("CANCELLED", 3, {"d": "CANCELED"})
    assert groups(local_stack) == groups(local_stack, "us-east-2") == {}
    (template,) = templates(local_stack) + templates(local_stack, "us-east-2")
    assert template in [each.name for each in result.left_behind]
