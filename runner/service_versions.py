"""Lists a service's versions for a page that keeps asking. Unlike the operation, it is on no list of runs."""

from pydantic import ValidationError
from temporalio import activity, workflow

from cloud_ops.operations.service.inputs import NamedServiceInput
from cloud_ops.operations.service.list_versions import ListVersions
from providers.attempts import Transient
from providers.executor import Executor
from providers.outcomes import Notice, OperationFailed, invalid
from runner.questions import NOT_LISTED, VERSIONS_WORKFLOW, VersionsAnswer, VersionsQuery
from runner.read_only import reading_context
from runner.settings import Settings, listed_problems
from runner.workflow_support.reads import read_on_worker

VERSIONS_ACTIVITY = "ReadServiceVersions"


@workflow.defn(name=VERSIONS_WORKFLOW)
class DescribeVersions:
    @workflow.run
    async def run(self, query: VersionsQuery) -> VersionsAnswer:
        return await read_on_worker(VERSIONS_ACTIVITY, query, VersionsAnswer)


class ServiceVersions:
    def __init__(self, settings: Settings, executor: Executor) -> None:
        self._settings = settings
        self._executor = executor

    @activity.defn(name=VERSIONS_ACTIVITY)
    async def read(self, query: VersionsQuery) -> VersionsAnswer:
        if query.account not in self._settings.accounts:
            return VersionsAnswer(error=invalid("account", "The worker's settings list no such account."))
        operation = ListVersions(reading_context(self._executor, gives_way=True))
        try:
            input = NamedServiceInput.model_validate(query.model_dump(exclude_none=True))
            return VersionsAnswer(found=await operation.operate(input, self._settings.credentials(query.account)))
        except ValidationError as error:
            return VersionsAnswer(error=invalid(None, f"{listed_problems(error)}."))
        except OperationFailed as failure:
            return VersionsAnswer(error=failure.notices[0])
        except Transient as error:
            return VersionsAnswer(error=Notice(code=NOT_LISTED, message=f"Cannot list the versions: {error}"))
