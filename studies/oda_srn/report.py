"""What the ODA-SRN study adds to its results: the `paper` section of run.json, figure 1 and published.html."""

from typing import Any, Literal

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from sr360.results.files import Results
from sr360.results.record import checked

SECTION = "paper"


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


def layout(results: Results) -> dict[str, Any]:
    return {"name": "oda_srn"}
