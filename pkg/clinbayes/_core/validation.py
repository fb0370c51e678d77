"""Check and convert the arguments that accompany a table: integers, seeds and sequences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like


def check_integer(value: object, name: str, minimum: int, maximum: int | None = None) -> int:
    """Return `value` as an int. Raise ValueError unless it is an integer within the bounds."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        integer = int(value)
        if minimum <= integer and (maximum is None or integer <= maximum):
            return integer
    upper = "up" if maximum is None else f"to {maximum:,}"
    raise ValueError(f"{name} must be a whole number from {minimum:,} {upper}, not {value!r}.")


def create_rng(seed: int | None) -> np.random.Generator:
    """A random generator from a user's `seed`, or from fresh entropy if that is None."""
    return np.random.default_rng(None if seed is None else check_integer(seed, "seed", 0))


def to_list(values: Any) -> list[Any]:
    """The elements of any list-like object. A scalar or string is a list of one."""
    if isinstance(values, np.ndarray):
        return np.atleast_1d(values).tolist()
    return list(values) if is_list_like(values) else [values]


def to_ordered_list(values: Any, name: str) -> list[Any]:
    """`to_list`, for an argument whose element order is significant."""
    if isinstance(values, set | frozenset | pd.DataFrame):
        raise ValueError(
            f"{name} is a {type(values).__name__}, which is not an ordered sequence. Pass a list."
        )
    return to_list(values)


def match_labels(labels: pd.Index, index: pd.Index, name: str, reference: str) -> np.ndarray:
    """The position in `labels` of each label of `index`. The two must match one to one."""
    if len(labels) != len(index):
        raise ValueError(
            f"{name} has {len(labels):,} entries for the {len(index):,} of {reference}. "
            "Give both the same index."
        )
    if labels.equals(index):
        return np.arange(len(index))
    if labels.has_duplicates or index.has_duplicates:
        repeated = labels if labels.has_duplicates else index
        problem = f"the label {repeated[repeated.duplicated()].tolist()[0]!r} is repeated"
    else:
        # Flattening lets indexes with different numbers of levels be compared.
        positions = labels.to_flat_index().get_indexer(index.to_flat_index())
        if (positions >= 0).all():
            return positions
        problem = f"{name} lacks the label {index[positions < 0].tolist()[0]!r}"
    raise ValueError(
        f"{name} cannot be matched to {reference} by label: {problem}. Give both the same index."
    )


def align_values(values: Any, index: pd.Index, name: str, reference: str) -> pd.Series:
    """One value for each label of `index`: by label from a Series or mapping, else by position."""
    if isinstance(values, Mapping):
        values = pd.Series(dict(values))
    if not isinstance(values, pd.Series):
        is_vector = isinstance(values, np.ndarray) and values.ndim == 1
        values = pd.Series(values if is_vector else to_ordered_list(values, name))
        if len(values) != len(index):
            raise ValueError(
                f"{name} has {len(values):,} entries for the {len(index):,} of {reference}. "
                "Pass one for each."
            )
    else:
        values = values.iloc[match_labels(values.index, index, name, reference)]
    return values.set_axis(index).rename(name)
