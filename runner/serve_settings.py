"""The [serve] table of cloudops.toml."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from providers.settings import Table


class Token(Table):
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
    # "*" is every account.
    accounts: Annotated[list[str], Field(min_length=1)]
    access: Literal["read", "write"]


class ServeSettings(Table):
    tokens: dict[str, Token] = {}

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({token.sha256 for token in self.tokens.values()}) < len(self.tokens):
            raise ValueError("two tokens have the same sha256")
        return self
