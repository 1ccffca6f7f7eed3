from datetime import timedelta

import pytest

from tests.support.plain_aws import refusal


class Balancer:
    def __init__(self, aws):
        self.aws, self.elbv2 = aws, aws.elbv2
        [balancer] = self.elbv2.describe_load_balancers(Names=["shop"])["LoadBalancers"]
        self.arn, self.vpc = balancer["LoadBalancerArn"], balancer["VpcId"]
        self.listener = self.elbv2.describe_listeners(LoadBalancerArn=self.arn)["Listeners"][0]["ListenerArn"]
        self.main, self.other = aws.target_group, self.target_group("other")

    def target_group(self, name):
        made = self.elbv2.create_target_group(Name=name, Protocol="HTTP", Port=80, VpcId=self.vpc)
        return made["TargetGroups"][0]["TargetGroupArn"]

    def act(self, *actions):
        self.elbv2.modify_listener(ListenerArn=self.listener, DefaultActions=actions)

    def weigh(self, main, other, **config):
        self.act(forward({self.main: main, self.other: other}, **config))

    def during(self, seconds):
        before = self.aws.cloud.requests()
        self.aws.inline.clock.sleep(seconds)
        since = self.aws.cloud.requests() - before
        return tuple(round(each) for each in (since.total, since.dropped, since.errors))

    def metric(self, name, target_group=None, seconds=60):
        dimensions = [{"Name": "LoadBalancer", "Value": self.arn.partition(":loadbalancer/")[2]}]
        dimensions += [{"Name": "TargetGroup", "Value": target_group.rpartition(":")[2]}] if target_group else []
        metric = {"Namespace": "AWS/ApplicationELB", "MetricName": name, "Dimensions": dimensions}
        now = self.aws.inline.clock.now()
        reply = self.aws.inline.aws("cloudwatch").get_metric_data(
            MetricDataQueries=[{"Id": "m", "MetricStat": {"Metric": metric, "Period": seconds, "Stat": "Sum"}}],
            StartTime=now - timedelta(seconds=seconds),
            EndTime=now,
        )
        return [round(value) for value in reply["MetricDataResults"][0]["Values"]]


def forward(weights, **config):
    groups = [{"TargetGroupArn": arn, "Weight": weight} for arn, weight in weights.items()]
    return {"Type": "forward", "ForwardConfig": {"TargetGroups": groups, **config}}


@pytest.fixture
def shop(aws):
    return Balancer(aws)


def test_requests_begin_with_the_first_healthy_target_and_are_dropped_while_there_is_none(aws, shop):
    assert shop.during(10) == (0, 0, 0)
    aws.create(settled=False)
    assert shop.during(15) == (1000, 0, 0)
    first, second = aws.members()
    aws.cloud.fail_health_checks(first)
    assert shop.during(10) == (1000, 0, 0)
    aws.elbv2.deregister_targets(TargetGroupArn=shop.main, Targets=[{"Id": second}])
    assert shop.during(10) == (1000, 1000, 0)
    aws.elbv2.register_targets(TargetGroupArn=shop.main, Targets=[{"Id": second}])
    assert shop.during(10) == (1000, 100 * aws.cloud.delays.health_check, 0)


def test_an_outage_that_is_over_before_anyone_looks_is_counted(aws, shop):
    aws.create(size=1)
    aws.cloud.fail_health_checks(*aws.members())
    aws.inline.clock.sleep(7)
    aws.cloud.pass_health_checks(*aws.members())
    aws.inline.clock.sleep(100)
    assert round(aws.cloud.requests().failed) == 700


def test_an_empty_target_group_fails_its_share_once_the_weights_take_effect(aws, shop):
    aws.create()
    shop.weigh(3, 1)
    assert shop.during(aws.cloud.delays.weight)[1] == 0
    aws.inline.clock.sleep(5)
    assert shop.during(60) == (6000, 1500, 0)
    assert (shop.metric("RequestCount"), shop.metric("HTTPCode_ELB_5XX_Count")) == ([4500], [1500])
    assert shop.metric("HTTPCode_Target_5XX_Count") == []


def test_a_flaky_image_is_healthy_and_fails_half_of_its_requests(aws, shop):
    aws.create()
    aws.create("next", image="shop-flaky", TargetGroupARNs=[shop.other])
    assert aws.targets(shop.other) == ["unused"] * 2
    shop.weigh(1, 0)
    assert aws.targets(shop.other) == ["initial"] * 2
    aws.settle()
    shop.weigh(1, 1)
    aws.inline.clock.sleep(aws.cloud.delays.weight + 5)
    assert (shop.during(60), aws.targets(shop.other)) == ((6000, 0, 1500), ["healthy"] * 2)
    assert [shop.metric("HTTPCode_Target_5XX_Count", each) for each in (shop.main, shop.other)] == [[], [1500]]


def test_sticky_clients_stay_until_their_cookies_expire(aws, shop):
    aws.create()
    sticky = {"TargetGroupStickinessConfig": {"Enabled": True, "DurationSeconds": 300}}
    shop.weigh(1, 0, **sticky)
    [rule] = aws.elbv2.describe_rules(ListenerArn=shop.listener)["Rules"]
    assert rule["Actions"] == [forward({shop.main: 1, shop.other: 0}, **sticky)]
    aws.wait("weight")
    shop.weigh(0, 1, **sticky)
    assert shop.during(300 + aws.cloud.delays.weight)[1] == 0
    assert shop.during(1)[1] == 100


def test_a_forward_action_is_checked(aws, shop):
    def refused(action):
        return refusal(lambda: shop.act(action))

    assert "between 0 and 999" in refused(forward({shop.main: 1000}))
    assert "at most 5" in refused(forward({shop.target_group(f"g{number}"): 1 for number in range(6)}))
    assert "TargetGroupNotFound" in refused(forward({shop.main + "0": 1}))
    second = aws.elbv2.create_load_balancer(Name="second", Subnets=aws.subnets.split(","))["LoadBalancers"][0]
    listener = {"LoadBalancerArn": second["LoadBalancerArn"], "Protocol": "HTTP", "Port": 80}
    aws.elbv2.create_listener(**listener, DefaultActions=[forward({shop.other: 1})])
    assert "TargetGroupAssociationLimit" in refused(forward({shop.main: 1, shop.other: 1}))


def test_a_sign_in_secret_is_never_shown_and_must_be_kept_on_purpose(aws, shop):
    endpoints = dict.fromkeys(("Issuer", "AuthorizationEndpoint", "TokenEndpoint", "UserInfoEndpoint"), "https://id")

    def act(**secret):
        sign_in = {"Type": "authenticate-oidc", "AuthenticateOidcConfig": endpoints | {"ClientId": "shop"} | secret}
        shop.act(sign_in | {"Order": 1}, forward({shop.main: 1}) | {"Order": 2})

    assert "client secret" in refusal(act, UseExistingClientSecret=True)
    act(ClientSecret="hush")
    assert "hush" not in str(aws.elbv2.describe_rules(ListenerArn=shop.listener))
    assert "client secret" in refusal(act)
    act(UseExistingClientSecret=True)
