"""Prints what `check`, `doctor` and `verify` found."""

from typing import TYPE_CHECKING

from sr360.console import printable, terminal

if TYPE_CHECKING:
    from sr360.study.finding import Finding

STYLES = {"ok": "green", "note": "yellow", "failed": "red", "differs": "red", "unchecked": "yellow"}


def show_findings(title: str, findings: "list[Finding]") -> bool:
    """Says whether none failed."""
    console, width = terminal(), max(len(finding.subject) for finding in findings)
    margin = max(7, *(len(finding.verdict) + 1 for finding in findings))
    console.print(printable(title), style="bold")
    for finding in findings:
        console.print(f"{finding.verdict:{margin}}", style=STYLES[finding.verdict], end="")
        console.print(printable(f"{finding.subject:{width}}  {finding.detail}".rstrip()), soft_wrap=True)
    return all(finding.verdict != "failed" for finding in findings)
