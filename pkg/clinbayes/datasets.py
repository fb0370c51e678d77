"""The bundled tables. data/README.md gives each one's source, licence and columns."""

from importlib.resources import files
from pathlib import Path

import pandas as pd

from clinbayes.tables import suggest_names

__all__ = ["csf", "faers", "path", "pbc", "pbcseq", "synthetic_mci"]

_DRUG_CLASSES = ("statins", "beta-blockers", "sedatives")
_TABLE_NAMES = (
    "csf",
    "pbc",
    "pbcseq",
    "synthetic-mci",
    *(f"faers-{name}" for name in _DRUG_CLASSES),
)


def path(name: str) -> Path:
    """The path of a bundled table's CSV file.

    Parameters
    ----------
    name
        "csf", "pbc", "pbcseq", "synthetic-mci", "faers-statins", "faers-beta-blockers" or
        "faers-sedatives".

    Examples
    --------
    >>> path("pbc").name
    'pbc.csv'
    """
    if name not in _TABLE_NAMES:
        raise ValueError(f"There is no bundled table {name!r}. {suggest_names(name, _TABLE_NAMES)}")
    return Path(str(files("clinbayes.data") / f"{name}.csv"))


def csf() -> pd.DataFrame:
    """Cerebrospinal fluid (CSF) proteins of 333 people, 91 of them cognitively impaired.

    Returns
    -------
    DataFrame
        ``diagnosis`` ("Control" or "Impaired"), ``age`` in years, ``sex``, the APOE ``genotype``,
        then ``tau``, ``p_tau``, ``Ab_42`` and 124 exploratory proteins. The proteins keep their
        publishers' transformed scales; ``tau`` and ``p_tau`` are natural logarithms.

    References
    ----------
    Craig-Schapiro et al. (2011), PLoS ONE 6(4): e18850, through the R package modeldata.

    Examples
    --------
    >>> csf()["diagnosis"].value_counts().to_dict()
    {'Control': 242, 'Impaired': 91}
    """
    return pd.read_csv(path("csf"))


def pbc() -> pd.DataFrame:
    """The Mayo Clinic's 418 patients with primary biliary cholangitis (PBC).

    Returns
    -------
    DataFrame
        ``days`` of follow-up and the ``status`` at its end ("alive", "transplant" or "died"),
        ``treatment``, then signs, laboratory values and the histological ``stage`` at entry.
        The first 312 patients were randomised; the rest lack a treatment and several tests.

    References
    ----------
    Therneau and Grambsch (2000), Modeling Survival Data, through the R package survival.

    Examples
    --------
    >>> pbc()["status"].value_counts().to_dict()
    {'alive': 232, 'died': 161, 'transplant': 25}
    """
    return pd.read_csv(path("pbc"))


def pbcseq() -> pd.DataFrame:
    """The 1,945 visits of the 312 randomised patients in `pbc`, with longer follow-up.

    Returns
    -------
    DataFrame
        The patient's ``id``, the ``day`` of the visit, and most columns of `pbc`. ``days``,
        ``status``, ``treatment``, ``age`` (at entry) and ``sex`` repeat in each of their rows.

    References
    ----------
    Therneau and Grambsch (2000), Modeling Survival Data, through the R package survival.

    Examples
    --------
    >>> len(pbcseq()), pbcseq()["id"].nunique()
    (1945, 312)
    """
    return pd.read_csv(path("pbcseq"))


def faers(name: str) -> pd.DataFrame:
    """Counts from the FDA Adverse Event Reporting System (FAERS) for one class of drugs.

    Parameters
    ----------
    name
        "statins", "beta-blockers" or "sedatives".

    Returns
    -------
    DataFrame
        One row per event and one column per drug. The last row and the last column, both "Other",
        pool all other events and drugs. They are background, and never a signal.

    References
    ----------
    The FDA's quarterly files, as tabulated for the Python package mddc.

    Examples
    --------
    >>> int(faers("statins").loc["Rhabdomyolysis", "Simvastatin"])
    1376
    """
    if name not in _DRUG_CLASSES:
        raise ValueError(f"There is no FAERS table {name!r}. {suggest_names(name, _DRUG_CLASSES)}")
    return pd.read_csv(path(f"faers-{name}"), index_col="event").rename_axis(columns="drug")


def synthetic_mci() -> pd.DataFrame:
    """704 synthetic people with mild cognitive impairment (MCI). None of them is real.

    `synthetic.Population` is the distribution from which they were drawn.

    Returns
    -------
    DataFrame
        ``conversion`` to Alzheimer's disease ("yes" or "no"), then the twelve predictors of
        `case_study.patients`. A few cells are missing.

    Examples
    --------
    >>> synthetic_mci()["conversion"].value_counts().to_dict()
    {'no': 378, 'yes': 326}
    """
    return pd.read_csv(path("synthetic-mci"))
