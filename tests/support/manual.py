"""Reads the manual's pages, so that tests can run what they show."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(str(each.relative_to(ROOT)) for each in (ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"```(\w*)\n(.*?) *```", re.DOTALL)
# What differs from run to run: ids, times, and counts of requests.
VARYING = r"\b[0-9a-f]{6,}\b|\d{4}-\d\d-\d\d|\d\d:\d\d|\d+ of \d+|\d+\.\d%|(?<=Of )\d+|\d+(?= failed)"


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks(text, language):
    return [textwrap.dedent(body) for kind, body in FENCED.findall(text) if kind == language]


def sections(page):
    """By heading."""
    return dict(each.partition("\n")[::2] for each in text_of(page).split("\n## ")[1:])


def files(page):
    """By name, the YAML blocks whose first line is a comment that names a file."""
    found = (re.match(r"# (\S+\.yaml)\n.*", each, re.DOTALL) for each in blocks(text_of(page), "yaml"))
    return {each[1]: each[0] for each in found if each}


@dataclass
class Command:
    line: str
    # The lines that the page shows it printing. "…" stands for any text.
    shown: list[str]

    @property
    def words(self):
        """Its arguments, without any redirection."""
        words = shlex.split(self.line, comments=True)[1:]
        return words[: words.index(">")] if ">" in words else words

    def unprinted(self, printed):
        """The first line that is shown and was not printed in its turn."""
        lines = iter(" ".join(line.split()) for line in printed.splitlines())
        return next((line for line in self.shown if not any(map(pattern(line).fullmatch, lines))), None)


def pattern(shown):
    parts = re.split(f"( ?… ?|{VARYING})", " ".join(shown.split()))
    return re.compile("".join(".*" if number % 2 else re.escape(part) for number, part in enumerate(parts)))


def commands(page):
    """Each `cloudops` command in the page's shell sessions and GitHub workflows, in order."""
    found = []
    for kind, body in FENCED.findall(text_of(page)):
        body = textwrap.dedent(body).replace("\\\n", "")
        if kind == "sh":
            found += [Command(line, []) for line in body.splitlines()]
        elif kind == "console":
            for session in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                line, *shown = session.splitlines()
                found.append(Command(line, [each for each in shown if each != "…"]))
        elif kind == "yaml" and "\njobs:" in body:
            steps = [step for job in YAML(typ="safe").load(body)["jobs"].values() for step in job["steps"]]
            found += [Command(step.get("run", "").strip().removeprefix("exec "), []) for step in steps]
    return [each for each in found if each.line.startswith("cloudops ")]
