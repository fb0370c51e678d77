"""The regression's design: linear and smooth terms of each predictor, and their interactions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets
from clinbayes.tjm.preprocessing.encoders import ColumnEncoder, NominalEncoder, NumericEncoder
from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.constants import TABLE_LIMIT, TABLE_STEP, Term

_GRID = np.arange(-TABLE_LIMIT, TABLE_LIMIT + 2 * TABLE_STEP, TABLE_STEP)


def _tabulate_values(encoder: ColumnEncoder) -> np.ndarray:
    """[2, grid] the value recorded for each latent one, on the standard and original scales."""
    if not isinstance(encoder, NumericEncoder):
        return np.tile(encoder.decode(_GRID).codes.astype(float), (2, 1))
    values = encoder.decode(_GRID).clip(*encoder.usual_range)
    return np.array([encoder.scale.transform(values).clip(-TABLE_LIMIT, TABLE_LIMIT), values])


def _interpolate(table: np.ndarray, z: np.ndarray) -> np.ndarray:
    """[feature, ...] `table` [feature, grid] at the latent values `z`."""
    position = (z.clip(-TABLE_LIMIT, TABLE_LIMIT) + TABLE_LIMIT) / TABLE_STEP
    index = position.astype(np.intp)
    left, values = table.take(index, axis=1), table.take(index + 1, axis=1)
    values -= left
    values *= position - index
    return np.add(values, left, out=values)


def get_central_values(cell: Intervals | LevelSets) -> np.ndarray:
    """[row] a level code or latent value in each cell, away from its ends."""
    if isinstance(cell, LevelSets):
        return np.array([*(max(levels, default=0) for levels in cell.sets), 0])[cell.codes]
    return np.clip(cell, -TABLE_LIMIT, TABLE_LIMIT).mean(axis=0)


class Features(NamedTuple):
    terms: np.ndarray  # indices among all the terms of a basis
    values: np.ndarray  # [term, row, replicate, draw]; axes of length one broadcast


@dataclass(frozen=True)
class Basis:
    """Maps predictors to features [term, ...]: two intercepts, each one's terms, interactions."""

    encoders: Sequence[ColumnEncoder]
    moments: np.ndarray  # [predictor, mean or SD, 2] of `_tabulate_values` in the learning rows
    frequencies: np.ndarray  # [frequency, linear term]

    @classmethod
    def from_cells(cls, encoders: Sequence[ColumnEncoder], cells: Cells) -> Basis:
        """A basis without interactions."""
        moments = np.ones((len(encoders), 2, 2))
        for v, encoder in enumerate(encoders):
            if isinstance(cell := cells[encoder.name], Intervals) and cell.is_known.any():
                z = np.where(
                    np.isinf(cell).any(axis=0), np.clip(0, *cell), get_central_values(cell)
                )
                values = _interpolate(_tabulate_values(encoder), z[cell.is_known])
                moments[v] = values.mean(axis=1), np.where(np.ptp(values, 1), values.std(axis=1), 1)
        basis = cls(encoders, moments, np.empty((0, 0)))
        return cls(encoders, moments, np.empty((0, basis.is_input.sum())))

    @cached_property
    def tables(self) -> dict[Hashable, np.ndarray]:
        """Each predictor's terms at each level, or at each latent value of a grid."""
        budget = constants.SMOOTH_TERM_BUDGET // max(len(self.encoders), 1)
        count, tables = min(constants.MAX_SMOOTH_TERMS, budget), {}
        spacing = constants.SMOOTH_SPAN / max(count, 1)
        centres = spacing * (np.arange(count)[:, None] - (count - 1) / 2)
        for encoder, (mean, sd) in zip(self.encoders, self.moments[..., None], strict=True):
            if isinstance(encoder, NominalEncoder):
                indicators = np.sqrt(2) * np.eye(len(encoder.levels))
                tables[encoder.name] = (
                    np.array([[-1.0, 1.0]]) if len(indicators) == 2 else indicators
                )
                continue
            linear = (_tabulate_values(encoder) - mean) / sd
            distances = (linear[0] - centres) / (constants.SMOOTH_OVERLAP * spacing)
            tables[encoder.name] = np.vstack([linear, 2 * np.exp(-(distances**2) / 2)])
        return tables

    @cached_property
    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """[term] each term's kind, and the index of its predictor or -1."""
        terms = [(Term.FIXED, -1), (Term.LINEAR, -1)]  # a steep slope needs a large intercept
        for v, encoder in enumerate(self.encoders):
            count = len(self.tables[encoder.name])
            if isinstance(encoder, NominalEncoder):
                terms += [(Term.LINEAR, v)] * count
            else:
                terms += [(Term.LINEAR, v), (Term.UNTRANSFORMED, v)]
                terms += [(Term.SMOOTH, v)] * (count - 2)
        kinds, predictors = np.transpose(
            terms + [(Term.INTERACTION, -1)] * 2 * len(self.frequencies)
        )
        return kinds, predictors

    @cached_property
    def is_input(self) -> np.ndarray:
        """[term] whether it is one of the linear terms that interactions and the scale use."""
        return (self.layout[0] == Term.LINEAR) & (self.layout[1] >= 0)

    def is_exact(self, name: Hashable, cell: Intervals | LevelSets) -> np.ndarray:
        """[row] whether all values in the cell have the same features."""
        if isinstance(cell, LevelSets):
            return cell.to_mask(self.tables[name].shape[1]).sum(axis=1) <= 1
        # The ends are moved inward, since the table blurs the steps between recorded values.
        low, high = cell.low + 2 * TABLE_STEP, cell.high - 2 * TABLE_STEP
        first, last = _interpolate(self.tables[name][1:2], np.array([low, high]))[0]
        return (low >= high) | (first == last)

    def build_features(
        self, values: Mapping[Hashable, np.ndarray], simulated_dtype: type = np.float32
    ) -> list[Features]:
        """The terms at each predictor's `values` [row, replicate, draw], with interactions last.

        Terms that are constant within each row are kept apart, since they cost far less to use.
        """
        shape = np.broadcast_shapes((1, 1, 1), *(values[name].shape for name in self.tables))
        blocks = [np.ones((2, shape[0], 1, 1))]
        for name, table in self.tables.items():
            value = values[name]
            blocks.append(
                table.take(value, 1) if value.dtype.kind == "i" else _interpolate(table, value)
            )
        sizes, is_varying = np.transpose([(len(block), block[0, 0].size > 1) for block in blocks])
        dtype, parts = simulated_dtype if is_varying.any() else float, []
        for flag in np.unique(is_varying):
            selected: np.ndarray = np.concatenate(
                list(compress(blocks, is_varying == flag)), dtype=dtype
            )
            parts.append(Features(np.flatnonzero(is_varying.repeat(sizes) == flag), selected))
        angles: np.ndarray = np.zeros((), dtype)
        columns = np.cumsum(self.is_input) - 1
        for terms, features in parts:
            frequencies = self.frequencies[:, columns[terms[self.is_input[terms]]]]
            angles = angles + np.tensordot(
                frequencies.astype(dtype), features[self.is_input[terms]], 1
            )
        terms = np.arange(sizes.sum(), len(self.is_input)).reshape(2, -1)
        return [*parts, Features(terms[0], np.cos(angles)), Features(terms[1], np.sin(angles))]
