from pathlib import Path

from orchestrator.reference.pages import pages

for name, text in pages().items():
    Path("docs/reference", name).write_text(text, encoding="utf-8")
