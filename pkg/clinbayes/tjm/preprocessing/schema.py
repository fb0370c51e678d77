"""A model's encoders, and the position of each variate in the kernels' arrays."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets
from clinbayes.tjm.preprocessing.encoders import ColumnEncoder, NominalEncoder, NumericEncoder


class Schema:
    """Variates are sorted by name, so the order of a table's columns cannot change a result.

    `linked` maps each linked variate to the usual width of its cells on the standard scale.
    `numeric` lists the numeric and ordinal encoders, with the linked ones first, and `nominal` the
    others. `index` gives each variate's position in its list. Each of `outcome_groups` lists
    columns that record one outcome together. `outcomes` are regressed on the other variates in
    that order, so they are in neither list.
    """

    def __init__(
        self,
        encoders: Sequence[ColumnEncoder],
        left_out: Sequence[Hashable] = (),
        linked: Mapping[Hashable, float] | None = None,
        outcome_groups: Sequence[list[Hashable]] = (),
        outcomes: Sequence[Hashable] = (),
    ) -> None:
        self.outcomes = list(outcomes)
        self.outcome_groups = list(outcome_groups)
        self.left_out = list(left_out)
        self.encoders = {encoder.name: encoder for encoder in encoders}
        widths = linked or {}
        ordered = [encoder for encoder in encoders if encoder.name not in outcomes]
        ordered.sort(key=lambda item: (item.name not in widths, str(item.name)))
        self.linked = {encoder.name: widths[encoder.name] for encoder in ordered[: len(widths)]}
        self.numeric = [encoder for encoder in ordered if not isinstance(encoder, NominalEncoder)]
        self.nominal = [encoder for encoder in ordered if isinstance(encoder, NominalEncoder)]
        self.level_starts = np.cumsum([0, *(len(encoder.levels) for encoder in self.nominal)])
        self.knots = np.array([knot for encoder in self.numeric for knot in encoder.knots], float)
        self.knot_starts = np.cumsum([0, *(len(encoder.knots) for encoder in self.numeric)])
        self.index = {encoder.name: v for v, encoder in enumerate(self.numeric)}
        self.index |= {encoder.name: v for v, encoder in enumerate(self.nominal)}

    def __getitem__(self, name: Hashable) -> ColumnEncoder:
        if isinstance(name, Hashable) and name in self.left_out:
            raise ValueError(
                f"{name!r} was left out, as it adds little about the outcome. "
                "To ask about it, learn the model again."
            )
        if not isinstance(name, Hashable) or name not in self.encoders:
            raise ValueError(
                f"The model has no variate {name!r}. {tables.suggest_names(name, self.encoders)}"
            )
        return self.encoders[name]

    def list_outcome_columns(self, names: Collection[Hashable]) -> list[Hashable]:
        """`names`, and the other columns of any outcome that one of them records."""
        groups = [group for group in self.outcome_groups if not set(group).isdisjoint(names)]
        return list(dict.fromkeys([*names, *(name for group in groups for name in group)]))

    def list_predictors(self, outcome: Hashable) -> list[ColumnEncoder]:
        """The encoders of the mixture's variates, and then of the outcomes before `outcome`."""
        earlier = self.outcomes[: self.outcomes.index(outcome)]
        return [*self.numeric, *self.nominal, *(self.encoders[name] for name in earlier)]

    def get_level_slice(self, name: Hashable) -> slice:
        """The positions of a nominal variate's levels among all levels."""
        return slice(*self.level_starts[self.index[name] :][:2])

    def get_knot_slice(self, name: Hashable) -> slice:
        """The positions of an ordered variate's knots among all knots."""
        return slice(*self.knot_starts[self.index[name] :][:2])

    def list_levels(self, name: Hashable) -> tuple[Hashable, ...]:
        """A variate's levels. For an unbounded count, these are the values in its usual range."""
        encoder = self[name]
        if (levels := encoder.levels) is None and isinstance(encoder, NumericEncoder):
            levels = encoder.list_usual_values()
        if levels is None:
            raise ValueError(
                f"{name!r} has too many possible values to list. Ask for a range, its mean or its "
                "quantiles, or declare it as Nominal, Ordinal, or Numeric with low and high."
            )
        return levels

    def encode(self, columns: Mapping[Hashable, pd.Series] | pd.DataFrame) -> Cells:
        return {name: self[name].encode(column) for name, column in columns.items()}

    def add_missing_cells(self, cells: Cells, row_count: int) -> Cells:
        """`cells`, with missing ones for every other variate."""
        nominal = LevelSets(np.full(row_count, -1), [])
        ordered = Intervals(np.full(row_count, -np.inf), np.full(row_count, np.inf))
        return {
            name: cells.get(name, nominal if isinstance(encoder, NominalEncoder) else ordered)
            for name, encoder in self.encoders.items()
        }

    def encode_levels(self, name: Hashable) -> tuple[Cells, int]:
        """One cell for each of `list_levels`, and their number."""
        levels = self.list_levels(name)
        return self.encode({name: pd.Series(list(levels), name=name, dtype=object)}), len(levels)

    def match_levels(self, name: Hashable, labels: pd.Index) -> list[Hashable]:
        """The level that each of `labels` denotes. A missing label is returned unchanged."""
        levels = self.list_levels(name)
        codes = tables.encode_levels(pd.Series(list(labels), name=name, dtype=object), levels)
        return [levels[code] if code >= 0 else labels[i] for i, code in enumerate(codes)]

    def compute_log_jacobian(self, event: Cells, given: Cells) -> np.ndarray:
        """[row] the term that converts the log density of `event` to its original units."""
        total: Any = 0.0
        for name, cell in event.items():
            if isinstance(encoder := self[name], NumericEncoder) and isinstance(cell, Intervals):
                is_point = cell.low == cell.high
                if isinstance(condition := given.get(name), Intervals):
                    is_point = is_point & (condition.low != condition.high)
                values = encoder.scale.inverse_transform(np.where(is_point, cell.low, 0.0))
                total = total + np.where(is_point, encoder.scale.compute_log_jacobian(values), 0.0)
        return np.asarray(total)
