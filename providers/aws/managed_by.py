"""Tells from a resource's tags whether an infrastructure tool manages it."""

from collections.abc import Mapping

# CloudFormation tags what it makes. The others do so only by their users' custom, as in ManagedBy = terraform.
TOOLS = ("Terraform", "OpenTofu", "Terragrunt", "Pulumi", "CloudFormation")


def managing_tool(tags: Mapping[str, str]) -> str | None:
    text = " ".join(f"{key} {value}" for key, value in tags.items() if value.lower() != "false").lower()
    return next((tool for tool in TOOLS if tool.lower() in text), None)
