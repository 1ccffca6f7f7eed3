import pytest

from cloud_ops.operations.clusters.rollback_cluster import RollbackCluster
from cloud_ops.operations.server_groups.disable_server_group import DisableServerGroup
from cloud_ops.operations.server_groups.enable_server_group import EnableServerGroup


@pytest.mark.parametrize("operation", [EnableServerGroup, DisableServerGroup, RollbackCluster])
def test_registering_comes_with_the_reads_that_aws_makes_in_the_callers_name(operation):
    """From "Elastic Load Balancing API permissions" in AWS's guide. No call of ours shows them."""
    needed = {f"ec2:Describe{each}" for each in ("Instances", "InternetGateways", "Subnets", "Vpcs")}
    assert needed <= set(operation.iam_actions)
