"""Configure the mixture's sampler, and run it until it converges."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from clinbayes._core import mcmc
from clinbayes._core.validation import create_rng
from clinbayes.tjm import constants
from clinbayes.tjm.options import SamplingOptions
from clinbayes.tjm.preprocessing.cells import Cells, LevelSets, take_rows
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.conditions import Conditions, build_conditions
from clinbayes.tjm.queries.frequencies import compute_log_frequencies
from clinbayes.tjm.queries.mixture import Mixture
from clinbayes.tjm.queries.thinning import select_draw_count
from clinbayes.tjm.sampler import initialization, sweep
from clinbayes.tjm.sampler.recording import get_record_shape
from clinbayes.tjm.sampler.state import Data, State

_VERSIONS = "posterior", "rao_blackwellized"  # of a draw; see `sampler.recording`


@dataclass(frozen=True)
class _Sampler:
    """Monitors log F at a few learning rows, and one variate of each given the others."""

    data: Data
    conditions: Conditions  # the monitored rows, and then the same rows without their target
    monitored: list[str]
    period: int  # a full posterior draw is kept only at multiples of this sweep number

    def start(self, rng: np.random.Generator) -> State:
        return initialization.create_initial_state(self.data, rng)

    def advance(
        self, state: State, rng: np.random.Generator, record_mask: np.ndarray
    ) -> tuple[State, mcmc.Draws]:
        sweep_numbers = state.sweep_count[0] + 1 + np.flatnonzero(record_mask)
        tables, starts, covariance, cutpoints = sweep.run_sweeps(self.data, state, record_mask, rng)
        draws = {"covariance": covariance, "cutpoints": cutpoints}
        for version, name in enumerate(_VERSIONS):
            draws[name] = np.full(len(sweep_numbers), None)
            for draw, (first, last) in enumerate(pairwise(starts[version].tolist())):
                if name == "rao_blackwellized" or sweep_numbers[draw] % self.period == 0:
                    draws[name][draw] = tables[version, :, first:last].copy()
        draws["monitored"] = np.empty((0, len(self.monitored)))
        if len(sweep_numbers):
            numeric_count = self.data.numeric_count
            mixture = Mixture.from_table(tables[0], starts[0], covariance, cutpoints, numeric_count)
            joint, marginal = np.split(compute_log_frequencies(mixture, self.conditions), 2)
            # Rounding makes a frequency that can only be 1 exactly constant.
            draws["monitored"] = np.round(np.concatenate([joint, joint - marginal]).T, 9)
        return state, draws


def _pop_mixture(draws: mcmc.Draws, name: str, numeric_count: int) -> Mixture:
    """Concatenate the chains' records under `name`, and remove them from `draws` to free memory."""
    records = draws.pop(name)
    is_kept = np.array([[record is not None for record in chain] for chain in records])
    covariance, cutpoints = draws["covariance"][is_kept], draws["cutpoints"][is_kept]
    return Mixture.from_records(list(records[is_kept]), covariance, cutpoints, numeric_count)


def _create_sampler(
    schema: Schema, cells: Cells, data: Data, config: mcmc.SamplerConfig
) -> _Sampler:
    count = constants.MONITORED_ROW_COUNT
    rows = ((np.arange(count) + 0.5) * len(data.points) / count).astype(int)
    # Nominal variates come first, and twice, because they are the most common outcomes.
    names = [encoder.name for encoder in [*schema.nominal[:3], *schema.nominal, *schema.numeric]]
    monitored_cells = take_rows(cells, np.tile(rows, 2))
    monitored = [f"log F(patient {index + 1})" for index in range(count)]
    for index, row in enumerate(rows):
        candidates = names[index:] + names
        target = next((name for name in candidates if cells[name].is_known[row]), names[0])
        monitored.append(f"log F({target} | patient {index + 1})")
        if isinstance(cell := monitored_cells[target], LevelSets):
            cell.codes[count + index] = -1
        else:
            cell.low[count + index], cell.high[count + index] = -np.inf, np.inf
    draw_count = min(config.max_draws, config.max_sweeps // 4)
    has_surplus = draw_count >= constants.MIN_DRAWS_FOR_PERIOD and config.thin <= 2
    period = constants.POSTERIOR_DRAW_PERIOD if has_surplus else 1
    return _Sampler(data, build_conditions(schema, monitored_cells, 2 * count), monitored, period)


def _create_config(
    data: Data, variate_count: int, chains: int, ess: float, max_sweeps: int | None
) -> mcmc.SamplerConfig:
    """A sweep budget and a number of stored draws that suit the table's size."""
    row_count = len(data.points)
    if max_sweeps is None:
        cost = row_count * (
            data.points.shape[1] + data.outcomes.shape[1] + constants.ROW_COST_CELLS
        )
        parameter_count = data.numeric_count + data.node_count + len(data.interval_variate) // 8
        cost += constants.PARAMETER_COST_CELLS * data.max_components * parameter_count
        budget = constants.CHAIN_BUDGET_CELLS / cost
        max_sweeps = int(np.clip(budget, *constants.DEFAULT_SWEEP_LIMITS))
    sparsity = constants.SPARSE_ROWS_PER_VARIATE * variate_count / row_count
    multiplier = np.clip(sparsity, 1, constants.MAX_SPARSE_MULTIPLIER)
    warmup, min_sweeps = constants.WARMUP_SWEEPS, int(constants.MIN_SWEEPS * multiplier)
    if data.max_components == 1:  # with no partition to explore, sweeps are nearly independent
        warmup, min_sweeps = warmup // 5, min_sweeps // 5
    config = mcmc.SamplerConfig(
        chains=chains,
        warmup=warmup,
        min_sweeps=min_sweeps,
        max_sweeps=max_sweeps,
        thin=2 if row_count <= constants.MEDIUM_TABLE_ROWS else 4,
        ess=ess,
    )
    # A typical draw uses about three quarters of the components.
    draw_size = 0.75 * np.prod(get_record_shape(data)) + data.linked_count**2
    draw_count = constants.MAX_STORED_NUMBERS / chains / draw_size
    draw_count = np.clip(draw_count, *constants.STORED_DRAW_LIMITS)
    return replace(config, max_draws=int(max(draw_count, ess)))


def fit_mixture(
    schema: Schema, cells: Cells, data: Data, options: SamplingOptions
) -> tuple[Mixture, Mixture, list[mcmc.SamplingResult]]:
    """The thinned posterior draws, their Rao-Blackwellized versions, and the sampler's result."""
    chains, ess = options.chains, options.ess
    if not schema.index:  # every variate is an outcome
        count = chains * int(np.ceil(ess / chains))
        shared = np.empty((count, 0, 0)), np.empty((count, 0))
        mixture = Mixture.from_records([np.zeros((2, 1))] * count, shared[0], shared[1], 0)
        return mixture, mixture, []
    # Few draws of a wide mixture explain a new patient, but a regression needs no F(x).
    variate_count = 0 if schema.outcomes else len(cells)
    config = _create_config(data, variate_count, chains, ess, options.max_sweeps)
    result = options.run(_create_sampler(schema, cells, data, config), config, "Learning")
    mixtures = [_pop_mixture(result.draws, name, data.numeric_count) for name in _VERSIONS]
    count = (
        int(ess)
        if schema.outcomes
        else select_draw_count(schema, mixtures[1], chains, ess, create_rng(0))
    )
    posterior_draws, rao_blackwellized_draws = (
        mixture.thin(chains, count).round_to_float32() for mixture in mixtures
    )
    return posterior_draws, rao_blackwellized_draws, [result]
