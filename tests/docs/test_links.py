import re
from functools import cache

from tests.support.manual import FENCED, PAGES, ROOT, text_of


def prose(page):
    return FENCED.sub("", text_of(page))


@cache
def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    """Each link within the repository: as it is written, its file and its anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield link, ((ROOT / page).parent / path).resolve() if path else ROOT / page, anchor


def test_every_link_and_anchor_leads_somewhere():
    broken = [
        (page, link)
        for page in PAGES
        for link, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    listed = {file for _, file, _ in links("docs/index.md")}
    assert [page for page in PAGES if ROOT / page not in listed] == ["README.md", "docs/index.md"]


def test_every_page_that_the_code_names_exists():
    folders = ("orchestrator", "runner", "cloud_ops", "providers", "tests")
    code = [ROOT / "Makefile", *(file for name in folders for file in (ROOT / name).rglob("*.py"))]
    # The upgrade tests read earlier releases' manuals.
    code = [file for file in code if not file.is_relative_to(ROOT / "tests/upgrade")]
    named = {(file.name, page) for file in code for page in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert [(file, page) for file, page in named if page not in PAGES] == []
