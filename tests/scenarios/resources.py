from tests.scenarios import arranges
from tests.support.resources import add_zone, example, members, shop_vpc
from tests.support.shop import succeeded, target


def first(operation_type, **changes):
    """A fixture in which another operation's example has run."""

    def arrange(inline, request):
        if "Dns" in operation_type:
            add_zone(inline)
        succeeded(inline.run(operation_type, example(operation_type, **changes)))
        return request

    return arrange


arranges("resumeProcesses")(first("suspendProcesses"))
arranges("deleteServerGroupTags")(first("upsertServerGroupTags"))
arranges("deleteScalingPolicy")(first("upsertScalingPolicy"))
arranges("deleteAlarm")(first("upsertAlarm"))
arranges("deleteLoadBalancer")(first("upsertLoadBalancer"))
arranges("deleteSecurityGroup")(first("upsertSecurityGroup"))
arranges("deleteDnsRecord")(first("upsertDnsRecord"))


@arranges("upsertDnsRecord")
def _(inline, request):
    add_zone(inline)
    return request


@arranges("terminateInstances")
@arranges("rebootInstances")
@arranges("detachInstances")
@arranges("registerInstancesWithLoadBalancer")
@arranges("deregisterInstancesFromLoadBalancer")
def _(inline, request):
    return request | {"instanceIds": members(inline)[:1]}


@arranges("terminateInstanceAndDecrementServerGroup")
def _(inline, request):
    return request | {"instance": members(inline)[0]}


@arranges("terminateInstanceAndDecrementServerGroup", scenario="pinned")
def _(inline, request):
    succeeded(inline.run("resizeServerGroup", target("shop-main-v001", capacity={"min": 0, "desired": 3})))
    return request | {"instance": members(inline)[0], "setMaxToNewDesired": True}


@arranges("upsertLoadBalancer", scenario="changed")
def _(inline, request):
    succeeded(inline.run("upsertLoadBalancer", request))
    forward = [{"targetGroupName": "cart-next"}]
    rule = {"priority": 5, "conditions": [{"field": "path-pattern", "values": ["/api/*"]}], "actions": forward}
    return request | {
        "targetGroups": [{"name": "cart-next", "protocol": "HTTP", "port": 9090}],
        "listeners": [{"protocol": "HTTP", "port": 81, "defaultActions": forward, "rules": [rule]}],
    }


@arranges("upsertLoadBalancer", scenario="classic")
def _(inline, request):
    listeners = [{"externalProtocol": "HTTP", "externalPort": 80, "internalPort": 9090}]
    return target(
        None, loadBalancerName="shop-classic", listeners=listeners, healthCheck="HTTP:9090/up", idleTimeout=90
    )


@arranges("upsertSecurityGroup", scenario="changed")
def _(inline, request):
    request["vpcId"] = shop_vpc(inline)
    succeeded(inline.run("upsertSecurityGroup", request))
    return request | {"ipIngress": [request["ipIngress"][0] | {"cidr": "10.1.0.0/16"}], "tags": {"team": "cart"}}
