"""cloudops.toml."""

import os
import tomllib
from pathlib import Path

from pydantic import ValidationError

from cloud_ops.operation import Credentials
from providers.settings import Account, Table, Timing


class SettingsError(Exception):
    """The settings cannot be used; the message says why."""


class Settings(Table):
    accounts: dict[str, Account] = {}
    timing: Timing = Timing()

    def credentials(self, name: str) -> Credentials:
        account = self.accounts[name]
        owners = {*account.image_owners, *(each.account_id for each in self.accounts.values())} - {account.account_id}
        return Credentials(
            name=name,
            account_id=account.account_id,
            regions=account.regions,
            image_owners=sorted(owners),
            max_share_removed=account.max_share_removed,
        )


def settings_path() -> Path:
    return Path(os.environ.get("CLOUDOPS_CONFIG") or "cloudops.toml")


def load_settings() -> Settings:
    path = settings_path()
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise SettingsError(f"There is no {path}. Run `cloudops init`, or set CLOUDOPS_CONFIG.") from None
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise SettingsError(f"Correct {path}: {problems}.") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path} as UTF-8 TOML: {error}.") from None
