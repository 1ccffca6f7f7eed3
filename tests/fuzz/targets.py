"""The readers of outside input, each with a way to make damaged input for it.

A target returns the call to make. That call may refuse the input in the reader's own way, and must do nothing else.
"""

import copy
import json
from contextlib import suppress
from functools import cache
from pathlib import Path

from cloud_ops.core.registry import installed_operations
from orchestrator.errors import Refused
from orchestrator.files.documents import parse_document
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


def damaged_text(source, text):
    for _ in range(source.randint(0, 3)):
        start = source.randint(0, len(text))
        end = min(len(text), start + source.choice([0, 1, 1, 5, 40]))
        piece = source.choice([text[start:end], source.choice(FRAGMENTS)])
        text = text[:start] + piece * source.choice([0, 1, 1, 2, 50, 1000, 20_000]) + text[end:]
    return text


def damaged_document(source, document):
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
            holder[key] = copy.deepcopy(source.choice([*source.choices(ODD_VALUES, k=4), repeated, spelt]))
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


@cache
def _example(name):
    return parse_document((EXAMPLES / name).read_bytes(), name, is_json=False)


@cache
def _resolver():
    return Resolver(installed_operations(), LOCAL_SETTINGS)


TARGETS = {target.__name__: target for target in (expressions, files, requests, pipelines)}
