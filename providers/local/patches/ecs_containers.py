"""On AWS a running container shows its image's digest, and the awslogs driver sends what it prints to CloudWatch.

The local cloud knows the digest only of an image that is in its own ECR, or in one of its made-up `registries`.
"""

import hashlib
import re
from typing import Any

from moto.ecr.models import ecr_backends
from moto.logs.models import logs_backends

from providers.images import parse_address
from providers.local.patches.ecs_calls import Json
from providers.local.simulation import simulation

ECR_IMAGE = re.compile(r"(\d{12})\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com/([^:@]+)(?::(.+))?")


def containers_of(definition: Json) -> list[Json]:
    """As DescribeTasks shows them."""
    return [
        {"name": each["name"], "image": each["image"]} | ({"imageDigest": digest} if digest else {})
        for each in definition["containerDefinitions"]
        for digest in [_digest(each["image"])]
    ]


def _digest(image: str) -> str | None:
    if "@" in image:
        return image.partition("@")[2]
    if (address := parse_address(image)).registry in simulation.state.registries:
        return f"sha256:{hashlib.sha256(f'{address.repository}:{address.tag}'.encode()).hexdigest()}"
    if not (found := ECR_IMAGE.fullmatch(image)):
        return None
    account, region, name, tag = found.groups()
    repository = ecr_backends[account][region].repositories.get(name)
    tagged = [each for each in repository.images if (tag or "latest") in each.image_tags] if repository else []
    return str(tagged[-1].get_image_digest()) if tagged else None


def print_to_log(backend: Any, task: Json, container: Json, line: str) -> None:
    """`container` is its definition. The line is lost unless the log group exists."""
    options = container.get("logConfiguration", {}).get("options", {})
    logs = logs_backends[backend.account_id][backend.region_name]
    if (group := logs.groups.get(options.get("awslogs-group", ""))) and "awslogs-stream-prefix" in options:
        stream = f"{options['awslogs-stream-prefix']}/{container['name']}/{task['taskArn'].rpartition('/')[2]}"
        if stream not in group.streams:
            group.create_log_stream(stream)
        group.put_log_events(stream, [{"timestamp": int(task["createdAt"].timestamp() * 1000), "message": line}])
