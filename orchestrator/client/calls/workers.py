"""The calls on what only a worker knows."""

from cloud_ops.operations.service.outputs import VersionsOutput
from orchestrator.client.transport import Empty, call
from runner.contract import ClusterQuery, Deployed, OperationRequest, Wire
from runner.questions import Route, VersionsQuery


class Workers(Wire):
    polling: bool


workers = call("GET", "/workers", Empty, Workers, "workers:workers")
clusters = call("GET", "/clusters", ClusterQuery, Deployed, "workers:clusters")
versions = call("GET", "/versions", VersionsQuery, VersionsOutput, "workers:versions")
route = call("POST", "/route", OperationRequest, Route, "workers:route")
