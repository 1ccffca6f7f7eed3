"""docs/reference/ is what `make docs` would write, and everything in the source has a meaning there."""

import ast
import re
from functools import cache
from pathlib import Path

from orchestrator.reference import cli, settings
from orchestrator.reference.markdown import glossary
from orchestrator.reference.pages import pages

ROOT = Path(__file__).parents[2]
SHOUTED = re.compile(r"[A-Z][A-Z0-9]+(_[A-Z0-9]+)*")
# Whatever is given a code: in any argument of these, or under a name such as `code`, `timeout_code` or `FAILURE_CODES`.
TAKE_A_CODE = {
    *("Notice", "OperationFailed", "CloudOpsError", "Refused", "Unavailable", "ApplicationError", "__init__"),
    *("warn", "refuse", "need", "foresee_failure", "refuse_unless_forced"),
}
HOLDS_A_CODE = re.compile(r"\b(\w+_)?(codes?|warning)\b", re.IGNORECASE)
VARIABLE = re.compile(r"(CLOUDOPS|XDG|GITHUB|GITLAB|ACTIONS|CI|BUILD)_[A-Z_]+")


@cache
def source():
    files = [
        file for name in ("orchestrator", "runner", "cloud_ops", "providers") for file in (ROOT / name).rglob("*.py")
    ]
    # The local cloud gives AWS's codes, not ours.
    return [ast.parse(file.read_bytes()) for file in files if not file.is_relative_to(ROOT / "providers/local")]


@cache
def nodes():
    """Each node, with the constants that it may name. Its own module's come first."""
    everywhere = constants(*source())
    scopes = [(tree, everywhere | constants(tree)) for tree in source()]
    return [(node, known) for tree, known in scopes for node in ast.walk(tree)]


def shouted(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(SHOUTED.fullmatch(node.value))


def constants(*trees):
    assignments = [each for tree in trees for each in tree.body if isinstance(each, ast.Assign)]
    return {ast.unparse(each.targets[0]): each.value.value for each in assignments if shouted(each.value)}


def values(node, known):
    """The shouted strings that an expression may come to."""
    match node:
        case ast.Constant() if shouted(node):
            return {node.value}
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(), attr=name) if name in known:
            return {known[name]}
        case ast.IfExp():
            return values(node.body, known) | values(node.orelse, known)
        case ast.Dict(values=parts) | ast.BoolOp(values=parts) | ast.Tuple(elts=parts):
            return {each for part in parts for each in values(part, known)}
        case ast.Call(func=ast.Attribute(attr="get"), args=[_, default]):
            return values(default, known)
    return set()


def codes_given(node):
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in TAKE_A_CODE:
            return [*node.args, *(each.value for each in node.keywords)]
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) if HOLDS_A_CODE.search(ast.unparse(target)):
            return [node.value]
        case ast.keyword(arg="code"):
            return [node.value]
    return []


def explained(file):
    entries = [(name, cells) for section in glossary(file).values() for name, cells in section.items()]
    assert len(dict(entries)) == len(entries), "a name is explained twice"
    return {name for name, cells in entries if len(cells) == 2 and cells[-1]}


def test_the_pages_are_current():
    stale = [name for name, text in pages().items() if (ROOT / "docs/reference" / name).read_text("utf-8") != text]
    assert stale == [], "run `make docs`"


def test_the_codes_that_are_explained_are_those_that_the_source_gives():
    given = {code for node, known in nodes() for each in codes_given(node) for code in values(each, known)}
    assert given == explained("codes.toml")


def test_every_variable_is_explained():
    named = {node.value for node, _ in nodes() if shouted(node) and VARIABLE.fullmatch(node.value)}
    for node, known in nodes():
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="environ")), args=[key, *_]):
                named |= values(key, known)
            case ast.Subscript(value=ast.Attribute(attr="environ"), slice=key):
                named |= values(key, known)
    listed = explained("variables.toml")
    assert named - {"PATH"} - listed == set()
    assert {name for name in listed if name.startswith("CLOUDOPS_")} <= named


def test_every_table_and_key_of_the_settings_is_explained():
    sections = list(settings.tables())
    assert {"[timing]", "[[accounts.NAME.policy.freezes]]"} <= {each.heading for each in sections}
    assert [each.heading for each in sections if not each.meaning] == []
    assert [(each.heading, key) for each in sections for key, _, meaning in each.keys if not meaning] == []


def test_every_argument_and_option_is_explained():
    rows = [(name, *row) for name, command in cli.commands().items() for row in cli.rows(command)]
    assert [(name, spelling) for name, spelling, meaning in rows if not meaning] == []
