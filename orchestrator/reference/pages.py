"""The pages, by their file names."""

from orchestrator.reference import cli, codes, operations, settings


def pages() -> dict[str, str]:
    blocks = {"cli": cli.page(), "codes": codes.page(), "operations": operations.page(), "settings": settings.page()}
    return {f"{name}.md": "\n\n".join(each) + "\n" for name, each in blocks.items()}
