"""Disclosure checks: find what a saved model would reveal about a few people.

The checks run during fitting, while the table is available. Each returns messages that the model
holds in memory only, and `save` raises if there are any.
"""

from collections.abc import Hashable, Sequence

import numpy as np

MIN_GROUP_SIZE = 5  # the usual minimum cell count for publishing health statistics
_MAX_LISTED_LEVELS = 3  # keeps a message short for a column with hundreds of rare levels


def is_rare(counts: np.ndarray) -> np.ndarray:
    """Whether each count is from 1 to `MIN_GROUP_SIZE` - 1. A count of 0 describes no person."""
    return (counts > 0) & (counts < MIN_GROUP_SIZE)


def find_rare_levels(
    name: Hashable, levels: Sequence[Hashable], counts: np.ndarray, remedy: str
) -> list[str]:
    """Report the levels of a column that fewer than `MIN_GROUP_SIZE` people hold."""
    rare = [repr(levels[index]) for index in np.flatnonzero(is_rare(counts)).tolist()]
    if not rare:
        return []
    listed = ", ".join(rare[:_MAX_LISTED_LEVELS]) + ", ..." * (len(rare) > _MAX_LISTED_LEVELS)
    return [f"Column {name!r} has rare levels ({listed}). {remedy}"]


def find_sparse_values(name: Hashable, values: np.ndarray, remedy: str) -> list[str]:
    """Report a numeric column whose mean and SD could be solved for a few people's values."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    if counts.sum() < MIN_GROUP_SIZE:
        return [f"Column {name!r} has a value for only {counts.sum()} of the people. Drop it."]
    if 0 < (minority_count := counts.sum() - counts.max()) < MIN_GROUP_SIZE:
        return [f"Column {name!r} is constant but for {minority_count} of the people. {remedy}"]
    return []


def quantize(statistics: np.ndarray, values: np.ndarray, resolution: float) -> np.ndarray:
    """Round order statistics of `values`, so that they cannot be solved for a person's value.

    The grid spacing is at most `resolution`. The grid is defined by the mean and SD of `values`,
    so the result is equivariant under a change of unit.
    """
    mean, sd = values.mean(), values.std()
    spacing = sd * 2.0 ** np.floor(np.log2(resolution / sd))
    # The irrational offset keeps grid points off the data's own rounding grid.
    return mean + spacing * (np.floor((statistics - mean) / spacing) + np.pi / 6)


def check_disclosures(disclosures: Sequence[str]) -> None:
    """Raise `ValueError` if fitting found anything that a saved file must not reveal."""
    if disclosures:
        raise ValueError(
            "The model was not saved, because the file would reveal values that fewer than "
            f"{MIN_GROUP_SIZE} people hold. Change these columns and fit again.\n"
            + "\n".join(f"- {message}" for message in disclosures)
        )
