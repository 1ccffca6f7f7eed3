from tests.scenarios import standard_fixture
from tests.support.resources import (
    HERE,
    cancel_at_confirmation,
    certificate,
    classic_listener,
    members,
    refused,
    unchanged,
    undone,
)
from tests.support.shop import succeeded

UPSERT, DELETE = "upsertLoadBalancer", "deleteLoadBalancer"
CLASSIC = HERE | {"name": "shop-classic"}


def classics(inline):
    return {
        each["LoadBalancerName"]: each
        for each in inline.aws("elb").describe_load_balancers()["LoadBalancerDescriptions"]
    }


def ports(classic):
    return {
        each["Listener"]["LoadBalancerPort"]: each["Listener"]["InstancePort"]
        for each in classic["ListenerDescriptions"]
    }


def test_the_guard_covers_classic_balancers(inline):
    standard_fixture(inline)
    joining = HERE | {"instanceIds": members(inline), "loadBalancerNames": ["shop-classic"]}
    succeeded(inline.run("registerInstancesWithLoadBalancer", joining))

    refused(inline.run(UPSERT, CLASSIC | {"listeners": []}), "TRAFFIC_GUARD")
    refused(inline.run(DELETE, CLASSIC), "TRAFFIC_GUARD")
    succeeded(inline.run("deleteAmazonLoadBalancerDescription", CLASSIC, atomic=True))

    assert classics(inline) == {}


def test_a_classic_balancer_is_made_from_the_fields_that_spinnakers_ui_sends(inline):
    request = HERE | {
        "type": UPSERT,
        "clusterName": "cart-main",
        "availabilityZones": {},
        "regionZones": ["us-east-1a"],
        "usePreferredZones": True,
        "subnetType": "internal",
        "securityGroups": ["shop"],
        "listeners": [classic_listener(80, 8080)],
        "healthCheckProtocol": "HTTP",
        "healthCheckPort": 8080,
        "healthCheckPath": "/up",
        "healthyThreshold": 3,
        "deregistrationDelay": 45,
    }

    result = succeeded(inline.run(UPSERT, request))

    made = classics(inline)["cart-main-frontend"]
    settings = inline.aws("elb").describe_load_balancer_attributes(LoadBalancerName="cart-main-frontend")
    assert result.output["loadBalancers"] == {"us-east-1": {"name": "cart-main-frontend", "dnsName": made["DNSName"]}}
    assert (ports(made), len(made["Subnets"]), made["Scheme"]) == ({80: 8080}, 1, "internal")
    assert [made["HealthCheck"][key] for key in ("Target", "Interval", "HealthyThreshold")] == ["HTTP:8080/up", 10, 3]
    assert settings["LoadBalancerAttributes"]["ConnectionDraining"] == {"Enabled": True, "Timeout": 45}
    assert unchanged(inline.run(UPSERT, request)).warnings == result.warnings == []


def test_classic_listeners_are_replaced_and_come_back_with_their_policies_on_undo(inline):
    inline.aws("elb").create_lb_cookie_stickiness_policy(LoadBalancerName="shop-classic", PolicyName="sticky")
    old, new = certificate(inline, "a.example.com"), certificate(inline, "b.example.com")
    secure = classic_listener(443, 8080, externalProtocol="HTTPS", sslCertificateId=old)
    first = [classic_listener(80, 8080, policyNames=["sticky"]), classic_listener(81, 8081), secure]
    succeeded(inline.run(UPSERT, CLASSIC | {"listeners": first}))

    def described():
        return {
            each["Listener"]["LoadBalancerPort"]: each
            for each in classics(inline)["shop-classic"]["ListenerDescriptions"]
        }

    before = described()
    change = CLASSIC | {
        "listeners": [classic_listener(80, 9090), secure | {"sslCertificateId": new}],
        "healthInterval": 20,
    }
    undone(inline.run(UPSERT, change, cancel_at_confirmation()))
    unknown = secure | {"internalPort": 9090, "sslCertificateId": old[:-4] + "0000"}
    undone(inline.run(UPSERT, CLASSIC | {"listeners": [unknown]}))
    assert described() == before

    succeeded(inline.run(UPSERT, change))
    assert ports(classics(inline)["shop-classic"]) == {80: 9090, 443: 8080}
    assert (described()[80]["PolicyNames"], described()[443]["Listener"]["SSLCertificateId"]) == (["sticky"], new)
    assert [classics(inline)["shop-classic"]["HealthCheck"][key] for key in ("Target", "Interval")] == ["TCP:8080", 20]
