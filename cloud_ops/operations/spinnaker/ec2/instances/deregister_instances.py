from cloud_ops.core.operation import Credentials
from cloud_ops.core.refusals import guard_is_on, traffic_guard
from cloud_ops.operations.edits import Editor
from cloud_ops.operations.spinnaker.ec2.instances.base import EXAMPLE_INSTANCES, Fleet, InstancesOperation
from cloud_ops.operations.spinnaker.ec2.instances.registration import (
    REGISTRATION_ACTIONS,
    RegistrationInput,
    chosen_balancers,
)
from cloud_ops.operations.spinnaker.server_groups.selection import InstancesOutput
from providers.aws.elb.registrations import AwaitInstancesDrained, ReadHealthyTargets, SetRegistrations
from providers.server_groups import target_group_name


class DeregisterInstances(InstancesOperation[RegistrationInput]):
    """Take instances out of load balancers, and wait until they have drained."""

    operation_type = "deregisterInstancesFromLoadBalancer"
    aliases = ("deregisterInstancesFromLoadBalancerDescription",)
    iam_actions = REGISTRATION_ACTIONS
    example = EXAMPLE_INSTANCES | {"targetGroupNames": ["shop-main"]}

    async def operate(self, input: RegistrationInput, credentials: Credentials) -> InstancesOutput:
        editor, fleet = Editor(self.context), await self.fleet(input, credentials)
        balancers = await chosen_balancers(fleet, input)
        edits = await editor.differing(
            [SetRegistrations(at=fleet.at, name=each, after=dict.fromkeys(input.instance_ids)) for each in balancers]
        )
        registered = {each for edit in edits for each in edit.after or ()}
        fleet.warn_unchanged(registered, "not registered there")
        if guard_is_on(self.context):
            await self._guard(fleet, balancers)
        await editor.apply(edits)
        if not self.context.atomic:
            await self.context.wait(
                AwaitInstancesDrained(at=fleet.at, balancers=balancers, instance_ids=input.instance_ids)
            )
        for group in fleet.home_groups():
            if edits and group.checked_by_balancers and "Terminate" not in group.suspended:
                message = f"{group.name} uses ELB health checks, so AWS may replace its deregistered instances."
                self.context.warn("MAY_BE_REPLACED", message)
        return InstancesOutput(instance_ids=[each for each in input.instance_ids if each in registered])

    async def _guard(self, fleet: Fleet, balancers: list[str]) -> None:
        """The cluster's guard, and one for each balancer: it may be the only way in, or serve instances of no group."""
        going = set(fleet.input.instance_ids)
        own = fleet.input.deployed.get(fleet.at.region, [])
        exempt = {each for each, group in fleet.homes.items() if group.name in own}
        healthy = await self.context.read(ReadHealthyTargets(at=fleet.at, balancers=balancers))
        await fleet.guard(going & {each for targets in healthy.values() for each in targets})
        for balancer, targets in healthy.items():
            if set(targets) - exempt and going >= set(targets):
                name = target_group_name(balancer)
                raise traffic_guard(f"This would take away the last healthy instances of {name} in {fleet.at}.")
