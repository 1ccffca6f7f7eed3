import json
from typing import Annotated

import typer

from orchestrator.cli.output import JsonFlag, print_json, show, table, tell
from orchestrator.errors import Refused
from runner.contract import UNSUPPORTED


def command(
    type: Annotated[str | None, typer.Argument(metavar="[TYPE]", help="Show this one in full.")] = None,
    provider: Annotated[str | None, typer.Option(help="Only this cloudProvider: aws for EC2, ecs or schedule.")] = None,
    iam_policy: Annotated[bool, typer.Option("--iam-policy", help="Print the IAM policy that they need.")] = False,
    split: Annotated[
        bool, typer.Option("--split", help="With --iam-policy: a list of documents that each fit a managed policy.")
    ] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="With --iam-policy: only what plans need.")] = False,
    pass_roles: Annotated[
        list[str] | None,
        typer.Option("--pass-role", metavar="ARN", help="With --iam-policy: a role that services may get. Repeat it."),
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print a JSON Schema of TYPE's file, for an editor.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the operations, or show one's fields, example, JSON Schema and IAM actions."""
    from cloud_ops.core.registry import installed_operations
    from orchestrator import catalogue
    from orchestrator import iam_policy as policies

    registry = installed_operations()
    named = dict.fromkeys(registry.named(type).values() if type else registry.current)
    chosen = [operation for operation in named if provider in (None, *operation.providers())]
    if named and not chosen:
        providers = sorted({each for operation in named for each in operation.providers()})
        raise Refused(UNSUPPORTED, f"There is no such provider as {provider!r}. Give {' or '.join(providers)}.")
    if not chosen:
        raise Refused(UNSUPPORTED, f"There is no such operation as {type!r}. `cloudops operations` lists them.")
    if schema and type is None:
        raise Refused("USAGE", "--schema needs a type, as in `cloudops operations deployService --schema`.")
    if schema:
        print_json(catalogue.editor_schema(chosen[0]))
    elif iam_policy:
        actions = policies.needed_actions(chosen, provider)
        actions = policies.only_reads(actions) if read_only else actions
        policy = policies.iam_policy(actions, pass_roles or [])
        print_json(policies.split(policy) if split else policy)
        if not split and policies.is_too_long_to_manage(policy):
            tell("This is too long for one managed policy. Attach it inline, or add --split.")
        if policies.PASS_ROLE in actions and not pass_roles:
            tell(
                "This passes no role. Add --pass-role ARN for each instance, task and execution role of your services."
            )
    elif as_json:
        entries = [
            catalogue.entry(operation, in_full=bool(type)) | {"cloudProvider": each}
            for operation in chosen
            for each in operation.providers()
            if provider in (None, each)
        ]
        print_json({"operations": entries})
    elif type is None:
        rows = [[each.operation_type, ", ".join(each.providers()), catalogue.purpose(each)] for each in chosen]
        show(*table(["TYPE", "PROVIDER", "WHAT IT DOES"], rows))
    else:
        for operation in chosen:
            show(
                f"{operation.operation_type} on {' and '.join(operation.providers())}: {catalogue.purpose(operation)}",
                "",
            )
            show(*table(catalogue.FIELD_HEADINGS, catalogue.field_rows(operation.input_type())))
            show("", "Example:", *json.dumps(operation.example, indent=2).splitlines())
            show("", "IAM actions:", *(f"  {action}" for action in operation.iam_actions), "")
        show("Add --json for the JSON Schema of the input and the output.")
