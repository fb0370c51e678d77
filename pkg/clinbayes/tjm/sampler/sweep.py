"""One chain: its start and its sweeps."""

from itertools import pairwise

import numpy as np

from clinbayes._core.jit import jit
from clinbayes.tjm.sampler import components as updates
from clinbayes.tjm.sampler import covariance as links
from clinbayes.tjm.sampler import cutpoints as cuts
from clinbayes.tjm.sampler import latents
from clinbayes.tjm.sampler.assignments import WINDOW, slots_for, update_labels
from clinbayes.tjm.sampler.recording import get_record_shape, record
from clinbayes.tjm.sampler.state import (
    CENTRE_SD,
    CONCENTRATION_POWER,
    CUT_SHAPE,
    EVENNESSES,
    FREEDOMS,
    REACH_SCALE,
    SHAPES,
    SHIFT_RATE,
    SPREAD_SD,
    TYPICAL_VARIANCE_BARRIER,
    TYPICAL_VARIANCE_MEAN,
    UNIT_VARIANCE,
    Data,
    State,
    Tally,
)

Generator = np.random.Generator
_ROUNDING_PERIOD = 16  # sweeps between redraws of rounded points, which hardly hold the chain back


def _log_uniform(ends: tuple[float, float], count: int, rng: Generator) -> np.ndarray:
    return ends[0] * (ends[1] / ends[0]) ** rng.random(count)


def _prior_typical(rng: Generator) -> float:
    while True:
        typical = rng.exponential(TYPICAL_VARIANCE_MEAN)
        if TYPICAL_VARIANCE_BARRIER / typical < rng.standard_exponential():
            return typical


def prior_state(data: Data, rng: Generator) -> State:
    """A state with every row in one component, and each variate's prior drawn from its prior."""
    variates, slots, factors = (
        data.numeric_count + data.node_count,
        slots_for(data.max_components),
        data.factor_count,
    )
    reach = np.append(REACH_SCALE / np.sqrt(rng.standard_exponential(factors)), CENTRE_SD)
    state = State(
        label=np.zeros(len(data.points), np.int32),
        value=data.points.copy(),
        outcomes=data.outcomes.copy(),
        mean=np.zeros((variates, slots)),
        variance=np.full((variates, slots), UNIT_VARIANCE),
        dilation=np.ones(slots),
        factor=np.vstack([rng.standard_normal((factors, slots)), np.ones(slots)]),
        loading=reach * rng.standard_normal((variates, factors + 1)),
        reach=reach,
        spread=SPREAD_SD * np.abs(rng.standard_normal(variates)),
        shape=rng.choice(SHAPES, data.numeric_count),
        typical=np.array([_prior_typical(rng) for _ in range(data.numeric_count)]),
        concentration=data.max_concentration * rng.power(CONCENTRATION_POWER, 1),
        cuts=data.knots.copy(),
        evenness=_log_uniform(EVENNESSES, data.numeric_count, rng),
        bounds=data.interval_bounds.copy(),
        raw=data.points[:, : data.linked_count].copy(),
        root=np.eye(data.linked_count),
        freedom=_log_uniform(FREEDOMS, 1, rng),
        breadth=rng.exponential(TYPICAL_VARIANCE_MEAN, data.linked_count),
        shift=np.zeros((data.group_count, data.linked_count)),
        shift_variance=SHIFT_RATE / rng.standard_gamma(0.5, 1),
        sweep_count=np.zeros(1, np.int64),
    )
    state.spread[: data.linked_count], state.typical[: data.linked_count] = (
        state.spread[0],
        UNIT_VARIANCE,
    )
    for evenness, (first, last) in zip(state.evenness, pairwise(data.knot_starts), strict=True):
        if len(own := state.cuts[first:last]) > 2:
            gaps = rng.dirichlet(CUT_SHAPE + evenness * np.diff(own) / np.ptp(own))
            own[1:-1] = own[0] + np.ptp(own) * gaps.cumsum()[:-1]
    cuts.place_parts(data, state)
    if data.group_count:
        state.outcomes[data.ungrouped_rows, data.group_column] = data.first_group_outcome
    return state


def create_initial_state(data: Data, rng: Generator) -> State:
    """Rows scattered over many components: surplus ones die more readily than new ones form."""
    state = prior_state(data, rng)
    rows = len(state.label)
    state.label[:] = rng.integers(min(data.max_components, rows // 4 + 1), size=rows)
    state.reach[:-1] = 1.0
    state.loading[:] = 0.5 * rng.standard_normal(state.loading.shape)
    state.spread[:] = 1.0
    state.shape[:] = SHAPES[-1]
    state.freedom[:], state.shift_variance[:] = 8.0, 1.0
    state.breadth[:] = state.typical[data.linked_count :] = TYPICAL_VARIANCE_MEAN / 2
    state.concentration[:] = data.max_concentration
    state.cuts[:], state.evenness[:] = data.initial_cutpoints, 32.0
    cuts.place_parts(data, state)
    return state


@jit
def _trim(values: np.ndarray) -> None:
    """Round to float32, which erases the last-bit differences between platforms' libraries."""
    for index in range(len(values)):
        values[index] = np.float32(values[index])


@jit
def run_sweeps(
    data: Data, state: State, keep: np.ndarray, rng: Generator
) -> tuple[np.ndarray, ...]:
    """Sweep once for each entry of `keep`; return what `record` wrote, and the draws' cuts."""
    draws = 0
    for wanted in keep:
        draws += wanted
    length, most_columns = get_record_shape(data)
    out = np.empty((2, length, draws * most_columns))
    covariances = np.empty((draws, data.linked_count, data.linked_count))
    drawn_cuts = np.empty((draws, len(state.cuts)))
    starts = np.zeros((2, draws + 1), np.int64)
    draw = zero = int(np.int64(0))  # a literal would compile the callees twice
    for wanted in keep:
        for table in (state.mean, state.variance, state.factor, state.loading):
            _trim(table.reshape(-1))
        for values in (
            state.reach,
            state.spread,
            state.typical,
            state.concentration,
            state.freedom,
        ):
            _trim(values)
        size = latents.pack_components(state)
        occupied = len(size)
        rounding = state.sweep_count[0] % _ROUNDING_PERIOD == 0
        if rounding:
            latents.update_rounded(data, state, rng)
        if len(data.ungrouped_rows):
            links.update_sides(data, state, occupied, rng)
        if data.linked_count:
            links.update_hidden(data, state, rounding, rng)
            links.update_links(data, state, size, rng)
            links.update_link_priors(data, state, rng)
        parts = latents.count_parts(data, state, occupied)
        if state.sweep_count[0] % 2 == 0:  # these two need not run every sweep
            updates.stretch_forks(data, state, parts, rng)
        else:
            cuts.update_cuts(data, state, parts, rng)
        state.sweep_count[0] += 1
        tally = latents.tally_values(data, state, size, parts, rng)
        updates.update_concentration(data, state, size, rng)
        updates.update_factors(state, tally, rng)
        centres = updates.prior_means(state, zero, occupied)
        updates.update_spreads(data, state, tally, centres, rng)
        updates.update_reaches(state, rng)
        updates.recentre_factors(state, occupied, rng)
        updates.update_normals(data, state, tally, centres, rng)
        updates.update_variance_priors(data, state, occupied, rng)
        updates.stretch_variances(data, state, tally, rng)
        updates.update_dilations(data, state, tally, rng)
        if wanted:
            record(data, state, tally, covariances[draw], out, starts, draw, rng)
            for j, cut in enumerate(state.cuts):
                drawn_cuts[draw, j] = cut
            draw += 1
        most = occupied + int(rng.random() * WINDOW)
        updates.redraw_empty(data, state, occupied, slots_for(min(most, data.max_components)), rng)
        update_labels(data, state, size, most, rng)
    return out, starts, covariances, drawn_cuts


def sample_prior_mixture(data: Data, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """One mixture's components and cuts from the prior. The data must have no rows, so no links."""
    state, out = prior_state(data, rng), np.empty((2, *get_record_shape(data)))
    nothing, starts = np.empty((len(state.mean), 0)), np.zeros((2, 2), np.int64)
    tally = Tally(np.empty(0), nothing, nothing, nothing)
    record(data, state, tally, np.empty((0, 0)), out, starts, 0, rng)
    return out[0, :, : starts[0, 1]].copy(), state.cuts
