"""A command's `--help`, without the Python types that Typer would show."""

import re
from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for each in self.params:
            if each.param_type_name == "option" and not getattr(each, "is_flag", False):
                each.metavar = each.metavar or each.opts[0].removeprefix("--").upper()

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            records = [each.get_help_record(ctx) for each in self.get_params(ctx) if each.param_type_name == kind]
            if rows := [(re.sub(r" <.*>$", "", name), meaning) for name, meaning in filter(None, records)]:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)
