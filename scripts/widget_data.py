"""The initial data of the website's widgets, computed by the package."""

import json
from typing import Any

from clinbayes import case_study, datasets, ebm

ORDER = ["AB", "HIP-FCI", "FUS-FCI", "ADAS", "MMSE"]  # as in the chapter
STATES = ("normal", "abnormal")
SIMULATED_PATIENTS = "ABCDEF"
REPORTED_PAIRS = [
    ("Fluvastatin", "Myoglobinuria"),
    ("Lovastatin", "Myasthenic Syndrome"),
    ("Simvastatin", "Rhabdomyolysis"),
]


def build_stage_data() -> dict[str, Any]:
    """An order, its distributions, and each patient's values before and after every event."""
    parameters = ebm.default_parameters()
    extreme_stages = [0, len(ORDER)] * len(SIMULATED_PATIENTS)
    cohort = ebm.simulate(len(extreme_stages), order=ORDER, stages=extreme_stages, seed=1)
    values = cohort.data[ORDER].to_numpy().reshape(-1, 2, len(ORDER)).tolist()

    def get_distribution(marker: str, state: str) -> dict[str, float]:
        return {
            parameter: parameters.loc[marker, f"{state}_{parameter}"]
            for parameter in ("mean", "sd")
        }

    return {
        "markers": [{"name": m} | {s: get_distribution(m, s) for s in STATES} for m in ORDER],
        "patients": {
            name: dict(zip(STATES, pair, strict=True))
            for name, pair in zip(SIMULATED_PATIENTS, values, strict=True)
        },
    }


def build_shrinkage_data() -> dict[str, Any]:
    """A synthetic 2 x 2 table, followed by some of the real statin tables."""
    counts = datasets.faers("statins")
    examples = {"A small made-up table": [3, 97, 497, 99_403]}
    for drug, event in REPORTED_PAIRS:
        both, drug_counts, event_counts = counts.loc[event, drug], counts[drug], counts.loc[event]
        neither = counts.drop(index=event, columns=drug).to_numpy().sum()
        cells = [both, drug_counts.sum() - both, event_counts.sum() - both, neither]
        examples[f"{drug}, {event.lower()}"] = [int(cell) for cell in cells]
    return {"examples": examples}


def build_decision_data() -> dict[str, Any]:
    """The four patients, with the likelihood ratios that give the paper's final probabilities."""
    published = case_study.published()
    odds = published[["prior", "final"]] / (1 - published[["prior", "final"]])
    patients = {
        name: {
            "prior": published.loc[name, "prior"],
            "ratio": odds.loc[name, "final"] / odds.loc[name, "prior"],
            "utilities": case_study.utilities(name)[["no", "yes"]].to_numpy().tolist(),
        }
        for name in published.index
    }
    actions = case_study.utilities(published.index[0]).index.tolist()
    return {"actions": actions, "conditions": ["Stable", "Converts"], "patients": patients}


def build_widget_script() -> str:
    """The data as JavaScript, because a page opened from disk cannot fetch JSON."""
    data = {
        "stages": build_stage_data(),
        "shrinkage": build_shrinkage_data(),
        "decision": build_decision_data(),
    }
    return f"const widgetData = {json.dumps(data)};\n"
