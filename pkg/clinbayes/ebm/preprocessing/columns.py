"""Identify the role of each column in a wide or long table, and read the columns as arrays."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from clinbayes import tables
from clinbayes._core.missing_codes import find_missing_codes, raise_for_missing_codes
from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing import visits
from clinbayes.ebm.preprocessing.ordinal import get_levels, infer_ordinal_levels
from clinbayes.ebm.preprocessing.screening import is_coded

LONG_COLUMNS = ("participant", "biomarker", "measurement")
UNDIAGNOSED, PATIENT, CONTROL = range(3)

type Table = pd.DataFrame | pd.Series | Mapping


def read_names(value: Any, argument: str) -> list[Hashable]:
    """A list of distinct column names; a single name is a list of one."""
    names = [] if value is None else list(value) if is_list_like(value) else [value]
    is_repeated = pd.Index(names, dtype=object).duplicated()
    if is_repeated.any():
        raise ValueError(f"{argument} lists {names[is_repeated.argmax()]!r} twice. List it once.")
    return [name.item() if isinstance(name, np.generic) else name for name in names]


def _read_row_keys(table: pd.DataFrame, person: Hashable, time: Hashable | None) -> pd.Index:
    """The label, in the wide table, of each row of a long one."""
    keys = [visits.read_key(table, name) for name in (person, time) if visits.has_key(table, name)]
    return pd.MultiIndex.from_arrays(keys) if len(keys) > 1 else pd.Index(keys[0])


def pivot_to_wide(
    table: pd.DataFrame,
    long: Sequence[Hashable],
    person_columns: Iterable[Hashable],
    time: Hashable | None,
) -> pd.DataFrame:
    """One row a visit, if the table is long. `person_columns` are constant within a visit."""
    tables.check_table(table)
    if len(long) != 3:
        raise ValueError("long names three columns: the person, the biomarker and the value.")
    if not all(name in table.columns for name in long):
        return table
    person, marker, value = long
    person_columns = [name for name in person_columns if name is not None]
    tables.check_table(table, person_columns)
    keys = _read_row_keys(table, person, time)
    people = keys.unique()
    rows = people.get_indexer(keys)
    markers = tables.to_categorical(table[marker]).cat.remove_unused_categories()
    marker_codes, marker_names = markers.cat.codes.to_numpy(), markers.cat.categories
    if (marker_codes < 0).any():
        row = table.index[marker_codes.argmin()]
        raise ValueError(f"Column {marker!r} is empty in row {row}. Fill it, or drop the row.")
    tables.check_size(
        "people x biomarkers", len(people) * len(marker_names), constants.MAX_TABLE_CELLS
    )
    is_repeated = pd.Index(rows * len(marker_names) + marker_codes).duplicated()
    if is_repeated.any():
        index = is_repeated.argmax()
        raise ValueError(
            f"{person!r} {people[rows[index]]} has more than one value of "
            f"{marker_names[marker_codes[index]]!r}. Keep one visit a person, or pass "
            "participant= and time=."
        )
    values = np.full((len(people), len(marker_names)), np.nan)
    values[rows, marker_codes] = tables.to_float_array(table[value])
    wide = pd.DataFrame(values, people, marker_names.tolist())
    for name in person_columns:
        column = (
            table[name] if table[name].dtype.kind in "iufb" else tables.to_categorical(table[name])
        )
        by_person = column.groupby(rows)
        is_inconsistent = by_person.nunique().to_numpy() > 1
        if is_inconsistent.any():
            raise ValueError(
                f"{person!r} {people[is_inconsistent.argmax()]} has more than one value of "
                f"{name!r}. Give each person one."
            )
        wide[name] = by_person.first().array
    return wide


def encode_groups(
    table: pd.DataFrame, diseased: Hashable | None, labels: Sequence[Hashable]
) -> np.ndarray:
    """Each person's group, given the labels of the healthy and then of the diseased."""
    if diseased is None:
        return np.full(len(table), UNDIAGNOSED)
    tables.check_table(table, [diseased])
    column = table[diseased]
    if list(labels) == [0, 1]:
        column = tables.to_categorical(column).astype(object).map(_normalize_label)
    codes = tables.encode_levels(column, labels)
    return np.select([codes < 0, codes == 0], [UNDIAGNOSED, CONTROL], PATIENT)


def _normalize_label(level: object) -> object:
    return {"false": 0, "true": 1, "0": 0, "1": 1}.get(str(level).casefold(), level)


def read_diagnosis_labels(column: pd.Series, healthy: Hashable | None) -> list[Hashable]:
    """The label of the healthy and that of the diseased."""
    levels = get_levels(column)
    is_binary = all(_normalize_label(level) in (0, 1) for level in levels)
    preview = ", ".join(map(repr, levels[:6]))
    if len(levels) > 2:
        raise ValueError(
            f"Column {column.name!r} holds {len(levels):,} labels ({preview}), and a diagnosis has "
            "two. Merge the diseased groups, and leave the cell empty where you are unsure."
        )
    if is_binary and (healthy is None or _normalize_label(healthy) == 0):
        return [0, 1]
    if healthy is None:
        raise ValueError(
            f"Column {column.name!r} holds {preview}. Say which label means healthy, with healthy=."
        )
    (code,) = tables.encode_levels(pd.Series([healthy], name=column.name), levels)
    if code < 0:
        raise ValueError(
            f"healthy= must be the controls' label, one of {preview}, not {healthy!r}."
        )
    return [levels.pop(code), *levels]


def _check_implicit_biomarker(column: pd.Series) -> None:
    """Reject an implausible biomarker, when `biomarkers` was not given."""
    if tables.is_identifier_column(column):
        problem = "looks like an id. Make it the index"
    elif len(column) > 2 and column.nunique() == 2:
        problem = "has just two values. List it in covariates=[...]"
    else:
        return
    raise ValueError(
        f"Column {column.name!r} {problem}, or name the columns to order with biomarkers=[...]."
    )


def check_missing_codes(
    table: pd.DataFrame, columns: Iterable[Hashable], allow_extremes: Sequence[Hashable]
) -> None:
    """Reject missing-value codes in numeric `columns`, except those in `allow_extremes`."""
    tables.check_table(table, allow_extremes)
    for name in columns:
        if name not in allow_extremes:
            codes = find_missing_codes(tables.to_float_array(table[name]))
            raise_for_missing_codes(name, codes, f"allow_extremes={[*allow_extremes, name]}")


@dataclass(frozen=True)
class ColumnSpec:
    """The role of each column, so that a later table is read as the fitted one was."""

    biomarkers: list[Hashable]
    diseased: Hashable | None
    labels: list[Hashable]  # of the healthy, then of the diseased
    covariates: list[Hashable]
    levels: list[list[Hashable] | None]  # of each covariate; None for numbers
    long: list[Hashable]
    allow_extremes: list[Hashable] = field(default_factory=list)
    ordinal_levels: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # ascending
    participant: Hashable | None = None
    time: Hashable | None = None

    @classmethod
    def from_table(
        cls,
        table: pd.DataFrame,
        diseased: Hashable | None,
        healthy: Hashable | None,
        biomarkers: Iterable[Hashable] | None,
        covariates: Iterable[Hashable] | None,
        long: Sequence[Hashable],
        allow_extremes: Iterable[Hashable] | None = None,
        participant: Hashable | None = None,
        time: Hashable | None = None,
    ) -> tuple[ColumnSpec, pd.DataFrame]:
        """Check a table to be fitted, and return its specification and its wide form."""
        covariate_names = read_names(covariates, "covariates")
        person_columns = covariate_names if diseased is None else [diseased, *covariate_names]
        tables.check_table(
            table, person_columns if tuple(long) == LONG_COLUMNS else [*person_columns, *long]
        )
        if (participant is None) != (time is None):
            raise ValueError("Repeat visits need both participant= and time=.")
        wide = pivot_to_wide(table, long, person_columns, time)
        if participant is None:
            visits.check_single_visits(wide)
        else:
            person_columns = read_names([*person_columns, participant], "The call")
            person_columns += [time] * (time not in person_columns)  # age may have both roles
            for name in (participant, time):
                visits.read_key(wide, name)
        markers = read_names(biomarkers, "biomarkers")
        if biomarkers is None:
            markers = [
                name for name in read_names(wide.columns, "The table") if name not in person_columns
            ]
            for name in markers:
                _check_implicit_biomarker(wide[name])
        tables.check_table(wide, markers)
        tables.check_size("biomarkers", len(markers), constants.MAX_EVENTS)
        tables.check_size("people x biomarkers", len(wide) * len(markers), constants.MAX_CELLS)
        read_names(
            [*markers, *person_columns], "Among the biomarkers, diagnosis and covariates, the call"
        )
        if len(markers) < 2:
            raise ValueError(f"An order needs at least two biomarkers, not {len(markers)}.")
        if diseased is None and healthy is not None:
            raise ValueError("healthy= needs diseased=, the name of the column that holds it.")
        for name in [*markers, *person_columns]:
            if name in wide.columns:
                tables.check_observed(wide[name])
        labels = [] if diseased is None else read_diagnosis_labels(wide[diseased], healthy)
        covariate_names.sort(key=str)
        levels = [
            None if tables.is_numeric_column(wide[name]) else get_levels(wide[name])
            for name in covariate_names
        ]
        for name, categories in zip(covariate_names, levels, strict=True):
            if categories is None:
                tables.check_not_codes(wide[name])
            description, limit = f"levels of the covariate {name!r}", constants.MAX_COVARIATE_LEVELS
            tables.check_size(description, len(categories or ()), limit)
        allowed = read_names(allow_extremes, "allow_extremes")
        markers.sort(key=str)
        spec = cls(markers, diseased, labels, covariate_names, levels, list(long), allowed)
        ordinal = {name: found for name in markers if (found := infer_ordinal_levels(wide[name]))}
        spec = replace(spec, ordinal_levels=ordinal, participant=participant, time=time)
        check_missing_codes(wide, spec.get_numeric_columns(), allowed)
        return spec._infer_levels(wide), wide

    def _infer_levels(self, wide: pd.DataFrame) -> ColumnSpec:
        """This specification, with levels for each numeric covariate that acts as a code."""
        spec, is_control = self, encode_groups(wide, self.diseased, self.labels) == CONTROL
        for index, name in enumerate(self.covariates):
            if self.levels[index] is None:
                values = np.where(is_control, self.read_values(wide), np.nan)
                design = spec.read_design(wide)
                if is_coded(name, tables.to_float_array(wide[name]), values, design):
                    levels = spec.levels.copy()
                    levels[index] = get_levels(wide[name])
                    spec = replace(spec, levels=levels)
        return spec

    def get_numeric_columns(self) -> list[Hashable]:
        """The biomarkers and covariates that hold quantities, or ratings that may hide a code."""
        pairs = zip(self.covariates, self.levels, strict=True)
        markers = [
            name
            for name in self.biomarkers
            if all(isinstance(level, Real) for level in self.ordinal_levels.get(name, ()))
        ]
        return [*markers, *(name for name, levels in pairs if levels is None)]

    def read_table(self, table: Table, diseased: Hashable | None) -> pd.DataFrame:
        """A later table, or one person, in wide form with every required column."""
        if isinstance(table, pd.Series | Mapping):
            table = pd.Series(table, dtype=object).to_frame().T
        wide = pivot_to_wide(table, self.long, [diseased, *self.covariates], self.time)
        if wide is not table:
            # A long table has no row for an unmeasured biomarker. An unknown name may be a typo.
            absent = [name for name in self.biomarkers if name not in wide.columns]
            if not set(wide.columns) - {diseased, *self.covariates, *self.biomarkers}:
                wide[absent] = np.nan
        tables.check_table(wide, [*self.biomarkers, *self.covariates])
        return wide

    def read_values(self, wide: pd.DataFrame) -> np.ndarray:
        """Measurements shaped (biomarker, visit). An ordinal one is the index of its level."""
        values = np.empty((len(self.biomarkers), len(wide)))
        for row, name in zip(values, self.biomarkers, strict=True):
            if name in self.ordinal_levels:
                codes = tables.encode_levels(wide[name], self.ordinal_levels[name])
                row[:] = np.where(codes < 0, np.nan, codes)
            else:
                row[:] = tables.to_float_array(wide[name])
        return values

    def decode_values(self, wide: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
        """The inverse of `read_values`."""
        result = pd.DataFrame(values.T, wide.index, self.biomarkers)
        for name, levels in self.ordinal_levels.items():
            result[name] = result[name].map(dict(enumerate(levels)))
            if isinstance(wide[name].dtype, pd.CategoricalDtype):
                result[name] = pd.Categorical(result[name], levels, ordered=True)
        return result

    def read_visits(self, wide: pd.DataFrame, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The result of `sort_visits`. Without the two columns, each row is a first visit."""
        if visits.has_key(wide, self.participant) and visits.has_key(wide, self.time):
            return visits.sort_visits(wide, self.participant, self.time, groups == CONTROL)
        return np.arange(len(wide)), np.full(len(wide), np.nan)

    def replace_values(
        self, table: pd.DataFrame, wide: pd.DataFrame, values: np.ndarray
    ) -> pd.DataFrame:
        """A copy of `table` with the measurements `values`, shaped as by `read_values(wide)`."""
        result, decoded = table.copy(), self.decode_values(wide, values)
        if wide is table:
            for name in self.biomarkers:
                result[name] = decoded[name].array
        else:
            person, marker, value = self.long
            names = tables.to_categorical(table[marker])
            markers = pd.Index(self.biomarkers).get_indexer(names)
            rows = wide.index.get_indexer(_read_row_keys(table, person, self.time))
            replaced = decoded.to_numpy(float)[rows, markers]
            result[value] = np.where(markers < 0, tables.to_float_array(table[value]), replaced)
        return result

    def read_design(self, wide: pd.DataFrame) -> np.ndarray:
        """Covariates shaped (term, person), with a term for each level but the first."""
        terms = []
        for name, levels in zip(self.covariates, self.levels, strict=True):
            if levels is None:
                terms.append(tables.to_float_array(wide[name]))
                is_missing = np.isnan(terms[-1])
            else:
                codes = tables.encode_levels(wide[name], levels)
                terms += [codes == level for level in range(1, len(levels))]
                is_missing = codes < 0
            if is_missing.any():
                raise ValueError(
                    f"The covariate {name!r} is missing in row {wide.index[is_missing.argmax()]}. "
                    "Fill it in, or drop that person or that covariate."
                )
        return np.array(terms, float).reshape(len(terms), len(wide))

    def get_term_names(self) -> list[Hashable]:
        """The covariate of each row of the design matrix."""
        pairs = zip(self.covariates, self.levels, strict=True)
        return [name for name, levels in pairs for _ in range(len(levels) - 1 if levels else 1)]
