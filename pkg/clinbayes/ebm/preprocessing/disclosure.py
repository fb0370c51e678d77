"""Find the columns whose rare values a saved fit would reveal."""

import numpy as np

from clinbayes._core.disclosure import find_rare_levels, find_sparse_values, is_rare
from clinbayes.ebm.preprocessing.columns import CONTROL, PATIENT, ColumnSpec


def _find_label_disclosures(columns: ColumnSpec, groups: np.ndarray) -> list[str]:
    """Report a rare label of the diseased. The user declares the other label with `healthy=`."""
    if columns.labels == [0, 1] or len(columns.labels) < 2:
        return []
    counts = np.array([(groups == PATIENT).sum()])
    return find_rare_levels(columns.diseased, columns.labels[1:], counts, "Code it as 0 and 1.")


def _find_covariate_disclosures(columns: ColumnSpec, design: np.ndarray) -> list[str]:
    """Report the covariates with rare values among the people in `design`."""
    messages = []
    for name, levels in zip(columns.covariates, columns.levels, strict=True):
        terms = design[[term == name for term in columns.get_term_names()]]
        if levels is None:
            messages += find_sparse_values(name, terms[0], "Only controls count. Drop it.")
        else:
            counts = np.r_[terms.shape[1] - terms.sum(), terms.sum(axis=1)]
            remedy = "Only controls with a measurement count. Merge levels, or drop the column."
            messages += find_rare_levels(name, levels, counts, remedy)
    return messages


def find_disclosures(
    columns: ColumnSpec,
    values: np.ndarray,
    design: np.ndarray,
    groups: np.ndarray,
    known: np.ndarray,
) -> tuple[str, ...]:
    """Messages for the visits given. `known` is NaN where a parameter is learned."""
    messages, is_control = _find_label_disclosures(columns, groups), groups == CONTROL
    for name, row, parameters in zip(columns.biomarkers, values, known, strict=True):
        is_measured = ~np.isnan(row)
        counts = np.array([is_measured[is_control].sum(), is_measured[~is_control].sum()])
        if name in columns.ordinal_levels:
            levels = columns.ordinal_levels[name]
            counts = np.bincount(row[is_measured].astype(int), minlength=len(levels))
            messages += find_rare_levels(name, levels, counts, "Merge levels, or drop it.")
        elif sparse := find_sparse_values(name, row, "Drop it."):
            messages += sparse
        elif (is_rare(counts) & np.isnan(parameters[::2])).any():
            messages.append(
                f"Column {name!r} has a value for {counts[0]} controls and {counts[1]} others. "
                "Drop it, or declare the smaller group's distribution with known=."
            )
        # A level's coefficient is the mean residual of the measured controls who hold the level.
        messages += _find_covariate_disclosures(columns, design[:, is_control & is_measured])
    # The first level has no coefficient, so it can be fitted although no control holds it.
    messages += _find_covariate_disclosures(columns, design)
    return tuple(dict.fromkeys(messages))
