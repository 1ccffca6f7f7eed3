"""One line that says what a request is for."""

from typing import Any

from cloud_ops.naming import cluster_name

SUBJECT_KEYS = ("serverGroupName", "asgName", "cluster", "loadBalancerName", "securityGroupName")


def summarize(operation_type: str, bag: dict[str, Any], plan: bool = False) -> str:
    """Takes the bag unchecked, and uses only names from it: the rest may be secret."""

    def text(*keys: str) -> str:
        return next((bag[key][:80] for key in keys if isinstance(bag.get(key), str) and bag[key]), "")

    subject = text(*SUBJECT_KEYS) or cluster_name(text("application"), text("stack"), text("freeFormDetails"))
    account, strategy = text("account", "credentials"), text("strategy")
    words = [
        "plan" if plan else "",
        operation_type[:80],
        subject,
        account and f"in {account}",
        strategy and f"({strategy})",
    ]
    return " ".join(word for word in words if word)
