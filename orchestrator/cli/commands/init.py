import json
import tomllib
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.errors import CloudOpsError, Refused
from providers.settings import Account
from runner.settings import load_settings, settings_path

TEMPLATE = """\
[accounts.{name}]
account_id = "{account_id}"  # checked against STS before anything is read or written
regions = {regions}
{profile}# role_arn = "arn:aws:iam::{account_id}:role/cloudops"
"""


def command(
    name: Annotated[str, typer.Option(help="What requests will call the account.")] = "default",
    regions: Annotated[list[str] | None, typer.Option("--region", help="May be repeated.")] = None,
    profile: Annotated[str | None, typer.Option(help="An AWS profile, in place of the default chain.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add the account of your AWS identity to cloudops.toml, which is made if it is not there."""
    path = settings_path()
    known = load_settings().accounts if path.exists() else {}
    if name in known:
        raise Refused("ALREADY_EXISTS", f"{path} has an account {name!r} already. Choose another --name, or edit it.")
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
        raise Refused("USAGE", "--name may hold only letters, digits, hyphens and underscores.")
    account, arn = _identify(profile, regions)
    for other in (other for other, each in known.items() if each.account_id == account.account_id):
        message = (
            f"These credentials are for {account.account_id}, which {path} calls {other!r}. Pass another --profile."
        )
        raise Refused("ALREADY_EXISTS", message)
    profile_line = f"profile = {json.dumps(profile, ensure_ascii=False)}\n" if profile else ""
    text = TEMPLATE.format(
        name=name, account_id=account.account_id, regions=json.dumps(account.regions), profile=profile_line
    )
    try:
        _append(path, text)
    except OSError as error:
        raise CloudOpsError("NOT_WRITTEN", f"Cannot write {path}: {error.strerror}.") from None
    if as_json:
        print_json({"path": str(path), "account": name, "accountId": account.account_id, "regions": account.regions})
    else:
        show(f"Wrote {path}: account {name!r} is {account.account_id} in {', '.join(account.regions)}, as {arn}.")
        show("Next, see what is deployed there: cloudops clusters --standalone")


def _append(path: Path, text: str) -> None:
    """Leaves what is there byte for byte, comments included."""
    before = path.read_bytes() if path.exists() else b""
    addition = (f"\n{text}" if before.strip() else text).replace("\n", "\r\n" if b"\r\n" in before else "\n")
    try:
        tomllib.loads(before.decode("utf-8-sig") + addition)
    except tomllib.TOMLDecodeError:
        raise Refused("NOT_WRITTEN", f"{path} holds its accounts in an inline table. Add this one by hand.") from None
    with path.open("ab") as file:
        file.write(addition.encode())


def _identify(profile: str | None, regions: list[str] | None) -> tuple[Account, str]:
    import boto3
    from botocore.config import Config

    from providers.aws.client.errors import AWS_ERRORS, explain

    try:
        session = boto3.Session(profile_name=profile)
        regions = regions or [session.region_name or "us-east-1"]
        config = Config(connect_timeout=5, read_timeout=10, retries={"total_max_attempts": 2})
        identity = session.client("sts", region_name=regions[0], config=config).get_caller_identity()
        return Account(account_id=identity["Account"], regions=regions), identity["Arn"]
    except ValidationError:
        raise Refused("USAGE", f"--region takes a name such as us-east-1, not {regions}.") from None
    except AWS_ERRORS as error:
        message = f"AWS did not say who you are: {explain(error)}. Log in, or pass --profile, and try again."
        raise CloudOpsError("NO_IDENTITY", message) from None
