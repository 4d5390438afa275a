"""The claims about parameters, FLOPs and time. They are judged on the `paper` presets, which need no training."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from sr360.report.claims import published
from sr360.report.claims.published import APPROXIMATED, PIXELS, PUBLISHED, SCALE
from sr360.report.studies import SUBJECT, segments_name
from sr360.report.tables.columns import CLEAR_RATIO, figure_cell
from sr360.report.tables.notes import machine_name
from sr360.report.tables.table import Column, Table
from sr360.results.files import Results

TOLERANCE = 0.1
COMPARISONS = {"params": "has fewer parameters", "gflops": "needs fewer FLOPs", "seconds": "is faster"}


class Finding(NamedTuple):
    claim: str
    published: float
    measured: float
    verdict: str


def _measured(study: Results) -> dict[str, dict[str, float]]:
    """In the paper's units, with FLOPs scaled to the size of its panoramas."""
    growth = PIXELS / math.prod(study.record["machine"]["cost_sizes"][f"x{SCALE}"])
    rows: Any = study.rows(SCALE).dropna(subset=list(COMPARISONS))
    return {
        row.method: {"params": row.params / 1e6, "gflops": row.gflops * growth, "seconds": row.seconds}
        for row in rows.itertuples()
    }


def _finding(claim: str, method: str, stated: float, value: float, verdict: str) -> Finding:
    if method == APPROXIMATED:
        verdict = published.NO_VERDICT
    return Finding(claim, stated, value, published.NOT_RUN if math.isnan(value) else verdict)


def _agreement(stated: float, *readings: float) -> str:
    agrees = any(abs(reading - stated) <= TOLERANCE * stated for reading in readings)
    return published.SUPPORTED if agrees else published.NOT_SUPPORTED


def _findings(costs: dict[str, dict[str, float]], names: dict[str, str]) -> Iterator[Finding]:
    def cost(method: str, kind: str) -> float:
        return costs.get(method, {}).get(kind, math.nan)

    for kind, comparison in COMPARISONS.items():
        for method, stated in PUBLISHED["costs"].items():
            if (share := PUBLISHED["costs"][SUBJECT][kind] / stated[kind]) < 1:
                ratio = cost(SUBJECT, kind) / cost(method, kind)
                verdict = published.SUPPORTED if ratio < 1 else published.NOT_SUPPORTED
                if 1 / CLEAR_RATIO[kind] <= ratio <= CLEAR_RATIO[kind]:
                    verdict = published.INCONCLUSIVE
                claim = f"ODA-SRN {comparison} than {names.get(method, method)} (ratio)"
                yield _finding(claim, method, share, ratio, verdict)
    for method, stated in PUBLISHED["costs"].items():
        name, params, flops = names.get(method, method), cost(method, "params"), cost(method, "gflops")
        yield _finding(
            f"{name}: parameters (M)", method, stated["params"], params, _agreement(stated["params"], params)
        )
        # Papers often count a multiply-accumulate as one FLOP.
        agreement = _agreement(stated["gflops"], flops, flops / 2)
        yield _finding(f"{name}: FLOPs (G)", method, stated["gflops"], flops, agreement)
    few, many = segments_name(3), segments_name(7)
    growth, ratio = (
        PUBLISHED["segments"][many][2] / PUBLISHED["segments"][few][2],
        cost(many, "gflops") / cost(few, "gflops"),
    )
    yield _finding("7 segments need more FLOPs than 3 (ratio)", SUBJECT, growth, ratio, _agreement(growth, ratio))


def cost_claims(study: Results, names: dict[str, str]) -> Table:
    findings, machine = list(_findings(_measured(study), names)), study.record["machine"]
    columns = [
        Column.of_words("claim", "Claim", [finding.claim for finding in findings]),
        Column("published", "Published", [figure_cell("", finding.published) for finding in findings]),
        Column("measured", "Measured", [figure_cell("", finding.measured) for finding in findings]),
        Column.of_words("verdict", "Verdict", [finding.verdict for finding in findings]),
    ]
    size = "×".join(map(str, machine["cost_sizes"][f"x{SCALE}"]))
    remarks = [
        f"Measured on the untrained paper presets at ×{SCALE}, for a {size} output on {machine_name(machine)}. "
        "FLOPs are 2 × MACs, scaled to 2048×1024. The paper does not name its hardware.",
        "A figure is supported within 10%, and published FLOPs may be MACs. Times within 10% are inconclusive.",
        "ODA-SRN is rebuilt from the paper's text, with a width chosen to match its published parameter count.",
    ]
    return Table("The costs", columns, remarks)
