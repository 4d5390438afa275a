"""All that the "published and measured" page says."""

from dataclasses import replace

from sr360.report.claims.costs import cost_claims
from sr360.report.claims.published import PUBLISHED, SCALE
from sr360.report.claims.quality import quality_claims
from sr360.report.tables.columns import HEADINGS, figure_cell, measured
from sr360.report.tables.notes import subject
from sr360.report.tables.table import Column, Table
from sr360.report.tables.trainings import marked, on_weights
from sr360.results.files import METRICS, Results, at_scale


def introduction(results: Results) -> list[str]:
    paper = results.record["paper"]
    standing = (
        "These are the paper presets at their full budget on real data, so the claims about quality are judged."
        if paper["full_budget"]
        else "Only the paper presets at their full budget on real data can test a claim about quality. This run is "
        "smaller, so its leads stand here without a verdict."
    )
    return [
        f"Published: the figures of the ODA-SRN paper ({PUBLISHED['source']}), on {PUBLISHED['data']}.",
        f"Measured: {subject(results.record)}; {paper['preset']} presets; {paper['budget']}. "
        "Scores on other images do not compare with published ones; leads may.",
        standing,
    ]


def _side_by_side(title: str, stated: dict[str, list[float]], run: Results, scale: int, metrics: list[str]) -> Table:
    rows = marked(run, at_scale(run.summary[run.summary["method"].isin(stated)], scale))
    labels, marks = (rows.set_index("method")[name] for name in ("label", "mark"))
    names = Column.of_words("method", "Method", [labels.get(method, method) for method in stated])
    columns = [names.with_marks(marks.get(method, "") for method in stated)]
    for index, metric in enumerate(metrics):
        cells = [figure_cell(metric, figures[index]) for figures in stated.values()]
        ours = measured(run, scale, metric, list(stated), marked=False)
        columns.append(Column(f"published_{metric}", "published", cells, HEADINGS[metric][0]))
        columns.append(replace(ours, key=f"measured_{metric}", heading="measured", group=ours.heading))
    return Table(title, columns, list(on_weights(run, rows)) if any(marks) else [])


def claim_tables(results: Results) -> dict[str, Table]:
    """By the name of their CSV file."""
    runs = [results, *results.groups.values()]
    names = {str(row.method): str(row.label) for run in runs for row in run.summary.itertuples()}
    tables = {}
    if (costs := results.groups.get("costs")) and f"x{SCALE}" in costs.record.get("machine", {}).get("cost_sizes", {}):
        tables["costs"] = cost_claims(costs, names)
    tables |= quality_claims(results, names)
    for scale, stated in PUBLISHED["scores"].items():
        if len(results.rows(int(scale))):
            tables[f"scores-x{scale}"] = _side_by_side(f"Scores at ×{scale}", stated, results, int(scale), METRICS)
    for name in ("ablation", "segments"):
        if (study := results.groups.get(name)) and len(study.rows(SCALE)):
            tables[f"{name}-scores"] = _side_by_side(
                f"Scores of the {name} study", PUBLISHED[name], study, SCALE, METRICS[:2]
            )
    return tables
