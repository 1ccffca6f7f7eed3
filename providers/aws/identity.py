"""A step that only logs in."""

from providers.aws.client.clients import Aws
from providers.aws.steps import Read


class CheckIdentity(Read[str]):
    def run(self, aws: Aws) -> str:
        # The executor hands over no clients until STS has confirmed the account.
        return aws.account_id
