"""Validate the arguments other than the table, and convert them to arrays."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.validation import align_values, to_list, to_ordered_list
from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing.columns import read_names
from clinbayes.ebm.sampler.mixed.events import EventLayout, create_layout

PARAMETER_NAMES = ["normal_mean", "normal_sd", "abnormal_mean", "abnormal_sd"]

Thresholds = Sequence[float] | Mapping[Hashable, Sequence[float]]
ZMax = float | Mapping[Hashable, float]


def check_biomarker_names(
    names: Sequence[Hashable], biomarkers: Sequence[Hashable], argument: str
) -> None:
    for name in names:
        if name not in biomarkers:
            suggestion = tables.suggest_names(name, biomarkers)
            raise ValueError(
                f"{argument} names {name!r}, which is not a biomarker here. {suggestion}"
            )


def to_mapping(value: Any, name: str) -> Any:
    """A Series as a dict, unless it is a plain list of numbers. Other values are unchanged."""
    if not isinstance(value, pd.Series):
        return value
    if name == "thresholds" and value.index.dtype.kind in "iu" and value.dtype.kind in "iuf":
        return value
    if value.index.has_duplicates:
        label = value.index[value.index.duplicated()][0]
        raise ValueError(f"{name} lists {label!r} more than once. Keep one entry.")
    return value.to_dict()


def read_parameters(
    known: pd.DataFrame | None, biomarkers: Sequence[Hashable], require_all: bool = False
) -> np.ndarray:
    """Given means and SDs shaped (biomarker, 4), NaN where they are to be learned."""
    if known is None:
        return np.full((len(biomarkers), 4), np.nan)
    tables.check_table(known)
    if known.index.has_duplicates:
        raise ValueError(f"{known.index[known.index.duplicated()][0]!r} has two rows. Keep one.")
    check_biomarker_names(list(known.index), biomarkers, "The table of distributions")
    for column in known.columns:
        if column not in PARAMETER_NAMES:
            raise ValueError(
                f"{column!r} is not a parameter. {tables.suggest_names(column, PARAMETER_NAMES)}"
            )
    aligned = known.reindex(index=biomarkers, columns=PARAMETER_NAMES)
    values = np.column_stack([tables.to_float_array(aligned[column]) for column in PARAMETER_NAMES])
    is_invalid = (np.isnan(values[:, ::2]) != np.isnan(values[:, 1::2])) | (values[:, 1::2] <= 0)
    if is_invalid.any():
        name = biomarkers[int(is_invalid.any(axis=1).argmax())]
        raise ValueError(
            f"Give each distribution of {name!r} a mean and a positive SD, or neither."
        )
    if require_all and np.isnan(values).any():
        name = biomarkers[int(np.isnan(values).any(axis=1).argmax())]
        raise ValueError(f"{name!r} needs all of {', '.join(PARAMETER_NAMES)}.")
    return values


def read_directions(
    value: Mapping[Hashable, str] | None, biomarkers: Sequence[Hashable]
) -> np.ndarray:
    value = to_mapping(value, "directions")
    if not isinstance(value, Mapping | None):
        raise ValueError("directions maps biomarkers to 'up' or 'down', as in {'tau': 'up'}.")
    value = {name: str(direction).casefold() for name, direction in (value or {}).items()}
    check_biomarker_names(list(value), biomarkers, "directions")
    for name, direction in value.items():
        if direction not in ("up", "down"):
            raise ValueError(
                f"The direction of {name!r} must be 'up' or 'down', not {direction!r}."
            )
    return np.array(
        [{"up": 1.0, "down": -1.0, "": 0.0}[value.get(name, "")] for name in biomarkers]
    )


def _read_knots(name: Hashable, thresholds: Any, z_max: Any) -> list[float]:
    """One z-score's thresholds, and then its maximum."""
    levels = thresholds[name] if isinstance(thresholds, Mapping) else thresholds
    maximum = z_max.get(name) if isinstance(z_max, Mapping) else z_max
    knots: list[Any] = [0.0, *to_list(levels), maximum]
    is_numeric = all(isinstance(knot, Real) and np.isfinite(float(knot)) for knot in knots)
    if len(knots) < 3 or not is_numeric or np.diff(knots)[:-1].min() <= 0 or knots[-1] < knots[-2]:
        raise ValueError(
            f"{name!r} has thresholds {levels!r} and z_max {maximum!r}. Thresholds must rise "
            "from above 0 to no more than z_max, as in thresholds=[1, 2, 3], z_max=5."
        )
    return [float(knot) for knot in knots[1:]]


def read_events(
    thresholds: Thresholds | None,
    z_max: ZMax | None,
    biomarkers: Sequence[Hashable],
    ordinal_levels: Mapping[Hashable, Sequence[Hashable]],
) -> tuple[EventLayout, list[Hashable]]:
    """The events, and their names, such as 'tau', 'tau:z2' and 'gait:severe'.

    `ordinal_levels` start from the normal level. A list of `thresholds` covers every other
    biomarker, and a dict those that it names.
    """
    thresholds, z_max = to_mapping(thresholds, "thresholds"), to_mapping(z_max, "z_max")
    if thresholds is None and z_max is not None:
        raise ValueError("z_max requires thresholds, as in thresholds=[1, 2, 3], z_max=5.")
    if not isinstance(thresholds, Mapping | None):
        thresholds = to_list(thresholds)
    for argument, value in (("thresholds", thresholds), ("z_max", z_max)):
        if isinstance(value, Mapping):
            check_biomarker_names(list(value), biomarkers, argument)
    events: list[tuple[int, float, Hashable]] = []
    maxima = np.full(len(biomarkers), np.inf)
    for marker, name in enumerate(biomarkers):
        if name in ordinal_levels:
            abnormal = ordinal_levels[name][1:]
            names = [f"{name}:{level}" for level in abnormal] if len(abnormal) > 1 else [name]
            events += [(marker, float(code), label) for code, label in enumerate(names, 1)]
        elif thresholds is None or (isinstance(thresholds, Mapping) and name not in thresholds):
            events.append((marker, 1.0, name))
        else:
            *levels, maxima[marker] = _read_knots(name, thresholds, z_max)
            events += [(marker, level, f"{name}:z{level:g}") for level in levels]
    tables.check_size("events", len(events), constants.MAX_EVENTS)
    markers, values, labels = zip(*events, strict=True)
    is_ordinal = np.array([name in ordinal_levels for name in biomarkers])
    return create_layout(np.array(markers), np.array(values), maxima, is_ordinal), list(labels)


def read_stage_weights(value: Sequence[float], event_count: int, name: str) -> np.ndarray:
    """Weights of the stages 0 to N as probabilities. A Series or dict is matched by label."""
    has_labels = isinstance(value, Mapping | pd.Series)
    series = pd.Series(value if has_labels else to_ordered_list(value, name), name=name)
    weights = tables.to_float_array(
        series[~series.index.duplicated()].reindex(range(event_count + 1))
    )
    if len(series) != event_count + 1 or not (weights >= 0).all() or weights.sum() == 0:
        raise ValueError(
            f"{name} needs {event_count + 1} weights, one for each stage from 0 to "
            f"{event_count}, with none negative and not all zero."
        )
    return weights / weights.sum()


def read_orders(order: Any, subtype_count: int | None = None) -> list[list[Hashable]]:
    """One order, or a list or dict of them, as a list of orders."""
    if order is None:
        return []
    entries = to_ordered_list(order.values() if isinstance(order, Mapping) else order, "order")
    is_nested = bool(entries) and pd.api.types.is_list_like(entries[0])
    orders = [
        read_names(to_ordered_list(entry, "order"), "order")
        for entry in (entries if is_nested else [entries])
    ]
    if not orders[0] or any(set(entry) != set(orders[0]) for entry in orders):
        raise ValueError("Every subtype's order must list the same events, and at least one.")
    if subtype_count not in (None, len(orders)):
        raise ValueError(
            f"subtypes is {subtype_count}, but order holds {len(orders)}. Make them agree."
        )
    return orders


def sort_by_number(values: Any, name: str) -> list[Any]:
    """A list of `values`, sorted by label if the labels number them from 0 or from 1."""
    if not isinstance(values, Mapping | pd.Series):
        return to_ordered_list(values, name)
    entries = dict(values.items())
    for start in (0, 1):
        if set(entries) == set(numbers := range(start, start + len(values))):
            return [entries[number] for number in numbers]
    return [value for _, value in values.items()]


def read_shares(shares: Any, subtype_count: int, order: Any = None) -> np.ndarray:
    """Each subtype's proportion. Labelled `shares` are matched to the keys of `order`."""
    has_labels = isinstance(shares, Mapping) or (
        isinstance(shares, pd.Series) and not shares.index.equals(pd.RangeIndex(len(shares)))
    )
    if subtype_count > 1 and isinstance(order, Mapping | pd.Series):
        keys = pd.Index(list(order.keys()))
        if has_labels or (isinstance(shares, pd.Series) and set(shares.index) == set(keys)):
            shares = align_values(shares, keys, "shares", "order").tolist()
    entries = [1] * subtype_count if shares is None else sort_by_number(shares, "shares")
    weights = tables.to_float_array(pd.Series(entries, name="shares", dtype=object))
    if weights.shape != (subtype_count,) or not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError(f"shares needs {subtype_count} positive numbers, one a subtype.")
    return weights / weights.sum()


def read_positions(
    orders: list[list[Hashable]], events: Sequence[Hashable], layout: EventLayout | None
) -> np.ndarray:
    """Each event's position in each order, counting from 1."""
    check_biomarker_names(orders[0], events, "order")
    for name in events:
        if name not in orders[0]:
            raise ValueError(f"order must list every event, and it lacks {name!r}.")
    positions = np.array([[order.index(name) + 1 for name in events] for order in orders])
    if layout and (np.diff(positions)[:, np.diff(layout.markers) == 0] < 0).any():
        raise ValueError("An order must list each biomarker's events from lowest to highest.")
    return positions
