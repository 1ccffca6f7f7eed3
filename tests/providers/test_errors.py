import pytest
from botocore.exceptions import ClientError, EndpointConnectionError, ParamValidationError
from botocore.parsers import ResponseParserError

from providers.aws.client.errors import SERVICE_KEY, Kind, classify

TEMPLATE = "You must use a valid fully-formed launch template. "


@pytest.mark.parametrize(
    ("call", "status", "code", "message", "kind"),
    [
        ("ec2:DescribeImages", 503, "RequestLimitExceeded", "", Kind.THROTTLED),
        ("autoscaling:DescribeAutoScalingGroups", 400, "Throttling", "not found", Kind.THROTTLED),
        ("autoscaling:CreateAutoScalingGroup", 400, "LimitExceeded", "", Kind.QUOTA),
        ("application-autoscaling:PutScalingPolicy", 400, "LimitExceededException", "", Kind.QUOTA),
        ("autoscaling:SuspendProcesses", 500, "ResourceContention", "", Kind.TRANSIENT),
        ("autoscaling:SuspendProcesses", 400, "ValidationError", "AutoScalingGroup name not found", Kind.MISSING),
        ("autoscaling:CreateAutoScalingGroup", 400, "ValidationError", "The subnet was not found", Kind.REFUSED),
        ("autoscaling:CreateAutoScalingGroup", 400, "ValidationError", TEMPLATE + "No key pair 'k'", Kind.REFUSED),
        (
            "autoscaling:CreateAutoScalingGroup",
            400,
            "ValidationError",
            "The specified launch template, t",
            Kind.MISSING,
        ),
        ("ec2:CreateLaunchTemplate", 400, "RequestExpired", "", Kind.EXPIRED),
        ("ec2:CreateLaunchTemplate", 403, "UnauthorizedOperation", "", Kind.DENIED),
        ("elbv2:DeleteTargetGroup", 400, "ResourceInUse", "", Kind.BUSY),
        ("elbv2:DescribeTargetHealth", 404, "404", "from a proxy", Kind.TRANSIENT),
        ("elbv2:DescribeTargetHealth", 502, "NewToUs", "", Kind.TRANSIENT),
        ("elbv2:DescribeTargetHealth", 400, "NewToUs", "", Kind.REFUSED),
    ],
)
def test_aws_errors_are_classified(call, status, code, message, kind):
    service, name = call.split(":")
    reply = {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}
    assert classify(ClientError(reply | {SERVICE_KEY: service}, name)) is kind


def test_errors_with_no_reply_are_transient_unless_the_request_was_malformed():
    assert classify(EndpointConnectionError(endpoint_url="")) is Kind.TRANSIENT
    assert classify(ResponseParserError()) is Kind.TRANSIENT
    assert classify(ParamValidationError(report="")) is Kind.REFUSED
