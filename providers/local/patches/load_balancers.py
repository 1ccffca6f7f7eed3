"""Creating, changing and deleting load balancers, listeners and target groups as AWS does."""

from typing import Any

from moto.core.exceptions import ServiceException
from moto.ec2.models import ec2_backends
from moto.elb import models as classic
from moto.elbv2.exceptions import DuplicateListenerError, DuplicateLoadBalancerName
from moto.elbv2.models import ELBv2Backend, FakeLoadBalancer, FakeTargetGroup, elbv2_backends

from providers.local.patches import computes, replaces, wraps


@wraps(ELBv2Backend)
def create_load_balancer(original: Any, self: Any, name: str, **settings: Any) -> Any:
    """The same settings again give the same load balancer, whoever made it. moto makes a second."""
    for balancer in self.load_balancers.values():
        if balancer.name == name:
            if {subnet.id for subnet in balancer.subnets} != set(settings["subnet_ids"]):
                raise DuplicateLoadBalancerName()
            return balancer
    balancer = original(self, name, **settings)
    if balancer.type == "application":
        balancer.attrs["idle_timeout.timeout_seconds"] = "60"
    elif balancer.type == "network":
        # An ARN says which kind of load balancer it names. moto calls them all `app`.
        made, balancer.arn = balancer.arn, balancer.arn.replace(":loadbalancer/app/", ":loadbalancer/net/")
        self.load_balancers[balancer.arn] = self.load_balancers.pop(made)
        self.tagging_service.tags[balancer.arn] = self.tagging_service.tags.pop(made, {})
    return balancer


@wraps(ELBv2Backend)
def delete_load_balancer(original: Any, self: Any, arn: str) -> None:
    balancer: FakeLoadBalancer | None = self.load_balancers.get(arn)
    if balancer and balancer.attrs["deletion_protection.enabled"] == "true":
        raise ServiceException("OperationNotPermitted", f"Load balancer '{arn}' has deletion protection enabled")
    original(self, arn)


@wraps(ELBv2Backend)
def create_listener(original: Any, self: Any, load_balancer_arn: str, **settings: Any) -> Any:
    """A port has one listener."""
    balancer = self.load_balancers.get(load_balancer_arn)
    if balancer and any(int(each.port) == int(settings["port"]) for each in balancer.listeners.values()):
        raise DuplicateListenerError()
    return original(self, load_balancer_arn, **settings)


@wraps(ELBv2Backend)
def modify_listener(original: Any, self: Any, arn: str, port: Any, protocol: Any, policy: Any, *rest: Any) -> Any:
    """Any protocol will do, and a new default certificate leaves the other certificates alone."""
    certificates, actions = rest
    listener = original(self, arn, port, "TCP" if protocol else None, policy, [], actions)
    listener.protocol = protocol or listener.protocol
    if certificates:
        listener.certificate = certificates[0]["CertificateArn"]
        listener.certificates = [listener.certificate, *listener.certificates[1:]]
    elif listener.protocol not in ("HTTPS", "TLS"):
        listener.certificate, listener.certificates = None, []
    return listener


@wraps(ELBv2Backend)
def add_listener_certificates(original: Any, self: Any, arn: str, certificates: list[Any]) -> Any:
    """Adding one again changes nothing."""
    present = self.describe_listener_certificates(arn)[1:]
    return original(self, arn, [each for each in certificates if each["CertificateArn"] not in present])


def _forwarding_to(group: Any) -> list[str]:
    backend = elbv2_backends[group.account_id][group.region_name]
    return [
        balancer.arn
        for balancer in backend.load_balancers.values()
        if any(
            group.arn in backend._get_target_group_arns_from(action.data)
            for listener in balancer.listeners.values()
            for rule in listener.rules.values()
            for action in rule.actions
        )
    ]


# A target group belongs to a load balancer only while an action names it. moto never forgets one.
replaces(FakeTargetGroup, "load_balancer_arns")(property(_forwarding_to, lambda group, value: None))  # type: ignore[type-var]


@wraps(FakeTargetGroup, "__init__")
def with_every_attribute(original: Any, self: Any, *arguments: Any, **settings: Any) -> None:
    original(self, *arguments, **settings)
    if self.protocol in ("HTTP", "HTTPS"):
        self.attributes["stickiness.lb_cookie.duration_seconds"] = "86400"
    else:
        flags = ("proxy_protocol_v2", "preserve_client_ip", "deregistration_delay.connection_termination")
        self.attributes |= {f"{flag}.enabled": "false" for flag in flags}


@computes(classic.ELBBackend, "ec2_backend")
def _ec2_of(backend: Any) -> Any:
    return ec2_backends[backend.account_id][backend.region_name]


@computes(classic.FakeListener, "instance_protocol")
def _instance_protocol(listener: Any) -> Any:
    """moto reports the listener's own protocol in its place."""
    return getattr(listener, "sent_instance_protocol", listener.protocol)


def _keep_instance_protocols(balancer: Any, ports: list[dict[str, Any]]) -> None:
    for listener in balancer.listeners if balancer else []:
        for port in ports:
            if port["LoadBalancerPort"] == listener.load_balancer_port and "InstanceProtocol" in port:
                listener.sent_instance_protocol = port["InstanceProtocol"]


@wraps(classic.ELBBackend, "create_load_balancer")
def create_classic(original: Any, self: Any, **settings: Any) -> Any:
    """A new one checks its first listener's instance port."""
    balancer, ports = original(self, **settings), settings["ports"]
    _keep_instance_protocols(balancer, ports)
    self.configure_health_check(balancer.name, 5, 10, 2, 30, f"TCP:{ports[0]['InstancePort']}")
    return balancer


@wraps(classic.ELBBackend)
def create_load_balancer_listeners(original: Any, self: Any, name: str, ports: list[dict[str, Any]]) -> Any:
    balancer = original(self, name, ports)
    _keep_instance_protocols(balancer, ports)
    return balancer


@wraps(classic.ELBBackend, "modify_load_balancer_attributes")
def modify_classic_attributes(original: Any, self: Any, name: str, **attributes: Any) -> None:
    """Those that are not sent stay as they are. moto lists one more default at each call."""
    kept = self.get_load_balancer(name).attributes
    additional = list(kept["additional_attributes"] or [])
    original(self, name, **attributes)
    if "additional_attributes" not in attributes:
        kept["additional_attributes"] = additional
