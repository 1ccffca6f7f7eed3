from providers.settings import Account
from tests.scenarios import arranges

STAGING = Account(account_id="210987654321", regions=["us-east-1"], role_arn="arn:aws:iam::210987654321:role/cloudops")


@arranges("allowLaunch")
def _(inline, example):
    inline.settings = inline.settings.model_copy(update={"accounts": inline.settings.accounts | {"staging": STAGING}})
    return example
