"""The published figures of Porta Mana et al.'s study of mild cognitive impairment (MCI).

The four patients and their treatments are fictional. Nothing here is a real participant's data.
"""

from typing import Any

import numpy as np
import pandas as pd

from clinbayes.tables import suggest_names
lazy from clinbayes.tjm import Numeric

__all__ = [
    "patients",
    "predictor_sets",
    "published",
    "published_information",
    "utilities",
    "variates",
]

BASE_RATE = 0.463  # the proportion of the study's cohort that converted
PREDICTORS = {
    "age": "Age",
    "sex": "Sex",
    "hippocampus": "Hippocampus",
    "apoe4": "APOE4",
    "anart": "ANART",
    "cft": "CFT",
    "gds": "GDS",
    "ravlt_imm": "RAVLT-imm",
    "ravlt_del": "RAVLT-del",
    "ravlt_rec": "RAVLT-rec",
    "tmt_a": "TMT-A",
    "tmt_b": "TMT-B",
}
_PATIENT_NAMES = ["Olivia", "Ariel", "Bianca", "Curtis"]

# Mutual information with conversion, in shannons: (the predictor alone, all the other predictors).
_MUTUAL_INFORMATION = {
    "age": (0.0061633, 0.13933),
    "sex": (0.0032023, 0.13974),
    "hippocampus": (0.028131, 0.13797),
    "apoe4": (0.0034968, 0.13983),
    "anart": (0.0068616, 0.13957),
    "cft": (0.024258, 0.13928),
    "gds": (0.00052096, 0.13956),
    "ravlt_imm": (0.09243, 0.13083),
    "ravlt_del": (0.093979, 0.12548),
    "ravlt_rec": (0.060251, 0.13761),
    "tmt_a": (0.013291, 0.1387),
    "tmt_b": (0.023851, 0.13546),
}
# The same for the last three sets of `predictor_sets`, in order.
_GROUP_MUTUAL_INFORMATION = (0.03598, 0.13798, 0.13984)


def patients() -> pd.DataFrame:
    """The twelve predictors of Olivia, Ariel, Bianca and Curtis, one row per patient.

    Examples
    --------
    >>> patients()["ravlt_del"].to_dict()
    {'Olivia': 5, 'Ariel': 5, 'Bianca': 5, 'Curtis': 0}
    """
    woman = [75.4, "female", 0.00426, "no", 18, 21, 3, 36, 5, 10, 21, 114]
    man = [63.8, "male", np.nan, "yes", 15, 14, 2, 20, 0, 3, 36, 126]
    return pd.DataFrame([woman, woman, woman, man], index=_PATIENT_NAMES, columns=list(PREDICTORS))


def utilities(patient: str) -> pd.DataFrame:
    """A patient's utility for each treatment (row), without and with conversion (columns).

    Parameters
    ----------
    patient
        "Olivia", "Ariel", "Bianca" or "Curtis".

    Examples
    --------
    >>> utilities("Bianca").loc["beta"].to_dict()
    {'no': 8, 'yes': 3}
    """
    if patient not in _PATIENT_NAMES:
        raise ValueError(
            f"There is no patient {patient!r}. {suggest_names(patient, _PATIENT_NAMES)}"
        )
    stable = [10, 8, 7, 0] if patient == "Bianca" else [10, 9, 8, 0]
    treatments = pd.Index(["alpha", "beta", "gamma", "delta"], name="treatment")
    return pd.DataFrame({"no": stable, "yes": [0, 3, 5, 10]}, index=treatments)


def variates() -> dict[Any, Any]:
    """The bounds of the bounded test scores, for the ``variates`` argument of `tjm.learn`.

    Examples
    --------
    >>> variates()["tmt_b"]
    Numeric(low=0, high=300, step=1)
    """
    upper_bounds = {"anart": 50, "gds": 5, "ravlt_imm": 75, "ravlt_del": 15, "ravlt_rec": 15}
    upper_bounds |= {"tmt_a": 150, "tmt_b": 300}
    return {name: Numeric(low=0, high=high, step=1) for name, high in upper_bounds.items()}


def published() -> pd.DataFrame:
    """The paper's results for each patient.

    Returns
    -------
    DataFrame
        The ``prior`` probability of conversion; the ``direct`` probability given the predictors;
        their likelihoods ``likelihood_no`` and ``likelihood_yes``; the ``final`` (posterior)
        probability; and the ``best`` treatment. The paper derives the final probability from the
        likelihoods for Ariel only. For the others it is the direct one, which the likelihoods
        reproduce only approximately.

    Examples
    --------
    >>> published()["best"].tolist()
    ['beta', 'gamma', 'alpha', 'delta']
    """
    columns = {
        "prior": [BASE_RATE, 0.65, BASE_RATE, BASE_RATE],
        "direct": [0.301679] * 3 + [0.70256],
        "likelihood_no": [1.85685e-11] * 3 + [0.343e-12],
        "likelihood_yes": [8.97179e-12] * 3 + [1.14e-12],
        "final": [0.301679, 0.47294, 0.301679, 0.70256],
        "best": ["beta", "gamma", "alpha", "delta"],
    }
    return pd.DataFrame(columns, index=_PATIENT_NAMES)


def predictor_sets() -> dict[str, list[str]]:
    """The 27 sets of predictors that the paper compares, by name.

    Examples
    --------
    >>> predictor_sets()["Hippocampus, APOE4, age, sex"]
    ['hippocampus', 'apoe4', 'age', 'sex']
    """

    def exclude_predictors(*excluded: str) -> list[str]:
        return [column for column in PREDICTORS if column not in excluded]

    return {
        **{name: [column] for column, name in PREDICTORS.items()},
        **{f"All but {name}": exclude_predictors(column) for column, name in PREDICTORS.items()},
        "Hippocampus, APOE4, age, sex": ["hippocampus", "apoe4", "age", "sex"],
        "Cognitive tests, age, sex": exclude_predictors("hippocampus", "apoe4"),
        "All twelve": exclude_predictors(),
    }


def published_information() -> pd.Series:
    """The paper's mutual information between conversion and each of the 27 sets, in shannons.

    Its numerical error reaches 0.004 Sh.

    Examples
    --------
    >>> round(float(published_information()["All twelve"]), 2)
    0.14
    """
    single, excluded = zip(*(_MUTUAL_INFORMATION[column] for column in PREDICTORS), strict=True)
    values = [*single, *excluded, *_GROUP_MUTUAL_INFORMATION]
    return pd.Series(values, index=list(predictor_sets()), name="information")
