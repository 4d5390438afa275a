"""From a study's rows to its candidates: one for each scale, combination of swept values and seed."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sr360.errors import InputError
from sr360.plugins.discovery import find_method, known_methods
from sr360.plugins.folders import distinct
from sr360.plugins.method import Method
from sr360.recipe import RECIPE_PREFIX
from sr360.store import Store
from sr360.study.candidate import Candidate, in_brackets
from sr360.study.spec import IN_MEMORY, Row, Study
from sr360.study.stages import chained
from sr360.study.weights.sources import sources_by_scale

if TYPE_CHECKING:
    from torch import nn

MOST_COMBINATIONS = 1000


def methods_of(study: Study) -> dict[str, Method]:
    """By what the rows call them. Trainings are kept under a method's name, so no two may share one."""
    known = known_methods()
    found = {row.method: find_method(row.method, known) for row in study.rows if row.method != IN_MEMORY}
    distinct(found.values())
    return found


def _combinations(row: Row) -> list[dict[str, Any]]:
    if (count := math.prod(map(len, row.sweep.values()))) > MOST_COMBINATIONS:
        raise InputError(f"The sweep has {count:,} combinations. The limit is {MOST_COMBINATIONS:,}.")
    return [dict(zip(row.sweep, values, strict=True)) for values in product(*row.sweep.values())]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _suffix(combination: Mapping[str, Any]) -> str:
    """Such as -3 for a sweep over one number, or -no_latitude-width_32 over several keys."""
    words = []
    for key, value in combination.items():
        key = key.removeprefix(RECIPE_PREFIX)
        prefix = f"{key}_" * (len(combination) > 1)
        words.append("no_" * (not value) + key if isinstance(value, bool) else prefix + _text(value))
    return "".join("-" + re.sub(r"[^A-Za-z0-9_+.-]+", "_", word).strip("_.") for word in words)


def _label(row: Row, candidate: Candidate, combination: Mapping[str, Any]) -> str:
    if row.label is None:
        recipe = {key.removeprefix(RECIPE_PREFIX): v for key, v in combination.items() if key.startswith(RECIPE_PREFIX)}
        fixed = {key: value for key, value in candidate.changed.items() if key not in combination}
        swept = {key: value for key, value in combination.items() if key in candidate.settings}
        return candidate.label.removesuffix(in_brackets(candidate.changed)) + in_brackets(fixed | swept | recipe)
    label, unnamed = row.label, dict[str, Any]()
    for key, value in combination.items():
        unnamed |= {} if f"{{{key}}}" in label else {key.removeprefix(RECIPE_PREFIX): value}
        label = label.replace(f"{{{key}}}", _text(value))
    return label + in_brackets(unnamed)


def _splits(study: Study, row: Row, names: set[str]) -> tuple[str, ...]:
    """Its own, and those of the tables that show it."""
    showing = (table for table in study.tables if (names & set(table.rows) if table.rows else table.group == row.group))
    return tuple(dict.fromkeys([row.split or study.split, *(table.split for table in showing)]))


def _seeded(study: Study, row: Row, candidate: Candidate, sources: list[tuple[str, int]]) -> Iterator[Candidate]:
    """A candidate for each of its weights."""
    if row.costs_at:
        yield replace(candidate, allow_untrained=True, source=sources[0][0] if sources else None)
    elif row.weights and not sources:
        yield replace(candidate, unavailable=f"None of the weights that were named is for ×{candidate.scale}.")
    elif row.weights and row.seeds:
        yield from (replace(candidate, source=source, seed=row.seeds[0], seed_is_asked=True) for source, _ in sources)
    elif row.weights:
        yield from (replace(candidate, source=source, seed=seed if sources[1:] else None) for source, seed in sources)
    elif not candidate.learns:
        yield candidate
    else:
        train = tuple(study.train if row.train is None else row.train)
        seeds: list[Any] = row.seeds or study.seeds or [0 if train else None]
        init = row.init if isinstance(row.init, str) else None
        data: dict[str, Any] = {"train": train, "init": init} if train else {"trained_on": tuple(study.trained_on)}
        yield from (replace(candidate, seed=seed, seed_is_asked=seed is not None, **data) for seed in seeds)


def expand_row(study: Study, row: Row, method: Method, store: Store) -> list[Candidate]:
    scales, row_name, candidates = row.scales or study.scales, row.name or method.name, list[Candidate]()
    if row.strips and (method.whole_panoramas or method.command):
        raise InputError(f"{method.name} takes only whole panoramas, so it cannot run in strips.")
    sources = sources_by_scale(row.weights, method, scales, store)
    for scale, combination in product(scales, _combinations(row)):
        name = row_name + _suffix(combination)
        candidate = Candidate.of(
            method,
            row.preset or study.preset,
            scale,
            row.set | combination,
            name=name,
            row=row_name,
            sweep=combination,
            group=row.group,
            splits=_splits(study, row, {name, row_name}),
            costs_at=row.costs_at,
            protocol=study.found_protocol,
            precision=study.precision,
            strips=row.strips,
        )
        candidate = replace(candidate, label=_label(row, candidate, combination))
        candidates += _seeded(study, row, candidate, sources.get(scale, []))
    return candidates


def _in_memory(study: Study, row: Row, module: "nn.Module", store: Store) -> list[Candidate]:
    method = Method(folder=Path(store.root, "no folder"), name="module", typed_path=IN_MEMORY, trainable=False)
    return [replace(candidate, module=module) for candidate in expand_row(study, row, method, store)]


def expand(study: Study, store: Store, modules: "Mapping[str, nn.Module] | None" = None) -> list[Candidate]:
    """By scale, and then in the order of the rows. `modules` are by the name of their row."""
    methods, rows = methods_of(study), list[list[Candidate]]()
    for row in study.rows:
        if row.method == IN_MEMORY:
            rows.append(_in_memory(study, row, (modules or {})[str(row.name)], store))
        else:
            rows.append(expand_row(study, row, methods[row.method], store))
    labels = Counter((label, scale) for _, label, scale in {(c.name, c.label, c.scale) for row in rows for c in row})
    rows = [[replace(each, shares_label=labels[each.label, each.scale] > 1) for each in row] for row in rows]
    candidates = [each for index in range(len(rows)) for each in chained(study, rows, index)]
    scales = list(dict.fromkeys([*study.scales, *(candidate.scale for candidate in candidates)]))
    return sorted(candidates, key=lambda candidate: scales.index(candidate.scale))
