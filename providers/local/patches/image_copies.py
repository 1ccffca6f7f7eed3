"""A copy of an image says which image it was made from, and can be found by that. Source: botocore's DescribeImages."""

from typing import Any

from moto.ec2.models.amis import Ami, AmiBackend

from providers.local.patches import wraps


@wraps(AmiBackend)
def copy_image(original: Any, self: Any, source_image_id: str, source_region: str, *rest: Any) -> Any:
    copy = original(self, source_image_id, source_region, *rest)
    copy.source_image_id, copy.source_image_region = source_image_id, source_region
    return copy


@wraps(Ami)
def get_filter_value(original: Any, self: Any, filter_name: str, *rest: Any) -> Any:
    return (
        getattr(self, "source_image_id", "") if filter_name == "source-image-id" else original(self, filter_name, *rest)
    )
