"""States to start from: a draw from the prior, and a chain's first state."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from clinbayes.tjm import constants
from clinbayes.tjm.sampler.recording import allocate_records, record_draw
from clinbayes.tjm.sampler.simd import pad_to_width
from clinbayes.tjm.sampler.state import Data, State, SufficientStatistics


def _sample_log_uniform(bounds: tuple[float, float], count: int, rng: Generator) -> np.ndarray:
    return bounds[0] * (bounds[1] / bounds[0]) ** rng.random(count)


def _sample_variance_scale(rng: Generator) -> float:
    """Rejection sampling from the exponential prior times its barrier."""
    while True:
        scale = rng.exponential(constants.VARIANCE_SCALE_MEAN)
        if constants.VARIANCE_SCALE_BARRIER / scale < rng.standard_exponential():
            return scale


def _sample_prior_state(data: Data, rng: Generator) -> State:
    """A state with every row in one component, and the hyperparameters drawn from their priors."""
    numeric_count, linked_count, factor_count = (
        data.numeric_count,
        data.linked_count,
        data.factor_count,
    )
    variate_count, slot_count = numeric_count + data.node_count, pad_to_width(data.max_components)
    factor_scales = constants.LOADING_SCALE / np.sqrt(rng.standard_exponential(factor_count))
    loading_scale = np.append(factor_scales, constants.INTERCEPT_SD)
    state = State(
        assignment=np.zeros(len(data.points), np.int32),
        points=data.points.copy(),
        outcomes=data.outcomes.copy(),
        mean=np.zeros((variate_count, slot_count)),
        variance=np.full((variate_count, slot_count), constants.UNIT_VARIANCE),
        variance_inflation=np.ones(slot_count),
        factor=np.vstack([rng.standard_normal((factor_count, slot_count)), np.ones(slot_count)]),
        loading=loading_scale * rng.standard_normal((variate_count, factor_count + 1)),
        loading_scale=loading_scale,
        between_component_sd=constants.BETWEEN_COMPONENT_SD_SCALE
        * np.abs(rng.standard_normal(variate_count)),
        variance_prior_shape=rng.choice(constants.VARIANCE_SHAPES, numeric_count),
        variance_prior_scale=np.array([_sample_variance_scale(rng) for _ in range(numeric_count)]),
        concentration=data.max_concentration * rng.power(constants.CONCENTRATION_POWER, 1),
        cutpoints=data.knots.copy(),
        cutpoint_concentration=_sample_log_uniform(
            constants.CUTPOINT_CONCENTRATION_RANGE, numeric_count, rng
        ),
        interval_bounds=data.interval_bounds.copy(),
        linked_values=data.points[:, :linked_count].copy(),
        precision_cholesky=np.eye(linked_count),
        degrees_of_freedom=_sample_log_uniform(constants.DEGREES_OF_FREEDOM_RANGE, 1, rng),
        wishart_scale=rng.exponential(constants.VARIANCE_SCALE_MEAN, linked_count),
        group_shift=np.zeros((data.group_count, linked_count)),
        shift_variance=constants.SHIFT_VARIANCE_RATE / rng.standard_gamma(0.5, 1),
        sweep_count=np.zeros(1, np.int64),
    )
    state.between_component_sd[:linked_count] = state.between_component_sd[:1]
    state.variance_prior_scale[:linked_count] = constants.UNIT_VARIANCE
    for v, (start, stop) in enumerate(pairwise(data.knot_starts)):
        if len(cutpoints := state.cutpoints[start:stop]) > 2:
            span = np.ptp(cutpoints)
            shapes = state.cutpoint_concentration[v] * np.diff(cutpoints) / span
            spacings = rng.dirichlet(constants.CUTPOINT_BASE_SHAPE + shapes)
            cutpoints[1:-1] = cutpoints[0] + span * spacings.cumsum()[:-1]
    if data.group_count:
        state.outcomes[data.ungrouped_rows, data.group_column] = data.first_group_outcome
    return state


def create_initial_state(data: Data, rng: Generator) -> State:
    """Rows assigned at random to many components, with moderate hyperparameters."""
    state, row_count = _sample_prior_state(data, rng), len(data.points)
    component_count = min(
        data.max_components, row_count // constants.INITIAL_ROWS_PER_COMPONENT + 1
    )
    state.assignment[:] = rng.integers(component_count, size=row_count)
    state.loading[:] = constants.LOADING_SCALE * rng.standard_normal(state.loading.shape)
    state.loading_scale[:-1] = state.between_component_sd[:] = state.shift_variance[:] = 1.0
    state.variance_prior_shape[:] = constants.VARIANCE_SHAPES[-1]
    state.variance_prior_scale[data.linked_count :] = constants.VARIANCE_SCALE_MEAN / 2
    state.wishart_scale[:] = constants.VARIANCE_SCALE_MEAN / 2
    state.degrees_of_freedom[:] = constants.INITIAL_DEGREES_OF_FREEDOM
    state.concentration[:] = data.max_concentration
    state.cutpoints[:] = data.initial_cutpoints
    state.cutpoint_concentration[:] = constants.INITIAL_CUTPOINT_CONCENTRATION
    return state


def sample_prior_mixture(data: Data, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """One mixture's table of components, and its cutpoints. `data` must have no rows."""
    state, records = _sample_prior_state(data, rng), allocate_records(data, 1)
    empty = np.empty((len(state.mean), 0))
    record_draw(
        data, state, np.empty(0), SufficientStatistics(empty, empty, empty), records, 0, rng
    )
    return records.tables[0, :, : records.starts[0, 1]].copy(), state.cutpoints
