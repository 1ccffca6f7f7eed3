"""Makes expressions at random. Most are well typed, and the rest mix types on purpose."""

import re

# An expression, so that Spring reads the same names as we do.
NAMES = """{parameters: {n: '3', branch: 'release/1.2', flag: 'true', blank: '', env: ' prod '}, count: 7, ratio: 0.25,
big: 3000000000L, zones: {'a', 'b', 'c'}, groups: {{name: 'x', size: 1}, {name: 'y', size: 5}},
byPort: {'80': 'http'}}"""

ORDERINGS = ("==", "!=", "<", "<=", ">", ">=", "eq", "gt")
# For each kind: what needs no further parts, and then forms in which <kind> stands for an expression of that kind.
KINDS = {
    "int": (
        [
            "0",
            "1",
            "2",
            "3",
            "7",
            "10",
            "-1",
            "count",
            "46341",
            "2147483647",
            "10L",
            "big",
            "0x1F",
            "#toInt(parameters.n)",
        ],
        [
            *(f"(<int> {symbol} <int>)" for symbol in ("+", "-", "*", "/", "%", "div", "mod", "^")),
            *(
                "<int> + <int> * <int>",
                "-<int>",
                "(+<int>)",
                "(<number>).intValue()",
                "<text>.length()",
                "<list>.size()",
            ),
            *("<text>.indexOf(<text>)", "<text>.indexOf(<text>, <int>)", "<text>.lastIndexOf(<text>)"),
            *("<text>.lastIndexOf(<text>, <int>)", "<text>.compareTo(<text>)", "<text>.split(<pattern>).length"),
            *("<list>.indexOf(<any>)", "#toInt(<text>)", "(<boolean> ? <int> : <int>)"),
        ],
    ),
    "number": (
        [
            "0.0",
            "0.1",
            "1.0",
            "2.5",
            "ratio",
            "1e3",
            "1.5f",
            "0.0001",
            "12345678.9",
            "2d",
            "1",
            "10L",
            "#toFloat('0.1')",
        ],
        [*(f"(<number> {symbol} <number>)" for symbol in "+-*/%^"), "-<number>", "<int>", "#toFloat(<number>)"],
    ),
    "text": (
        [
            *[
                "''",
                "'a'",
                "'ab'",
                "'aab'",
                "'a-b'",
                "'a,b,,'",
                "'A_b'",
                "'v1.2.3'",
                "'12'",
                "'true'",
                "'é'",
                "'ß'",
                "'it''s'",
                "'a$b'",
                "'a😀b'",
            ],
            *("' a b '", "'a\nb'", "'ab\n'", "'a\rb\x0b'", "'\u00a0a'", "parameters.branch", "parameters['env']"),
        ],
        [
            *("(<text> + <any>)", "(<any> + <text>)", "(<any>).toString()", "<text>.trim()", "<text>.toUpperCase()"),
            *("<text>.toLowerCase()", "<text>.substring(<int>)", "<text>.substring(<int>, <int>)", "<text>[<int>]"),
            *("<text>.concat(<text>)", "<text>.replace(<text>, <text>)", "('' + <text>.charAt(<int>))"),
            *["<text>.replaceAll(<pattern>, <replacement>)", "<text>.replaceFirst(<pattern>, <replacement>)"] * 3,
            *("(<text> ?: <text>)", "#alphanumerical(<any>)", "#toBase64(<any>)", "('' + <number>)"),
        ],
    ),
    "boolean": (
        ["true", "false", "#toBoolean(parameters.flag)"],
        [
            *(f"(<{kind}> {symbol} <{kind}>)" for symbol in ORDERINGS for kind in ("number", "text")),
            *["(<any> == <any>)", "(<list> == <list>)", "(<text> matches <pattern>)", "<text>.matches(<pattern>)"] * 3,
            *("(<boolean> and <boolean>)", "(<boolean> || <boolean>)", "!<boolean>", "(<any>).equals(<any>)"),
            *("(<number> between {<number>, <number>})", "<text>.startsWith(<text>)", "<text>.endsWith(<text>)"),
            *("<text>.startsWith(<text>, <int>)", "<text>.contains(<text>)", "<text>.equalsIgnoreCase(<text>)"),
            *("<list>.contains(<any>)", "<list>.containsAll(<list>)", "<list>.isEmpty()", "#toBoolean(<text>)"),
            *("<object>.containsKey(<any>)", "<object>.containsValue(<any>)", "(<text>.charAt(0) == <text>)"),
        ],
    ),
    "list": (
        ["{}", "{1, 2, 3}", "{1.0}", "{1}", "{true, null}", "{{1}, {}}", "zones", "groups.![name]"],
        [
            *("{<any>, <any>}", "{<number>}", "<list>.?[#this != <literal>]", "<list>.![#this + <literal>]"),
            *("<text>.split(<pattern>)", "<text>.split(<pattern>, <int>)", "<list>.subList(<int>, <int>)"),
            *("<text>.split(<pattern>)", "<object>.keySet()", "<object>.values()", "groups.?[size > 1]"),
        ],
    ),
    "object": (["{:}", "{a: 1}", "parameters", "byPort", "groups[0]"], ["{a: <any>, 'b': <any>}"]),
    "literal": (["1", "'a'", "2.5", "null"], []),
    "any": (
        ["null", "80", "'a'", "1"],
        [
            *(f"<{kind}>" for kind in ("int", "number", "text", "boolean", "list", "object") * 2),
            *("<list>[<int>]", "<list>.get(<int>)", "<object>[(<any>)]", "<object>.get(<text>)", "(<any> ?: <any>)"),
            *("<list>.^[#this != <literal>]", "<list>.$[#this != <literal>]", "<object>?.a", "(<any> + <any>)"),
        ],
    ),
    "pattern": (["'-'", "','", "'a'", r"'\.'", "''"], ["'<regex>'"] * 5 + ["'(?i)<regex>'", "'(?s)<regex>'"]),
    "regex": (
        [
            *[
                r"a",
                r"b",
                r"-",
                r".",
                r".*",
                r"\d",
                r"\w",
                r"\s",
                r"\S",
                r"\W",
                r"\b",
                r"^",
                r"$",
                r"\z",
                r"[ab]",
                r"[^a]",
                r"[a-c1-]",
                r"[\s\d]",
                r"[^\w.]",
                r"\Qa$\E",
                r"\p{Alpha}",
                r"\x61",
                r"A",
                r"é",
            ]
        ],
        [
            *("<regex><regex>", "<regex><regex>", "<regex>|<regex>", "(<regex>)", "(<regex>|)", "(?<n><regex>)"),
            *(
                form + count
                for count in ("*", "+", "?", "*?", "+?", "{2}", "{0,2}")
                for form in ("<regex>", "(<regex>)")
            ),
            *("(?:<regex>)+", "(?=<regex>)", "(<regex>)\\1"),
        ],
    ),
    "replacement": (["''", "'-'", "'<$0>'", "'$0$0'", "'[$1]'", "'$10'", "'${n}'", r"'\$'", "'$'"], []),
}
PART = re.compile(f"<({'|'.join(KINDS)})>")


def expression(source, kind=None, depth=3):
    kind = kind or source.choice(["int", "number", "text", "text", "boolean", "boolean", "list", "any"])
    leaves, forms = KINDS[kind]
    if not forms or depth <= 0:
        return source.choice(leaves)

    def part(found):
        # A pattern has a depth of its own, so that even the smallest expression can have a rich one.
        return expression(source, found[1], source.randint(0, 4 if found[1] == "pattern" else depth - 1))

    return PART.sub(part, source.choice(forms))
