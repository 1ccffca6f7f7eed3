"""Spares clients the work that botocore would repeat, as a wait asks the same thing many times over.

botocore still checks and writes each different request, and parses each different reply and every error. Every call
still reaches the gateway, through the product's hooks. A worker's clients sign each write and each new read, and send
it over a socket. Once a test sets any fault, they send every call that way.
"""

import pickle
import threading
from functools import cache

from botocore.client import ClientCreator
from botocore.hooks import BaseEventHooks, EventAliaser, first_non_none_response
from botocore.parsers import ResponseParserFactory

from providers.aws.client.hooks import is_write
from providers.aws.client.parsing import timestamp
from providers.local import cloud, sessions, transport

# How many reads are remembered for a service in a region, and how many replies.
KEPT = 2000


@cache
def install():
    cloud.connect_in_process = sessions.connect_in_process = connect_in_process
    cloud.LocalCloud.sessions = _with_short_cuts(cloud.LocalCloud.sessions)
    # Each test's worker makes its clients anew, and these come out the same every time.
    ClientCreator._create_methods = _once_for_each_service(ClientCreator._create_methods)
    ClientCreator._create_name_mapping = _once_for_each_service(ClientCreator._create_name_mapping)
    EventAliaser._alias_event_name = staticmethod(cache(EventAliaser(None)._alias_event_name))
    # Each run registers its hooks again. One that took no keywords would fail when it is called.
    BaseEventHooks._verify_accept_kwargs = lambda *_: None


def _once_for_each_service(make):
    made = {}

    def again(creator, model):
        if model.service_name not in made:
            made[model.service_name] = make(creator, model)
        return dict(made[model.service_name])

    return again


def connect_in_process(client, serve):
    transport.connect_in_process(client, serve)
    Calls(client)


def _with_short_cuts(sessions_of):
    def sessions(local, *arguments, in_process=False):
        made = sessions_of(local, *arguments, in_process=in_process)
        create, faults = made.create_client, local.faults

        def create_client(*arguments, **keys):
            client = create(*arguments, **keys)
            send = transport.sender(client, local._gateway.serve)
            client.meta.events.register(
                "before-send", lambda request, again=False, **_: send(request) if again else None
            )
            Calls(client, in_full=lambda: faults._rules or faults._chance or faults._limit)
            return client

        if not in_process:
            made.create_client = create_client
        return made

    return sessions


@cache
def _memory_for(*place):
    """The reads made there and the replies parsed, which outlast a test's clients."""
    return {}, Parsers()


def keep(memory, key, value):
    if len(memory) >= KEPT:
        memory.clear()
    memory[key] = value
    return value


class Calls:
    """A read that has been made before skips all of botocore but the hooks around the call."""

    def __init__(self, client, in_full=lambda: False):
        self._client, self._endpoint, self._addresses, self._in_full = client, client._endpoint, {}, in_full
        place = client.meta.endpoint_url, client.meta.service_model.service_name, client.meta.region_name
        self._reads, self._endpoint._response_parser_factory = _memory_for(*place)
        # Each is a class of its own, made on demand. It keeps nothing between calls.
        client.get_paginator = cache(client.get_paginator)
        self._latest = threading.local()
        self._call, client._make_api_call = client._make_api_call, self.call
        self._resolve, client._resolve_endpoint_ruleset = client._resolve_endpoint_ruleset, self.resolve
        self._send, self._endpoint._do_get_response = self._endpoint._do_get_response, self.send

    def resolve(self, model, params, context):
        if model not in self._addresses:
            self._addresses[model] = self._resolve(model, params, context)
        return self._addresses[model]

    def call(self, name, params):
        key = self._latest.key = None if is_write(name) else (name, repr(params))
        known = self._reads.get(key)
        return self._again(*known) if known and not self._in_full() else self._call(name, params)

    def send(self, request, model, context):
        if key := self._latest.key:
            keep(self._reads, key, (request, model, f"{model.service_model.service_id.hyphenize()}.{model.name}"))
        return self._send(request, model, context)

    def _again(self, request, model, event):
        emit, context = self._client.meta.events.emit, {"client_region": self._client.meta.region_name}
        emit(f"before-call.{event}", model=model, params={"headers": {}}, context=context)
        try:
            response = first_non_none_response(emit(f"before-send.{event}", request=request, again=True))
        except Exception as error:
            emit(f"after-call-error.{event}", exception=error, context=context)
            raise
        parser = self._endpoint._response_parser_factory.create_parser(model.service_model.resolved_protocol)
        raw = {"status_code": response.status_code, "headers": response.headers, "body": response.content}
        parsed = parser.parse(raw, model.output_shape)
        if failed := response.status_code >= 300:
            self._endpoint._add_modeled_error_fields(raw, parsed, model, parser)
        emit(f"after-call.{event}", http_response=response, parsed=parsed, model=model, context=context)
        if failed:
            raise self._client.exceptions.from_code(parsed.get("Error", {}).get("Code"))(parsed, model.name)
        return parsed


class Parsers(ResponseParserFactory):
    def __init__(self):
        super().__init__()
        self.set_parser_defaults(timestamp_parser=timestamp)
        self._parsed = {}
        self.create_parser = cache(self._create_parser)

    def _create_parser(self, protocol_name):
        parser = super().create_parser(protocol_name)
        parse = parser.parse

        def parse_once(response, shape):
            if response["status_code"] >= 300:
                return parse(response, shape)
            key = shape, response["body"].replace(response["headers"].get("x-amzn-requestid", "").encode(), b"")
            # Pickled, since a caller may change what it is given.
            return pickle.loads(self._parsed.get(key) or keep(self._parsed, key, pickle.dumps(parse(response, shape))))

        parser.parse = parse_once
        return parser
