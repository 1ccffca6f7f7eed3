from datetime import UTC, datetime

import pytest

from providers.attempts import Attempt, Transient
from providers.aws.client.sessions import Sessions
from providers.aws.ec2.auto_scaling_groups import FindAutoScalingGroup
from providers.aws.system import AwsSystem
from providers.executor import Executor
from providers.outcomes import OperationFailed
from providers.settings import Account, Timing
from providers.steps import Location

HERE = Location(account="prod", region="us-east-1")
READ = FindAutoScalingGroup(at=HERE, group="shop")


@pytest.fixture
def executor_for(cloud, monkeypatch):
    """On boto3's own chain, as a real worker is."""
    for name, value in cloud.environment.items():
        monkeypatch.setenv(name, value)

    def executor(**account):
        accounts = {"prod": Account(**{"account_id": "123456789012", "regions": ["us-east-1"]} | account)}
        return Executor([AwsSystem(Sessions(accounts, Timing()))], Timing())

    return executor


def keys_of(executor):
    return executor._systems["aws"].sessions.open(HERE, Attempt()).autoscaling._request_signer._credentials


def test_credentials_for_another_account_are_refused(executor_for):
    with pytest.raises(OperationFailed, match="belong to account 123456789012") as refusal:
        executor_for(account_id="999999999999").run(READ, Attempt())
    assert refusal.value.untouched


def test_a_profile_wins_over_keys_in_the_environment(executor_for, tmp_path, monkeypatch):
    (tmp_path / "keys").write_text("[team]\naws_access_key_id = fake-team\naws_secret_access_key = fake\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    assert keys_of(executor_for(profile="team")).access_key == "fake-team"


def test_an_assumed_role_reaches_its_account_and_is_refreshed(executor_for):
    executor = executor_for(
        account_id="210987654321", role_arn="arn:aws:iam::210987654321:role/deploy", external_id="xy"
    )
    assert executor.run(READ, Attempt()) is None
    keys = keys_of(executor)._session("")
    first = keys.access_key

    keys._expiry_time = datetime.now(UTC)
    keys._refresh_using.__self__._cache.clear()

    assert executor.run(READ, Attempt()) is None
    assert keys.access_key != first


def test_an_abandoned_attempt_calls_aws_no_more(executor_for):
    attempt = Attempt()
    attempt.abandon()
    with pytest.raises(Transient, match="cancelled or ran out of time"):
        executor_for().run(READ, attempt)
