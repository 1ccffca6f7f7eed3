"""`make spring`: evaluates generated expressions here and with Spring's own evaluator, and compares the values.

It needs Debian's `default-jdk-headless` and `libspring-expression-java`.
"""

import argparse
import base64
import json
import random
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

from orchestrator.pipelines.expressions.evaluation import evaluate
from orchestrator.pipelines.expressions.inspection import inspect
from orchestrator.pipelines.expressions.syntax import ExpressionError
from orchestrator.pipelines.findings import EarlyScope
from tests.expressions.generator import NAMES, expression

HERE = Path(__file__).parent
SAMPLE = HERE / "spring_values.jsonl"
SAMPLE_SIZE = 600
JARS = [f"/usr/share/java/{name}.jar" for name in ("spring3-expression", "spring3-core", "commons-logging")]
REFUSED = "error"
SAME, DIFFERENT = "the same value", "DIFFERENT VALUES"


def springs(sources):
    lines = "\n".join(base64.b64encode(source.encode()).decode() for source in [NAMES, *sources])
    command = ["java", "--add-opens=java.base/java.util=ALL-UNNAMED", "-cp", ":".join(JARS), HERE / "Spring.java"]
    answers = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return [answer if answer == REFUSED else json.dumps(json.loads(answer)) for answer in answers]


@cache
def names():
    return evaluate(NAMES, EarlyScope({}))


def ours(source):
    """The value as JSON, in which 1, 1.0 and true differ."""
    try:
        inspect(source)
        return json.dumps(evaluate(source, EarlyScope(names())))
    except ExpressionError:
        return REFUSED


def verdict(spring, our):
    if REFUSED in (spring, our):
        return "both refuse" if spring == our else "only we refuse" if our == REFUSED else "only Spring refuses"
    return SAME if spring == our else DIFFERENT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--record", action="store_true", help=f"write some of Spring's values to {SAMPLE.name}")
    parser.add_argument("--show", default=DIFFERENT, help="list the expressions with this verdict")
    options = parser.parse_args()
    source, sources = random.Random(options.seed), {}
    while len(sources) < options.size:
        sources[expression(source, depth=source.randint(1, 3))] = None
    rows = [(each, spring, ours(each)) for each, spring in zip(sources, springs(sources), strict=True)]
    shown = sorted((row for row in rows if verdict(*row[1:]) == options.show), key=lambda row: len(row[0]))
    for each, spring, our in shown[:40]:
        print(f"{each!r}: Spring gives {spring}, we give {our}")
    counts = Counter(verdict(spring, our) for _, spring, our in rows)
    print(f"Of {len(rows):,} expressions:", "; ".join(f"{name} {count:,}" for name, count in counts.most_common()))
    if options.record:
        agreed = [(each, json.loads(spring)) for each, spring, our in rows if verdict(spring, our) == SAME]
        SAMPLE.write_text("".join(json.dumps(row) + "\n" for row in agreed[:SAMPLE_SIZE]))
    sys.exit(bool(counts[DIFFERENT]))


if __name__ == "__main__":
    main()
