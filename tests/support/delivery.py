"""The two target groups of a weighted release, set up and read with plain boto3, as Terraform or a person would."""

from providers.aws.elb.weights import SetWeights
from providers.local.delivery_seed import add_errors_alarm
from providers.watch.steps import WatchRelease

ALARM = "shop-5xx"


def forward(weights, **config):
    groups = [{"TargetGroupArn": arn, "Weight": weight} for arn, weight in weights.items()]
    return {"Type": "forward", "ForwardConfig": {"TargetGroups": groups, **config}}


class Sides:
    """Blue is the provider's seeded target group. Green is a copy of it, which no rule names yet."""

    def __init__(self, stack, cloud_provider="aws", region="us-east-1"):
        self.elbv2, self.cloudwatch = stack.aws("elbv2", region), stack.aws("cloudwatch", region)
        name = "shop-main" if cloud_provider == "aws" else "shop-ecs"
        [self._seeded] = self.elbv2.describe_target_groups(Names=[name])["TargetGroups"]
        self.names = [name, f"{name}-green"]
        self.blue, self.green = self._seeded["TargetGroupArn"], self.target_group(self.names[1])
        [self.balancer] = self._seeded["LoadBalancerArns"]
        listeners = self.elbv2.describe_listeners(LoadBalancerArn=self.balancer)["Listeners"]
        [self.listener] = [each["ListenerArn"] for each in listeners if self.blue in str(each["DefaultActions"])]

    def target_group(self, name, **changes):
        settings = {key: self._seeded[key] for key in ("Protocol", "Port", "VpcId", "TargetType")} | changes
        return self.elbv2.create_target_group(Name=name, **settings)["TargetGroups"][0]["TargetGroupArn"]

    def weighted(self, percentages=(5, 25), pause="2m", compare_errors=True, **fields):
        shift = {"percentages": list(percentages), "targetGroups": self.names, "pause": pause}
        shift |= {} if compare_errors else {"compareErrors": False}
        return {"strategy": "weighted", "shift": shift} | fields

    def actions(self, priority="default"):
        rules = self.elbv2.describe_rules(ListenerArn=self.listener)["Rules"]
        return next(rule["Actions"] for rule in rules if rule["Priority"] == str(priority))

    def split(self, priority="default"):
        """The percentages that blue and green get."""
        action = self.actions(priority)[-1]
        listed = action.get("ForwardConfig", {}).get("TargetGroups") or [action]
        weights = {each["TargetGroupArn"]: each.get("Weight", 1) for each in listed}
        return tuple(round(100 * weights.get(arn, 0) / sum(weights.values())) for arn in (self.blue, self.green))

    def weigh(self, blue, green, **config):
        self.act(forward({self.blue: blue, self.green: green}, **config))

    def act(self, *actions):
        self.elbv2.modify_listener(ListenerArn=self.listener, DefaultActions=actions)

    def add_rule(self, priority, *actions):
        condition = {"Field": "path-pattern", "Values": [f"/{priority}/*"]}
        self.elbv2.create_rule(ListenerArn=self.listener, Priority=priority, Conditions=[condition], Actions=actions)

    def add_alarm(self, name=ALARM):
        add_errors_alarm(self.cloudwatch, name, self.balancer)
        return name


def listeners_as_written(elbv2):
    """Returns an apply: it puts each listener's default actions back as they are now, if they have changed."""

    def read():
        balancers = [each["LoadBalancerArn"] for each in elbv2.describe_load_balancers()["LoadBalancers"]]
        listeners = [each for arn in balancers for each in elbv2.describe_listeners(LoadBalancerArn=arn)["Listeners"]]
        return {each["ListenerArn"]: each["DefaultActions"] for each in listeners}

    def apply():
        drifted = [arn for arn, actions in read().items() if actions != written.get(arn, actions)]
        for arn in drifted:
            elbv2.modify_listener(ListenerArn=arn, DefaultActions=written[arn])
        return bool(drifted)

    written = read()
    return apply


def once(condition, action):
    """A `before_step` that acts before the first step that meets the condition."""
    done = []

    def before_step(runtime, step):
        if not done and condition(step):
            done.append(step)
            action()

    return before_step


def watching(title=""):
    """Whether a step is a watch of some length, with this in its title."""
    return lambda step: (
        isinstance(step, WatchRelease) and title in step.phase.title and step.phase.end > step.phase.start
    )


def shares_written(steps, target_group):
    """The weight that each write gave the target group in its first rule."""
    return [step.changes[0].route.weights.get(target_group) for step in steps if isinstance(step, SetWeights)]
