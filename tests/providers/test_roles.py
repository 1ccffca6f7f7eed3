import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.local.settings import LOCAL_TIMING
from providers.attempts import Attempt, current_attempt
from providers.aws.client.roles import session_name
from providers.aws.ec2.auto_scaling_groups import FindAutoScalingGroup
from providers.aws.system import AwsSystem
from providers.executor import Executor
from providers.outcomes import OperationFailed
from providers.settings import Account
from providers.steps import Location

HERE = Location(account="prod", region="us-east-1")
ACCOUNTS = {
    "prod": Account(account_id="210987654321", regions=["us-east-1"], role_arn="arn:aws:iam::210987654321:role/d")
}


@given(st.text(min_size=1, max_size=100))
def test_every_id_has_its_own_valid_session_name(id):
    assert re.fullmatch(r"[\w+=,.@-]{2,64}", session_name(id), re.ASCII)
    assert len({session_name(id + ending) for ending in ("", "/", ".", ":")}) == 4


def test_each_operation_calls_aws_under_its_own_session(cloud):
    sessions = cloud.sessions(ACCOUNTS, LOCAL_TIMING)

    def caller(id):
        token = current_attempt.set(attempt := Attempt(operation_id=id))
        try:
            return sessions.open(HERE, attempt).client("sts").get_caller_identity()["Arn"].rpartition("/")[2]
        finally:
            current_attempt.reset(token)

    assert [caller(id) for id in ("one", "two", "one")] == ["cloudops-one", "cloudops-two", "cloudops-one"]
    assert [call.action for call in cloud.calls].count("sts:AssumeRole") == 2


def test_a_refused_role_fails_the_step_before_it_starts(cloud):
    executor, read = (
        Executor([AwsSystem(cloud.sessions(ACCOUNTS, LOCAL_TIMING))], LOCAL_TIMING),
        FindAutoScalingGroup(at=HERE, group="a"),
    )
    executor.run(read, Attempt(operation_id="one"))
    cloud.faults.refuse("sts:AssumeRole")
    with pytest.raises(OperationFailed, match="sts:AssumeRole") as refusal:
        executor.run(read, Attempt(operation_id="two"))
    assert (refusal.value.notices[0].code, refusal.value.untouched) == ("ACCESS_DENIED", True)
