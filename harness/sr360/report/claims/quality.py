"""The claims that one network scores above another: the ranking, the ablation steps and the number of segments."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from sr360.report.claims import published
from sr360.report.claims.published import APPROXIMATED, PUBLISHED, SCALE
from sr360.report.studies import ABLATIONS, SUBJECT, SWITCHES, ablation_name, segments_name
from sr360.report.tables.notes import subject
from sr360.report.tables.summary import lead_cell, p_cell
from sr360.report.tables.table import BLANK, Cell, Column, Table
from sr360.results.files import Results, at_scale
from sr360.results.statistics import Estimate, corrected, grids, lead_of

RULE = (
    "Supported: the lead is beyond the noise (paired t-test at 5%, with Holm's correction within this table). "
    "Not supported: it is not, and its 95% interval lies below the published lead. Otherwise inconclusive."
)


@dataclass(frozen=True)
class Claim:
    text: str
    scale: int
    ahead: str
    behind: str
    lead: float  # as published, in dB of WS-PSNR


def _ranking(names: dict[str, str]) -> Iterator[Claim]:
    """ODA-SRN against each method, and each baseline against the next."""
    for scale, scores in PUBLISHED["scores"].items():
        others = sorted(scores.keys() - {SUBJECT}, key=lambda method: -scores[method][0])
        steps = pairwise(method for method in others if method != APPROXIMATED)
        for ahead, behind in (*((SUBJECT, other) for other in others), *steps):
            text = f"×{scale}: {names.get(ahead, ahead)} beats {names.get(behind, behind)}"
            yield Claim(text, int(scale), ahead, behind, scores[ahead][0] - scores[behind][0])


def _ablation_steps() -> Iterator[Claim]:
    def claim(text: str, ahead: str, behind: str) -> Claim:
        return Claim(text, SCALE, ahead, behind, PUBLISHED["ablation"][ahead][0] - PUBLISHED["ablation"][behind][0])

    yield claim("All three parts beat none", ablation_name(SWITCHES), ablation_name([]))
    for switch, label in SWITCHES.items():
        for name, settings in ABLATIONS.items():
            if not settings[switch]:
                present = [key for key, on in settings.items() if on]
                setting = f"beside {' and '.join(SWITCHES[key] for key in present)}" if present else "alone"
                yield claim(f"{label} helps {setting}", ablation_name([*present, switch]), name)


def _five_segments() -> Iterator[Claim]:
    scores, five = PUBLISHED["segments"], segments_name(5)
    for count in (3, 4, 6, 7):
        other = segments_name(count)
        yield Claim(f"5 segments beat {count}", SCALE, five, other, scores[five][0] - scores[other][0])


def verdict(claim: Claim, lead: Estimate | None, full_budget: bool) -> str:
    if APPROXIMATED in (claim.ahead, claim.behind):
        return published.NO_VERDICT
    if lead is None:
        return published.NOT_RUN
    if not full_budget:
        return published.TOO_SMALL
    if lead.above_zero:
        return published.SUPPORTED
    return published.NOT_SUPPORTED if lead.mean + lead.margin < claim.lead else published.INCONCLUSIVE


def _table(title: str, claims: list[Claim], run: Results | None, full_budget: bool) -> Table:
    tests = {}
    for claim in claims:
        scores = grids(at_scale(run.scores, claim.scale), "ws_psnr") if run else {}
        if claim.ahead in scores and claim.behind in scores:
            tests[claim] = lead_of(scores[claim.ahead], scores[claim.behind])
    leads = list(map(corrected(tests).get, claims))
    verdicts = [verdict(claim, lead, full_budget) for claim, lead in zip(claims, leads, strict=True)]
    columns = [
        Column.of_words("claim", "Claim", [claim.text for claim in claims]),
        Column("published", "Published lead (dB)", [Cell(f"{claim.lead:+.2f}", claim.lead) for claim in claims]),
        Column("measured", "Measured lead (dB)", [lead_cell(lead) if lead else Cell(BLANK) for lead in leads]),
        Column("p", "p", [p_cell(lead) if lead else Cell(BLANK) for lead in leads]),
        Column.of_words("verdict", "Verdict", verdicts),
    ]
    measured_on = [f"WS-PSNR, measured on {subject(run.record)}."] if run and tests else []
    return Table(title, columns, [*measured_on, *[RULE] * full_budget])


def quality_claims(results: Results, names: dict[str, str]) -> dict[str, Table]:
    full = results.record["paper"]["full_budget"]
    return {
        "ranking": _table("The ranking", list(_ranking(names)), results, full),
        "ablation": _table("The ablation steps", list(_ablation_steps()), results.groups.get("ablation"), full),
        "segments": _table("Five segments are best", list(_five_segments()), results.groups.get("segments"), full),
    }
