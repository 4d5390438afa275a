"""The tables and plots that a study's layout asks for."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

from runs import published_to, results_from, set_of, study_of, typeset
from sr360.report.draw import shown_tables
from sr360.report.figures.plan import draw_figures
from sr360.report.tables.choice import choices
from sr360.report.tables.files import as_frame, as_markdown
from sr360.report.tables.terminal import show
from sr360.report.web import tables_html

SCENES = np.array([22.0, 25, 28, 31, 34, 37])
NOISE = 0.05 * np.array([1, -1, 1, -1, 1, -1])
ROWS = {"low": SCENES, "middle": SCENES + 1 + NOISE, "high": SCENES + 2 - NOISE}
THEIRS = {"label": "Theirs", "source": "CVPR, table 1", "protocol": "paper"} | {
    "scores": [{"test": "A", "scale": 4, "ws_psnr": 40.5, "params": 5e5}]
}


def two_sets(**layout):
    return study_of(set_of("A", ROWS, (4, 8)), set_of("B", {m: v + 3 for m, v in ROWS.items()}, (4, 8)), **layout)


def table(results, **layout):
    study = results.record.get("study", {}) | {"tables": [{"name": "t"} | layout]}
    return shown_tables(replace(results, record=results.record | {"study": study}))[0]


def keys(table):
    return [column.key for column in table.columns]


def swept(split="test", name="A", others=None, **values):
    combinations = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    entries = {f"ours-{n}": {"row": "ours", "sweep": each} for n, each in enumerate(combinations)}
    decibels = {method: [SCENES + n, SCENES + n + 0.2] for n, method in enumerate(entries)}
    return set_of(name, (others or {}) | decibels, split=split, entries=entries)


def test_a_study_or_several_sets_get_a_main_table_and_a_plain_run_does_not():
    assert [each.name for each in shown_tables(results_from(ROWS))] == ["summary-1"]
    (main,) = shown_tables(study_of(set_of("A", ROWS, metrics=[{"name": "ws_ssim"}])))
    assert (main.name, keys(main)) == ("main", ["method", "x4_ws_ssim", "x4_params", "x4_gflops", "x4_seconds"])
    assert "<button" not in tables_html(two_sets())


def test_scores_repeat_in_each_group_and_costs_stand_once_for_each_scale():
    asked = {"columns": ["params", "ws_psnr"], "labels": {"B": "Bee", "high": "Ours", "ws_psnr": "dB"}}
    both = table(two_sets(), **asked, test=["B", "A"], rows=["high", "low"])
    assert keys(both) == ["method", "x4_params", "x8_params", *(f"{s}_x{n}_ws_psnr" for s in "BA" for n in (4, 8))]
    assert both.title == "Results: Bee, 6 test images; A, 6 test images"
    assert both.spans[0] == [("", 3), ("Bee", 2), ("A", 2)]
    assert both.columns[4].full_heading == "Bee ×8 dB"
    assert as_frame(both).set_index("method")["B_x8_ws_psnr"].to_dict() == pytest.approx({"Ours": 30.5, "low": 28.5})
    assert keys(table(two_sets(), **asked, scales=[8])) == ["method", "params", "A_ws_psnr", "B_ws_psnr"]
    assert keys(table(two_sets(), **asked, scales=[8], test=["B"])) == ["method", "params", "ws_psnr"]


def test_ranks_are_among_the_tables_rows_and_the_gain_is_paired():
    frame = as_frame(table(set_of("A", ROWS), rows=["low", "middle"], scales=[4], baseline="high"))
    assert frame["ws_psnr_place"].tolist() == ["second", "best"]
    assert frame["params_place"].tolist() == ["best", "second"]
    interval = stats.ttest_rel(ROWS["middle"], ROWS["high"]).confidence_interval()
    assert (frame["gain"][1], frame["gain"][1] + frame["gain_ci"][1]) == pytest.approx((-1, interval.high))


def test_leaving_rows_out_of_a_table_makes_no_lead_clear():
    """Alone, this lead has p = 0.03. Among six pairs it is within the noise."""
    lead = np.array([0.1, 0.2, 0.3, 0.4])
    assert 0.025 < stats.ttest_1samp(lead, 0).pvalue < 0.05
    base, wild = np.array([25.0, 27, 30, 33]), np.array([3, -4, 2, -3])
    rows = {"first": base + lead, "second": base, "third": base + wild, "fourth": base - wild - 2}
    for own, place in ((rows, "tied best"), ({name: rows[name] for name in ("first", "second")}, "best")):
        (shown,) = shown_tables(study_of(set_of("A", own), tables=[{"name": "t", "rows": ["first", "second"]}]))
        assert shown.columns[1].cells[0].place == place


def test_the_gain_is_over_bicubic_unless_a_table_says_otherwise():
    results = set_of("A", {"plain": SCENES, "ours": ROWS["high"]}, entries={"plain": {"method": "bicubic"}})
    asked = {"columns": ["params", "ws_ssim", "ws_psnr"], "scales": [4], "rows": ["ours"]}
    usual = table(results, **asked)
    assert keys(usual) == ["method", "params", "ws_ssim", "gain", "ws_psnr"]
    assert (usual.columns[3].cells[0].text, usual.terms[0]) == (
        "+0.0200",
        "The gain is in WS-SSIM over plain, paired by image.",
    )
    assert list(as_frame(usual))[-2:] == ["gain", "gain_ci"]
    assert "gain" not in keys(table(results, **asked, baseline=""))


def test_intervals_of_means_are_in_the_csv_file_and_shown_on_request():
    margin = stats.ttest_1samp(SCENES, 0).confidence_interval().high - SCENES.mean()
    usual, full = (table(set_of("A", ROWS), columns=["ws_psnr"], details=details) for details in (False, True))
    assert "| low | 29.50 |" in as_markdown(usual)
    assert f"| low | 29.50 ±{margin:.2f} |" in as_markdown(full)
    assert as_frame(usual).equals(as_frame(full))
    assert as_frame(usual)["x4_ws_psnr_ci"][0] == pytest.approx(margin)


def test_many_rows_of_few_trainings_get_one_short_note_for_each_training():
    shipped, own = "shipped; 1,000 steps on A, seed {}", 'trained here; 9 steps on B, seed 0; optimiser="soap"'
    weights = {"bicubic": ("", None)}
    weights |= {f"net{n}": (shipped.format(n), {"dataset": "A", "steps": 1000}) for n in range(8)}
    weights["net7"] = (shipped.format(7) + "; made for fisheye inputs", weights["net7"][1])
    weights["ours"] = (own, {"dataset": "B", "steps": 9})
    weights |= {name: (f"{name}.pth; entry ema; training data unknown", {"sha256": name}) for name in "xy"}
    decibels = {name: SCENES + n + NOISE * (-1) ** n for n, name in enumerate(weights)}
    part = set_of("A", decibels, entries={name: {"weights": facts} for name, (_, facts) in weights.items()})
    rows = part.summary.assign(weights=[text for text, _ in weights.values()], params=range(len(weights)))
    assert as_markdown(table(replace(part, summary=rows))).splitlines()[-3] == (
        "- The rows differ in their training data or budget: <sup>a</sup> shipped with sr360; 1,000 steps on "
        'dataset "A". net7: made for fisheye inputs. <sup>b</sup> trained here; 9 steps on dataset "B". '
        "<sup>c</sup> training data unknown."
    )
    assert "Costs are ranked among the networks, without bicubic." in table(replace(part, summary=rows)).legend
    assert "Costs are ranked" not in table(part).legend


def test_the_note_on_weights_gives_every_batch_and_says_who_chose_the_checkpoint():
    strips = {"dataset": "A", "steps": 9, "processes": 2, "recipe": {"batch": 3, "strip_width": 16}}
    whole = {"dataset": "A", "steps": 5, "recipe": {"batch": 1, "strip_width": 0}}
    entries = {"one": {"weights": strips}, "two": {"weights": whole}}
    part = set_of("A", {"one": [1, 2, 4], "two": [2, 4, 5]}, entries=entries)
    seen = "of these images were in their validation set"
    texts = [f"9 steps on A, seed 0; 3 {seen}", f"5 steps of 1 whole image on A, seeds 0, 1; 2 {seen}"]
    assert (
        f'<sup>a</sup> 9 steps of 6 full-height strips on dataset "A"; all 3 {seen}, which chose the checkpoint. '
        f'<sup>b</sup> 5 steps of 1 whole image on dataset "A"; 2 {seen}, which chose the checkpoint.'
    ) in as_markdown(table(replace(part, summary=part.summary.assign(weights=texts))))


def test_mixed_trainings_take_one_line_and_a_chain_is_summed_up_unless_details_are_asked_for():
    stage = "{} steps of 6 patches of 48×48 on {}"
    chain = f"{stage.format('4,000', 'A')}, seed 2; after {stage.format('26,000', 'A')} at ×4"
    texts = ["9 steps on A, seed 0", f"{chain}; after {stage.format(500, 'B')} at ×2"]
    texts += ["3 steps on A, seed 0; after 4 steps of 1 whole image on A at ×4; after x.pth, whose data is unknown"]
    patches = {"dataset": "A", "scale": 4, "recipe": {"batch": 6, "patch": 48}}
    whole = {"dataset": "A", "scale": 4, "steps": 4, "recipe": {"batch": 1, "strip_width": 0}}
    earlier = [patches | {"steps": 26000}, patches | {"steps": 500, "dataset": "B", "scale": 2}]
    facts = [
        {"dataset": "A", "steps": 9},
        patches | {"steps": 4000, "init": earlier},
        {"dataset": "A", "scale": 4, "steps": 3, "init": [whole, {"checked": False, "origin": "x.pth"}]},
    ]
    entries = {name: {"weights": each} for name, each in zip(ROWS, facts, strict=True)}
    part = set_of("A", ROWS, entries=entries)
    part = replace(part, summary=part.summary.assign(weights=[f"shipped; {text}" for text in texts], preset="lite"))
    notes = as_markdown(table(part)).partition("|\n\n")[2].splitlines()
    assert len(notes) == 4
    assert notes[1].partition(": ")[2] == (
        '<sup>a,b,c</sup> lite preset; shipped with sr360. <sup>a</sup> 9 steps on dataset "A". '
        '<sup>b</sup> 30,500 steps of 6 patches of 48×48 on dataset "B" and dataset "A", in 3 stages at ×2 and ×4. '
        '<sup>c</sup> 7 steps on dataset "A", in 2 stages; after x.pth, whose data is unknown.'
    )
    chain = chain.replace("on A", 'on dataset "A"').replace("on B", 'on dataset "B"')
    assert f"\n  - <sup>b</sup> Weights of middle: lite preset; shipped with sr360; {chain}" in as_markdown(
        table(part, details=True)
    )


@pytest.mark.parametrize("name", ["set, seed 1", "3 steps on x", "photos at ×2", "old; new"])
def test_a_dataset_keeps_its_name_in_the_note_on_weights(name):
    part = set_of("A", {"one": [1, 2, 4]}, entries={"one": {"weights": {"dataset": name, "steps": 9}}})
    part = replace(part, summary=part.summary.assign(weights=f"trained here; 9 steps on {name}, seed 0"))
    assert f'trained here; 9 steps on dataset "{name}".' in as_markdown(table(part))


def test_notes_are_said_once_and_name_the_sets_that_they_cover():
    parts = [
        set_of(name, rows, size=size, entries={m: {"weights": {"dataset": name}} for m in rows})
        for name, rows, size in (("A", {"low": SCENES}, (8, 4)), ("B", ROWS, (16, 8)))
    ]
    parts = [
        replace(part, summary=part.summary.assign(weights="on " + part.summary["dataset"], preset="lite"))
        for part in parts
    ]
    parts[0].record["dataset"]["demonstration"] = True
    main = table(study_of(*parts))
    text = as_markdown(main)
    assert text.count("Protocol paper") == text.count("Costs are for one 8×4 output") == 1
    assert "- A: This is a demonstration" in text
    assert "| low<sup>a,b</sup> |" in text
    assert "<sup>b</sup> B: lite preset; on B." in text
    # FLOPs for another size do not compare.
    assert as_frame(main)[["x4_params", "x4_gflops"]].count().tolist() == [3, 1]


def test_a_table_finds_its_split_and_its_group():
    group = set_of("A", {"other": SCENES})
    results = study_of(set_of("A", ROWS), set_of("A", {"low": [1, 2]}, split="val"), groups={"more": group})
    assert len(table(results).rows) == 3
    assert table(results, split="val", test=["A"]).title == "Results at ×4: A, 2 validation images"
    for layout in ({"group": "more"}, {"rows": ["other"]}):
        assert as_frame(table(results, **layout))["method"].tolist() == ["other"]


def test_a_swept_row_gets_one_table_with_its_keys_in_place_of_labels():
    part = swept(others={"low": SCENES}, latitude=[True, False], **{"training.steps": [1, 2]})
    main, own = shown_tables(study_of(part))
    assert (keys(main)[0], own.name, keys(own)[:3]) == ("method", "ours", ["latitude", "training.steps", "x4_ws_psnr"])
    assert [cell.text for cell in own.columns[0].cells] == ["✓", "✓", "–", "–"]
    assert as_frame(own)["latitude"].tolist() == ["yes", "yes", "no", "no"]
    (asked,) = shown_tables(
        study_of(part, tables=[{"name": "t", "rows": ["ours"], "columns": ["latitude", "ws_psnr"]}])
    )
    assert keys(asked) == ["method", "latitude", "x4_ws_psnr"]


def test_settings_and_recipes_are_columns():
    entries = {m: {"settings": {"width": 8}, "recipe": {"learning_rate": 10.0**-n}} for n, m in enumerate(ROWS)}
    frame = as_frame(table(set_of("A", ROWS, entries=entries), columns=["width", "training.learning_rate"]))
    assert frame.iloc[:, :2].to_numpy().tolist() == [[8, 1], [8, 0.1], [8, 0.01]]


def test_a_sweep_over_a_number_is_plotted(monkeypatch):
    drawn = {}
    monkeypatch.setattr("sr360.report.figures.plan.plot_costs", lambda *_: None)
    monkeypatch.setattr("sr360.report.figures.plan.plot_sweep", lambda lines, key, *_: drawn.update({key: lines}))
    results = study_of(*(swept(name=name, on=[True, False], width=[8, 16]) for name in "AB"))
    assert "sweep-ours-width" in dict(draw_figures(results, choices(results), Path()))
    assert list(drawn) == ["width"]
    assert list(drawn["width"]) == [f"{name} ×4, on = {on}" for name in "AB" for on in ("true", "false")]
    assert drawn["width"]["B ×4, on = false"][16].mean(1) == pytest.approx([32.5, 32.7])


def test_published_rows_stand_apart_and_take_no_rank():
    other = THEIRS | {"label": "Other", "protocol": "bposr"}
    results = two_sets(published=[THEIRS, other])
    shown = table(results, columns=["ws_psnr", "params"])
    frame = as_frame(shown).set_index("method")
    assert frame["published"].tolist() == ["no"] * 3 + ["yes"] * 2
    assert frame.loc["Other", ["A_x4_ws_psnr", "x4_params", "source"]].tolist() == [40.5, 0.5, "CVPR, table 1"]
    assert frame["A_x4_ws_psnr_place"].tolist() == ["", "second", "best", "", ""]
    text = as_markdown(shown)
    assert "| Theirs<sup>1</sup> | 40.50 | – |" in text
    assert "| Other‡<sup>2</sup> |" in text
    assert "<sup>2</sup> CVPR, table 1; protocol bposr." in text
    assert as_frame(table(results, rows=["low", "Other"]))["method"].tolist() == ["low", "Other"]
    for layout in ({"scales": [8]}, {"test": ["B"]}, {"columns": ["vp_psnr"]}, {"columns": ["width", "ws_psnr"]}):
        assert not table(results, **layout).sources


def test_a_wide_table_is_whole_in_a_narrow_terminal(monkeypatch, capsys):
    monkeypatch.setattr("sr360.report.tables.terminal.terminal", lambda: Console(width=80))
    show(main := table(two_sets(published=[THEIRS])))
    printed = capsys.readouterr().out.replace("≈", "").split()
    assert all(cell.text in printed for column in main.columns[1:] for cell in column.cells)


@pytest.mark.parametrize("columns", [["ws_psnr"], ["ws_psnr", "ws_ssim", "params", "seconds"]])
def test_a_narrow_terminal_shows_the_spread_of_seeds_or_says_where_it_is(monkeypatch, capsys, columns):
    monkeypatch.setattr("sr360.report.tables.terminal.terminal", lambda: Console(width=80))
    show(table(study_of(swept(width=[1, 2])), columns=columns))
    printed = capsys.readouterr().out
    assert ("±0.14" in printed, "Only the files have room for ±" in printed) == (not columns[1:], bool(columns[1:]))


def test_wide_tables_fit_the_page_and_users_text_stays_text(latex):
    awkward = "=<b>%_&#{x}"
    tables = [
        {"name": "all"},
        {"name": "usual", "columns": ["ws_psnr", "ws_ssim", "params"], "caption": awkward}
        | {"labels": {"A": awkward, "high": "LAU-Net+ (our approximation)"}},
    ]
    published = [THEIRS | {"label": awkward, "source": awkward, "protocol": awkward}]
    groups = {"more": swept(**{awkward: [True, False], "rate": [1e-4, 1e-2]})}
    published_to("out", two_sets(tables=tables, published=published, groups=groups))
    assert Path("out/figures/sweep-ours-rate.pdf").exists()
    assert "<b>%" not in Path("out/report.html").read_text(encoding="utf-8")
    assert pd.read_csv("out/tables/usual.csv").iloc[-1][["method", "source"]].tolist() == ["'" + awkward] * 2
    assert pd.read_csv("out/tables/ours.csv").columns[0] == "'" + awkward
    assert r"\label{tab:usual}" in Path("out/tables/usual.tex").read_text(encoding="utf-8")
    inputs = "".join(rf"\input{{out/tables/{name}}}" for name in ("all", "usual", "ours"))
    for options in ("twocolumn", ""):
        Path("paper.tex").write_text(
            rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}\begin{{document}}Text{inputs}\end{{document}}"
        )
        assert "Published" in typeset("paper.tex")
    assert "=<b>%" in typeset("out/tables/usual.tex")
