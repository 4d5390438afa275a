"""The web pages. Each is one file with its style, script and data, and finds its pictures by relative paths."""

import math
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pandas as pd

from sr360.report.tables.columns import HEADINGS
from sr360.report.tables.notes import subject
from sr360.report.tables.summary import summary_tables
from sr360.report.tables.table import TIES, Table
from sr360.results.files import METRICS, Results, at_scale
from sr360.results.pictures import REFERENCE, Files, picture_place


def _render(template: str, **values: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "page"), autoescape=True, trim_blocks=True
    )
    pages.policies["json.dumps_kwargs"] = {"sort_keys": False}
    pages.globals["ties"] = TIES
    return pages.get_template(template).render(**values)


def _scale_data(results: Results, files: Files, scale: Any, images: list[str]) -> dict[str, Any]:
    by_image = at_scale(results.scores, scale).groupby(["method", "image"])[METRICS].mean()

    def source(method: str, label: str) -> dict[str, Any]:
        """Numbers are sent as text, since JSON has no infinity."""
        folder, _, _ = picture_place(method, scale, "").rpartition("/")
        shown = picture_place(method, scale, images[0]) in files
        scores: Any = by_image.loc[method].reindex(images) if method != REFERENCE else pd.DataFrame()
        texts = {name: ["Infinity" if x == math.inf else f"{x:.6g}" for x in scores[name]] for name in scores}
        return {"label": label, "folder": quote(folder) if shown else None, "scores": texts}

    rows = results.rows(scale).query("status == 'ok'")
    return {
        "title": "other outputs" if pd.isna(scale) else f"×{scale}",
        "reference": source(REFERENCE, "Reference"),
        "methods": [source(method, label) for method, label in zip(rows["method"], rows["label"], strict=True)],
    }


def report_page(
    results: Results, files: Files, tables: list[Table], pairs: Table, figures: dict[str, str], has_claims: bool
) -> str:
    record = results.record
    images = [image["name"] for image in record.get("dataset", {}).get("images", [])]
    scales = [_scale_data(results, files, scale, images) for scale in results.scores["scale"].drop_duplicates()]
    return _render(
        "report.html.jinja",
        subject=subject(record),
        commands=[shlex.join(command) for command in (record["command"], *record.get("merged", []))],
        tables=tables,
        pairs=pairs,
        figures=figures,
        has_claims=has_claims,
        has_pictures=any(method["folder"] for scale in scales for method in scale["methods"]),
        data={"images": images, "metrics": {name: HEADINGS[name][0] for name in METRICS}, "scales": scales},
    )


def tables_html(results: Results) -> str:
    """A fragment for notebooks."""
    return _render("fragment.html.jinja", tables=summary_tables(results))


def published_page(paragraphs: list[str], tables: list[Table]) -> str:
    return _render("published.html.jinja", paragraphs=paragraphs, tables=tables)
