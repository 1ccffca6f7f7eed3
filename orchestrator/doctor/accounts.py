"""Checks an account's identity and permissions, with calls that only read."""

from collections.abc import Callable, Iterator
from typing import Any

from cloud_ops.core.registry import installed_operations
from orchestrator.doctor.findings import Finding, ok, problem, warning
from orchestrator.iam_policy import PASS_ROLE, VERSION_PARAMETERS, iam_policy, needed_actions
from providers.attempts import Attempt
from providers.aws.client.clients import Aws
from providers.aws.client.errors import AWS_ERRORS, Kind, classify, explain
from providers.aws.client.sessions import Sessions
from providers.outcomes import OperationFailed
from providers.steps import Location

GRANT = "Give the role what `cloudops operations --iam-policy` prints."
WHEN_UNCHECKED = {
    Kind.DENIED: "Allow the role iam:GetRole and iam:SimulatePrincipalPolicy on itself.",
    **dict.fromkeys((Kind.THROTTLED, Kind.TRANSIENT, Kind.EXPIRED), "Try again."),
}
# What the policy can be narrowed to when it is printed.
PROVIDERS = {None: "", "aws": " on EC2", "ecs": " on ECS"}
DEPLOY = "deployService"
# IAM's simulator knows nothing of a region that is switched off or out of reach, so each is asked as well.
# A policy that is narrowed to one provider still allows all of these.
SAMPLE_READS: tuple[Callable[[Aws], object], ...] = (
    lambda aws: aws.autoscaling.describe_auto_scaling_groups(MaxRecords=1),
    lambda aws: aws.ec2.describe_subnets(MaxResults=5),
    lambda aws: aws.elbv2.describe_target_groups(PageSize=1),
    lambda aws: aws.ecs.list_clusters(maxResults=1),
    lambda aws: aws.cloudwatch.describe_alarms(MaxRecords=1),
)


def check_account(sessions: Sessions, name: str) -> list[Finding]:
    subject, regions = f"account {name}", sessions.accounts[name].regions
    try:
        clients = [sessions.open(Location(account=name, region=region), Attempt()) for region in regions]
        caller = clients[0].client("sts").get_caller_identity()["Arn"]
    except (OperationFailed, *AWS_ERRORS) as error:
        remedy = f"Check the worker's AWS credentials, and account_id, role_arn and profile under [accounts.{name}]."
        return [problem(subject, f"Cannot sign in: {explain(error)}", remedy)]
    return [
        ok(subject, f"Signed in as {caller}."),
        *(finding for aws in clients for finding in _sample_reads(f"{subject}/{aws.region}", aws)),
        *check_permissions(subject, clients[0], caller),
    ]


def _sample_reads(subject: str, aws: Aws) -> Iterator[Finding]:
    for read in SAMPLE_READS:
        try:
            read(aws)
        except AWS_ERRORS as error:
            if classify(error) is Kind.DENIED:
                yield problem(subject, explain(error), GRANT)
            elif classify(error) is not Kind.THROTTLED:
                yield problem(subject, explain(error), "Check that the region is enabled, and the worker can reach it.")
                return


def check_permissions(subject: str, aws: Aws, caller: str) -> Iterator[Finding]:
    registry = installed_operations()
    try:
        simulator = Simulator(aws, caller)
        refused = simulator.refused_in(iam_policy(needed_actions(registry.current)))
        passes_any_role = simulator.passes_any_role()
    except AWS_ERRORS as error:
        remedy = WHEN_UNCHECKED.get(classify(error), "Compare the role with `cloudops operations --iam-policy`.")
        yield warning(subject, f"Permissions to write were not checked: {explain(error)}", remedy)
        return
    if passes_any_role:
        detail = "It may pass any role, so whoever deploys can run their own code as any role that EC2 or ECS can take."
        yield warning(subject, detail, f"{GRANT} Name the roles with --pass-role.")
    for what, operations in (("the operations", registry.current), (DEPLOY, [*registry.named(DEPLOY).values()])):
        for provider, where in PROVIDERS.items():
            # Exactly, since a role that has only part of the rest was not narrowed: it lacks something.
            if refused == simulator.asked - needed_actions(operations, provider):
                yield ok(subject, f"IAM allows the actions of {what}{where}{', and no others' if refused else ''}.")
                return
    remedy = f"{GRANT} If you have narrowed it on purpose, the operations that need these will fail."
    yield problem(subject, f"IAM does not allow: {', '.join(sorted(refused))}.", remedy)


class Simulator:
    def __init__(self, aws: Aws, caller: str) -> None:
        self._iam, self._region = aws.client("iam"), aws.region
        _, self._partition, _, _, self._account_id, name = caller.split(":", 5)
        # A session's ARN lacks the role's path.
        is_session = name.startswith("assumed-role/")
        self._principal = self._iam.get_role(RoleName=name.split("/")[1])["Role"]["Arn"] if is_session else caller
        self.asked: set[str] = set()

    def refused_in(self, policy: dict[str, Any]) -> set[str]:
        """Asks about each statement on a resource that it allows. Asked about none, the simulator assumes `*`."""
        version = f"arn:{self._partition}:ssm:{self._region}:{self._account_id}:parameter/cloudops/versions/doctor"
        resources = {"*": "*", VERSION_PARAMETERS: version}
        refused = set()
        for statement in policy["Statement"]:
            if "Condition" not in statement and (resource := resources.get(statement["Resource"])):
                self.asked.update(statement["Action"])
                refused |= self._refused(statement["Action"], resource)
        return refused

    def passes_any_role(self) -> bool:
        made_up = f"arn:{self._partition}:iam::{self._account_id}:role/no-role-has-this-name"
        return not self._refused([PASS_ROLE], made_up, {"iam:PassedToService": "ecs-tasks.amazonaws.com"})

    def _refused(self, actions: list[str], resource: str, context: dict[str, str] | None = None) -> set[str]:
        entries = [
            {"ContextKeyName": key, "ContextKeyValues": [value], "ContextKeyType": "string"}
            for key, value in ({"aws:RequestedRegion": self._region} | (context or {})).items()
        ]
        where = {} if resource == "*" else {"ResourceArns": [resource]}
        pages = self._iam.get_paginator("simulate_principal_policy").paginate(
            PolicySourceArn=self._principal, ActionNames=actions, ContextEntries=entries, **where
        )
        verdicts = pages.search("EvaluationResults[]")
        return {each["EvalActionName"] for each in verdicts if each["EvalDecision"] != "allowed"}
