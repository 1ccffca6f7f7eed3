"""The readers of outside input, each with a way to make damaged input for it.

A target returns the call to make. That call may refuse the input in the reader's own way, and must do nothing else.
"""

import copy
import json
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from cloud_ops.core.registry import installed_operations
from orchestrator.errors import Refused
from orchestrator.files.documents import parse_document
from orchestrator.files.service_file import ServiceFile, in_environment, only
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.pipelines.contract import PipelineRequest
from orchestrator.pipelines.expressions.evaluation import evaluate, holds, render
from orchestrator.pipelines.expressions.inspection import inspect
from orchestrator.pipelines.expressions.syntax import ExpressionError
from orchestrator.pipelines.findings import EarlyScope
from orchestrator.pipelines.validation import validate
from runner.limits import MAX_REQUEST_BYTES, excess
from runner.resolver import Resolver
from tests.expressions.against_spring import names
from tests.expressions.generator import expression

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
FRAGMENTS = [
    *"()[]{}'\"\\,.:?#$*&!|-\n\t\0 ",
    "${",
    ".![{#this,#this}]",
    "&a ",
    "*a",
    "<<: ",
    "!!",
    "9" * 30,
    "\ud800",
    "😀",
]
AMPLIFIERS = (
    "{}.![{{#this,#this}}]",
    "{{{0}, {0}}}",
    "('' + {}).replace('', long)",
    "many.![{}]",
    "#readYaml('' + {})",
    "#readJson(#toJson({}))",
    "long.split('' + {})",
    "long.replaceAll('a*?', '' + {})",
    "(long matches '' + {})",
    "many.contains({})",
)
ODD_VALUES = [
    *(None, True, 0, -1, 2**31, 10**30, 1e308, 0.5, "", " ", "-1", "1e999", "nan", "\0", "😀", "*", "(a*)*b", "../x"),
    *("${", "${1}", "${#root}", "9" * 5000, "a" * 100_000, [], {}, [[]], [None], [{}], {"": ""}, [0] * 20_000),
    *(list(map(str, range(10_000))), dict.fromkeys(map(str, range(12_000)), 1), json.loads("[" * 25 + "]" * 25)),
]
VARIABLE_TEXTS = [
    "${var.db_host}",
    "${var.db_host}" * 10_000,
    "${var." + " " * 100_000,
    "${" + " " * 100_000,
    "${var.}",
]
# What the example's environments leave out.
OVERRIDES = {
    "ecsCluster": "shop",
    "setEnv": {"DB": "${var.db_host}"},
    "services": {"shop-web": {"service": "web", "regions": ["us-east-1"], "setEnv": {"A": "1"}, "variables": {"a": 1}}},
}


def damaged_text(source, text):
    for _ in range(source.randint(0, 3)):
        start = source.randint(0, len(text))
        end = min(len(text), start + source.choice([0, 1, 1, 5, 40]))
        piece = source.choice([text[start:end], source.choice(FRAGMENTS)])
        text = text[:start] + piece * source.choice([0, 1, 1, 2, 50, 1000, 20_000]) + text[end:]
    return text


def damaged_document(source, document, odd_values=ODD_VALUES):
    document = copy.deepcopy(document)
    for _ in range(source.randint(1, 3)):
        holder = document
        while holder:
            key = source.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if isinstance(holder[key], dict | list) and 0 < len(holder[key]) < 100 and source.random() < 0.8:
                holder = holder[key]
                continue
            value = holder.pop(key) if isinstance(holder, dict) and source.random() < 0.2 else holder[key]
            repeated = value * 300 if isinstance(value, list | str) and len(value) < 100 else [value]
            spelt = "${" + expression(source) + "}"
            holder[key] = copy.deepcopy(source.choice([*source.choices(odd_values, k=4), repeated, spelt]))
            break
    return document


def expressions(source):
    text = expression(source)
    for _ in range(source.choice([0, 0, 1, 3, 12])):
        text = source.choice(AMPLIFIERS).format(text)[:5000]
    text = damaged_text(source, text) if source.random() < 0.5 else text

    def read():
        known = names() | {"long": "a" * 100_000, "many": list(range(3000))}
        for reader in (
            evaluate,
            holds,
            lambda text, scope: render(f"x${{{text}}}", scope),
            lambda text, _: inspect(text),
        ):
            with suppress(ExpressionError):
                json.dumps(reader(text, EarlyScope(known)), allow_nan=False, default=vars)

    return text, read


def files(source):
    path, is_json = source.choice(sorted(EXAMPLES.glob("*.yaml"))), source.random() < 0.3
    text = json.dumps(_example(path.name)) if is_json else path.read_text()
    data = damaged_text(source, text).encode(source.choice(["utf-8"] * 9 + ["utf-16"]), "surrogatepass")

    def read():
        with suppress(Refused):
            assert excess(parse_document(data, "file", is_json)) is None

    return data, read


def requests(source):
    operation = source.choice([each for _, each in sorted(installed_operations().by_key.items())])
    request = damaged_document(source, {"operationType": operation.operation_type, "stageContext": operation.example})
    if isinstance(bag := request.get("stageContext"), dict) and source.random() < 0.5:
        # A field that the example leaves out.
        fields = operation.input_type().model_fields
        name = source.choice(sorted(fields))
        bag[fields[name].alias or name] = copy.deepcopy(source.choice(ODD_VALUES))
    return request, lambda: _resolver().resolve(request).model_dump_json()


def pipelines(source):
    pipeline = damaged_document(source, _example("release.yaml"))

    def read():
        if not excess(pipeline, 4 * MAX_REQUEST_BYTES):
            validate(PipelineRequest(pipeline=pipeline))

    return pipeline, read


def service_files(source):
    document = copy.deepcopy(_example("shop/shop.yaml"))
    document["environments"][source.choice(["staging", "prod"])] |= OVERRIDES
    if source.random() < 0.3:
        # A file for one service.
        document = document.pop("services")[1] | document
    document = damaged_document(source, document, ODD_VALUES + VARIABLE_TEXTS * 2)
    file = ServiceFile(document, EXAMPLES / "shop")

    def read():
        if excess(document):
            return
        for request in (
            lambda: file.deploy("prod", image="shop:42"),
            lambda: file.promote("staging", "prod"),
            lambda: file.rollback("staging"),
            lambda: ServiceFile(only(in_environment(document, "prod"), "shop-web"), file.folder).deploy(),
        ):
            with suppress(Refused):
                _resolver().resolve(request().to_wire()).model_dump_json()

    return document, read


def task_definitions(source):
    definition = _example("shop/ecs/web.json")
    if source.random() < 0.3:
        text = damaged_text(source, json.dumps(definition))
    else:
        text = json.dumps(damaged_document(source, definition, ODD_VALUES + VARIABLE_TEXTS * 4))
    variables = {"db_host": source.choice(["db", "db", '"}', "a" * 100_000, *source.choices(ODD_VALUES, k=1)])}
    document = {"service": "shop-web", "account": "local", "taskDefinition": "web.json", "variables": variables}

    def read():
        with tempfile.TemporaryDirectory() as folder, suppress(Refused):
            Path(folder, "web.json").write_bytes(text.encode(errors="surrogatepass"))
            _resolver().resolve(ServiceFile(document, Path(folder)).deploy().to_wire()).model_dump_json()

    return (text, variables), read


@cache
def _example(name):
    return parse_document((EXAMPLES / name).read_bytes(), name, is_json=False)


@cache
def _resolver():
    accounts = dict.fromkeys(["local", "staging", "prod"], LOCAL_SETTINGS.accounts["local"])
    return Resolver(installed_operations(), LOCAL_SETTINGS.model_copy(update={"accounts": accounts}))


TARGETS = {
    target.__name__: target for target in (expressions, files, requests, pipelines, service_files, task_definitions)
}
