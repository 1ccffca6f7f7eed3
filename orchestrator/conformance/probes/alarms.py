"""What a watch counts on CloudWatch to tell it."""

from orchestrator.conformance.probe import expect, probe
from orchestrator.conformance.sandbox import Sandbox


def quiet_alarm(sandbox: Sandbox, label: str) -> str:
    name, cloudwatch = f"{sandbox.name}-{label}", sandbox.aws.cloudwatch
    cloudwatch.put_metric_alarm(
        AlarmName=name,
        Namespace="CloudOps/Conformance",
        MetricName="Nothing",
        Statistic="Sum",
        Period=60,
        EvaluationPeriods=1,
        Threshold=1,
        ComparisonOperator="GreaterThanThreshold",
        TreatMissingData="notBreaching",
        Tags=sandbox.tags,
    )
    sandbox.until("the alarm", lambda: cloudwatch.describe_alarms(AlarmNames=[name])["MetricAlarms"])
    return name


@probe(
    "A misspelt alarm is absent with no error, and a composite one is listed when its type is asked for.",
    source="CloudWatch API, DescribeAlarms",
)
def alarm_listing(sandbox: Sandbox) -> str:
    cloudwatch, plain, composite = sandbox.aws.cloudwatch, quiet_alarm(sandbox, "plain"), f"{sandbox.name}-composite"
    cloudwatch.put_composite_alarm(AlarmName=composite, AlarmRule=f'ALARM("{plain}")', Tags=sandbox.tags)

    def listed() -> list[str] | None:
        names = [plain, composite, f"{sandbox.name}-misspelt"]
        reply = cloudwatch.describe_alarms(AlarmNames=names, AlarmTypes=["MetricAlarm", "CompositeAlarm"])
        composites = [alarm["AlarmName"] for alarm in reply["CompositeAlarms"]]
        return composites and [alarm["AlarmName"] for alarm in reply["MetricAlarms"]] + composites

    names = sandbox.within(60, listed)
    expect(names == [plain, composite], f"AWS listed {names}.")
    return "Both real alarms were listed, and the misspelt one was not."


@probe(
    "An alarm that fired and cleared between two polls shows in its history.",
    source="CloudWatch API, DescribeAlarmHistory",
)
def alarm_history(sandbox: Sandbox) -> str:
    cloudwatch, name, start = sandbox.aws.cloudwatch, quiet_alarm(sandbox, "brief"), sandbox.clock.now()
    cloudwatch.set_alarm_state(AlarmName=name, StateValue="ALARM", StateReason="A probe")
    cloudwatch.set_alarm_state(AlarmName=name, StateValue="OK", StateReason="A probe")

    def fired() -> bool:
        items = cloudwatch.describe_alarm_history(AlarmName=name, HistoryItemType="StateUpdate")["AlarmHistoryItems"]
        return any(item["HistorySummary"].endswith("to ALARM") for item in items)

    expect(sandbox.within(60, fired, every=0.5), "A minute later its history did not show it.")
    return f"It showed after {sandbox.seconds_since(start):.1f} s."
