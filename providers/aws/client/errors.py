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


class ErrorRule(NamedTuple):
    kind: Kind
    codes: str
    service: str = "*"
    call: str = "*"
    message: str = ""


# The first match wins. Codes are glob patterns; a message is a lower-case fragment.
RULES = (
    ErrorRule(Kind.THROTTLED, "Throttl* RequestLimitExceeded RequestThrottled* TooManyRequestsException"),
    ErrorRule(Kind.THROTTLED, "PriorRequestNotComplete EC2ThrottledException"),
    ErrorRule(Kind.EXPIRED, "ExpiredToken* RequestExpired"),
    ErrorRule(Kind.TRANSIENT, "Internal* ServiceUnavailable* Unavailable RequestTimeout* ServerException"),
    ErrorRule(Kind.TRANSIENT, "ResourceContention IdempotentCallInProgress ConcurrentUpdateException"),
    ErrorRule(Kind.TRANSIENT, "ConcurrentModificationException", "events"),
    ErrorRule(Kind.TRANSIENT, "ConflictException", "scheduler"),
    ErrorRule(Kind.DENIED, "AccessDenied* UnauthorizedOperation AuthFailure InvalidClientTokenId"),
    ErrorRule(Kind.DENIED, "UnrecognizedClientException SignatureDoesNotMatch InvalidSignatureException"),
    ErrorRule(Kind.QUOTA, "*LimitExceeded* TooMany*"),
    ErrorRule(Kind.BUSY, "ScalingActivityInProgress ResourceInUse* DependencyViolation InstanceRefreshInProgress"),
    ErrorRule(Kind.BUSY, "InsufficientInstanceCapacity ServiceLinkedRoleFailure"),
    ErrorRule(Kind.DUPLICATE, "*AlreadyExists* Duplicate* *.Duplicate PriorityInUse"),
    ErrorRule(Kind.BAD_TARGET, "InvalidTarget InvalidInstance"),
    # A request names these, so waiting for them would only keep a listener down.
    ErrorRule(Kind.REFUSED, "CertificateNotFound* SSLPolicyNotFound PolicyNotFound", "elb"),
    ErrorRule(Kind.REFUSED, "CertificateNotFound* SSLPolicyNotFound", "elbv2"),
    ErrorRule(Kind.MISSING, "InvalidChangeBatch", "route53", message="but it was not found"),
    ErrorRule(Kind.MISSING, "*NotFound* InvalidAMIID.Unavailable NoSuch*"),
    # A new instance profile takes a while to spread through IAM.
    ErrorRule(Kind.BUSY, "ValidationError", "autoscaling", message="invalid iam instance profile"),
    ErrorRule(Kind.MISSING, "ValidationError", "autoscaling", "CreateAutoScalingGroup", "specified launch template"),
    ErrorRule(Kind.MISSING, "ValidationError", "autoscaling", "UpdateAutoScalingGroup", "specified launch template"),
    ErrorRule(Kind.REFUSED, "ValidationError", "autoscaling", "CreateAutoScalingGroup"),
    ErrorRule(Kind.MISSING, "ValidationError", "autoscaling", message="not found"),
    ErrorRule(Kind.MISSING, "ValidationError", "autoscaling", message="pending delete"),
    ErrorRule(Kind.MISSING, "ValidationError", "autoscaling", message="no managed instance found"),
    ErrorRule(Kind.THROTTLED, "ClientException", "ecs", message="too many concurrent attempts"),
    ErrorRule(Kind.DUPLICATE, "InvalidParameterException", "ecs", "CreateService", "not idempotent"),
    ErrorRule(Kind.BUSY, "InvalidParameterException", "ecs", "CreateService", "still draining"),
    ErrorRule(Kind.BUSY, "InvalidParameterException", "ecs", "CreateService", "associated load balancer"),
    ErrorRule(Kind.BUSY, "InvalidParameterException", "ecs", "CreateService", "service linked role"),
    ErrorRule(Kind.BUSY, "UpdateInProgressException", "ecs"),
    ErrorRule(Kind.MISSING, "ServiceNotActiveException", "ecs"),
    ErrorRule(Kind.MISSING, "ClientException InvalidParameterException", "ecs", message="task was not found"),
    ErrorRule(Kind.MISSING, "ClientException", "ecs", message="unable to describe task definition"),
    ErrorRule(Kind.MISSING, "ClientException", "ecs", message="taskdefinition not found"),
    ErrorRule(Kind.MISSING, "ValidationException", "application-autoscaling", message="service doesn't exist"),
    ErrorRule(Kind.BUSY, "ValidationException", "application-autoscaling", message="unable to assume iam role"),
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
