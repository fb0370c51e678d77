"""Find the columns that record one outcome together, such as a time and its cause."""

import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
lazy from scipy import special

from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets
from clinbayes.tjm.preprocessing.encoders import get_follow_up
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.ranges import split_ranges


def _records_censoring(cell: Intervals | LevelSets, is_censored: np.ndarray) -> bool:
    """Whether a column is missing in all censored rows, or has a level for those rows alone."""
    differs = cell.is_known
    if differs[is_censored].any():
        if not isinstance(cell, LevelSets):
            return False
        differs = cell.codes != cell.codes[is_censored][0]
        if (differs == is_censored).any():
            return False
    counts = np.array([(~is_censored).sum(), len(is_censored)])
    # The hypergeometric probability that no censored row differs, if the columns are independent.
    chance_terms = special.gammaln(counts + 1) - special.gammaln(counts - differs.sum() + 1)
    return bool(
        differs.sum() >= constants.MIN_KNOWN_CAUSE_PROPORTION * counts[0]
        and chance_terms[0] - chance_terms[1] < np.log(constants.MAX_CHANCE_ALIGNMENT)
    )


def find_outcome_groups(
    table: pd.DataFrame, cells: Cells, declared: list[Hashable]
) -> list[list[Hashable]]:
    """The `declared` outcome columns, and each censored variate with its causes or statuses."""
    groups = [sorted(set(declared), key=str)]
    for name, time in cells.items():
        if not isinstance(time, Intervals) or not split_ranges(table[name])[1]:
            continue
        is_censored = (time.high == np.inf)[time.is_known]
        group = [name]
        for other in cells.keys() - {name} if is_censored.any() else ():
            if _records_censoring(cell := cells[other].take_rows(time.is_known), is_censored):
                group.append(other)
                if cell.is_known[is_censored].any():
                    warnings.warn(
                        f"{other!r} has a level for the rows in which {name!r} is censored, which "
                        "biases the risks low. Make it missing in those rows, or drop the column.",
                        stacklevel=3,
                    )
        for overlapping in [other for other in groups if set(other) & set(group)]:
            groups.remove(overlapping)
            group += overlapping
        groups.append(sorted(set(group), key=str))
    return [group for group in groups if len(group) > 1]


def select_outcomes(schema: Schema, cells: Cells, declared: list[Hashable]) -> list[Hashable]:
    """The variates to regress, in order. A censored time comes before its cause."""
    censored = [
        name for name, encoder in schema.encoders.items() if get_follow_up(encoder) < np.inf
    ]
    names = schema.list_outcome_columns(declared or censored * (len(censored) == 1))
    names = [name for name in names if cells[name].is_known.any()]  # a constant has no cells
    return sorted(names, key=lambda name: name not in censored)
