import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import Refused
from orchestrator.cli.requests import build_request
from orchestrator.files.documents import read_document
from runner.limits import excess


def read(tmp_path, content, name="f.yaml"):
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_document(str(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("f.json", '{"a": "é",\r\n"b": 2}'), ("f.yml", "---\r\na: é\r\nb: 2\r\n")])
def test_files_saved_on_windows_read_the_same(tmp_path, name, text, encoding):
    assert read(tmp_path, text.encode(encoding), name) == {"a": "é", "b": 2}


def test_yaml_changes_no_value_on_its_way_in(tmp_path):
    text = "base: &b {v: 1.10, id: 012345678901, on: no, day: 2026-01-02, n: 3}\ncopy: {<<: *b, n: '3', 80: true, e: }"
    base = {"v": "1.10", "id": "012345678901", "on": "no", "day": "2026-01-02", "n": 3}
    assert read(tmp_path, text) == {"base": base, "copy": base | {"n": "3", "80": True, "e": None}}


def test_yaml_may_have_tabs_between_and_after_its_words(tmp_path):
    assert read(tmp_path, "a:\t&x {on: tRUE}\t# why\nb: *x\t\n") == {"a": {"on": "tRUE"}, "b": {"on": "tRUE"}}


def test_yaml_may_have_a_dot_in_an_anchor_and_a_colon_at_the_end_of_a_word(tmp_path):
    text = "a: &x.y {on: tRUE}\nb: *x.y\nc: [d:, :e]"
    assert read(tmp_path, text) == {"a": {"on": "tRUE"}, "b": {"on": "tRUE"}, "c": ["d:", ":e"]}


def test_a_long_yaml_file_is_read(tmp_path):
    assert read(tmp_path, "[" + "1," * 30_000 + "]") == [1] * 30_000
    with pytest.raises(Refused, match=r"not valid YAML: .* line 2"):
        read(tmp_path, "[" + "1," * 30_000 + "\n}")


def doubling(line):
    return "a0: &a0 {k: v}\n" + "".join(line.format(n=n + 1, last=f"*a{n}") for n in range(25))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("f.json", '{"a": 1,}', "not valid JSON: .*line 1"),
        ("f.json", '{"a": 1, "a": 2}', "'a' appears 2 times"),
        ("f.json", '{"a": NaN}', "NaN"),
        ("f.json", '{"a": "\\ud800"}', "Unicode"),
        ("f.json", b'{"a": "\xe9"}', "Save it as UTF-8"),
        ("f.json", "[" * 33 + "]" * 33, "more than 32 deep"),
        ("f.json", "[" * 100_000, "more than 32 deep"),
        ("f.json", json.dumps("x" * 256 * 1024), "over 256 KiB"),
        ("f.yaml", "a: 1\n b: 2", "not valid YAML: .*line 2"),
        ("f.yaml", "a: 1\na: 2", "'a' appears 2 times"),
        ("f.yaml", "a: 1\n---\nb: 2", "2 documents"),
        ("f.yaml", "a: !Ref b", "tag !Ref"),
        ("f.yaml", "a: &a [*a]", "more than 32 deep"),
        ("f.yaml", "a: &a {<<: *a}", "more than 32 deep"),
        ("f.yaml", doubling("a{n}: &a{n} [{last}, {last}]\n"), "aliases are expanded"),
        ("f.yaml", doubling("a{n}: &a{n} {{<<: [{last}, {last}]}}\n"), "aliases are expanded"),
        ("f.yaml", "[" * 100_000, "more than 32 deep"),
        ("f.yaml", "a: &x.y 1\nb: 2\n c: 3", "not valid YAML: .*line 3"),
        ("f.yaml", "a:\n\tb: 1", "a tab in the indentation.* line 2"),
        ("f.yaml", "a:\N{NO-BREAK SPACE}1\nb: 2", "line 1 has a no-break space"),
        ("f.yaml", "a: *b", "undefined alias 'b' at line 1"),
        ("f.yaml", "a: &a {? " + "k" * 100_000 + ": 1}\nb: [" + "*a," * 30_000 + "]", "aliases are expanded"),
    ],
    ids=range(22),
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(Refused, match=cause):
        read(tmp_path, content, name)


def test_set_takes_dotted_keys_and_typed_values():
    settings = [
        "capacity.min=1",
        "capacity.max=2",
        "stack=",
        "tags.v=1.10",
        "tags.q=a=b: #c",
        "regions=[a, b]",
        "x=true",
    ]
    assert build_request("t", None, settings).stage_context == {
        "capacity": {"min": 1, "max": 2},
        "stack": "",
        "tags": {"v": "1.10", "q": "a=b: #c"},
        "regions": ["a", "b"],
        "x": True,
    }


documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=9,
)


@given(documents)
def test_the_size_limit_is_that_of_compact_json(document):
    size = len(json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode())
    assert excess(document, size) is None
    assert excess(document, size - 1)
