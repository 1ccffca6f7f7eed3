"""What a check found."""

from typing import Literal

from runner.contract import Wire


class Finding(Wire):
    subject: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    remedy: str | None = None


def ok(subject: str, detail: str) -> Finding:
    return Finding(subject=subject, status="ok", detail=detail)


def warning(subject: str, detail: str, remedy: str) -> Finding:
    return Finding(subject=subject, status="warning", detail=detail, remedy=remedy)


def problem(subject: str, detail: str, remedy: str) -> Finding:
    return Finding(subject=subject, status="problem", detail=detail, remedy=remedy)
