"""The four tables of the ODA-SRN paper, as this run measured them."""

from dataclasses import replace

from sr360.report.studies import SWITCHES, settings_by_row
from sr360.report.tables import notes
from sr360.report.tables.columns import labels, measured
from sr360.report.tables.rows import networks
from sr360.report.tables.table import Column, Table
from sr360.report.tables.trainings import marked
from sr360.results.files import METRICS, Results


def _comparison(results: Results) -> Table:
    """A line for each label, since a method may have other settings at another scale."""
    rows, columns = marked(results, results.summary), []
    marks = {str(label): ",".join(sorted(set(own) - {""})) for label, own in rows.groupby("label", sort=False)["mark"]}
    for scale in results.scales:
        by_label = results.rows(scale).set_index("label")["method"]
        methods = [by_label.get(label, "") for label in marks]
        columns += [
            replace(measured(results, scale, metric, methods), key=f"x{scale}_{metric}", group=f"×{scale}")
            for metric in METRICS
        ]
    return Table(
        f"Panorama and viewport scores: {notes.subject(results.record)}",
        [Column.of_words("method", "Method", list(marks)).with_marks(marks.values()), *columns],
        [*notes.on_scores(results, rows), *notes.on_rows(results, rows)],
    )


def _efficiency(results: Results) -> Table:
    scale = results.scales[0]
    rows = marked(results, networks(results.rows(scale)))
    columns = [
        measured(results, scale, name, list(rows["method"])) for name in ("gflops", "ws_psnr", "params", "seconds")
    ]
    marks = ["The lowest cost is best, and times within 10% of each other share a place."]
    return Table(
        f"Efficiency at ×{scale}: {notes.subject(results.record)}",
        [labels(rows), *columns],
        [*notes.on_scores(results, rows), *marks, *notes.on_costs(results, rows), *notes.on_rows(results, rows)],
    )


def _study(study: Results, title: str, settings: list[Column], figures: list[str]) -> Table:
    scale, methods = study.scales[0], list(study.summary["method"])
    rows = marked(study, study.summary)
    remark = f"Each row is a training of its own{', with the same data and budget' * (not any(rows['mark']))}."
    remark += " FLOPs are 2 × MACs." * ("gflops" in figures)
    settings = [settings[0].with_marks(rows["mark"]), *settings[1:]]
    return Table(
        f"{title} at ×{scale}: {notes.subject(study.record)}",
        [*settings, *(measured(study, scale, name, methods, marked=name in METRICS) for name in figures)],
        [remark, *notes.on_scores(study, rows), *notes.on_rows(study, rows)],
    )


def _ablation(study: Results) -> Table:
    switches = [
        Column.of_words(key, name, ["yes" if row.get(key) else "no" for row in settings_by_row(study).values()])
        for key, name in SWITCHES.items()
    ]
    return _study(study, "Ablation of ODA-SRN", switches, ["ws_psnr", "ws_ssim"])


def _segments(study: Results) -> Table:
    counts = Column.of_words(
        "segments", "Segments", [str(row.get("segments")) for row in settings_by_row(study).values()]
    )
    return _study(study, "Segments of ODA-SRN", [counts], ["ws_psnr", "ws_ssim", "gflops"])


def paper_tables(results: Results) -> dict[str, Table]:
    """Those that the run was asked for, by name."""
    sources = {
        "table1": (_comparison, results),
        "table2": (_efficiency, results),
        "table3": (_ablation, results.groups.get("ablation")),
        "table4": (_segments, results.groups.get("segments")),
    }
    parts = results.record.get("paper", {}).get("parts", [])
    return {
        name: make(source) for name, (make, source) in sources.items() if name in parts and source and source.scales
    }
