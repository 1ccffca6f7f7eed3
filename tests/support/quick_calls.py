"""Spares in-process clients the work that botocore would repeat, as a wait asks the same thing many times over.

botocore still checks and writes each different request, and parses each different reply and every error. Every call
still reaches the gateway, through the product's hooks. A worker's clients use a socket, and do it all.
"""

import pickle
from functools import cache, lru_cache

from botocore.client import ClientCreator
from botocore.hooks import EventAliaser
from botocore.parsers import ResponseParserFactory
from botocore.utils import parse_timestamp

from providers.aws.client.hooks import is_write
from providers.local import cloud, sessions, transport

# How many requests a client remembers, and how many replies.
KEPT = 2000


@cache
def install():
    cloud.connect_in_process = sessions.connect_in_process = connect_in_process
    # Each test's worker makes its clients anew, and these come out the same every time.
    ClientCreator._create_methods = _once_for_each_service(ClientCreator._create_methods)
    ClientCreator._create_name_mapping = _once_for_each_service(ClientCreator._create_name_mapping)
    EventAliaser._alias_event_name = staticmethod(cache(EventAliaser(None)._alias_event_name))


def _once_for_each_service(make):
    made = {}

    def again(creator, model):
        if model.service_name not in made:
            made[model.service_name] = make(creator, model)
        return dict(made[model.service_name])

    return again


def connect_in_process(client, serve):
    transport.connect_in_process(client, serve)
    client._endpoint._response_parser_factory = Parsers()
    Requests(client)
    # Each is a class of its own, made on demand. It keeps nothing between calls.
    client.get_paginator = cache(client.get_paginator)


def keep(memory, key, value):
    if len(memory) >= KEPT:
        memory.clear()
    memory[key] = value
    return value


class Requests:
    def __init__(self, client):
        self._endpoint, self._addresses, self._written = client._endpoint, {}, {}
        self._resolve, client._resolve_endpoint_ruleset = client._resolve_endpoint_ruleset, self.resolve
        self._write, client._convert_to_request_dict = client._convert_to_request_dict, self.write
        self._send, self._endpoint.make_request = self._endpoint.make_request, self.send

    def resolve(self, model, params, context):
        if model not in self._addresses:
            self._addresses[model] = self._resolve(model, params, context)
        return self._addresses[model]

    def write(self, api_params, operation_model, context, **others):
        if is_write(operation_model.name):
            return self._write(api_params, operation_model, context=context, **others)
        key = operation_model, repr(api_params)
        request = self._written.get(key) or keep(
            self._written, key, self._write(api_params, operation_model, context=context, **others) | {"prepared": []}
        )
        return request | {"context": context}

    def send(self, model, request):
        if (prepared := request.get("prepared")) is None:
            return self._send(model, request)
        if not prepared:
            prepared.append(self._endpoint.create_request(request, model))
        answer, error = self._endpoint._do_get_response(prepared[0], model, request["context"])
        if error:
            raise error
        return answer


class Parsers(ResponseParserFactory):
    def __init__(self):
        super().__init__()
        self.set_parser_defaults(timestamp_parser=_timestamp)
        self._parsed = {}

    def create_parser(self, protocol_name):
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


_timestamp = lru_cache(maxsize=10 * KEPT)(parse_timestamp)
