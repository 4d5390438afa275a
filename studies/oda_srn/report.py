"""What the ODA-SRN study adds to its results: the `paper` section of run.json, figure 1 and published.html."""

import tomllib
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
from pydantic import ConfigDict, with_config

from sr360 import sphere
from sr360.files import write_text
from sr360.plugins.metric import STANDARD
from sr360.report.figures.plan import FILE_NAMES
from sr360.report.figures.style import COLOURS, drawing
from sr360.report.tables.columns import figure_cell, measured, quantities
from sr360.report.tables.files import as_definitions, as_frame, as_markdown, as_paragraphs
from sr360.report.tables.notes import subject
from sr360.report.tables.rows import marked, networks
from sr360.report.tables.table import Column, Table
from sr360.report.tables.weights import on_weights
from sr360.report.web import render
from sr360.results.files import Results, at_scale, write_csv
from sr360.results.record import checked, cost_sizes

from .claims import PUBLISHED, SCALE, quality_claims, standings
from .costs import cost_claims, flops_claims
from .verdicts import REDUCED, RULES, SMALL, TERMS, Judged, in_short

SECTION = "paper"
FOLDER = Path(__file__).parent
ROWS = 360  # of figure 1's map
CIRCLE_DEGREES = 9


@with_config(ConfigDict(extra="allow"))
class Paper(TypedDict):
    parts: list[str]
    studies: list[Literal["ablation", "segments", "costs"]]
    preset: str
    budget: str
    full_budget: bool


def groups(section: Any) -> list[str]:
    return list(checked(Paper, section, SECTION)["studies"])


def merged(sections: list[Paper | None]) -> Paper:
    papers = [paper for paper in sections if paper]
    # A plain run says nothing of its budget.
    budgets = [*(paper["budget"] for paper in papers), *["the weights of a plain run"] * (len(papers) == 1)]
    return papers[0] | {
        "parts": list(dict.fromkeys(part for paper in papers for part in paper["parts"])),
        "studies": list(dict.fromkeys(study for paper in papers for study in paper["studies"])),
        "preset": " and ".join(dict.fromkeys(paper["preset"] for paper in papers)),
        "budget": " and ".join(dict.fromkeys(budgets)),
        "full_budget": [paper["full_budget"] for paper in papers] == [True, True],
    }


def _paper(results: Results) -> Paper:
    return checked(Paper, results.record.get(SECTION), SECTION)


def figures_of(parts: Container[str]) -> list[str]:
    return [figure for figure, name in FILE_NAMES.items() if name in parts]


def layout(results: Results) -> dict[str, Any]:
    """The study file's tables and figures, cut to the run's parts and fitted to its rows and scales."""
    parts, preset, tables = _paper(results)["parts"], _paper(results)["preset"], []
    for table in tomllib.loads((FOLDER / "study.toml").read_text(encoding="utf-8"))["tables"]:
        source = results.groups.get(table["group"]) if "group" in table else results
        if table["name"] not in parts or not source or not source.scales:
            continue
        if "scales" in table:
            table["scales"] = [int(scale) for scale in source.summary["scale"].dropna()[:1]]
        if "rows" in table:
            table["rows"] = list(networks(source.summary)["method"].unique())
        if table["name"] == "table2" and "claims" in parts and preset != "paper":
            table["caption"] += f". These are the {preset} presets; published.html has the paper's sizes."
        tables.append(table)
    return {"tables": tables, "figures": figures_of(parts)}


def _plot_distortion(stem: Path) -> None:
    """How the equirectangular projection stretches the sphere."""
    latitudes, degree = sphere.latitudes(ROWS), 1 - sphere.row_weights(ROWS)
    longitudes = np.linspace(-np.pi, np.pi, 2 * ROWS)
    # The cosine of each point's distance from the nearest centre of a grid.
    east, north = (longitudes + np.pi) % (np.pi / 2) - np.pi / 4, latitudes[:, None]
    centres = np.radians([-75, -50, -25, 0, 25, 50, 75])[:, None, None]
    nearness = (np.sin(north) * np.sin(centres) + np.cos(north) * np.cos(centres) * np.cos(east)).max(0)
    with drawing(stem, 1.57) as figure:
        plane, curve = figure.subplots(1, 2, sharey=True, width_ratios=[2.6, 1])
        plane.imshow(degree[:, None], "Blues", extent=(-180, 180, -90, 90), aspect="auto", vmin=0, vmax=1.3)
        edge = [np.cos(np.radians(CIRCLE_DEGREES))]
        plane.contour(np.degrees(longitudes), np.degrees(latitudes), nearness, edge, colors="black", linewidths=0.6)
        plane.set(xlabel="Longitude (°)", ylabel="Latitude (°)", title="Equal circles on the sphere")
        plane.set(xticks=range(-180, 181, 90), yticks=range(-90, 91, 45))
        plane.grid(False)
        curve.plot(degree, np.degrees(latitudes), color=COLOURS[4])
        curve.set(xlabel="1 − cos(latitude)", title="Distortion", xticks=[0, 0.5, 1])


def _introduction(results: Results) -> list[str]:
    paper = _paper(results)
    standing = (
        "These are the paper presets at their full budget on real data, so the claims about quality are judged."
        if paper["full_budget"]
        else "Only the paper presets at their full budget on real data can test a claim about quality, so this run's "
        "leads have no verdict."
    )
    return [
        f"Published: the figures of the ODA-SRN paper ({PUBLISHED['source']}), on {PUBLISHED['data']}.",
        "Measured: our own implementations, whose costs are those of the untrained paper presets. "
        "ODA-SRN's width is fitted to its published parameters, a comparison of two methods' costs is judged by its "
        "direction alone, and a published figure by whether ours is within 10% of it. Scores: "
        f"{subject(results.record)}; {paper['preset']} presets; "
        f"{paper['budget']}. {standing} Scores on other images do not compare with published ones; leads may.",
    ]


def _side_by_side(title: str, stated: dict[str, list[float]], run: Results, scale: int, metrics: list[str]) -> Table:
    rows = marked(run, at_scale(run.summary[run.summary["method"].isin(stated)], scale))
    labels, marks = (rows.set_index("method")[name] for name in ("label", "mark"))
    names = Column.of_words("method", "Method", [labels.get(method, method) for method in stated])
    columns = [names.with_marks(marks.get(method, "") for method in stated)]
    for index, metric in enumerate(metrics):
        cells = [figure_cell(quantities(run)[metric], figures[index]) for figures in stated.values()]
        ours = measured(run, scale, metric, list(stated), marked=False)
        columns.append(Column(f"published_{metric}", "published", cells, (ours.heading,)))
        columns.append(replace(ours, key=f"measured_{metric}", heading="measured", groups=(ours.heading,)))
    return Table(title, columns, list(on_weights(run, rows)) if any(marks) else [])


def claim_tables(results: Results) -> dict[str, Judged]:
    """By the name of their CSV file."""
    runs = [results, *results.groups.values()]
    names = {str(row.method): str(row.label) for run in runs for row in run.summary.itertuples()}
    paper, tables = _paper(results), {}
    if (costs := results.groups.get("costs")) and f"x{SCALE}" in cost_sizes(costs.record):
        tables["costs"] = cost_claims(costs, names, paper["preset"])
        tables["flops"] = flops_claims(costs, names)
    untested = None if paper["full_budget"] else REDUCED if paper["preset"] == "paper" else SMALL
    tables |= quality_claims(results, names, untested)
    for scale, stated in PUBLISHED["scores"].items():
        if len(results.rows(int(scale))):
            tables[f"scores-x{scale}"] = Judged(
                _side_by_side(f"Scores at ×{scale}", stated, results, int(scale), STANDARD)
            )
    for name in ("ablation", "segments"):
        if (study := results.groups.get(name)) and len(study.rows(SCALE)):
            title = f"Scores of the {name} study"
            tables[f"{name}-scores"] = Judged(_side_by_side(title, PUBLISHED[name], study, SCALE, STANDARD[:2]))
    return tables


def _first_set(results: Results) -> Results:
    groups = {name: _first_set(group) for name, group in results.groups.items()}
    return replace(next(iter(results.by_test_set().values())), groups=groups)


def _write_claims(results: Results, folder: Path) -> None:
    judged, paragraphs = claim_tables(results), _introduction(results)
    for name, (table, _) in judged.items():
        write_csv(folder / "tables" / f"published-{name}.csv", as_frame(table))
    tables, glossaries = [each.table for each in judged.values()], {"Verdicts": RULES, "Terms": TERMS}
    short = in_short([outcome for each in judged.values() for outcome in each.outcomes])
    if not (paper := _paper(results))["full_budget"] and (found := "; ".join(standings(results))):
        setting = f"That is in mean WS-PSNR, with {paper['preset']} presets and {paper['budget']}"
        short["Measured in this run, without a verdict"] = f"{found}. {setting}."
    text = [
        "# Published and measured\n",
        as_definitions(short),
        as_paragraphs(paragraphs),
        *map(as_markdown, tables),
        *(f"## {title}\n\n{as_definitions(entries)}" for title, entries in glossaries.items()),
    ]
    write_text(folder / "tables" / "published.md", "\n".join(text))
    page = render(
        FOLDER / "published.html.jinja", short=short, paragraphs=paragraphs, tables=tables, glossaries=glossaries
    )
    write_text(folder / "published.html", page)


def draw(results: Results, folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    parts, figures, pages = _paper(results)["parts"], {}, {}
    if "figure1" in parts:
        _plot_distortion(folder / "figures" / "figure1")
        figures["figure1"] = "Distortion by latitude"
    if "claims" in parts:
        _write_claims(_first_set(results), folder)
        pages["published.html"] = "Published and measured"
    return figures, pages
