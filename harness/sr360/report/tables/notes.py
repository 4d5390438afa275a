"""What a reader must know to trust a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sr360.report.results import Results, of_row


def subject(record: dict[str, Any]) -> str:
    """What the figures were measured on."""
    if "dataset" not in record:
        return "costs, without weights"
    dataset = record["dataset"]
    count, total = len(dataset["images"]), dataset["split_size"]
    kind = "validation" if dataset["split"] == "val" else "test"
    images = f"{count} {kind} image{'s' * (count != 1)}"
    if count != total:
        images = f"the first {count} of {total} {kind} images"
    return f"{dataset['name']}, {images}" + (" (a demonstration)" if dataset["demonstration"] else "")


def on_scores(results: Results, scales: list[Any]) -> Iterator[str]:
    dataset, protocol = results.record["dataset"], results.record["protocol"]
    if dataset["demonstration"]:
        yield "This is a demonstration on synthetic scenes. Its scores say nothing about real panoramas."
    elif composition := dataset.get("composition"):
        origins = {
            split: " + ".join(f"{n} {part}" for part, n in parts.items()) for split, parts in composition.items()
        }
        yield f"Composition: {'; '.join(f'{split} {text}' for split, text in origins.items())}."
    yield f"Protocol {protocol['name']} v{protocol['version']}: {protocol['summary']}."
    seeds = results.scores["seed"].nunique()
    over = f"the images and {seeds} training seeds" if seeds > 1 else "the images"
    yield f"Scores are means over {over}. VP is the six viewports."
    if seeds == 1:
        yield "Each network was trained once, so intervals and tests leave out how much trainings differ."
    if (precision := results.record.get("precision", "float32")) != "float32":
        yield f"The networks ran in {precision}."
    sizes = {f"x{scale}" for scale in scales}
    if trimmed := sum(bool(sizes & image.get("trimmed_to", {}).keys()) for image in dataset["images"]):
        yield f"Trimmed to a 2:1 size that the scale divides: {trimmed} of the images (see run.json)."


def machine_name(machine: dict[str, Any]) -> str:
    hardware = machine["hardware"]
    return str(hardware.get("gpu") or f"{hardware.get('cpu')} (threads: {hardware.get('threads')})")


def on_costs(results: Results, scale: Any) -> Iterator[str]:
    machine = results.record.get("machine")
    if machine and (size := machine["cost_sizes"].get(f"x{scale}")):
        yield (
            f"Costs are for one {'×'.join(map(str, size))} output. FLOPs are 2 × MACs. Time is the median forward pass "
            f"in {results.record.get('precision')} on {machine_name(machine)}, {machine['runtime']} runtime. "
            "Peak is tensor memory."
        )
    row: Any
    for row in results.rows(scale).itertuples():
        if row.uncounted:
            yield f"≥ {row.label} also uses operations that could not be counted: {row.uncounted}."
        if row.timing == "wall":
            yield f"† {row.label}: wall time of its command per image, start-up and files included."
        if row.timing == "uncompiled":
            yield f"{row.label} ran uncompiled, for want of a C++ compiler."
        if row.timing == "elsewhere":
            yield f"{row.label} ran on another machine or runtime, so its time and memory are left out."


def on_rows(results: Results, scales: list[Any]) -> Iterator[str]:
    rows = pd.concat([results.rows(scale) for scale in scales])
    weighted = rows[(rows["weights"] != "") & (rows["status"] == "ok")]
    groups = sorted(weighted.groupby(["preset", "weights"], sort=False), key=lambda item: len(item[1]))
    for (preset, origin), group in groups:
        owners = f" of {', '.join(group['label'].unique())}"
        if group is groups[-1][1] and (len(groups) == 1 or len(group) > 2):
            owners = " of the others" * (len(groups) > 1)
        yield f"Weights{owners}: {preset} preset; {origin}."
    row: Any
    for row in rows.itertuples():
        if row.status != "ok":
            yield f"{row.label}{f' ×{row.scale}' * (len(scales) > 1)} {row.status}. {row.reason}"
        scores = of_row(results.scores, row.method, row.scale)
        if len(exact := scores.loc[(scores[["ws_psnr", "vp_psnr"]] == np.inf).any(axis=1), "image"].unique()):
            yield f"∞ {row.label} equals the reference on {', '.join(exact)}, so its mean PSNR is infinite."
