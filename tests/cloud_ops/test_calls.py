"""How many AWS calls a deploy makes, and that the reads which it saves hide nothing."""

import pytest

from providers.aws.ecs.revisions import RegisterEcsTaskDefinition
from providers.aws.elb.weights import ReadTrafficShares
from tests.benchmarks import calls, polling, slow_deploy
from tests.benchmarks.harness import INSTANT
from tests.support.delivery import once
from tests.support.services import PLAIN_ECS
from tests.support.shop import codes, succeeded


def test_a_plain_deploy_lists_each_ecs_cluster_once_and_none_but_the_one_that_is_named(inline):
    unnamed, named = calls.plain_deploys(inline, ecs_clusters=30, services=60)

    assert (unnamed, named) == (67, 33)


def test_a_red_black_on_ecs_searches_the_other_ecs_clusters_only_before_it_begins(cloud):
    inline, request = slow_deploy.made(cloud, slow_deploy.ON_ECS)
    cloud.delays = INSTANT
    inline.aws("ecs").create_cluster(clusterName="other")

    made = calls.calls_of(inline, *request)

    searches = [number for number, call in enumerate(made) if call.action == "ecs:ListClusters"]
    assert (len(searches), any(call.write for call in made[: searches[-1]])) == (1, False)


def test_a_slow_deploy_in_place_makes_fewer_calls_than_a_script_that_polls(cloud):
    ours = len(slow_deploy.deploy_once(cloud, slow_deploy.IN_PLACE, 7))

    assert PLAIN_ECS.serving(slow_deploy.Inline(cloud)) == ["2"] * 3
    assert ours < polling.script_calls(cloud, slow_deploy.IN_PLACE)


def test_each_further_service_of_a_release_costs_the_same_up_to_twenty(inline):
    inline.cloud.delays = INSTANT
    costs = [calls.release_of(inline, count) for count in (2, 3, 20)]

    assert all(twenty - two <= 18 * (three - two) for two, three, twenty in zip(*costs, strict=True)), costs


def test_a_deploy_that_aws_confirms_at_once_does_not_sleep(inline):
    inline.cloud.delays = INSTANT
    PLAIN_ECS.make(inline)
    times = []

    succeeded(inline.run("deployService", PLAIN_ECS.deploy("2"), lambda runtime, step: times.append(runtime.now())))

    assert (PLAIN_ECS.serving(inline), (times[-1] - times[0]).total_seconds() < 1) == (["2"] * 2, True)


@pytest.mark.parametrize(("count", "errors", "serving"), [(4, [], ["2"] * 4), (0, ["CHANGED_MEANWHILE"], [])])
def test_a_deploy_in_place_answers_for_the_size_that_the_service_has_come_to(inline, count, errors, serving):
    PLAIN_ECS.make(inline)
    inline.settle()

    def resize():
        inline.aws("ecs").update_service(cluster="shop", service=PLAIN_ECS.group, desiredCount=count)

    registering = once(lambda step: isinstance(step, RegisterEcsTaskDefinition), resize)
    result = inline.run("deployService", PLAIN_ECS.deploy("2"), registering)

    assert (codes(result.errors)[:1], PLAIN_ECS.serving(inline)) == (errors, serving)


def test_a_target_group_that_moves_to_another_load_balancer_is_followed_there(inline):
    PLAIN_ECS.make(inline)
    inline.settle()
    elbv2, reads = inline.aws("elbv2"), []

    def move_to_a_rule_that_sends_it_nothing():
        [own] = elbv2.describe_target_groups(Names=["shop-ecs"])["TargetGroups"]
        [old] = elbv2.describe_load_balancers(LoadBalancerArns=own["LoadBalancerArns"])["LoadBalancers"]
        for listener in elbv2.describe_listeners(LoadBalancerArn=old["LoadBalancerArn"])["Listeners"]:
            elbv2.delete_listener(ListenerArn=listener["ListenerArn"])
        subnets = [zone["SubnetId"] for zone in old["AvailabilityZones"]]
        [new] = elbv2.create_load_balancer(Name="new", Subnets=subnets)["LoadBalancers"]
        same = {key: own[key] for key in ("Protocol", "Port", "VpcId", "TargetType")}
        [other] = elbv2.create_target_group(Name="other", **same)["TargetGroups"]
        weights = [{"TargetGroupArn": each["TargetGroupArn"], "Weight": int(each is other)} for each in (own, other)]
        forward = {"Type": "forward", "ForwardConfig": {"TargetGroups": weights}}
        elbv2.create_listener(
            LoadBalancerArn=new["LoadBalancerArn"], Protocol="HTTP", Port=80, DefaultActions=[forward]
        )

    def before_step(runtime, step):
        reads.extend([step] * isinstance(step, ReadTrafficShares))
        if len(reads) == 2 and step is reads[-1]:
            move_to_a_rule_that_sends_it_nothing()

    result = inline.run("deployService", PLAIN_ECS.deploy("2"), before_step)

    assert (codes(result.errors), PLAIN_ECS.serving(inline)) == (["NO_TRAFFIC"], ["1.0"] * 2)
