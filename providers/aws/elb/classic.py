"""Classic load balancers."""

from typing import Any

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.edits import ID, OWNER, Edit, Existence, KeyedEdit, ReadCache, Value, covers, picked, tag_map

# A listener with other values for these has to be deleted and made again.
ROUTE = ("Protocol", "InstanceProtocol", "InstancePort")
CERTIFICATE = "SSLCertificateId"
POLICIES = "PolicyNames"


def raw_classic(aws: Aws, name: str) -> Any:
    with ignoring(Kind.MISSING):
        return next(iter(aws.elb.describe_load_balancers(LoadBalancerNames=[name])["LoadBalancerDescriptions"]), None)
    return None


def classic_listeners(raw: Any) -> dict[int, Value]:
    return {
        each["Listener"]["LoadBalancerPort"]: picked(each["Listener"], *ROUTE, CERTIFICATE)
        | {POLICIES: each.get(POLICIES, [])}
        for each in raw["ListenerDescriptions"]
    }


def _owner(aws: Aws, name: str) -> Value | None:
    with ignoring(Kind.MISSING):
        described = aws.elb.describe_tags(LoadBalancerNames=[name])["TagDescriptions"]
        return {OWNER: tag_map(tag for each in described for tag in each.get("Tags", [])).get(OWNER_TAG)}
    return None


def _attributes(aws: Aws, name: str) -> Value | None:
    with ignoring(Kind.MISSING):
        return dict(aws.elb.describe_load_balancer_attributes(LoadBalancerName=name)["LoadBalancerAttributes"])
    return None


class SetUpClassicBalancer(Existence):
    kind = "loadBalancer"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_classic, self.name)
        owner = read(_owner, self.name) if raw else None
        return owner and owner | {ID: raw["DNSName"]}

    def create(self, aws: Aws, arguments: Value, tags: list[Any]) -> None:
        aws.elb.create_load_balancer(LoadBalancerName=self.name, Tags=tags, **arguments)

    def remove(self, aws: Aws, value: Value) -> None:
        aws.elb.delete_load_balancer(LoadBalancerName=self.name)


class SetClassicSecurityGroups(KeyedEdit):
    kind = "loadBalancer"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_classic, self.name)
        return picked(raw, "SecurityGroups") if raw else None

    def put(self, aws: Aws, value: Value) -> None:
        aws.elb.apply_security_groups_to_load_balancer(LoadBalancerName=self.name, **value)


class SetClassicHealthCheck(Edit):
    kind = "loadBalancer"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_classic, self.name)
        return raw.get("HealthCheck", {}) if raw else None

    def put(self, aws: Aws, value: Any) -> None:
        aws.elb.configure_health_check(LoadBalancerName=self.name, HealthCheck=value)


class SetClassicAttributes(KeyedEdit):
    kind = "loadBalancer"

    def current(self, read: ReadCache) -> Value | None:
        return read(_attributes, self.name)

    def put(self, aws: Aws, value: Any) -> None:
        aws.elb.modify_load_balancer_attributes(LoadBalancerName=self.name, LoadBalancerAttributes=value)


class OnClassicListener(Edit):
    port: int

    def label(self) -> str:
        return f"{self.name}:{self.port}"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_classic, self.name)
        return classic_listeners(raw).get(self.port) if raw else None

    def set_policies(self, aws: Aws, names: list[str]) -> None:
        aws.elb.set_load_balancer_policies_of_listener(
            LoadBalancerName=self.name, LoadBalancerPort=self.port, PolicyNames=names
        )


class SetClassicListener(OnClassicListener):
    """Creates or deletes one."""

    kind = "listener"

    def put(self, aws: Aws, value: Value) -> None:
        listener: Any = picked(value, *ROUTE, CERTIFICATE) | {"LoadBalancerPort": self.port}
        aws.elb.create_load_balancer_listeners(LoadBalancerName=self.name, Listeners=[listener])
        if value.get(POLICIES):
            self.set_policies(aws, value[POLICIES])

    def remove(self, aws: Aws, value: Value) -> None:
        aws.elb.delete_load_balancer_listeners(LoadBalancerName=self.name, LoadBalancerPorts=[self.port])


class SetClassicListenerOptions(OnClassicListener, KeyedEdit):
    """What can change while the listener serves."""

    kind = "listener"

    def is_shown_by(self, current: Value | None, *, exact: bool = False) -> bool:
        wanted = dict(self.after or {})
        # An encrypted listener may be given AWS's default security policy besides.
        policies = set(wanted.pop(POLICIES, []))
        return current is not None and covers(current, wanted) and policies <= set(current[POLICIES])

    def put(self, aws: Aws, value: Value) -> None:
        if CERTIFICATE in value:
            aws.elb.set_load_balancer_listener_ssl_certificate(
                LoadBalancerName=self.name, LoadBalancerPort=self.port, SSLCertificateId=value[CERTIFICATE]
            )
        if POLICIES in value:
            self.set_policies(aws, value[POLICIES])
