"""Puts many operations into the waits that deploys spend their time in.

They are resizes and disables of groups made with boto3. Deploys would take ten minutes to get there, since each lists
every group of its region.
"""

import asyncio

from orchestrator import OperationRequest
from tests.support.fleet import add_clusters
from tests.support.shop import target

# Longer than any benchmark.
HELD_SECONDS = 3000


async def awaiting_health(run, count, prefix, region, image):
    names = await asyncio.to_thread(_add_groups, run.cloud, count, prefix, region, image, size=0)
    contexts = [target(name, region=region, capacity={"desired": 1}) for name in names]
    return await _start_all(run, "resizeServerGroup", contexts, "AwaitGroupHealthy")


async def draining(run, count, prefix, region):
    names = await asyncio.to_thread(_add_groups, run.cloud, count, prefix, region, "shop-1.0", size=1)
    contexts = [target(name, region=region) for name in names]
    return await _start_all(run, "disableServerGroup", contexts, "AwaitGroupOutOfService")


async def is_waiting(handle, activity="AwaitGroupHealthy"):
    described = await handle.describe()
    assert not described.close_time, await handle.result()
    return any(each.activity_type.name == activity for each in described.raw_description.pending_activities)


async def _start_all(run, operation_type, stage_contexts, activity):
    slots = asyncio.Semaphore(50)

    async def start(stage_context):
        request = OperationRequest(operation_type=operation_type, stage_context=stage_context, force=True)
        async with slots:
            handle = run.temporal.get_workflow_handle(await run.client.start(request))
            while not await is_waiting(handle, activity):
                await asyncio.sleep(2)
            return handle

    return await asyncio.gather(*map(start, stage_contexts))


def _add_groups(cloud, count, prefix, region, image, size):
    ec2, elbv2, autoscaling = (cloud.client(each, region) for each in ("ec2", "elbv2", "autoscaling"))
    [found] = ec2.describe_images(Filters=[{"Name": "name", "Values": [image]}])["Images"]
    data = {"ImageId": found["ImageId"], "InstanceType": "t3.micro"}
    ec2.create_launch_template(LaunchTemplateName=f"waiters-{prefix}", LaunchTemplateData=data)
    [balancer] = elbv2.describe_load_balancers(Names=["shop"])["LoadBalancers"]
    delay = {"Key": "deregistration_delay.timeout_seconds", "Value": str(HELD_SECONDS)}
    names = []
    for stack in add_clusters(cloud, count, prefix, region):
        arn = elbv2.describe_target_groups(Names=[f"shop-{stack}"])["TargetGroups"][0]["TargetGroupArn"]
        elbv2.modify_target_group_attributes(TargetGroupArn=arn, Attributes=[delay])
        names.append(f"shop-{stack}-v000")
        autoscaling.create_auto_scaling_group(
            AutoScalingGroupName=names[-1],
            LaunchTemplate={"LaunchTemplateName": f"waiters-{prefix}", "Version": "1"},
            MinSize=size,
            MaxSize=1,
            VPCZoneIdentifier=balancer["AvailabilityZones"][0]["SubnetId"],
            TargetGroupARNs=[arn],
        )
    return names
