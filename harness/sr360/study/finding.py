"""One line of what `check`, `doctor` or `verify` found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "failed", "note", "differs", "unchecked"]
    detail: str = ""

    @classmethod
    def unless(cls, subject: str, problem: str | None) -> "Finding":
        return cls(subject, "failed", problem) if problem else cls(subject, "ok")
