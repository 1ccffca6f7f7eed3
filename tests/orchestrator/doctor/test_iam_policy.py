"""The printed policy allows a deploy and no more, and `doctor` passes a role that has exactly it."""

import json
from fnmatch import fnmatchcase
from types import SimpleNamespace

import pytest
from botocore.stub import Stubber
from moto.iam.policy_validation import IAMPolicyDocumentValidator

from orchestrator.doctor.accounts import check_permissions
from orchestrator.iam_policy import iam_policy, only_reads
from providers.local.sessions import fake_session
from tests.support.cli import cloudops, eventually
from tests.support.services import NUMBERED_EC2, NUMBERED_ECS, PLAIN_EC2, PLAIN_ECS
from tests.support.shop import succeeded

ROLES = "arn:aws:iam::123456789012:role/"
PARAMETERS = "arn:aws:ssm:us-east-1:123456789012:parameter/"
NAMED = ("--pass-role", f"{ROLES}shop-*", "--pass-role", f"{ROLES}ecsTaskExecutionRole")
# IAM's limit on all of a role's inline policies, without white space.
MAX_CHARACTERS = 10_240


def printed(*arguments):
    return cloudops("operations", *arguments, "--iam-policy").json


def allows(policy, action, resource="*"):
    """As IAM reads a policy that has only Allow statements, where their conditions hold."""

    def patterns(statement):
        return statement["Resource"] if isinstance(statement["Resource"], list) else [statement["Resource"]]

    statements = [each for each in policy["Statement"] if action in each["Action"]]
    return any(fnmatchcase(resource, pattern) for each in statements for pattern in patterns(each))


def checked(policy):
    """What `doctor` says of a role with that policy. moto has no simulator, so `allows` answers for it."""
    iam, role = fake_session().create_client("iam", "us-east-1"), f"{ROLES}ops/cloudops"

    def answer(operation, given):
        if operation == "GetRole":
            assert given == {"RoleName": "cloudops"}
            return {"Role": {"Arn": role}}
        assert given["PolicySourceArn"] == role
        verdicts = [
            {
                "EvalActionName": action,
                "EvalDecision": "allowed" if allows(policy, action, resource) else "implicitDeny",
            }
            for action in given["ActionNames"]
            for resource in given.get("ResourceArns", ["*"])
        ]
        return {"EvaluationResults": verdicts}

    iam._make_api_call = answer
    return findings_of(iam)


def findings_of(iam):
    aws = SimpleNamespace(client=lambda service: iam, region="us-east-1")
    return list(check_permissions("prod", aws, "arn:aws:sts::123456789012:assumed-role/cloudops/session"))


@pytest.mark.parametrize("operation", [(), ("deployService",)])
@pytest.mark.parametrize("provider", [(), ("--provider", "aws"), ("--provider", "ecs")])
def test_the_printed_policy_is_valid_and_passes_doctor(operation, provider):
    policy = printed(*operation, *provider, *NAMED)

    IAMPolicyDocumentValidator(json.dumps(policy)).validate()
    assert len(json.dumps(policy, separators=(",", ":"))) < MAX_CHARACTERS
    assert [finding.status for finding in checked(policy)] == ["ok"]


@pytest.mark.parametrize("roles", [2, 200])
def test_split_gives_documents_that_each_fit_a_managed_policy_and_together_allow_the_same(roles):
    named = [word for number in range(roles) for word in ("--pass-role", f"{ROLES}shop-{number}")]

    def allowed(*policies):
        statements = [each for policy in policies for each in policy["Statement"]]
        return {
            (action, resource, str(each.get("Condition")))
            for each in statements
            for action in each["Action"]
            for resource in ([each["Resource"]] if isinstance(each["Resource"], str) else each["Resource"])
        }

    parts = printed(*named, "--split")

    assert len(parts) > 1 and all(len(json.dumps(each, separators=(",", ":"))) <= 6144 for each in parts)
    assert allowed(*parts) == allowed(printed(*named))


def test_doctor_names_a_missing_action_a_role_that_passes_any_other_and_a_simulator_that_it_may_not_ask():
    lacking, wide = printed(*NAMED), printed()
    lacking["Statement"][0]["Action"].remove("ecs:RunTask")
    wide["Statement"].append({"Action": ["iam:PassRole"], "Resource": "*"})

    assert [(each.status, each.detail) for each in checked(lacking)] == [
        ("problem", "IAM does not allow: ecs:RunTask.")
    ]
    assert [(each.status, "pass any role" in each.detail) for each in checked(wide)] == [
        ("warning", True),
        ("ok", False),
    ]
    with Stubber(iam := fake_session().create_client("iam", "us-east-1")) as stub:
        stub.add_client_error("get_role", "AccessDenied")
        assert [each.status for each in findings_of(iam)] == ["warning"]


def test_it_passes_only_the_roles_that_are_named():
    passable = [allows(printed(*NAMED), "iam:PassRole", ROLES + name) for name in ("shop-task", "Admin")]
    unnamed = cloudops("operations", "--iam-policy")

    assert passable == [True, False]
    assert "iam:PassRole" not in unnamed.out and "--pass-role" in unnamed.err
    for wide in ("*", f"{ROLES}*", "arn:aws:iam::*:role/shop", "shop-task"):
        assert cloudops("operations", "--iam-policy", "--pass-role", wide).code == 2, wide


@pytest.mark.parametrize("provider", ["aws", "ecs"])
def test_a_deployer_may_write_a_rule_that_signs_in_with_cognito_and_a_reader_sees_no_secret_of_its(provider):
    action = "cognito-idp:DescribeUserPoolClient"

    assert allows(printed("deployService", "--provider", provider, *NAMED), action)
    assert only_reads({action}) == set()


def test_it_reaches_no_parameter_of_the_accounts_but_the_versions():
    actions = {"ssm:GetParameter", "ssm:GetParameters", "ssm:PutParameter"}
    policy, public = iam_policy(actions), "arn:aws:ssm:us-east-1::parameter/aws/service/ami"

    def allowed_on(resource):
        return {action for action in actions if allows(policy, action, resource)}

    assert allowed_on(f"{PARAMETERS}cloudops/versions/shop") == actions
    assert (allowed_on(public), allowed_on(f"{PARAMETERS}db/password")) == ({"ssm:GetParameters"}, set())
    assert only_reads({*actions, "ecr:BatchGetImage"}) == {"ssm:GetParameter", "ssm:GetParameters", "ecr:BatchGetImage"}


@pytest.mark.parametrize(
    ("provider", "services", "others"),
    [("ecs", (NUMBERED_ECS, PLAIN_ECS), ("autoscaling:", "ec2:")), ("aws", (NUMBERED_EC2, PLAIN_EC2), ("ecs:",))],
)
def test_a_policy_for_one_provider_deploys_there_and_writes_nothing_of_the_others(
    local_stack, provider, services, others
):
    stack, policy = local_stack, printed("--provider", provider, *NAMED)
    for service in services:
        service.make(stack, size=1)
        eventually(lambda service=service: service.serving(stack))
        succeeded(stack.run("deployService", service.deploy("1.1")))
        succeeded(stack.run("rollbackService", service.stage()))
    assert not stack.call(stack.client.clusters()).warnings
    cloudops("doctor", env=stack.environment)

    granted = {action for statement in policy["Statement"] for action in statement["Action"]}
    needed = {call.action for call in stack.calls} - {"sts:GetCallerIdentity", "iam:SimulatePrincipalPolicy"}
    assert needed - granted == set()
    assert not [action for action in granted - only_reads(granted) if action.startswith(others)]


@pytest.mark.parametrize(("code", "helps"), [("Throttling", True), ("LocalCloudUnsupported", False)])
def test_doctor_says_to_try_again_only_where_that_may_help(code, helps):
    iam = fake_session().create_client("iam", "us-east-1")
    with Stubber(iam) as stubber:
        stubber.add_client_error("get_role", code, http_status_code=400)
        (finding,) = findings_of(iam)
    assert ("Try again" in finding.remedy) is helps
