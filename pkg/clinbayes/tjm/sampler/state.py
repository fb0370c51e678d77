"""What the sampler's kernels see: the encoded table, a chain's state, and the priors' constants.

To the sampler every variate is normal within a component. A nominal variate is a tree of
yes-or-no forks, and each fork is the sign of a normal value with a fixed variance.
The first few numeric variates are linked; see `links`.
"""

from typing import NamedTuple

import numpy as np

# Numeric variates are on a standard scale with an SD near 3. The book's appendix writes the priors
# out. Those of spreads and variances have light tails: heavy ones let a single variate take over
# the components for thousands of sweeps at a time. The price is paid on curves in a small table.
CENTRE_SD = 3.0
UNIT_VARIANCE = 4.0  # of a fork, and typically of a linked variate once it is made independent
TYPICAL_VARIANCE_MEAN = 10.0
TYPICAL_VARIANCE_BARRIER = 0.2  # a factor exp(-barrier / typical) keeps it off zero, even on ties
BROAD_CHANCE, BROAD_VARIANCE = 0.15, 5.0  # a few components are broad, to hold outlying patients
SHAPES = 2.0 ** np.arange(3, 7)  # twice these for the linked variates
SPREAD_SD = 0.5
REACH_SCALE = 0.5
CONCENTRATION_POWER = 3  # alpha^3 is uniform, from 0 up to Data.most_concentration
MOST_FACTORS = 8
FREEDOMS = 2.0, 128.0  # the more there is, the more correlations shrink to zero
LINK_BARRIER = 8.0  # added to each linked variate's sum of squares, so none fixes another exactly
NUGGET = 1e-4  # and this much more for each row, to stay clear of float32's rounding
SHIFT_RATE = 0.002  # small, so that shifts vanish where the factors already do their work
CUT_SHAPE = 0.5
EVENNESSES = 1.0, 1024.0
MIN_WIDE_INTERVAL = 1.0  # on the standard scale; a narrower cell's latent value hardly matters


class Data(NamedTuple):
    """A table on the standard scale. i counts rows; v counts numeric variates and then forks.

    An exact or finely rounded cell is a point. Any other is one of a list of outcomes j, and an
    outcome is a list of parts p: one interval, or the forks on the way to a level.
    """

    points: np.ndarray  # [i, column] values; if rounded, any value that rounds the same way
    point_variate: np.ndarray  # [i, column] v, or the number of variates if there is no point
    rounded_cells: np.ndarray  # [cell, 2] row and column of each rounded point
    rounded_bounds: np.ndarray  # [cell, 2]
    linked_cells: (
        np.ndarray
    )  # [cell, 2] the same for linked cells, of any width, the wide ones first
    linked_bounds: np.ndarray
    outcomes: np.ndarray  # [i, column] j, or the number of outcomes if there is none
    outcome_starts: np.ndarray  # [j + 1] in outcome_parts; all nominal levels come first
    outcome_intervals: np.ndarray
    interval_variate: np.ndarray  # [p]
    interval_bounds: np.ndarray  # [p, 2]
    knots: np.ndarray  # of all variates, end to end; see `cuts`
    knot_starts: np.ndarray  # [numeric v + 1]
    initial_cutpoints: np.ndarray  # for each knot, where its cut starts
    rows_below: np.ndarray  # and about how many rows lie below it
    numeric_count: int
    node_count: int
    level_count: int
    max_components: int
    max_concentration: float
    factor_count: int
    linked_count: int
    group_column: int  # its column of outcomes
    group_count: int  # its number of levels, or 0 if there is no pivot
    first_group_outcome: int  # j
    ungrouped_rows: np.ndarray  # the rows that lack it


class State(NamedTuple):
    """One chain. k counts components, with the occupied ones first, and f counts factors."""

    label: np.ndarray  # [i] the component of each row
    value: np.ndarray  # [i, column] the points, with a latent value for each rounded one
    outcomes: np.ndarray  # [i, column] as in the data, with a latent level for the pivot
    mean: np.ndarray  # [v, k] ~ N(loading[v] . factor[:, k], spread[v]^2)
    variance: np.ndarray  # [v, k] ~ InvGamma(shape[v], shape[v] * typical[v]) * dilation[k]
    dilation: np.ndarray  # [k] BROAD_VARIANCE or 1; forks are not dilated
    factor: np.ndarray  # [f + 1, k] ~ N(0, 1), and then a row of ones
    loading: np.ndarray  # [v, f + 1] ~ N(0, reach[f]^2), and then the variate's centre
    reach: np.ndarray  # [f + 1]
    spread: np.ndarray  # [v]
    shape: np.ndarray  # [numeric v]
    typical: np.ndarray  # [numeric v]
    concentration: np.ndarray  # [1] weights ~ Dirichlet(concentration / components)
    cuts: np.ndarray  # their gaps ~ Dirichlet(CUT_SHAPE + evenness * each gap's even share)
    evenness: np.ndarray  # [numeric v] its logarithm is uniform
    bounds: np.ndarray  # [p, 2] part_bounds, moved with the cuts
    raw: np.ndarray  # [i, linked v] before they are made independent
    root: np.ndarray  # [v, v] lower triangular; root' root / UNIT_VARIANCE is Wishart
    freedom: np.ndarray  # [1] the Wishart's degrees of freedom, less linked - 1
    breadth: np.ndarray  # [v] it has the scale matrix diag(1 / (freedom * breadth))
    shift: np.ndarray  # [side, v] ~ N(0, shift_variance)
    shift_variance: np.ndarray  # [1] ~ InvGamma(1/2, SHIFT_RATE)
    sweep_count: np.ndarray  # [1] sweeps done


class Tally(NamedTuple):
    """Sufficient statistics of the occupied components, latent values included."""

    size: np.ndarray  # [k] rows
    number: np.ndarray  # [v, k] values
    total: np.ndarray  # [v, k] their sum
    squares: np.ndarray  # [v, k] their sum of squares
