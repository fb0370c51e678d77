"""Simulate cohorts whose true order, stages and subtypes are known."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.validation import check_integer, create_rng, to_list
from clinbayes.ebm import constants
from clinbayes.ebm.paths import sample_paths
from clinbayes.ebm.posterior import create_layout_mixture
from clinbayes.ebm.preprocessing import options
from clinbayes.ebm.preprocessing.columns import LONG_COLUMNS, read_names
from clinbayes.ebm.preprocessing.options import PARAMETER_NAMES, Thresholds, ZMax
from clinbayes.ebm.sampler.mixed.events import CONTINUOUS, EventLayout

_NOISE = {  # each has mean 0 and SD 1
    "normal": lambda rng, size: rng.standard_normal(size),
    "skewed": lambda rng, size: (rng.standard_gamma(2, size) - 2) / np.sqrt(2),
    "heavy": lambda rng, size: rng.standard_t(3, size) / np.sqrt(3),
}


def default_parameters() -> pd.DataFrame:
    """Normal and abnormal distributions of ten Alzheimer's biomarkers, for simulation.

    They are approximate readings of a figure in Chen et al. 2016 (J Alzheimers Dis 54:983-993),
    where ADAS, P-Tau, HIP-FCI and FUS-FCI carry a flipped sign, so that all ten fall with disease.

    Returns
    -------
    DataFrame
        A row a biomarker: `normal_mean`, `normal_sd`, `abnormal_mean` and `abnormal_sd`.

    Examples
    --------
    >>> default_parameters().loc["AB"].round().tolist()
    [250.0, 50.0, 150.0, 17.0]
    """
    rows = {
        "MMSE": (28, 2 / 3, 22, 8 / 3),
        "ADAS": (-6, 4 / 3, -20, 4),
        "AB": (250, 50, 150, 50 / 3),
        "P-Tau": (-25, 50 / 3, -50, 100 / 3),
        "HIP-FCI": (5, 5 / 3, -5, 20 / 3),
        "HIP-GMI": (0.4, 0.7 / 3, 0.3, 1 / 3),
        "AVLT-Sum": (40, 15, 20, 20 / 3),
        "PCC-FCI": (12, 4, 5, 10 / 3),
        "FUS-GMI": (0.6, 0.2 / 3, 0.5, 0.2 / 3),
        "FUS-FCI": (-10, 10 / 3, -20, 6),
    }
    return pd.DataFrame(rows.values(), pd.Index(rows, name="biomarker"), PARAMETER_NAMES, float)


@dataclass(frozen=True, repr=False, eq=False)
class Cohort:
    """A synthetic cohort and its truth.

    Attributes
    ----------
    data
        One row a participant: `diseased`, then the biomarkers. With repeat visits, one row a
        visit, indexed by participant and time.
    order
        The events from first to last. With subtypes, a dict of such lists, keyed from 1.
    stages, subtypes
        Each row's.
    affected
        Whether each row has reached each event.
    """

    data: pd.DataFrame
    order: Any
    stages: pd.Series
    subtypes: pd.Series
    affected: pd.DataFrame

    def long(self, truth: bool = False) -> pd.DataFrame:
        """The data in long form.

        Parameters
        ----------
        truth
            Whether to add the `stage`, the event's `position` and whether it is `affected`.

        Returns
        -------
        DataFrame
            One row a measurement.

        Examples
        --------
        >>> list(simulate(seed=1).long())
        ['participant', 'diseased', 'biomarker', 'measurement']
        """
        keys = [*self.data.index.names, "diseased"]
        table = self.data.reset_index().melt(keys, None, *LONG_COLUMNS[1:])
        if truth:
            if list(self.affected) != list(self.data)[1:]:
                raise ValueError("A z-score or rating has several events, so read .affected.")
            orders = self.order if isinstance(self.order, dict) else {1: self.order}
            positions = np.array(
                [[order.index(name) + 1 for name in self.affected] for order in orders.values()]
            )
            table["stage"] = np.tile(self.stages, self.affected.shape[1])
            table["position"] = positions[self.subtypes - 1].ravel("F")
            table["affected"] = self.affected.to_numpy().ravel("F")
        return table.sort_values(LONG_COLUMNS[0], kind="stable", ignore_index=True)

    def __repr__(self) -> str:
        is_diseased = self.data["diseased"].groupby(level=0).first()
        person_count, patient_count = len(is_diseased), is_diseased.sum()
        return f"A synthetic cohort of {person_count:,}, of whom {patient_count:,} are diseased."


def _sample_stages(
    stages: Any, weights: Any, person_count: int, event_count: int, rng: np.random.Generator
) -> np.ndarray:
    if stages is None:
        weights = (
            None
            if weights is None
            else options.read_stage_weights(weights, event_count, "stage_shares")
        )
        return rng.choice(event_count + 1, person_count, p=weights)
    if weights is not None:
        raise ValueError("Give stages or stage_shares, not both.")
    stages = options.sort_by_number(stages, "stages")
    if np.shape(stages) != (person_count,) or not np.isin(stages, range(event_count + 1)).all():
        raise ValueError(
            f"stages needs {person_count:,} whole numbers from 0 to {event_count}, one a person."
        )
    return np.array(stages, int)


def _select_markers(
    table: pd.DataFrame, thresholds: Any, ratings: Mapping, order: list, is_default: bool
) -> list[Hashable]:
    """The biomarkers to simulate: those that the arguments name, or else all of `table`'s."""
    available = [name for name in read_names(table.index, "parameters") if name not in ratings]
    scores = list(thresholds) if isinstance(thresholds, Mapping) else []
    if scores or (thresholds is None and (order or (ratings and is_default))):
        available = [name for name in available if name in order and name not in scores]
    return [*available, *scores, *ratings]


def _create_level_probabilities(
    ratings: Mapping[Hashable, Sequence[float]], markers: list[Hashable], layout: EventLayout
) -> np.ndarray:
    """(biomarker, true level, recorded level). Errors go equally to the adjacent levels."""
    result = np.zeros((len(markers), *[np.diff(layout.bounds).max() + 1] * 2))
    for name, accuracies in ratings.items():
        correct, size = np.array(accuracies, float), len(accuracies)
        adjacent = np.eye(size, k=1) + np.eye(size, k=-1)
        errors = adjacent * ((1 - correct) / adjacent.sum(axis=1))[:, None]
        result[markers.index(name), :size, :size] = np.diag(correct) + errors
    return result


def _read_ratings(ratings: Any) -> dict[Hashable, list[float]]:
    if not isinstance(ratings, Mapping | None):
        raise ValueError("ratings maps names to accuracies, as in {'tremor': [0.9, 0.85]}.")
    result = {name: to_list(accuracies) for name, accuracies in (ratings or {}).items()}
    for name, entries in result.items():
        if len(entries) < 2 or not all(isinstance(p, Real) and 0 <= float(p) <= 1 for p in entries):
            raise ValueError(
                f"The rating {name!r} needs two or more probabilities, one a level, not {entries}."
            )
    return result


def _read_durations(durations: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = np.array(durations, float)
    if values.shape not in ((), shape[1:], shape) or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(
            f"durations needs a positive number, or one for each stage from 0 to {shape[1] - 1}."
        )
    return np.broadcast_to(values, shape)


def simulate(
    participants: int = 200,
    *,
    order: Sequence[Any] | None = None,
    parameters: pd.DataFrame | None = None,
    scenario: int = 3,
    stage_shares: Sequence[float] | None = None,
    stages: Sequence[int] | None = None,
    noise: str = "normal",
    width: float = 0.0,
    missing: float = 0.0,
    subtypes: int | None = None,
    shares: Sequence[float] | None = None,
    thresholds: Thresholds | None = None,
    z_max: ZMax | None = None,
    ratings: Mapping[Hashable, Sequence[float]] | None = None,
    visits: int = 1,
    durations: float | Sequence[Any] = 2.0,
    seed: int | None = None,
) -> Cohort:
    """Draw a synthetic cohort from the event-based model.

    Parameters
    ----------
    participants
        How many people.
    order
        Biomarkers from first to last, or a list of such orders, one a subtype. Only those named
        are simulated. By default, a random permutation of them all.
    parameters
        A table like `default_parameters()`, which is the default.
    scenario
        1: everyone is healthy. 2: half are diseased, with every biomarker abnormal.
        3: stages are uniform from 0 to N, and stage 0 is health.
    stage_shares, stages
        Weights of the stages 0 to N, or each person's stage, in place of the scenario's.
    noise
        "normal", "skewed" or "heavy" (Student's t), each with the same mean and SD.
    width
        0 for sudden events. Otherwise each biomarker follows a sigmoid of this scale, in stages.
    missing
        The probability that a cell is missing.
    subtypes, shares
        How many orders, and each one's proportion of the people (equal by default).
    thresholds, z_max
        Give z-scores with these events. `order` then names events, as in "AB:z1".
    ratings
        Ordinal biomarkers, each with the probability that each true level, from 0, is recorded
        correctly: for a symptom, its specificity and sensitivity. An error is an adjacent level.
        With three or more levels, `order` names events as in "gait:2".
    visits, durations
        The number of visits a person, at gaps that are uniform from 0.5 to 1.5, and the mean time
        in each stage from 0 to N - 1, which may be a list by subtype. The healthy stay at stage 0.
    seed
        Makes the cohort repeatable.

    Returns
    -------
    Cohort
        The `data`, and the truth behind them.

    Examples
    --------
    >>> cohort = simulate(participants=50, order=["AB", "MMSE"], seed=1)
    >>> cohort.data.shape, cohort.order
    ((50, 3), ['AB', 'MMSE'])
    """
    person_count = check_integer(participants, "participants", 1, constants.MAX_CELLS)
    check_integer(scenario, "scenario", 1, 3)
    if noise not in _NOISE:
        raise ValueError(f"There is no noise {noise!r}. {tables.suggest_names(noise, _NOISE)}")
    if not (0 <= missing <= 1 and 0 <= width < np.inf):
        raise ValueError(
            f"missing runs from 0 to 1 and width from 0 up, not {missing} and {width}."
        )
    rng, orders = create_rng(seed), options.read_orders(order, subtypes)
    table = default_parameters() if parameters is None else parameters
    tables.check_table(table)
    thresholds, ratings = options.to_mapping(thresholds, "thresholds"), _read_ratings(ratings)
    tables.check_size("biomarkers", len(table), constants.MAX_EVENTS)
    named = orders[0] if orders else []
    markers = _select_markers(table, thresholds, ratings, named, parameters is None)
    if thresholds is None and not ratings:
        options.check_biomarker_names(named, list(table.index), "order")
    levels = {name: range(len(accuracies)) for name, accuracies in ratings.items()}
    layout, events = options.read_events(thresholds, z_max, markers, levels)
    if orders:
        positions = options.read_positions(orders, events, layout)
    else:
        shares = None if shares is None else options.sort_by_number(shares, "shares")
        default = 1 if shares is None else len(shares)
        count = check_integer(
            default if subtypes is None else subtypes, "subtypes", 1, constants.MAX_SUBTYPES
        )
        positions = 1 + np.array(
            [np.argsort(rng.permutation(layout.markers), kind="stable") for _ in range(count)]
        )
    row_count = person_count * check_integer(visits, "visits", 1)
    tables.check_size("people x biomarkers", row_count * len(events), constants.MAX_TABLE_CELLS)
    weights = options.read_shares(shares, len(positions), order)
    if len(positions) > 1 and isinstance(order, Mapping):  # numbered subtypes keep their numbers
        rows = options.sort_by_number({key: row for row, key in enumerate(order)}, "order")
        positions, weights = positions[rows], weights[rows]
    if scenario < 3:
        if stages is not None or stage_shares is not None:
            raise ValueError("stages and stage_shares require scenario=3.")
        stage_shares = [1, *[0] * (len(events) - 1), scenario - 1]
    stage = _sample_stages(stages, stage_shares, person_count, len(events), rng)
    subtype = rng.choice(len(positions), person_count, p=weights)
    index: pd.Index = pd.RangeIndex(person_count, name=LONG_COLUMNS[0])
    if visits > 1:
        gaps = rng.uniform(0.5, 1.5, (person_count, visits))
        gaps[:, 0] = np.nan
        times = pd.Index(np.nancumsum(gaps, axis=1).ravel(), name="time")
        index = pd.MultiIndex.from_arrays([index.repeat(visits), times])
        stage, subtype = stage.repeat(visits), subtype.repeat(visits)
        mean_times = _read_durations(durations, positions.shape)[subtype]
        stage = (stage > 0) * sample_paths(stage, mean_times, gaps.ravel(), rng)
    affected = stage[:, None] >= positions[subtype]

    is_continuous, known = layout.kinds == CONTINUOUS, np.ones((len(markers), 4))
    if names := [name for name, flag in zip(markers, is_continuous, strict=True) if flag]:
        tables.check_table(table, PARAMETER_NAMES)
        known[is_continuous] = options.read_parameters(
            table.loc[names, PARAMETER_NAMES], names, require_all=True
        )
    draw = {"positions": positions, "subtype_proportions": weights, "parameters": known}
    draw["level_probabilities"] = _create_level_probabilities(ratings, markers, layout)
    mixture, states = create_layout_mixture(draw, layout), subtype * (len(events) + 1) + stage
    mean, sd = mixture.means[states], mixture.sds[states]
    if width > 0 and is_continuous.any():
        elapsed = (stage + rng.random(row_count))[:, None] - positions[subtype]
        progress = (stage[:, None] > 0) * (1 + np.tanh(elapsed / width / 2)) / 2
        for j, moment in enumerate((mean, sd)):
            curves = known[:, j] + progress[:, layout.bounds[:-1]] * (known[:, j + 2] - known[:, j])
            moment[:, is_continuous] = curves[:, is_continuous]
    values = mean + sd * _NOISE[noise](rng, mean.shape)
    mixture.fill_levels(values, states, rng)
    values[rng.random(values.shape) < missing] = np.nan

    data = pd.DataFrame(values, index, markers)
    data.insert(0, "diseased", stage > 0)
    truth = {
        number + 1: [events[event] for event in np.argsort(row)]
        for number, row in enumerate(positions)
    }
    return Cohort(
        data,
        truth if len(truth) > 1 else truth[1],
        pd.Series(stage, index, name="stage"),
        pd.Series(subtype + 1, index, name="subtype"),
        pd.DataFrame(affected, index, events),
    )
