"""Score orders that you already have, and turn raw values into z-scores."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.preprocessing import options
from clinbayes.ebm.preprocessing.columns import (
    CONTROL,
    LONG_COLUMNS,
    UNDIAGNOSED,
    ColumnSpec,
    check_missing_codes,
    read_names,
)
from clinbayes.ebm.preprocessing.options import Thresholds, ZMax
from clinbayes.ebm.preprocessing.prepare import PreparedCohort
from clinbayes.ebm.preprocessing.transforms import trim_extremes


def log_likelihood(
    table: pd.DataFrame,
    order: Any,
    *,
    parameters: pd.DataFrame | None = None,
    shares: Sequence[float] | None = None,
    thresholds: Thresholds | None = None,
    z_max: ZMax | None = None,
    allow_extremes: Iterable[Hashable] | None = None,
) -> float:
    """The textbook log-likelihood of given orders: stages uniform on 0 to N, and no diagnoses.

    Parameters
    ----------
    table
        One row a person.
    order
        Events from first to last, or a list or dict of such orders, one a subtype.
    parameters
        For two-state events, a table like `default_parameters()`.
    shares
        Of the subtypes; equal by default. A Series or dict is matched to `order` by label.
    thresholds, z_max
        For z-score events, which are named as in "AB:z1".
    allow_extremes
        As in `fit`.

    Returns
    -------
    float
        The sum over people.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> data, known = ebm.simulate(order=["AB", "MMSE"], seed=1).data, ebm.default_parameters()
    >>> right = ebm.log_likelihood(data, ["AB", "MMSE"], parameters=known)
    >>> right > ebm.log_likelihood(data, ["MMSE", "AB"], parameters=known)
    True
    """
    orders = options.read_orders([] if order is None else order)
    if (parameters is None) == (thresholds is None):
        raise ValueError("Give parameters for two-state events, or thresholds for z-score events.")
    markers = events = orders[0]
    layout = None
    if thresholds is not None:
        tables.check_table(table)
        marker_names = {str(event).rpartition(":z")[0] for event in events}
        markers = [name for name in table.columns if str(name) in marker_names]
        if len(markers) < len(marker_names):
            tables.check_table(table, sorted(marker_names - set(map(str, markers))))
        layout, events = options.read_events(thresholds, z_max, markers, {})
    tables.check_table(table, markers)
    check_missing_codes(table, markers, read_names(allow_extremes, "allow_extremes"))
    positions = options.read_positions(orders, events, layout)
    proportions = options.read_shares(shares, len(orders), order)
    draw = {"positions": positions, "subtype_proportions": proportions}
    if parameters is not None:
        tables.check_table(parameters, options.PARAMETER_NAMES)
        selected = parameters.loc[parameters.index.isin(markers), options.PARAMETER_NAMES]
        draw |= {
            "parameters": options.read_parameters(selected, markers, require_all=True),
            "stage_frequencies": np.full(positions.shape, 1 / len(events)),
            "outlier_rates": np.zeros(len(events)),
            "healthy_proportion": np.array(1 / (len(events) + 1)),
            "misdiagnosis_rate": np.array(0.0),
        }
    draws = {name: values[None] for name, values in draw.items()}
    posterior = Posterior("z-score" if layout else "sudden", draws, np.zeros(len(markers)), layout)
    values = np.array([tables.to_float_array(table[name]) for name in markers])
    return float(posterior.compute_mean_log_likelihood(values, np.full(len(table), UNDIAGNOSED)))


def z_scores(
    table: pd.DataFrame,
    diseased: Hashable,
    biomarkers: Iterable[Hashable] | None = None,
    *,
    healthy: Hashable | None = None,
    covariates: Iterable[Hashable] | None = None,
    directions: Mapping[Hashable, str] | None = None,
    participant: Hashable | None = None,
    time: Hashable | None = None,
    long: Sequence[Hashable] = LONG_COLUMNS,
    allow_extremes: Iterable[Hashable] | None = None,
) -> pd.DataFrame:
    """Biomarkers as distances from the controls, in their SDs, signed to rise with disease.

    Skew is corrected and covariate effects are removed first.

    Parameters
    ----------
    table, diseased, biomarkers, healthy, covariates, directions, participant, time, long
        As in `fit`, as is `allow_extremes`.

    Returns
    -------
    DataFrame
        The z-scores. The diagnosis, participant, time and ordinal biomarkers are unchanged.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> scores = ebm.z_scores(ebm.simulate(seed=1).data, diseased="diseased")
    >>> bool(scores["MMSE"].mean() > 1)
    True
    """
    columns, wide = ColumnSpec.from_table(
        table, diseased, healthy, biomarkers, covariates, long, allow_extremes, participant, time
    )
    cohort = PreparedCohort.from_table(columns, wide, directions=directions)
    values = cohort.standardizer.transform(
        cohort.standardizer.adjust(columns.read_values(wide), columns.read_design(wide))
    )
    scores = wide[[name for name in (participant, time, diseased) if name in wide.columns]].copy()
    for marker, name in enumerate(columns.biomarkers):
        if name in columns.ordinal_levels:
            scores[name] = wide[name]
            continue
        controls = trim_extremes(cohort.values[marker, cohort.groups == CONTROL])
        others = trim_extremes(cohort.values[marker, cohort.groups != CONTROL])
        if np.ptp(controls) == 0:
            raise ValueError(
                f"Controls all have the same {name!r}, so it has no z-score. Use two-state events."
            )
        sign = cohort.directions[marker] or np.copysign(1, others.mean() - controls.mean())
        scores[name] = sign * (values[marker] - controls.mean()) / controls.std(ddof=1)
    return scores
