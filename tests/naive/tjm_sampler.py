"""Forward simulation of the Turing-Jaynes machine's parameters and data, from the appendix."""

from itertools import pairwise

import numpy as np

from clinbayes.tjm.sampler.state import Data, State

# The variates: an exact one and one rounded to whole numbers; the same again, but linked and so
# placed first; one cut in five; and the two probit nodes of a group variate with three levels.
LINKED_COUNT, NUMERIC_COUNT, NODE_COUNT, FACTOR_COUNT = 2, 5, 2, 2
KNOTS = np.array([-3.0, -2.0, 1.0, 3.0])
INTERVALS = np.array(
    [[-np.inf, 0], [0, np.inf]] * NODE_COUNT + list(pairwise([-np.inf, *KNOTS, np.inf]))
)


def _sample_variance_scale(rng):
    proposals = rng.exponential(10, 100)
    return proposals[rng.random(100) < np.exp(-0.2 / proposals)][0]


def _sample_precision(rng, row_count):
    """A Wishart precision, thinned by the barrier."""
    while True:
        degrees_of_freedom, wishart_scale = (
            2 * 64 ** rng.random(),
            rng.exponential(10, LINKED_COUNT),
        )
        bartlett = np.diag(np.sqrt(rng.chisquare(degrees_of_freedom + np.array([1, 0]))))
        bartlett[1, 0] = rng.normal()
        half = bartlett / np.sqrt(degrees_of_freedom * wishart_scale)[:, None]
        precision = half @ half.T
        if rng.random() < np.exp(-(0.05 + 1e-4 * row_count) * np.trace(precision) / 2):
            precision_cholesky = 2 * np.linalg.inv(np.linalg.cholesky(np.linalg.inv(precision)))
            return (
                np.ascontiguousarray(np.tril(precision_cholesky)),
                np.array([degrees_of_freedom]),
                wishart_scale,
            )


def sample_joint(rng, row_count, max_components):
    """Parameters from the prior, and a table from those parameters."""
    variate_count, slot_count = NUMERIC_COUNT + NODE_COUNT, -(-max_components // 16) * 16
    loading_scale = np.append(np.sqrt(0.25 / rng.gamma(1.0, size=FACTOR_COUNT)), 3.0)
    loading = rng.normal(0, loading_scale, (variate_count, FACTOR_COUNT + 1))
    factor = np.vstack([rng.normal(size=(FACTOR_COUNT, slot_count)), np.ones(slot_count)])
    between_sd, shape = (
        0.5 * np.abs(rng.normal(size=variate_count)),
        2.0 ** rng.integers(3, 7, NUMERIC_COUNT),
    )
    shape[:LINKED_COUNT] *= 2
    variance_scale = np.array(
        [4.0] * LINKED_COUNT
        + [_sample_variance_scale(rng) for _ in range(NUMERIC_COUNT - LINKED_COUNT)]
    )
    variance = np.full((variate_count, slot_count), 4.0)
    variance[:NUMERIC_COUNT] = (shape * variance_scale)[:, None] / rng.gamma(
        shape[:, None], size=(NUMERIC_COUNT, slot_count)
    )
    inflation = np.where(rng.random(slot_count) < 0.15, 5.0, 1.0)
    variance[:NUMERIC_COUNT] *= inflation
    between_sd[0], variance[0] = between_sd[1], variance[1]
    mean = rng.normal(loading @ factor, between_sd[:, None])
    precision_cholesky, degrees_of_freedom, wishart_scale = _sample_precision(rng, row_count)
    shift_variance = 0.002 / rng.gamma(0.5, size=1)
    shift = rng.normal(0, np.sqrt(shift_variance), (3, LINKED_COUNT))
    cutpoint_concentration = 1024 ** rng.random(NUMERIC_COUNT)
    cutpoints = -3 + 6 * np.append(
        0, rng.dirichlet(0.5 + cutpoint_concentration[4] * np.diff(KNOTS) / 6).cumsum()
    )
    cutpoints[-1] = 3
    alpha = 24 * rng.random(1) ** (1 / 3)
    urn, assignment = np.full(max_components, alpha / max_components), np.empty(row_count, np.int32)
    for row, uniform in enumerate(rng.random(row_count)):
        assignment[row] = np.searchsorted(urn.cumsum(), uniform * urn.sum())
        urn[assignment[row]] += 1

    x = rng.normal(mean[:, assignment], np.sqrt(variance[:, assignment]))
    level = np.where(x[5] < 0, 0, np.where(x[6] < 0, 1, 2))
    linked_values = np.linalg.solve(precision_cholesky, x[:LINKED_COUNT] + shift[level].T).T.astype(
        np.float32, order="C"
    )
    value = x[:4].T.astype(np.float32, order="C")
    point_variate = np.tile(np.arange(4, dtype=np.uint32), (row_count, 1))
    value[0, 2], point_variate[0, 2] = 0, NUMERIC_COUNT  # a missing cell
    outcomes = np.column_stack([level, 3 + np.searchsorted(cutpoints, x[4])]).astype(np.uint32)
    outcomes[3, 1] = 8  # another
    observed = outcomes.copy()
    observed[:2, 0] = 8  # the group is missing twice
    # The first linked variate is missing once and censored once.
    wide = [[-np.inf, np.inf], [-np.inf, 0] if linked_values[1, 0] < 0 else [0, np.inf]]
    halves = np.round(2 * linked_values[:, 1, None]) / 2 + np.array([-0.25, 0.25])
    data = Data(
        points=np.hstack([linked_values, value[:, LINKED_COUNT:]]),
        point_variate=point_variate,
        rounded_cells=np.column_stack([np.arange(row_count), np.full(row_count, 3)]).astype(
            np.uint32
        ),
        rounded_bounds=np.round(x[3])[:, None] + np.array([-0.5, 0.5]),
        linked_cells=np.uint32([[0, 0], [1, 0], *((row, 1) for row in range(row_count))]),
        linked_bounds=np.vstack([wide, halves]),
        outcomes=observed,
        outcome_starts=np.array([0, 1, 3, 5, 6, 7, 8, 9, 10]),
        outcome_intervals=np.array([0, 1, 2, 1, 3, 4, 5, 6, 7, 8]),
        interval_variate=np.array([5, 5, 6, 6, 4, 4, 4, 4, 4]),
        interval_bounds=INTERVALS,
        knots=KNOTS,
        knot_starts=np.array([0, 0, 0, 0, 0, 4]),
        initial_cutpoints=KNOTS,
        rows_below=np.arange(1.0, 9, 2),
        numeric_count=NUMERIC_COUNT,
        node_count=NODE_COUNT,
        level_count=3,
        max_components=max_components,
        max_concentration=24.0,
        factor_count=FACTOR_COUNT,
        linked_count=LINKED_COUNT,
        group_column=0,
        group_count=3,
        first_group_outcome=0,
        ungrouped_rows=np.arange(2),
    )
    bounds = np.vstack([INTERVALS[: 2 * NODE_COUNT], list(pairwise([-np.inf, *cutpoints, np.inf]))])
    parameters = (
        mean,
        variance,
        inflation,
        factor,
        loading,
        loading_scale,
        between_sd,
        shape,
        variance_scale,
        alpha,
    )
    linked_state = (
        linked_values,
        precision_cholesky,
        degrees_of_freedom,
        wishart_scale,
        shift,
        shift_variance,
    )
    sweep_count = np.zeros(1, np.int64)
    return data, State(
        assignment,
        value,
        outcomes,
        *parameters,
        cutpoints,
        cutpoint_concentration,
        bounds,
        *linked_state,
        sweep_count,
    )
