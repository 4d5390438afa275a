"""The weights that a training starts from, and what its own weights inherit from them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from sr360.errors import InputError
from sr360.results.budget import Budget
from sr360.store import Store
from sr360.study.candidate import Candidate
from sr360.study.context import Context
from sr360.study.weights.file import ROLES, Record, Weights, seen_images
from sr360.study.weights.sources import locate, release_source, releases, require_source, shipped_scales


def _nearest(scales: Iterable[int], scale: int) -> int | None:
    """Of two that are as near, the smaller, as from ×2 to ×4."""
    return min(scales, key=lambda each: (max(each / scale, scale / each), each), default=None)


def source_scale(candidate: Candidate, name: str) -> int:
    """The scale whose `released` or `shipped` weights it starts from: its own, if there are any, or the nearest."""
    method, preset = candidate.method, candidate.preset
    if name == "released":
        scales = [release.scale for release in method.released if release.preset == preset]
    elif name == "shipped":
        scales = shipped_scales(candidate)
    else:
        return candidate.scale
    if scale := _nearest(scales, candidate.scale):
        return scale
    others = dict.fromkeys(release.preset for release in method.released if name == "released")
    remedy = f"Take the preset {' or '.join(others)}." if others else "Name a file, or train it from scratch."
    raise InputError(f"{method.name} has no {name} weights to start from with the preset '{preset}'. {remedy}")


def waits_for_download(candidate: Candidate, store: Store) -> bool:
    if not candidate.init or require_source(candidate.init, store)[0] != "released":
        return False
    source = replace(candidate, scale=source_scale(candidate, "released"))
    return release_source(source, releases(source)[0], store).must_download


def with_initial(
    context: Context, candidate: Candidate, known: Mapping[Any, Weights | None] | None = None
) -> Candidate:
    """With the weights that its `init` names, or those that are `known` of its parent, by that one's key."""
    if candidate.parent and not candidate.initial:
        earlier = (known or {}).get(candidate.parent.key)
        return replace(candidate, initial=earlier and earlier.pinned(context.scratch))
    if not candidate.init or candidate.initial:
        return candidate
    name, entry = require_source(candidate.init, context.store)
    weights = locate(replace(candidate, scale=source_scale(candidate, name)), name, context.store, any_scale=True)
    assert isinstance(weights, Weights)
    return replace(candidate, initial=replace(weights, entry=entry).pinned(context.scratch))


def inheritance(initial: Weights | None, own: Record) -> Record:
    """The stages before this one, the latest first, and the images of theirs that are not its `own` too."""
    if not initial:
        return {}
    record = initial.record
    stage = {"sha256": initial.sha256, "entry": initial.entry, "checked": "train" in record}
    stage |= {key: record[key] for key in Budget.model_fields if key in record}
    stage |= {} if initial.is_ours else {"origin": initial.origin}
    inherited = {}
    for role in ROLES:
        known = {image["sha256"] for image in own[role]}
        inherited[role] = [image for image in seen_images(record, role) if image["sha256"] not in known]
    return {"init": [stage, *record.get("init", [])], "inherited": inherited}
