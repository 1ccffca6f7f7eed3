"""Reads the JSON and YAML that people give us."""

import json
import re
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT
from runner.limits import MAX_DEPTH, MAX_REQUEST_BYTES, excess

WORDS = {"true": True, "false": False, "null": None, "~": None}


def read_document(path: str, max_bytes: int = MAX_REQUEST_BYTES, *, as_text: bool = False) -> Any:
    """Reads a JSON or YAML file.

    `-` is stdin. The limit applies to the file, and again to what its aliases expand to. `as_text` is for a reader
    that knows each field's type: True and 1.50 then stay as they are written.
    """
    name = "stdin" if path == "-" else path
    if "\0" in path:
        raise Refused(INVALID_INPUT, f"Cannot read {path!r}: no file has such a name. Check the path.")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise Refused(INVALID_INPUT, f"Cannot read {name}: {error.strerror}. Check the path.") from None
    suffix = Path(path).suffix.lower()
    is_json = suffix == ".json" or (
        suffix not in (".yaml", ".yml") and bool(re.match(rb'[\[{][\s\[{]*"', data.strip()))
    )
    return parse_document(data, name, is_json, max_bytes, as_text)


def parse_document(
    data: bytes, name: str, is_json: bool, max_bytes: int = MAX_REQUEST_BYTES, as_text: bool = False
) -> Any:
    try:
        if len(data) > max_bytes:
            raise _TooBig(f"over {max_bytes // 1024} KiB")
        document = _from_json(data, as_text) if is_json else _from_yaml(data, max_bytes, as_text)
        if problem := excess(document, max_bytes):
            raise _TooBig(problem)
    except RecursionError:
        raise Refused(INVALID_INPUT, f"{name} is nested more than {MAX_DEPTH} deep. Flatten it.") from None
    except _TooBig as error:
        raise Refused(INVALID_INPUT, f"{name} is {error}. Make it smaller.") from None
    except UnicodeError:
        raise Refused(INVALID_INPUT, f"{name} is not valid Unicode text. Save it as UTF-8.") from None
    except ValueError as error:
        raise Refused(
            INVALID_INPUT, f"{name} is not valid {'JSON' if is_json else 'YAML'}: {error}. Correct it."
        ) from None
    return document


def scalar(text: str) -> Any:
    """A number only if it would be written the same again: version 1.10 and account 0123 stay text."""
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    if re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]{1,18})?", text):
        number = float(text) if "." in text else int(text)
        return number if str(number) == text else text
    return text


class _TooBig(Exception):
    pass


def _from_json(data: bytes, as_text: bool) -> Any:
    def refuse_constant(word: str) -> None:
        raise ValueError(f"{word} is not a number")

    document = json.loads(
        data, object_pairs_hook=_without_repeats, parse_constant=refuse_constant, parse_float=str if as_text else float
    )
    # Half a surrogate pair, or 1e999, parses here and then cannot be sent.
    json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} appears {count} times in one object")
    return dict(pairs)


def _from_yaml(data: bytes, max_bytes: int, as_text: bool) -> Any:
    """Builds plain data from the parser's nodes, counting each alias as often as it is used."""
    from orchestrator.yaml_nodes import CORE_TAG, Node, parse_yaml

    budget = max_bytes

    def build(node: Node, depth: int) -> Any:
        nonlocal budget
        budget -= 2 + len(node.text)
        if budget < 0:
            raise _TooBig(f"over {max_bytes // 1024} KiB once its aliases are expanded")
        if node.tag and not node.tag.startswith(CORE_TAG):
            raise ValueError(f"line {node.line} has the tag {node.tag}, which means nothing here")
        if node.kind == "scalar":
            text = node.text
            text.encode()
            # YAML has true, True and TRUE, but tRUE is text.
            typed = node.plain and text in (text.lower(), text.title(), text.upper())
            value = scalar(text or "null") if (node.tag != f"{CORE_TAG}str" if node.tag else typed) else text
            return text if as_text and value is not None else value
        if depth > MAX_DEPTH:
            raise RecursionError
        if node.kind == "sequence":
            return [build(item, depth + 1) for item in node.children]
        sources: list[dict[str, Any]] = []
        pairs = []
        for key, value in node.pairs():
            if key.kind != "scalar":
                raise ValueError(f"line {key.line} has a key that is not text")
            budget -= len(key.text.encode())
            if not key.is_merge_key:
                pairs.append((key.text, build(value, depth + 1)))
                continue
            for source in value.children if value.kind == "sequence" else [value]:
                if source.kind != "mapping":
                    raise ValueError(f"line {key.line} merges something that is not a mapping")
                sources.append(build(source, depth))
        # The first source to give a key wins, unless the mapping gives it itself.
        return {key: value for source in reversed(sources) for key, value in source.items()} | _without_repeats(pairs)

    roots = [root for root in parse_yaml(data) if root.kind != "scalar" or root.text]
    if len(roots) > 1:
        raise ValueError(f"it holds {len(roots)} documents, and one is wanted")
    return build(roots[0], 1) if roots else None
