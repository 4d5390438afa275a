import re
from dataclasses import replace

import numpy as np
import pytest

from runs import paper_section, results_from
from sr360.plugins.studies import study_module
from sr360.report.tables.files import as_frame

claims, claim_tables = study_module("oda_srn", "claims"), study_module("oda_srn", "report").claim_tables
PUBLISHED, ABLATIONS = claims.PUBLISHED, claims.ABLATIONS
SCENES = np.linspace(22, 36, 20)
NOISE = np.tile([1.0, -1.0], 10)


def verdicts(results, table):
    return as_frame(claim_tables(results)[table]).set_index("claim")["verdict"]


def test_the_published_figures_are_those_of_the_paper(shared):
    lines = (shared / "reference/paper.md").read_text(encoding="utf-8").splitlines()
    cells = [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines if line.startswith("|")]
    rows = [[float(cell) for cell in row] for row in cells if all(re.fullmatch(r"\d+\.\d+", cell) for cell in row)]
    scores = PUBLISHED["scores"]
    assert rows[:9] == [scores["4"][method] + scores["8"][method] for method in scores["4"]]
    costs = PUBLISHED["costs"].items()
    assert rows[9:17] == [[c["gflops"], scores["4"][m][0], c["params"], c["seconds"]] for m, c in costs]
    assert rows[17:19] == np.transpose([PUBLISHED["ablation"][name] for name in ABLATIONS]).tolist()
    assert rows[19:] == np.transpose(list(PUBLISHED["segments"].values())).tolist()


@pytest.mark.parametrize("full_budget", [True, False])
def test_quality_is_judged_only_at_the_full_budget_and_never_for_our_approximation(full_budget):
    leads = {
        "edsr": 0.5 + NOISE / 9,
        "rcan": -0.5 + NOISE / 9,
        "osrt": 0.1 + 3 * NOISE,
        "srcnn": NOISE / 9,
        "launet_plus": 1,
    }
    decibels = {"oda_srn": SCENES} | {method: SCENES - lead for method, lead in leads.items()}
    found = verdicts(results_from(decibels, paper=paper_section("claims", full_budget=full_budget)), "ranking")
    judged = ["supported", "not supported", "inconclusive", "not supported"]
    assert [found[f"×4: oda_srn beats {method}"] for method in [*leads, "memnet"]] == [
        *(judged if full_budget else ["not tested at this scale"] * 4),
        "no verdict: our approximation",
        "not run",
    ]


def test_each_ablation_step_compares_the_two_rows_that_differ_in_it():
    worth = {"weighted_loss": 0.1, "distortion_attention": 0.2, "offset_upsampler": 0.4}
    study = results_from({name: SCENES + sum(worth[key] * on[key] for key in on) for name, on in ABLATIONS.items()})
    results = replace(results_from({"a": SCENES}, paper=paper_section("claims")), groups={"ablation": study})
    table = as_frame(claim_tables(results)["ablation"])
    assert table["measured"].tolist() == pytest.approx([0.7] + [0.1] * 4 + [0.2] * 4 + [0.4] * 4)
    assert table.set_index("claim")["published"][
        ["All three parts beat none", "DOU helps alone"]
    ].tolist() == pytest.approx([1.64, 0.18])
