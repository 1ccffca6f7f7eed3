from tests.support.plain_aws import refusal


def test_an_unhealthy_image_runs_but_never_passes(aws):
    aws.create(image="shop-unhealthy", LoadBalancerNames=["shop-classic"])
    aws.inline.clock.sleep(3600)
    assert (aws.members("LifecycleState"), aws.members("HealthStatus")) == (["InService"] * 2, ["Healthy"] * 2)
    assert (aws.targets(), [state for state, _ in aws.classic()]) == (["unhealthy"] * 2, ["OutOfService"] * 2)


def test_a_target_drains_and_deregistering_it_again_is_no_error(aws):
    aws.create(size=1)
    leaving = {"TargetGroupArn": aws.target_group, "Targets": [{"Id": aws.members()[0]}]}
    aws.elbv2.deregister_targets(**leaving)
    assert aws.targets() == ["draining"]
    aws.wait("drain")
    aws.elbv2.deregister_targets(**leaving)
    assert aws.targets() == []
    aws.elbv2.register_targets(**leaving)
    assert aws.targets() == ["initial"]


def test_one_instance_that_is_not_running_fails_the_whole_registration(aws):
    aws.create(size=1, TargetGroupARNs=[])
    ids = [*aws.members(), "i-0123456789abcdef0"]
    modern = refusal(
        aws.elbv2.register_targets, TargetGroupArn=aws.target_group, Targets=[{"Id": each} for each in ids]
    )
    instances = [{"InstanceId": each} for each in ids]
    classic = refusal(
        aws.elb.register_instances_with_load_balancer, LoadBalancerName="shop-classic", Instances=instances
    )
    assert (modern.split(":")[0], classic.split(":")[0]) == ("InvalidTarget", "InvalidInstance")
    assert (aws.targets(), aws.classic()) == ([], [])
    aws.elb.register_instances_with_load_balancer(LoadBalancerName="shop-classic", Instances=instances[:1])
    assert aws.classic() == [("OutOfService", "Instance registration is still in progress.")]


def test_two_groups_share_a_classic_balancer_which_calls_draining_in_service(aws):
    aws.create("old", 2, LoadBalancerNames=["shop-classic"])
    aws.create("new", 3, LoadBalancerNames=["shop-classic"])
    old = [{"InstanceId": each} for each in aws.members(name="old")]
    aws.elb.deregister_instances_from_load_balancer(LoadBalancerName="shop-classic", Instances=old)
    draining = ("InService", "Instance deregistration currently in progress.")
    assert aws.classic() == [draining] * 2 + [("InService", "N/A")] * 3
    aws.wait("drain")
    assert len(aws.classic()) == 3


def test_addresses_are_checked_only_once_a_listener_uses_their_target_group(aws):
    [balancer] = aws.elbv2.describe_load_balancers()["LoadBalancers"]
    made = aws.elbv2.create_target_group(
        Name="tasks", Protocol="HTTP", Port=80, VpcId=balancer["VpcId"], TargetType="ip"
    )
    arn = made["TargetGroups"][0]["TargetGroupArn"]
    aws.elbv2.register_targets(TargetGroupArn=arn, Targets=[{"Id": "10.0.0.7"}, {"Id": "10.0.0.8"}])
    aws.cloud.fail_health_checks("10.0.0.8")
    aws.settle()
    assert aws.targets(arn) == ["unused"] * 2
    forward = [{"Type": "forward", "TargetGroupArn": arn}]
    aws.elbv2.create_listener(
        LoadBalancerArn=balancer["LoadBalancerArn"], Protocol="HTTP", Port=81, DefaultActions=forward
    )
    assert aws.targets(arn) == ["initial"] * 2
    aws.wait("health_check")
    assert aws.targets(arn) == ["healthy", "unhealthy"]
    assert refusal(aws.elbv2.delete_target_group, TargetGroupArn=arn).startswith("ResourceInUse")
