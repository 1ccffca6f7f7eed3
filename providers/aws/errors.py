"""The one table that says what an AWS error means."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError
from botocore.parsers import ResponseParserError

from providers.outcomes import OperationFailed

AWS_ERRORS = (ClientError, BotoCoreError, ResponseParserError)
# Where the client's hook notes the service in a parsed reply; ClientError knows only the call.
SERVICE_KEY = "CloudOpsService"


class Kind(Enum):
    THROTTLED = auto()
    TRANSIENT = auto()
    EXPIRED = auto()
    BUSY = auto()
    MISSING = auto()
    DUPLICATE = auto()
    BAD_TARGET = auto()
    DENIED = auto()
    QUOTA = auto()
    REFUSED = auto()


class Rule(NamedTuple):
    kind: Kind
    codes: str
    service: str = "*"
    call: str = "*"
    message: str = ""


# The first match wins. Codes are glob patterns; a message is a lower-case fragment.
RULES = (
    Rule(Kind.THROTTLED, "Throttl* RequestLimitExceeded RequestThrottled* TooManyRequestsException"),
    Rule(Kind.THROTTLED, "PriorRequestNotComplete EC2ThrottledException"),
    Rule(Kind.EXPIRED, "ExpiredToken* RequestExpired"),
    Rule(Kind.TRANSIENT, "Internal* ServiceUnavailable* Unavailable RequestTimeout* ServerException"),
    Rule(Kind.TRANSIENT, "ResourceContention IdempotentCallInProgress ConcurrentUpdateException"),
    Rule(Kind.DENIED, "AccessDenied* UnauthorizedOperation AuthFailure InvalidClientTokenId"),
    Rule(Kind.DENIED, "UnrecognizedClientException SignatureDoesNotMatch InvalidSignatureException"),
    Rule(Kind.QUOTA, "*LimitExceeded* TooMany*"),
    Rule(Kind.BUSY, "ScalingActivityInProgress ResourceInUse* DependencyViolation InstanceRefreshInProgress"),
    Rule(Kind.BUSY, "InsufficientInstanceCapacity ServiceLinkedRoleFailure"),
    Rule(Kind.DUPLICATE, "*AlreadyExists* Duplicate* *.Duplicate PriorityInUse"),
    Rule(Kind.BAD_TARGET, "InvalidTarget InvalidInstance"),
    # A request names these, so waiting for them would only keep a listener down.
    Rule(Kind.REFUSED, "CertificateNotFound* SSLPolicyNotFound PolicyNotFound", "elb"),
    Rule(Kind.REFUSED, "CertificateNotFound* SSLPolicyNotFound", "elbv2"),
    Rule(Kind.MISSING, "InvalidChangeBatch", "route53", message="but it was not found"),
    Rule(Kind.MISSING, "*NotFound* InvalidAMIID.Unavailable NoSuch*"),
    Rule(Kind.MISSING, "ValidationError", "autoscaling", "CreateAutoScalingGroup", "specified launch template"),
    Rule(Kind.MISSING, "ValidationError", "autoscaling", "UpdateAutoScalingGroup", "specified launch template"),
    Rule(Kind.REFUSED, "ValidationError", "autoscaling", "CreateAutoScalingGroup"),
    Rule(Kind.MISSING, "ValidationError", "autoscaling", message="not found"),
    Rule(Kind.MISSING, "ValidationError", "autoscaling", message="pending delete"),
    Rule(Kind.MISSING, "ValidationError", "autoscaling", message="no managed instance found"),
    Rule(Kind.THROTTLED, "ClientException", "ecs", message="too many concurrent attempts"),
    Rule(Kind.DUPLICATE, "InvalidParameterException", "ecs", "CreateService", "not idempotent"),
    Rule(Kind.BUSY, "InvalidParameterException", "ecs", "CreateService", "still draining"),
    Rule(Kind.BUSY, "InvalidParameterException", "ecs", "CreateService", "associated load balancer"),
    Rule(Kind.BUSY, "InvalidParameterException", "ecs", "CreateService", "service linked role"),
    Rule(Kind.BUSY, "UpdateInProgressException", "ecs"),
    Rule(Kind.MISSING, "ServiceNotActiveException", "ecs"),
    Rule(Kind.MISSING, "ClientException InvalidParameterException", "ecs", message="task was not found"),
    Rule(Kind.MISSING, "ClientException", "ecs", message="unable to describe task definition"),
    Rule(Kind.MISSING, "ClientException", "ecs", message="taskdefinition not found"),
    Rule(Kind.MISSING, "ValidationException", "application-autoscaling", message="service doesn't exist"),
    Rule(Kind.BUSY, "ValidationException", "application-autoscaling", message="unable to assume iam role"),
)

FAILURE_CODES = {
    Kind.BUSY: "CLOUD_BUSY",
    Kind.MISSING: "NOT_FOUND",
    Kind.DENIED: "ACCESS_DENIED",
    Kind.QUOTA: "QUOTA_EXCEEDED",
}
REMEDIES = {
    Kind.DENIED: " Check the account's credentials; `cloudops operations --iam-policy` prints what they need.",
    Kind.QUOTA: " Free some of that quota or ask AWS to raise it.",
}


def classify(error: Exception) -> Kind:
    if isinstance(error, ParamValidationError):
        return Kind.REFUSED
    if not isinstance(error, ClientError):
        return Kind.TRANSIENT
    service, code, message = _parts(error)
    for rule in RULES:
        if (
            rule.service in ("*", service)
            and rule.call in ("*", error.operation_name)
            and rule.message in message.lower()
            and any(fnmatchcase(code, pattern) for pattern in rule.codes.split())
        ):
            return rule.kind
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
    if status == 429:
        return Kind.THROTTLED
    # With no code of AWS's, the reply came from something in between.
    return Kind.TRANSIENT if status >= 500 or not code or code.isdigit() else Kind.REFUSED


def explain(error: Exception) -> str:
    if isinstance(error, ClientError):
        service, code, message = _parts(error)
        return f"{service}:{error.operation_name} answered {code}: {message}"
    if isinstance(error, ResponseParserError):
        return "AWS sent a reply that could not be parsed"
    return " ".join(str(error).split())


def refusal(error: Exception, where: str) -> OperationFailed:
    kind = classify(error)
    message = f"In {where}, {explain(error).rstrip('.')}.{REMEDIES.get(kind, '')}"
    return OperationFailed(FAILURE_CODES.get(kind, "CLOUD_REFUSED"), message)


@contextmanager
def ignoring(*kinds: Kind) -> Iterator[None]:
    """Skips the rest of the block on an error of these kinds."""
    try:
        yield
    except ClientError as error:
        if classify(error) not in kinds:
            raise


def _parts(error: ClientError) -> tuple[str, str, str]:
    details = error.response.get("Error", {})
    return str(error.response.get(SERVICE_KEY, "aws")), details.get("Code") or "", details.get("Message") or ""
