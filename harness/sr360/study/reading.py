"""Reads a study file, and names any mistake in it by its key before any work starts."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import product
from pathlib import Path

from sr360.arguments import readings
from sr360.data.dataset import dataset_name
from sr360.errors import InputError, unknown_name
from sr360.plugins.dataset import known_datasets
from sr360.plugins.discovery import find_method, known_methods
from sr360.plugins.folders import Kind, distinct, is_path, read_toml
from sr360.plugins.method import Method
from sr360.plugins.metric import COSTS, STANDARD, find_metrics, known_metrics
from sr360.plugins.protocol import find_protocol, known_protocols
from sr360.recipe import RECIPE_PREFIX, Recipe
from sr360.report.families import is_named
from sr360.results.layout import TableLayout
from sr360.store import Store
from sr360.study.candidate import Candidate, refuse_idle
from sr360.study.checkpoint_rows import checkpoint_row
from sr360.study.expanding import expand_row
from sr360.study.spec import Row, Study
from sr360.study.stages import chained, check_parents
from sr360.study.training.initial import source_scale
from sr360.study.weights.sources import releases, require_source, with_preset_of_weights
from sr360.study.weights.trainings import stored_trainings


class _Mistake(InputError):
    pass


@contextmanager
def _at(*key: object) -> Iterator[None]:
    """Rows and tables are counted from 1, as a reader of the file would."""
    try:
        yield
    except InputError as error:
        if isinstance(error, _Mistake):
            raise
        place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key)
        raise _Mistake(f"'{place.removeprefix('.')}': {error}") from error


def _require(kind: str, names: Iterable[object], valid: Iterable[object]) -> None:
    known = list(dict.fromkeys(map(str, valid)))
    for name in map(str, names):
        if name not in known:
            raise unknown_name(kind, name, known)


def _located(study: Study, folder: Path, store: Store) -> Study:
    """With its paths as seen from the working folder."""

    def path(text: str) -> str:
        joined = folder / Path(text).expanduser()
        return str(joined) if len(joined.parts) > 1 else f"./{joined}"

    def datasets(names: Sequence[str]) -> list[str]:
        return [name if name in named else path(name) for name in names]

    def plugin(name: str, kind: Kind, known: Container[str]) -> str:
        if Path(name).name == name and (folder / f"{kind}s" / name / f"{kind}.toml").is_file():
            return path(f"{kind}s/{name}")
        return path(name) if (is_path(name, kind) or (folder / name).exists()) and name not in known else name

    def source(name: str) -> str:
        return name if readings(name).keys() & {"released", "shipped", *trainings} else path(name)

    def start(name: str) -> str:
        found = source(name)
        if found != name and not Path(found).is_file() and any(each.name == name for each in study.rows):
            raise InputError(f'To start from that row, write init = {{ row = "{name}" }}.')
        return found

    def row(index: int, row: Row) -> Row:
        weights = {scale: list(map(source, names)) for scale, names in row.weights.items()}
        located = {"method": plugin(row.method, "method", methods), "train": row.train and datasets(row.train)}
        with _at("rows", index, "init"):
            init = start(row.init) if isinstance(row.init, str) else row.init
        with _at("rows", index, "method"):
            return checkpoint_row(row.model_copy(update=located | {"weights": weights, "init": init}), methods)

    named, methods, trainings = known_datasets(), known_methods(), stored_trainings(store)
    lists = {key: datasets(getattr(study, key)) for key in ("train", "trained_on", "test")}
    metrics = known_metrics()
    lists["metrics"] = [plugin(name, "metric", metrics) for name in study.metrics]
    protocol = plugin(study.protocol, "protocol", known_protocols())
    return study.model_copy(
        update=lists | {"protocol": protocol, "rows": [row(*each) for each in enumerate(study.rows)]}
    )


def _lacking(candidate: Candidate, store: Store) -> str | None:
    """Why its named weights are not to be had. It downloads nothing."""
    if candidate.source == "released" and not releases(candidate):
        return f"{candidate.method.name} has no released checkpoint for ×{candidate.scale}."
    return with_preset_of_weights(candidate, store).unavailable


def _check_row(study: Study, index: int, method: Method, store: Store) -> list[Candidate]:
    row = study.rows[index]
    with _at("rows", index, "train"):
        if row.train and (row.weights or not method.learns):
            raise InputError("It would do nothing, since this row is not trained.")
        for name in row.train or ():
            dataset_name(name)
    with _at("rows", index, "seeds"):
        if row.seeds and (not method.learns or (row.weights and row.seeds[1:])):
            raise InputError("They would do nothing, since this row is not trained.")
    plain = row.model_copy(update={"set": {}, "sweep": {}, "weights": {}, "strips": None})
    for key in ("set", "sweep", "weights", "strips"):
        with _at("rows", index, key):
            plain = plain.model_copy(update={key: getattr(row, key)})
            candidates = expand_row(study, plain, method, store)
            refuse_idle(candidates, plain.set | plain.sweep)
            for name in plain.set.keys() & plain.sweep.keys():
                raise InputError(f"{name} is in `set` too. Give it once.")
    with _at("rows", index, "label"):
        _require("swept key", re.findall(r"\{([\w.]+)\}", row.label or "") if row.sweep else (), row.sweep)
    with _at("rows", index, "weights"):
        for candidate in candidates:
            if not candidate.unavailable and (reason := _lacking(candidate, store)):
                raise InputError(f"{reason} Give this row its own `preset` or `scales`, or other weights.")
    for candidate in candidates:
        lacks_preset = method.presets and candidate.preset not in method.presets
        with _at("rows", index, "preset" if lacks_preset else "scales"):
            if candidate.unavailable:
                raise InputError(f"{candidate.unavailable} Give this row its own.")
        with _at("rows", index, "init"):
            if row.init and not candidate.train:
                raise InputError("It would do nothing, since this row is not trained.")
            if candidate.init:
                source_scale(candidate, require_source(candidate.init, store)[0])
    return candidates


def _check_names(rows: list[list[Candidate]]) -> None:
    """They become folders, which some file systems do not tell apart by case."""
    taken: set[tuple[str | None, str]] = set()
    for index, candidates in enumerate(rows):
        own = {(each.name, str(each.sweep)) for each in candidates}
        names = [name.lower() for name, _ in own] + [candidates[0].row.lower()] * bool(candidates[0].sweep)
        with _at("rows", index, "name"):
            for name in names:
                if (candidates[0].group, name) in taken:
                    raise InputError(f"Two rows would be called '{name}'. Give each a name of its own.")
                taken.add((candidates[0].group, name))


def _figures(study: Study) -> list[str]:
    return [*STANDARD, *study.found_metrics, *COSTS]


def _checked_table(study: Study, index: int, candidates: list[Candidate], sets: dict[str, str]) -> TableLayout:
    """With its test sets by their names."""
    table = study.tables[index]
    with _at("tables", index, "name"):
        if table.name.lower() in ("published", *(earlier.name.lower() for earlier in study.tables[:index])):
            raise InputError(f"The name '{table.name}' is taken.")
    with _at("tables", index, "group"):
        _require("group", filter(None, [table.group]), filter(None, (each.group for each in candidates)))
    names = [name for each in candidates if table.group in (None, each.group) for name in (each.row, each.name)]
    with _at("tables", index, "rows"):
        _require("row", table.rows or (), [*names, *(each.label for each in study.published)])
        shown = [
            each
            for each in candidates
            if {each.row, each.name} & set(table.rows or ()) and table.group in (None, each.group)
        ]
        if len({each.group for each in shown}) > 1:
            raise InputError("They lie in several groups, and a table shows one.")
    shown = shown or [each for each in candidates if each.group == table.group]
    keys = [*(key for each in shown for key in each.settings), *(RECIPE_PREFIX + key for key in asdict(Recipe()))]
    figures = _figures(study)
    with _at("tables", index, "columns"):
        for name in (known_metrics().keys() - {*figures, *keys}).intersection(table.columns or ()):
            raise InputError(f"Add {name} to the study's `metrics`.")
    for key, kind, given, valid in (
        ("columns", "column", table.columns, [*figures, *keys]),
        ("test", "test set", table.test, sets),
        ("scales", "scale", table.scales, (each.scale for each in shown)),
        ("labels", "row, column or test set", table.labels, [*names, *figures, *keys, *sets]),
    ):
        with _at("tables", index, key):
            _require(kind, given or (), valid)
    with _at("tables", index, "baseline"):
        rows = dict.fromkeys(name for each in candidates for name in (each.row, each.name))
        if table.baseline and not is_named(table.baseline, *rows):
            raise unknown_name("row", table.baseline, rows)
    labels = {sets.get(key, key): text for key, text in table.labels.items()}
    return table.model_copy(update={"test": table.test and [sets[name] for name in table.test], "labels": labels})


def _checked(typed: Study, folder: Path, store: Store) -> Study:
    study, known = _located(typed, folder, store), known_methods()
    for key in ("train", "trained_on", "test"):
        with _at(key):
            names = [dataset_name(name) for name in getattr(study, key)]
    with _at("test"):
        if not study.test and not all(row.costs_at for row in study.rows):
            raise InputError("Name a test set.")
    sets = dict(zip(typed.test, names, strict=True)) | {name: name for name in names}
    with _at("rows"):
        if not study.rows:
            raise InputError("There are none.")
    with _at("protocol"):
        find_protocol(study.protocol)
    with _at("metrics"):
        find_metrics(study.metrics)

    methods, rows = list[Method](), []
    for index, row in enumerate(study.rows):
        with _at("rows", index, "method"):
            methods.append(find_method(row.method, known))
            distinct(methods)
        rows.append(_check_row(study, index, methods[-1], store))
    _check_names(rows)
    for check, index in product((check_parents, chained), range(len(rows))):
        with _at("rows", index, "init"):
            check(study, rows, index)
    candidates, published = [candidate for row in rows for candidate in row], []
    for index, each in enumerate(study.published):
        with _at("published", index, "scores"):
            _require("test set", (scores.test for scores in each.scores), sets)
            _require("scale", (scores.scale for scores in each.scores), (candidate.scale for candidate in candidates))
            _require("column", (key for scores in each.scores for key in scores.model_extra or ()), _figures(study))
        renamed = [scores.model_copy(update={"test": sets[scores.test]}) for scores in each.scores]
        published.append(each.model_copy(update={"scores": renamed}))
    tables = [_checked_table(study, index, candidates, sets) for index in range(len(study.tables))]
    return study.model_copy(update={"published": published, "tables": tables})


def read_study(path: Path, store: Store) -> Study:
    typed = read_toml(Study, path)
    try:
        study = _checked(typed, path.parent, store)
    except _Mistake as mistake:
        raise InputError(f"{path}: {mistake}") from None
    return study.model_copy(update={"text": path.read_text(encoding="utf-8-sig")})
