"""Seeds the local cloud with the accounts, images and server groups that a pipeline mentions."""

import asyncio
import re
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from cloud_ops.core.naming import SEQUENCES, group_name, parse_name, sequence_of
from orchestrator.client.client import Client
from orchestrator.errors import Refused
from orchestrator.local.rehearsal.delivery import seed_delivery
from orchestrator.local.rehearsal.network_seeder import NetworkSeeder
from orchestrator.local.rehearsal.references import ClusterReference, clusters_mentioned, places, texts
from orchestrator.local.rehearsal.script import NEW_IMAGE, Script, renamed
from orchestrator.local.rehearsal.services import (
    OLD_IMAGE,
    deploys_before_promotions,
    each_service,
    is_on_ecs,
    new_images,
    services_mentioned,
)
from orchestrator.pipelines.expressions.syntax import has_expression
from orchestrator.pipelines.findings import PlannedOperation, accounts_named
from providers.attempts import Attempt
from providers.aws.client.sessions import Sessions
from providers.images import parse_address
from providers.local.cloud import LocalCloud
from providers.local.images import share_image
from providers.local.security_groups import share_security_group
from providers.local.sessions import fake_session
from providers.outcomes import INVALID_INPUT
from providers.settings import Account
from providers.steps import Location
from runner.contract import OperationRequest
from runner.stage_context import provider_of, without

# The local cloud gives such an image failing health checks and poor metrics.
BAD = "-unhealthy-slow"
# Such an image is healthy, and fails half its requests.
FLAKY = "-flaky"
APPVERSION = "rehearsal-1.0-h1.0000000/rehearsal/1"
BUILD_HOST = "https://ci.invalid/"
FIRST_ACCOUNT_ID = 100_000_000_001
# What an invented group shares with the file's deploy to its cluster.
PLACEMENT_KEYS = (
    *("subnetType", "subnetTypes", "subnetIds", "securityGroups", "securityGroupNames", "loadBalancers"),
    *("targetGroups", "targetGroup", "containerPort", "ecsClusterName", "networkMode", "launchType"),
)
ECS_GROUP = {"ecsClusterName": "default", "computeUnits": 256, "reservedMemory": 512}


def accounts_for(script: Script, operations: list[PlannedOperation], first_id: int) -> dict[str, Account]:
    real = fake_session().get_available_regions("ec2")
    regions: dict[str, list[str]] = {}
    for operation in [*operations, *deploys_before_promotions(operations)]:
        bag = operation.bag
        named = [
            *places(bag),
            *(at for each in each_service(bag) for at in places(each)),
            *(at for at, _ in clusters_mentioned([operation])),
        ]
        others = [name for name in accounts_named(bag) if not has_expression(name)]
        for at in named + [Location(account=other, region=at.region) for at in named for other in others]:
            if at.region not in real:
                stage = script.stages[operation.ref]
                raise Refused(INVALID_INPUT, f"Stage {stage.name!r} ({stage.ref}): {at.region!r} is not an AWS region.")
            regions.setdefault(at.account, []).append(at.region)
    return {
        name: Account(
            account_id=str(id), regions=sorted(set(regions[name])), role_arn=f"arn:aws:iam::{id}:role/rehearsal"
        )
        for id, name in enumerate(regions, start=first_id)
    }


class Seeder:
    def __init__(self, cloud: LocalCloud, sessions: Sessions, script: Script, image_suffix: str) -> None:
        self._cloud = cloud
        self._sessions = sessions
        self._script = script
        self._suffix = image_suffix
        # The file's ids and names, and those that stand for them here.
        self.names: dict[str, str] = {}
        # What the result may rest on, though the file does not say that it is so.
        self.assumed: list[str] = []
        self._networks: dict[Location, NetworkSeeder] = {}
        self._images: dict[tuple[str, str], str] = {}

    async def seed(self, client: Client, operations: list[PlannedOperation]) -> None:
        self._script.invented += [f"account {name}" for name in self._sessions.accounts]
        earlier = deploys_before_promotions(operations)
        if any(each.operation_type == "promoteService" for each in operations):
            # It goes by digests, and no registry can be asked for the real ones.
            bags = [bag for each in [*earlier, *operations] for bag in each_service(each.bag)]
            self._cloud.add_registries(parse_address(image).registry for bag in bags for image in new_images(bag))
        for at, name, bag in services_mentioned([*earlier, *operations]):
            await self._invent_service(client, at, name, bag)
        for each in earlier:
            await self._deploy_to_source(client, each.bag)
        await asyncio.to_thread(self._furnish_sites, operations)
        clusters = clusters_mentioned(operations)
        await asyncio.gather(*(self._invent_groups(client, at, name, each) for (at, name), each in clusters.items()))
        for operation in operations:
            self._rename_instances(operation.bag)

    def _furnish_sites(self, operations: list[PlannedOperation]) -> None:
        given = self._script.request.images.values()
        for operation in operations:
            bag = operation.bag
            for at in places(bag):
                try:
                    self._network(at).seed(operation.operation_type, self._without_foreign_rules(at, bag))
                    seed_delivery(self._network(at), bag)
                    if operation.operation_type == "findImageFromTags":
                        self._tagged_image(at, bag)
                    for name in [*texts(bag, "amiName", "imageNames"), *given] if provider_of(bag) == "aws" else []:
                        self._named_image(at, name)
                except (BotoCoreError, ClientError) as error:
                    stage = self._script.stages[operation.ref]
                    message = (
                        f"Stage {stage.name!r} ({stage.ref}) mentions something that cannot exist in {at}: {error}"
                    )
                    raise Refused(INVALID_INPUT, message) from None
            for address in [*texts(bag, "dockerImageAddress"), *given] if provider_of(bag) == "ecs" else []:
                self.names[address] = address + self._suffix

            for service in each_service(bag):
                for image in new_images(service):
                    self.names[image] = image + self._suffix
                    for at in [] if is_on_ecs(service) else places(service):
                        self._named_image(at, image)

    async def _deploy_to_source(self, client: Client, bag: dict[str, Any]) -> None:
        for at in [] if is_on_ecs(bag) else places(bag):
            await asyncio.to_thread(self._image, at, new_images(bag)[0])
        result = await client.run(OperationRequest(operation_type="deployService", stage_context=bag))
        note = "" if result.succeeded else f" could not be made: {result.errors[0].message}"
        self._script.invented.append(f"{bag['account']}: a version of {bag['service']} to promote{note}")

    async def _invent_service(self, client: Client, at: Location, name: str, bag: dict[str, Any]) -> None:
        def furnish() -> dict[str, Any]:
            network = self._network(at)
            network.seed("createServerGroup", bag)
            seed_delivery(network, bag)
            image = {"amiName": self._image(at, OLD_IMAGE)} if provider_of(bag) == "aws" else {}
            return without(bag, ["watch", "region"]) | image | {"availabilityZones": {at.region: network.zones[:2]}}

        request = OperationRequest(operation_type="createServerGroup", stage_context=await asyncio.to_thread(furnish))
        result = await client.run(request)
        note = "" if result.succeeded else f" could not be made: {result.errors[0].message}"
        self._script.invented.append(f"{at}: service {name}{note}")

    def _without_foreign_rules(self, at: Location, bag: dict[str, Any]) -> dict[str, Any]:
        """Invents, in their own accounts, the security groups that rules name in another."""
        rules, own = bag.get("securityGroupIngress"), []
        for rule in rules if isinstance(rules, list) else []:
            other = "".join(texts(rule, "accountName"))
            if other in ("", at.account) or texts(rule, "id"):
                own.append(rule)
            else:
                there = self._network(Location(account=other, region=at.region))
                there.seed("", {"vpcId": rule.get("vpcId")})
                for id in map(there.security_group, texts(rule, "name")):
                    with self._cloud.paused():
                        share_security_group(id, at.region, there.aws.account_id, self._network(at).aws.account_id)
        return bag | {"securityGroupIngress": own}

    def _network(self, at: Location) -> NetworkSeeder:
        if at not in self._networks:
            self._networks[at] = NetworkSeeder(
                at, self._sessions.open(at, Attempt()), self.names, self._script.invented
            )
        return self._networks[at]

    def _image(self, at: Location, name: str) -> str:
        """Every account can launch it."""
        if (at.region, name) not in self._images:
            aws = self._network(at).aws
            self._images[at.region, name] = id = aws.ec2.register_image(Name=name)["ImageId"]
            # As a bakery would leave them, for expressions that read the build's details.
            tags: Any = [{"Key": "appversion", "Value": APPVERSION}, {"Key": "build_host", "Value": BUILD_HOST}]
            aws.ec2.create_tags(Resources=[id], Tags=tags)
            with self._cloud.paused():
                share_image(
                    id, at.region, aws.account_id, (each.account_id for each in self._sessions.accounts.values())
                )
            self._script.invented.append(f"{at}: image {name}")
        return self._images[at.region, name]

    def _named_image(self, at: Location, name: str) -> None:
        self.names[name] = re.sub("^ami-", "was-ami-", name) + self._suffix
        self._image(at, self.names[name])

    def _tagged_image(self, at: Location, bag: dict[str, Any]) -> None:
        at = Location(account=next(iter(texts(bag, "imageOwnerAccount")), at.account), region=at.region)
        # The search takes only a name that has a version after the package.
        versioned = [f"{package}-1" for package in texts(bag, "packageName")]
        id = self._image(at, "-".join([*versioned, NEW_IMAGE]) + self._suffix)
        tags = bag["tags"].items() if isinstance(bag.get("tags"), dict) else ()
        for key, value in tags:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            self._network(at).aws.ec2.create_tags(Resources=[id], Tags=[{"Key": key, "Value": text}])

    async def _invent_groups(self, client: Client, at: Location, name: str, cluster: ClusterReference) -> None:
        groups = sorted(cluster.names, key=sequence_of)
        while len(groups) < (2 if cluster.needs_two and not cluster.deploy else 1):
            groups.insert(
                0, group_name(name, (sequence_of(groups[0]) - 1) % SEQUENCES if groups else int(cluster.needs_two))
            )
        if cluster.needs_two and not cluster.deploy and len(cluster.names) < 2:
            self.assumed.append(
                f"that {name} in {at} has a second healthy group, as it was given here. With only one, the traffic "
                "guard would stop a stage that takes it out of service, and a rollback would have nowhere to go"
            )
        for group in groups:
            bag = self._group_request(at, group, cluster)
            result = await client.run(OperationRequest(operation_type="createServerGroup", stage_context=bag))
            if result.succeeded:
                self.names[group] = result.output["serverGroupNameByRegion"][at.region]
            # The stage that needs it will say what is wrong, in its own terms.
            note = "" if result.succeeded else f" could not be made: {result.errors[0].message}"
            self._script.invented.append(f"{at}: server group {group}{note}")

    def _group_request(self, at: Location, group: str, cluster: ClusterReference) -> dict[str, Any]:
        name, deploy = parse_name(group), cluster.deploy or {}
        image = NEW_IMAGE + self._suffix if cluster.holds_new_image else OLD_IMAGE
        empty = isinstance(deploy.get("capacity"), dict) and deploy["capacity"].get("desired") in (0, "0")
        size = 0 if empty and not deploy.get("useSourceCapacity") else 2
        bag: dict[str, Any] = {key: deploy[key] for key in PLACEMENT_KEYS if key in deploy} | {
            "account": at.account,
            "cloudProvider": cluster.provider,
            "availabilityZones": {
                at.region: texts(deploy.get("availabilityZones"), at.region) or self._network(at).zones[:2]
            },
            "capacity": {"min": size, "max": size, "desired": size},
            "interestingHealthProviderNames": [] if image.endswith(BAD) else None,
        }
        if name:
            numbering = {"ignoreSequence": True} if name.sequence is None else {"sequence": name.sequence % SEQUENCES}
            bag |= {"application": name.application, "stack": name.stack, "freeFormDetails": name.detail} | numbering
        if cluster.provider == "ecs":
            mappings = deploy.get("targetGroupMappings")
            ports = [{key: each.get(key) for key in ("targetGroup", "containerPort")} for each in mappings or []]
            bag = ECS_GROUP | bag | {"dockerImageAddress": f"{image}:1", "targetGroupMappings": ports}
            self._network(at).seed("createServerGroup", bag)
        else:
            bag |= {"amiName": self._image(at, image), "instanceType": "t3.micro"}
            bag["securityGroups"] = bag.get("securityGroups") or ["default"]
        return dict(renamed(bag, {old: new for old, new in self.names.items() if old != image}))

    def _rename_instances(self, bag: dict[str, Any]) -> None:
        wanted = texts(bag, "instanceIds", "instance", "instanceId")
        for at in places(bag) if wanted else []:
            aws, groups = self._network(at).aws, renamed(texts(bag, "serverGroupName", "asgName"), self.names)
            listed = (
                aws.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=groups)["AutoScalingGroups"]
                if groups
                else []
            )
            members = [each["InstanceId"] for group in listed for each in group["Instances"]]
            for id in [each for each in wanted if each not in self.names]:
                spare = [each for each in members if each not in self.names.values()]
                if not spare:
                    launched = aws.ec2.run_instances(ImageId=self._image(at, OLD_IMAGE), MinCount=1, MaxCount=1)
                    spare = [launched["Instances"][0]["InstanceId"]]
                self.names[id] = spare[0]
                self._script.invented.append(f"{at}: instance {id}")
