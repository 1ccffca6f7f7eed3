import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.pipelines.expressions.evaluation import Absent, Scope, evaluate, holds, render
from orchestrator.pipelines.expressions.inspection import inspect
from orchestrator.pipelines.expressions.syntax import ExpressionError, split


class Names(Scope):
    def __init__(self, **names):
        self.names = names

    def lookup(self, name):
        if name not in self.names:
            raise Absent(name)
        return self.names[name]

    def call(self, function, *arguments):
        return {"status": "FAILED_CONTINUE", "context": {"asked": list(arguments)}}


SCOPE = Names(
    parameters={"n": "3", "blank": "", "env": " prod ", "flag": "true", "sly": "' == '' or '' == '"},
    groups=[{"name": "a", "size": 1}, {"name": "b", "size": 5}, {"name": "c", "size": 9}],
    notes="order",
    big=list(range(300)),
)


@pytest.fixture(autouse=True)
def fresh_budget():
    SCOPE.steps = SCOPE.budget.spent = 0


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${parameters.n}", "3"),
        ("${ parameters['n'] }-${parameters[n]}", "3-3"),
        ('${#toInt(parameters["n"]) + 2 * 3}', 9),
        ("${-7 / 2} ${-7 % 2} ${7.0 / 2}", "-3 -1 3.5"),
        ("${parameters.missing ?: 3}", 3),
        ("${parameters.blank ?: nothing.at.all ?: 'x'}", "x"),
        ("${0 ?: 1}", 0),
        ("${parameters.missing == null && parameters.n != null}", True),
        ("${parameters['missing'] == 'x'}", False),
        ("${nothing?.deeper?.trim() ?: 'safe'}", "safe"),
        ("${parameters.env.trim().toUpperCase()}", "PROD"),
        ("${#stage('C')['status'].toString() == \"FAILED_CONTINUE\"}", True),
        ("${#stage('it''s }').context.asked}", ["it's }"]),
        ("${parameters.flag ? 'y' : 'n'}", "y"),
        ("${not (1 gt 2) AND true or 1 / 0}", True),
        ("${notes}", "order"),
        ("${groups.?[size > 1].![name]}", ["b", "c"]),
        ("${groups.^[size > 1].name}${groups.$[#this.size > 1].name}", "bc"),
        ("${#readJson('{\"k\": [1]}')['k'][0]}", 1),
        ("${#readYaml('k: [a]').k}", ["a"]),
        ("${#toJson({a: 1, 'b': {true, null}})}", '{"a":1,"b":[true,null]}'),
        ("${#fromBase64(#toBase64('é'))}${#alphanumerical('a-b_1')}", "éab1"),
        ("${'1.2.3'.split('\\.')[1]}${'a/b'.replaceAll('/', '-')}", "2a-b"),
        ("${#root['notes']}", "order"),
        ("${'${'}HOME}", "${HOME}"),
        ("costs $5 {each}", "costs $5 {each}"),
        ({"${notes}-key": ["${1 == 1.0}"]}, {"order-key": [True]}),
    ],
)
def test_values(text, value):
    assert json.dumps(render(text, SCOPE)) == json.dumps(value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("${parameters.missing}", "no 'missing'"),
        ("a${parameters['missing']}", "null"),
        ("${parameters.n == 3}", "#toInt"),
        ("${parameters.n > 2}", "#toInt"),
        ("${#toInt('many')}", "needs a number"),
        ("${groups[3]}", "no item 3"),
        ("${1 / 0}", "zero"),
        ("${notes.__class__}", "text has no"),
        ("${notes.format()}", "no method"),
        ("${notes.trim(1)}", "arguments"),
        ("${T(java.lang.Math).random()}", "Java"),
        ("${new java.util.Date()}", "Java"),
        ("${#fromUrl('x')}", "not supported"),
        ("${notes.split('(?=a)')}", "not supported in regular expressions"),
        ("${1 +}", "ends too soon"),
        ("${1 2}", "character 3"),
        ("${notes", "closing brace"),
        ("${" + "-" * 100 + "1}", "nested"),
        ("${big.![#root.big.![#this]]}", "steps"),
        (["${big.![#this]}"] * 200, "stage's expressions"),
        ({"${notes}": 1, "order": 2}, "the same"),
    ],
)
def test_broken_ones_name_their_cause(text, cause):
    with pytest.raises(ExpressionError, match=cause):
        render(text, SCOPE)


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("parameters.env.trim() != ''", True),
        ("${parameters.flag}", True),
        ("${parameters.n} > 5", False),
        ("'v${parameters.n}' == \"v3\"", True),
        ("'${parameters.sly}' == 'x'", False),
    ],
)
def test_conditions(condition, value):
    assert holds(condition, SCOPE) is value


def test_inspection_tells_required_names_from_optional_ones():
    uses = inspect("parameters.a + (parameters.b ?: 1) + (parameters.c != null ? parameters.c : #stage('S').status)")

    assert (uses.paths, uses.stages) == ([("parameters", "a"), ("#stage", "S", "status")], [("stage", "S")])


ATOMS = ["1", "2.5", "'a'", "''", "true", "null", "notes", "groups", "parameters", "parameters.n", "{1, 'a'}", "gone"]
FORMS = [
    *(f"({{}} {symbol} {{}})" for symbol in ["+", "-", "*", "/", "%", "==", "<", "&&", "||", "?:"]),
    *["{}[{}]", "{}.?[{}]", "{}.contains({})", "{}?.get({})", "{}.substring({})", "{}.split({})", "!{}", "{}.size()"],
    *(f"#{name}({{}})" for name in ["toInt", "toJson", "readJson", "readYaml", "fromBase64", "toBoolean"]),
]
GRAMMATICAL = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(lambda f, a, b: f.format(a, b), st.sampled_from(FORMS), inner, inner),
)


@given(GRAMMATICAL | st.text("ab1.'\"()[]{}#?:!=+$, ", max_size=12))
def test_anything_gives_json_or_an_expression_error(source):
    try:
        inspect(source)
        json.dumps(evaluate(source, SCOPE), allow_nan=False)
    except ExpressionError as error:
        assert source[:100] in str(error)


@given(st.lists(st.tuples(st.sampled_from("+-*"), st.integers(0, 99)), max_size=8))
def test_precedence_is_arithmetics(terms):
    total, product = 0, 1
    for symbol, number in terms:
        total, product = (total, product * number) if symbol == "*" else (total + product, int(f"{symbol}{number}"))

    assert evaluate("1" + "".join(f" {symbol} {number}L" for symbol, number in terms), SCOPE) == total + product


@given(st.text("a'\"{}$\\ \n", max_size=20))
def test_text_passes_through_literals_and_values_untouched(text):
    literal = "'" + text.replace("'", "''") + "'"

    assert split(f"<${{{literal}}}>") == ["<", literal, ">"]
    assert render(f"<${{{literal}}}${{given}}>", Names(given=text)) == f"<{text}{text}>"
