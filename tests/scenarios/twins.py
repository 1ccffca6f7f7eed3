"""A shift through a temporary twin, and a rollback that finds the twin of a stopped one."""

from providers.routes import metric_dimensions
from tests.scenarios import arranges
from tests.support.delivery import ALARM, watching
from tests.support.shop import codes
from tests.support.subjects import stopping_at
from tests.support.twins import Shifted
from tests.sweep.interference.outside_changes import outsider

SHIFT = {"percentages": [25], "pause": 10}
WATCH = {"duration": 10, "alarms": [ALARM]}


def plain(inline, provider):
    """It has a scaling policy, and an alarm on its target group, so its twin needs copies of both."""
    # A twin needs the target group to itself, and the standard fixture's groups are in it.
    inline.cloud.reset()
    subject = Shifted(inline, "plain-ec2" if provider == "aws" else "plain-ecs", size=(1, 2, 3))
    outsider(inline.cloud, subject.name).add_scaling_alarm("busy", 1)
    subject.sides.cloudwatch.put_metric_alarm(
        AlarmName=ALARM,
        Namespace="AWS/ApplicationELB",
        MetricName="HTTPCode_Target_5XX_Count",
        Dimensions=[
            {"Name": name, "Value": value}
            for name, value in metric_dimensions(subject.sides.blue, subject.sides.balancer).items()
        ],
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=1,
        ComparisonOperator="GreaterThanThreshold",
        TreatMissingData="notBreaching",
    )
    return subject


def _arrange_for(provider):
    @arranges("deployService", provider, scenario="twin")
    def _(inline, example):
        subject = plain(inline, provider)
        return subject.stage(image=subject.site.publish("1.1"), shift=SHIFT, watch=WATCH)

    @arranges("rollbackService", provider, scenario="twin-left")
    def _(inline, example):
        subject = plain(inline, provider)
        stopped = subject.shift("1.1", stopping_at(watching("100%")), shift=SHIFT, watch=WATCH)
        assert codes(stopped.errors) == ["PREEMPTED"]
        return subject.stage()


_arrange_for("aws")
_arrange_for("ecs")
