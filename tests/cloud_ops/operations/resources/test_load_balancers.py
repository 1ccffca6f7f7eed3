import pytest

from providers.aws.elb.elbv2 import SetUpLoadBalancer
from tests.scenarios import standard_fixture
from tests.support.foreign_groups import subnets
from tests.support.resources import (
    HERE,
    certificate,
    classic_listener,
    example,
    refused,
    security_groups,
    unchanged,
    undone,
)
from tests.support.shop import codes, serving, succeeded

UPSERT, DELETE = "upsertLoadBalancer", "deleteLoadBalancer"
CART = example(UPSERT)
SHOP = HERE | {"name": "shop", "loadBalancerType": "application"}
TO_HTTPS = [{"type": "redirect", "redirectActionConfig": {"protocol": "HTTPS", "port": 443, "statusCode": "HTTP_301"}}]


def listener(port, group, *rules, **more):
    return {
        "protocol": "HTTP",
        "port": port,
        "defaultActions": [{"targetGroupName": group}],
        "rules": list(rules),
    } | more


def rule(priority, group, path="/api/*"):
    conditions = [{"field": "path-pattern", "values": [path]}]
    return {"priority": priority, "conditions": conditions, "actions": [{"targetGroupName": group}]}


def balancers(inline, region="us-east-1"):
    return {
        each["LoadBalancerName"]: each
        for each in inline.aws("elbv2", region).describe_load_balancers()["LoadBalancers"]
    }


def target_groups(inline):
    """Without the seeded one for containers, which plays no part here."""
    found = inline.aws("elbv2").describe_target_groups()["TargetGroups"]
    return {each["TargetGroupName"]: each for each in found if each["TargetGroupName"] != "shop-ecs"}


def listeners(inline, name):
    reply = inline.aws("elbv2").describe_listeners(LoadBalancerArn=balancers(inline)[name]["LoadBalancerArn"])
    return {each["Port"]: each for each in reply["Listeners"]}


def routes(inline, name):
    """The target group, or else the type of action, by port and priority."""
    return {
        (port, each["Priority"]): action["TargetGroupArn"].split("/")[1]
        if action["Type"] == "forward"
        else action["Type"]
        for port, found in listeners(inline, name).items()
        for each in inline.aws("elbv2").describe_rules(ListenerArn=found["ListenerArn"])["Rules"]
        for action in each["Actions"]
    }


def attributes(reply):
    return {each["Key"]: each["Value"] for each in reply["Attributes"]}


def certificates(inline, name, port):
    reply = inline.aws("elbv2").describe_listener_certificates(ListenerArn=listeners(inline, name)[port]["ListenerArn"])
    return [each["CertificateArn"] for each in reply["Certificates"]]


def test_an_application_balancer_is_made_in_each_region_with_all_that_belongs_to_it(inline):
    api = {"name": "cart-api", "protocol": "http", "port": "9090", "attributes": {"deregistrationDelay": 30}}
    request = CART | {
        "availabilityZones": {"us-east-1": ["us-east-1a", "us-east-1b"], "us-east-2": []},
        "targetGroups": [*CART["targetGroups"], api],
        "listeners": [listener(8080, "cart-main", rule(5, "cart-api")), listener(80, "", defaultActions=TO_HTTPS)],
        "idleTimeout": 90,
    }

    result = succeeded(inline.run("upsertAmazonLoadBalancerDescription", request))

    cart, groups, elbv2 = balancers(inline)["cart"], target_groups(inline), inline.aws("elbv2")
    assert result.output["loadBalancers"] == {
        region: {"name": "cart", "dnsName": balancers(inline, region)["cart"]["DNSName"]}
        for region in request["availabilityZones"]
    }
    assert (cart["Scheme"], cart["SecurityGroups"]) == ("internal", [security_groups(inline)["shop"]["GroupId"]])
    assert routes(inline, "cart") == {
        (8080, "default"): "cart-main",
        (8080, "5"): "cart-api",
        (80, "default"): "redirect",
    }
    check = ("HealthCheckPath", "HealthCheckIntervalSeconds", "HealthyThresholdCount", "Matcher")
    assert [groups["cart-main"][key] for key in check] == ["/health", 10, 10, {"HttpCode": "200-299"}]
    draining = attributes(elbv2.describe_target_group_attributes(TargetGroupArn=groups["cart-api"]["TargetGroupArn"]))
    idling = attributes(elbv2.describe_load_balancer_attributes(LoadBalancerArn=cart["LoadBalancerArn"]))
    assert (draining["deregistration_delay.timeout_seconds"], idling["idle_timeout.timeout_seconds"]) == ("30", "90")
    assert unchanged(inline.run(UPSERT, request)).warnings == result.warnings == []


@pytest.mark.parametrize("kind", ["application", "classic"])
@pytest.mark.parametrize(("asked", "scheme"), [({}, "internal"), ({"isInternal": False}, "internet-facing")])
def test_in_subnets_given_by_id_it_faces_the_internet_only_if_asked(inline, kind, asked, scheme):
    request = HERE | {"name": "cart", "loadBalancerType": kind, "subnetIds": sorted(subnets(inline))}
    listeners = {"listeners": [classic_listener(80, 8080)]} if kind == "classic" else {}

    succeeded(inline.run(UPSERT, request | listeners | asked))

    classic = inline.aws("elb").describe_load_balancers()["LoadBalancerDescriptions"]
    assert (balancers(inline) | {each["LoadBalancerName"]: each for each in classic})["cart"]["Scheme"] == scheme


def test_a_request_for_other_subnets_is_refused_and_not_reported_as_done(inline):
    before, own = balancers(inline), sorted(subnets(inline))

    result = inline.run(UPSERT, SHOP | {"subnetIds": own[:1], "idleTimeout": 99})

    assert (refused(result, "INVALID_INPUT").field, balancers(inline)) == ("subnetIds", before)
    unchanged(inline.run(UPSERT, SHOP | {"subnetIds": own}))


def test_a_network_balancer_reports_the_fields_that_it_cannot_use(inline):
    group = {"name": "cart-tcp", "protocol": "TCP", "port": 7000, "healthCheckPath": "/up"}
    request = CART | {
        "loadBalancerType": "NETWORK",
        "isInternal": False,
        "idleTimeout": 60,
        "targetGroups": [group | {"attributes": {"proxyProtocolV2": True}}],
        "listeners": [listener(7000, "cart-tcp", protocol="TCP")],
    }

    result = succeeded(inline.run(UPSERT, request))

    assert [each.field for each in result.warnings] == ["idleTimeout", "targetGroups.0.healthCheckPath"]
    assert [balancers(inline)["cart"][key] for key in ("Type", "Scheme")] == ["network", "internet-facing"]
    assert target_groups(inline)["cart-tcp"]["HealthCheckProtocol"] == "TCP"
    unchanged(inline.run(UPSERT, request))


def test_a_change_removes_what_is_not_listed_and_an_undo_puts_it_all_back(inline):
    names = [{"name": f"cart-{each}", "protocol": "HTTP", "port": 8080} for each in ("main", "old", "new")]
    first, second, third = (certificate(inline, f"{each}.example.com") for each in "abc")

    def secure(port, group, *rules, arns):
        return listener(port, group, *rules, protocol="HTTPS", certificates=[{"certificateArn": arn} for arn in arns])

    original = [
        secure(443, "cart-main", rule(1, "cart-old"), rule(2, "cart-old", "/b"), arns=[first, second]),
        secure(8443, "cart-old", rule(1, "cart-main"), arns=[first, third]),
    ]
    succeeded(inline.run(UPSERT, CART | {"targetGroups": names[:2], "listeners": original}))
    before = routes(inline, "cart")
    change = CART | {
        "targetGroups": [names[0] | {"healthyThreshold": 3}, names[2]],
        "listeners": [secure(443, "cart-new", rule(1, "cart-main"), rule(3, "cart-new", "/c"), arns=[second, third])],
        "deletionProtection": True,
    }

    inline.faults.refuse("elasticloadbalancing:ModifyLoadBalancerAttributes", times=1)
    undone(inline.run(UPSERT, change))
    assert (routes(inline, "cart"), sorted(target_groups(inline))) == (before, ["cart-main", "cart-old", "shop-main"])
    assert [certificates(inline, "cart", port) for port in (443, 8443)] == [[first, second], [first, third]]
    assert target_groups(inline)["cart-main"]["HealthyThresholdCount"] == 10

    succeeded(inline.run(UPSERT, change))
    assert routes(inline, "cart") == {(443, "default"): "cart-new", (443, "1"): "cart-main", (443, "3"): "cart-new"}
    assert sorted(target_groups(inline)) == ["cart-main", "cart-new", "shop-main"]
    assert certificates(inline, "cart", 443)[0] == second
    assert set(certificates(inline, "cart", 443)) == {second, third}
    unchanged(inline.run(UPSERT, change))


def test_a_failed_creation_leaves_nothing_even_with_deletion_protection(inline):
    def fail_at_the_end(runtime, step):
        if type(step).__name__ == "AwaitBalancerActive":
            inline.faults.refuse("elasticloadbalancing:DescribeLoadBalancers", times=1)

    undone(inline.run(UPSERT, CART | {"deletionProtection": True}, fail_at_the_end))

    assert (list(balancers(inline)), list(target_groups(inline))) == (["shop"], ["shop-main"])


@pytest.mark.parametrize(("key", "code"), [("cloudops:run", "NAME_TAKEN"), ("team", "CLOUD_BUSY")])
def test_a_balancer_that_someone_else_has_just_made_is_neither_adopted_nor_deleted(inline, key, code):
    def get_there_first(runtime, step):
        if isinstance(step, SetUpLoadBalancer):
            inline.aws("elbv2").create_load_balancer(
                Name="cart", Subnets=step.after["Subnets"], Tags=[{"Key": key, "Value": "theirs"}]
            )

    assert codes(inline.run(UPSERT, CART, get_there_first).errors) == [code]
    assert (routes(inline, "cart"), list(target_groups(inline))) == ({}, ["shop-main"])


def test_a_new_balancer_whose_tags_lag_is_still_ours(inline):
    inline.faults.inject("stale_read", "elasticloadbalancing:DescribeTags", times=None)

    succeeded(inline.run(UPSERT, CART))

    assert routes(inline, "cart") == {(80, "default"): "cart-main"}


def test_the_guard_keeps_the_last_way_to_healthy_instances(inline):
    standard_fixture(inline)
    elsewhere = SHOP | {"targetGroups": CART["targetGroups"], "listeners": CART["listeners"]}
    for operation, request in ((UPSERT, SHOP | {"listeners": []}), (UPSERT, elsewhere), (DELETE, SHOP)):
        refused(inline.run(operation, request), "TRAFFIC_GUARD")

    succeeded(inline.run(UPSERT, SHOP | {"idleTimeout": 30}))
    succeeded(inline.run(UPSERT, SHOP | {"listeners": [listener(81, "shop-main")]}))
    assert (routes(inline, "shop"), sum(serving(inline).values())) == ({(81, "default"): "shop-main"}, 4)

    forced = succeeded(inline.run(DELETE, SHOP, force=True))
    assert (balancers(inline), list(target_groups(inline))) == ({}, ["shop-main"])
    assert codes(forced.warnings) == ["TARGET_GROUP_KEPT"]


def test_the_guard_counts_functions_whose_health_is_not_checked(inline):
    elbv2 = inline.aws("elbv2")
    [group] = elbv2.create_target_group(Name="api", TargetType="lambda", HealthCheckEnabled=False)["TargetGroups"]
    arn, balancer = group["TargetGroupArn"], elbv2.describe_load_balancers(Names=["shop"])["LoadBalancers"][0]
    elbv2.create_listener(
        LoadBalancerArn=balancer["LoadBalancerArn"],
        Protocol="HTTP",
        Port=81,
        DefaultActions=[{"Type": "forward", "TargetGroupArn": arn}],
    )
    elbv2.register_targets(TargetGroupArn=arn, Targets=[{"Id": "arn:aws:lambda:us-east-1:123456789012:function:api"}])
    [row] = elbv2.describe_target_health(TargetGroupArn=arn)["TargetHealthDescriptions"]
    assert row["TargetHealth"]["State"] == "unavailable"

    refused(inline.run(DELETE, SHOP), "TRAFFIC_GUARD")


def test_deleting_takes_unused_target_groups_along_but_respects_protection(inline):
    succeeded(inline.run(UPSERT, CART | {"deletionProtection": True}))
    refused(inline.run(DELETE, example(DELETE), force=True), "PROTECTED")
    succeeded(inline.run(UPSERT, CART | {"deletionProtection": False}))
    assert (
        refused(inline.run(DELETE, example(DELETE, loadBalancerType=None)), "INVALID_INPUT").field == "loadBalancerType"
    )
    inline.faults.inject("throttle", "elasticloadbalancing:DescribeLoadBalancers", times=3)

    succeeded(inline.run(DELETE, example(DELETE)))

    assert (list(balancers(inline)), list(target_groups(inline))) == (["shop"], ["shop-main"])
    assert codes(unchanged(inline.run(DELETE, example(DELETE))).warnings) == ["NOTHING_CHANGED"]


def test_a_listener_that_authenticates_is_left_alone(inline):
    arn = listeners(inline, "shop")[80]["ListenerArn"]
    cognito = {"UserPoolArn": "arn:pool", "UserPoolClientId": "client", "UserPoolDomain": "domain"}
    actions = [{"Type": "authenticate-cognito", "AuthenticateCognitoConfig": cognito}]
    inline.aws("elbv2").modify_listener(
        ListenerArn=arn, DefaultActions=actions + listeners(inline, "shop")[80]["DefaultActions"]
    )

    refused(inline.run(UPSERT, SHOP | {"listeners": [listener(80, "shop-main")]}), "UNSUPPORTED")


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        (CART | {"loadBalancerName": "x" * 33}, "loadBalancerName"),
        (CART | {"loadBalancerType": None, "targetGroups": None}, "listeners.0"),
        (CART | {"listeners": [listener(443, "cart-main", protocol="HTTPS")]}, "listeners.0"),
        (CART | {"listeners": [listener(80, "unheard-of")]}, "targetGroups"),
        (CART | {"listeners": [listener(80, "shop-main")]}, "targetGroups"),
        (CART | {"regionZones": ["us-east-1a"]}, "availabilityZones"),
        (CART | {"subnetType": "external"}, "subnetType"),
        (CART | {"securityGroups": ["unheard-of"]}, "securityGroups"),
        (SHOP | {"isInternal": True}, "isInternal"),
        (SHOP | {"loadBalancerType": "network"}, "loadBalancerType"),
        (SHOP | {"targetGroups": [{"name": "shop-main", "protocol": "HTTP", "port": 1}]}, "targetGroups"),
    ],
)
def test_what_aws_could_not_do_is_refused_before_any_write(inline, request_, field):
    assert refused(inline.run(UPSERT, request_), "INVALID_INPUT").field == field
    assert not [call for call in inline.cloud.calls if call.write]


def test_a_target_group_is_kept_when_ecs_may_not_be_asked_about_it(inline):
    succeeded(inline.run(UPSERT, CART))
    inline.faults.refuse("ecs:ListClusters")

    result = succeeded(inline.run(DELETE, example(DELETE)))

    assert (codes(result.warnings), "cart-main" in target_groups(inline)) == (["TARGET_GROUP_KEPT"], True)


def test_an_exports_unused_cookie_settings_are_not_sent_for_a_network_target_group(inline):
    exported = {"stickinessEnabled": False, "stickinessType": "lb_cookie", "stickinessDuration": 86400}
    group = {"name": "cart-main", "protocol": "TCP", "port": 8080, "attributes": exported}
    network = {"loadBalancerType": "network", "listeners": [listener(80, "cart-main", protocol="TCP")]}

    succeeded(inline.run(UPSERT, CART | network | {"targetGroups": [group]}))

    [sent] = [step.after for step in inline.steps if type(step).__name__ == "SetTargetGroupAttributes"]
    assert (sent, routes(inline, "cart")) == ({"stickiness.enabled": "false"}, {(80, "default"): "cart-main"})


def test_a_listener_that_lists_no_rules_keeps_those_it_has(inline):
    main, api = CART["targetGroups"], {"name": "cart-api", "protocol": "HTTP", "port": 9090}
    with_rule = {"targetGroups": [*main, api], "listeners": [listener(80, "cart-main", rule(5, "cart-api"))]}
    succeeded(inline.run(UPSERT, CART | with_rule))
    silent = {key: value for key, value in listener(80, "cart-main").items() if key != "rules"}

    unchanged(inline.run(UPSERT, CART | {"listeners": [silent]}))
    assert routes(inline, "cart") == {(80, "default"): "cart-main", (80, "5"): "cart-api"}
    succeeded(inline.run(UPSERT, CART | {"listeners": [silent | {"rules": []}]}))
    assert routes(inline, "cart") == {(80, "default"): "cart-main"}
