"""ECR's pull-through cache rules, and registries of which the local cloud holds no copy."""

import json
from contextlib import nullcontext
from typing import Any

from moto.core.exceptions import JsonRESTError
from moto.ecr.models import ECRBackend
from moto.ecr.responses import ECRResponse

from providers.local.patches import replaces, wraps


@wraps(ECRBackend, "__init__")
def _make_backend(original: Any, self: Any, *arguments: Any, **keywords: Any) -> None:
    original(self, *arguments, **keywords)
    # A snapshot cannot hold a lock, and the local cloud serves one call at a time.
    self.registry_scanning_configuration_update_lock = nullcontext()
    self.cache_rules = []


@wraps(ECRBackend)
def batch_get_image(original: Any, self: Any, repository_name: str, registry_id: Any, image_ids: Any) -> Any:
    """Another account's registry is closed unless its policy says otherwise (ECR's guide, repository policies).

    One with no repository at all stands for a real one, whose images are named here and never pulled.
    """
    if registry_id not in (None, self.account_id) or not (self.repositories or self.cache_rules):
        raise JsonRESTError("AccessDeniedException", "The local cloud holds no copy of this registry.")
    return original(self, repository_name, registry_id, image_ids)


@replaces(ECRResponse)
def create_pull_through_cache_rule(self: Any) -> str:
    """Source: the API's reference, as for the next."""
    rule = {key: self._get_param(key) for key in ("ecrRepositoryPrefix", "upstreamRegistryUrl")}
    self.ecr_backend.cache_rules.append(rule)
    return json.dumps(rule)


@replaces(ECRResponse)
def describe_pull_through_cache_rules(self: Any) -> str:
    return json.dumps({"pullThroughCacheRules": self.ecr_backend.cache_rules})
