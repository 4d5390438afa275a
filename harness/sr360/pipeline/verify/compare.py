"""Names what differs between a run and its repeat."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sr360.pipeline.finding import Finding
from sr360.pipeline.verify.repeat import AtHand, repeat
from sr360.report.record import unlike_images
from sr360.report.results import METRICS, Results, means, of_row
from sr360.store import Store

# Other hardware rounds differently, which moves a few pixels by one level.
TOLERANCES = {"ws_psnr": 0.002, "ws_ssim": 5e-5, "vp_psnr": 0.002, "vp_ssim": 5e-5}
COST_TOLERANCE = 1e-3


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    names = (name for name in {**before, **now} if before.get(name) != now.get(name))
    return "; ".join(f"{name} was {before.get(name)}, is {now.get(name)}" for name in names)


def _circumstances(before: dict[str, Any], now: dict[str, Any]) -> Iterator[Finding]:
    """What may explain a difference, without being one."""

    def facts(record: dict[str, Any]) -> dict[str, dict[str, Any]]:
        machine = record.get("machine", {})
        return {
            "versions": record["versions"],
            "protocol": {"version": record["protocol"]["version"]},
            "machine": machine.get("hardware", {}) | {key: machine.get(key) for key in ("runtime", "device")},
        }

    for subject, stated in facts(before).items():
        if text := _changes(stated, facts(now)[subject]):
            yield Finding(subject, "note", text)
    entries = {(entry["name"], entry["scale"], entry["seed"]): entry for entry in before["methods"]}
    for entry in now["methods"]:
        earlier, title = entries[entry["name"], entry["scale"], entry["seed"]], f"{entry['name']} ×{entry['scale']}"
        if earlier["code"] != entry["code"]:
            yield Finding(title, "note", "Its code has changed.")
        if (earlier["weights"] or {}).get("sha256") != (entry["weights"] or {}).get("sha256"):
            yield Finding(title, "note", "The recorded weights are not here. Name them with --weights.")


def _images(before: dict[str, Any], now: dict[str, Any]) -> Finding:
    unlike = unlike_images(before, now)
    return Finding.unless("images", f"{len(unlike)} are missing or differ: {', '.join(unlike[:8])}." * bool(unlike))


def _row_problems(row: Any, kept: Results, repeated: Results) -> Iterator[str]:
    again: Any = next(of_row(repeated.summary, row.method, row.scale).itertuples(), None)
    if again is None or again.status != "ok":
        yield f"It could not be repeated. {again.reason if again else 'run.json does not say how it was made.'}"
        return
    for cost in ("params", "gmacs", "gflops"):
        was, now = (np.nan if pd.isna(value := getattr(each, cost)) else value for each in (row, again))
        if not np.isclose(was, now, rtol=COST_TOLERANCE, atol=0, equal_nan=True):
            yield f"{cost} was {was:g}, is {now:g}."
    both = of_row(kept.scores, row.method, row.scale).merge(
        of_row(repeated.scores, row.method, row.scale), "left", ["image", "seed"]
    )
    stated = means(kept.scores, row._asdict())
    for metric in METRICS if len(both) else ():
        before, after = both[f"{metric}_x"], both[f"{metric}_y"]
        if (off := ~np.isclose(before, after, rtol=0, atol=TOLERANCES[metric])).any():
            worst: Any = (before - after)[off].abs().fillna(np.inf).idxmax()
            change = f"was {before[worst]:.6g}, is {after[worst]:.6g}"
            yield f"{metric} differs on {off.sum()} images; on {both['image'][worst]} it {change}."
        if not np.isclose(getattr(row, metric), stated[metric], rtol=1e-7, atol=0):
            yield f"Its {metric} in summary.csv is not the mean of scores.csv."


def verify(kept: Results, at_hand: AtHand) -> Iterator[tuple[str, list[Finding]]]:
    """The findings for the run, and then for each of its studies."""
    for name, run in {"The run": kept, **{f"The {name} study": study for name, study in kept.studies.items()}}.items():
        rows = list(run.summary.query("status == 'ok'").itertuples())
        if not rows:
            continue
        with at_hand.store.scratch() as scratch:
            repeated = repeat(run, at_hand, Store(scratch))
        findings = list(_circumstances(run.record, repeated.record))
        findings += [_images(run.record, repeated.record)] if "dataset" in run.record else []
        for row in rows:
            title = f"{row.label} ×{row.scale}".removesuffix(" ×<NA>")
            findings.append(Finding.unless(title, " ".join(_row_problems(row, run, repeated))))
        yield name, findings
