"""Finds and stops single tasks."""

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.services import ecs_clusters
from providers.aws.ecs.tasks import describe_tasks, is_alive, last_part
from providers.aws.steps import Read, Wait, Write
from providers.outcomes import Change
from providers.steps import Pending


class FoundTask(BaseModel):
    id: str
    ecs_cluster: str
    # None for a task that no service started.
    service: str | None
    stopping: bool


class LocateEcsTasks(Read[list[FoundTask]]):
    task_ids: list[str]

    def run(self, aws: Aws) -> list[FoundTask]:
        found: dict[str, FoundTask] = {}
        for ecs_cluster in ecs_clusters(aws):
            with ignoring(Kind.MISSING):
                for task in describe_tasks(aws, ecs_cluster, [each for each in self.task_ids if each not in found]):
                    kind, _, name = task.get("group", "").partition(":")
                    found[last_part(task["taskArn"])] = FoundTask(
                        id=last_part(task["taskArn"]),
                        ecs_cluster=ecs_cluster,
                        service=name if kind == "service" else None,
                        stopping=task["desiredStatus"] == "STOPPED",
                    )
        return [found[each] for each in self.task_ids if each in found]


class StopEcsTask(Write[None]):
    task: FoundTask

    def change(self) -> Change:
        of = f", and {self.task.service} replaces it" if self.task.service else ""
        return self.at.change(
            "task", " in ".join(filter(None, [self.task.id, self.task.service])), f"running -> stopped{of}"
        )

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            aws.ecs.stop_task(cluster=self.task.ecs_cluster, task=self.task.id, reason="Terminated through cloudops")


class AwaitEcsTasksStopped(Wait):
    tasks: list[FoundTask]
    # False when it is enough that ECS has begun.
    completely: bool

    def summary(self) -> str:
        return f"Wait for {len(self.tasks)} tasks in {self.at} to stop"

    def check(self, aws: Aws) -> Pending | None:
        left = sum(
            is_alive(task) if self.completely else task["desiredStatus"] != "STOPPED"
            for place in sorted({each.ecs_cluster for each in self.tasks})
            for task in describe_tasks(aws, place, [each.id for each in self.tasks if each.ecs_cluster == place])
        )
        return Pending(detail=f"{left} not stopped") if left else None
