import pytest
from botocore.exceptions import ClientError

from tests.support.resources import add_zone, security_groups


def test_a_balancer_and_a_listener_are_not_made_twice_and_protection_holds(inline):
    elbv2 = inline.aws("elbv2")
    [shop] = elbv2.describe_load_balancers()["LoadBalancers"]
    arn, subnets = shop["LoadBalancerArn"], [zone["SubnetId"] for zone in shop["AvailabilityZones"]]
    actions = elbv2.describe_listeners(LoadBalancerArn=arn)["Listeners"][0]["DefaultActions"]
    protection = [{"Key": "deletion_protection.enabled", "Value": "true"}]
    elbv2.modify_load_balancer_attributes(LoadBalancerArn=arn, Attributes=protection)

    assert elbv2.create_load_balancer(Name="shop", Subnets=subnets)["LoadBalancers"][0]["LoadBalancerArn"] == arn
    with pytest.raises(ClientError, match="DuplicateLoadBalancerName"):
        elbv2.create_load_balancer(Name="shop", Subnets=subnets[:1])
    with pytest.raises(ClientError, match="DuplicateListener"):
        elbv2.create_listener(LoadBalancerArn=arn, Protocol="HTTP", Port=80, DefaultActions=actions)
    with pytest.raises(ClientError, match="OperationNotPermitted"):
        elbv2.delete_load_balancer(LoadBalancerArn=arn)


def test_a_classic_listener_keeps_its_instance_protocol(inline):
    listener = {"Protocol": "HTTP", "LoadBalancerPort": 81, "InstanceProtocol": "HTTPS", "InstancePort": 443}
    inline.aws("elb").create_load_balancer_listeners(LoadBalancerName="shop-classic", Listeners=[listener])

    [described] = inline.aws("elb").describe_load_balancers()["LoadBalancerDescriptions"]
    assert described["ListenerDescriptions"][-1]["Listener"]["InstanceProtocol"] == "HTTPS"


def test_setting_one_classic_attribute_leaves_the_others(inline):
    elb, named = inline.aws("elb"), {"LoadBalancerName": "shop-classic"}
    before = elb.describe_load_balancer_attributes(**named)["LoadBalancerAttributes"]
    idle = {"ConnectionSettings": {"IdleTimeout": 5}}

    elb.modify_load_balancer_attributes(LoadBalancerAttributes=idle, **named)

    assert elb.describe_load_balancer_attributes(**named)["LoadBalancerAttributes"] == before | idle


def test_a_batch_of_rules_with_a_duplicate_adds_none(inline):
    def authorize(*ports):
        ranges = [{"CidrIp": "10.0.0.0/8"}]
        rules = [{"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": ranges} for port in ports]
        inline.aws("ec2").authorize_security_group_ingress(
            GroupId=security_groups(inline)["shop"]["GroupId"], IpPermissions=rules
        )

    authorize(2)
    with pytest.raises(ClientError, match="Duplicate"):
        authorize(1, 2)

    assert [rule["FromPort"] for rule in security_groups(inline)["shop"]["IpPermissions"]] == [2]


def test_a_record_is_deleted_once_and_only_by_its_own_values(inline):
    zone = add_zone(inline)

    def change(action, value):
        record = {"Name": "a.example.com.", "Type": "A", "TTL": 9, "ResourceRecords": [{"Value": value}]}
        batch = {"Changes": [{"Action": action, "ResourceRecordSet": record}]}
        inline.aws("route53").change_resource_record_sets(HostedZoneId=zone, ChangeBatch=batch)

    change("UPSERT", "10.0.0.1")
    with pytest.raises(ClientError, match=r"InvalidChangeBatch.*do not match"):
        change("DELETE", "10.0.0.2")
    change("DELETE", "10.0.0.1")
    with pytest.raises(ClientError, match=r"InvalidChangeBatch.*not found"):
        change("DELETE", "10.0.0.1")
