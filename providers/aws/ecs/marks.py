"""Writes an ECS service's marks."""

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.ecs.services import arn_and_tag_count, known_service, tags_of
from providers.aws.ecs.sizing import PARKED_TAG
from providers.aws.marks import MARK_PREFIX, TAGS_BESIDE_OURS, MarksWrite, as_tags
from providers.outcomes import OperationFailed


class SetEcsServiceMarks(MarksWrite):
    ecs_cluster: str

    def run(self, aws: Aws) -> None:
        arn, count = arn_and_tag_count(aws, self.ecs_cluster, self.group)
        if tags := as_tags(self.marks):
            # Only a service that is near the limit need have its tags counted again.
            had = tags_of(known_service(aws, self.ecs_cluster, self.group)) if count > TAGS_BESIDE_OURS / 2 else {}
            counted = {key for key in had | tags if not key.startswith("aws:")} - {OWNER_TAG, PARKED_TAG}
            if len(counted) > TAGS_BESIDE_OURS:
                raise OperationFailed("QUOTA_EXCEEDED", "It has too many tags.")
            pairs = tags.items()
            aws.ecs.tag_resource(resourceArn=arn, tags=[{"key": k, "value": v} for k, v in pairs])
        if self.removed:
            aws.ecs.untag_resource(resourceArn=arn, tagKeys=[MARK_PREFIX + key for key in self.removed])
