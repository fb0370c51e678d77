"""Withhold answers about values beyond a censored variate's follow-up, where no data lie."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clinbayes._core.exceptions import ExtrapolationWarning
from clinbayes.tjm.preprocessing.encoders import ColumnEncoder, get_follow_up
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.patients import Patients
from clinbayes.tjm.ranges import censor, read_numeric


def withhold(encoder: ColumnEncoder, is_beyond: np.ndarray, quantity: str) -> np.ndarray:
    """A multiplier for results: NaN, with a warning, where `is_beyond`, and 1 elsewhere."""
    if is_beyond.any():
        warnings.warn(
            f"{encoder.name!r} is censored, and the data say nothing about it above "
            f"{get_follow_up(encoder):g}. The {quantity} depends on that range in "
            f"{is_beyond.sum():,} of {is_beyond.size:,} cases, which are NaN. Use survival or "
            "compute_restricted_mean, up to that value.",
            ExtrapolationWarning,
            skip_file_prefixes=(str(Path(__file__).parents[2]),),
        )
    return np.where(is_beyond, np.nan, 1.0)


def withhold_events(schema: Schema, events: Patients) -> np.ndarray:
    """`withhold` for each of `events` that names a value, or an end of a range, past follow-up."""
    multiplier = np.ones(len(events))
    for name, column in events.columns.items():
        if (follow_up := get_follow_up(schema[name])) < np.inf:
            named = np.vstack(read_numeric(column)[:2])
            is_beyond = ((follow_up < named) & (named < np.inf)).any(axis=0)
            multiplier *= withhold(schema[name], is_beyond, "probability")
    return multiplier


def censor_at_follow_up(encoder: ColumnEncoder, values: Any) -> Any:
    """`values`, with any that lie beyond follow-up replaced by a censored cell."""
    follow_up = get_follow_up(encoder)
    if follow_up == np.inf or not (is_beyond := values > follow_up).any():
        return values
    return censor(pd.Series(np.minimum(values, follow_up)), right=is_beyond).to_numpy()
