"""Reads a task definition. It may hold secrets: keep it out of results."""

from functools import partial

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.tasks import Raw


def describe_definition(aws: Aws, revision: str) -> Raw:
    """As it is now, with its status and its tags. It is empty if it is gone."""
    with ignoring(Kind.MISSING):
        reply = aws.ecs.describe_task_definition(taskDefinition=revision, include=["TAGS"])
        return {**reply["taskDefinition"], "tags": reply.get("tags", [])}
    return {}


def definition_of(aws: Aws, revision: str) -> Raw:
    """As this run first read it, since a revision's settings never change. It has no status, which does.

    A family's name stands for its newest revision, and is read each time.
    """
    read = partial(describe_definition, aws, revision)
    place = f"{aws.region}:{aws.account_id}:task-definition/"
    name = revision.partition(place)[2] or revision
    found = aws.once(f"definition {name}", read) if revision.rpartition(":")[2].isdigit() else read()
    return {key: value for key, value in found.items() if key != "status"}
