"""Starting values, and a multi-start search for the posterior's modes.

Many short chains run from dispersed states, and those that end far below the best are dropped.
The main chains start from the rest, so that R-hat tests whether they mix between similar modes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.random import Generator

from clinbayes._core import mcmc
from clinbayes._core.parallel import map_parallel
from clinbayes.ebm import constants
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.preprocessing.transforms import trim_extremes
from clinbayes.ebm.sampler.base import EventSampler, copy_state
from clinbayes.ebm.sampler.densities import CohortData


def _compute_gaussian(values: np.ndarray, mean: float, sd: float) -> np.ndarray:
    """exp(-z^2 / 2), with |z| capped at 10 so that it is positive."""
    return np.exp(-0.5 * np.minimum(((values - mean) / sd) ** 2, 100))


def estimate_mixtures(data: CohortData, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a two-component mixture to each biomarker by EM, with the controls' component fixed.

    Returns the means and SDs (biomarker, 4), and the abnormal proportions (biomarker,).
    """
    parameters, proportions = known.copy(), np.full(len(known), 0.5)
    for marker, row in enumerate(parameters):
        is_normal_known, is_abnormal_known = data.is_known[marker]
        if not is_normal_known:
            controls = trim_extremes(data.values[marker, data.staged_count :])
            row[:2] = controls.mean(), max(controls.std(), constants.MIN_INITIAL_SD)
        values = trim_extremes(data.values[marker, : data.staged_count])
        normal = _compute_gaussian(values, *row[:2]) / row[1]
        weights = 1.001 - normal * row[1]  # positive even at the normal mean
        for _ in range(constants.INITIAL_EM_ITERATIONS):
            if not is_abnormal_known:
                row[2] = weights @ values / weights.sum()
                squares = weights @ (values - row[2]) ** 2
                row[3] = np.sqrt((squares + row[1] ** 2) / (weights.sum() + 1))
            abnormal = proportions[marker] * _compute_gaussian(values, *row[2:]) / row[3]
            weights = abnormal / (abnormal + (1 - proportions[marker]) * normal)
            proportions[marker] = (weights.sum() + 0.5) / (len(values) + 1)
        if data.directions[marker] * (row[2] - row[0]) < 0:
            free = 0 if is_abnormal_known else 2
            row[free] = 2 * row[2 - free] - row[free]
    return parameters, proportions


@dataclass
class CandidateChain(mcmc.Chain):
    """A short chain. Its `score` is the mean log-likelihood of its latest `draws`."""

    sampler: EventSampler
    draws: mcmc.Draws = field(default_factory=dict)
    score: float = -np.inf

    def create_posterior(self) -> Posterior:
        return self.sampler.create_posterior(self.draws)


def _score_candidate(candidate: CandidateChain) -> float:
    return candidate.sampler.compute_score(candidate.draws)


def run_candidates(
    pools: Sequence[list[CandidateChain]],
    sweep_count: int,
    bar: Any,
    draw_count: int = constants.SCORED_DRAW_COUNT,
) -> None:
    """Advance every chain in `pools` in parallel, and score draws from its second half."""
    candidates, record_mask = list(chain(*pools)), np.zeros(sweep_count, bool)
    record_mask[np.linspace(sweep_count - 1, sweep_count // 2, draw_count).astype(int)] = True
    nanoseconds = max(candidate.sampler.sweep_nanoseconds for candidate in candidates)
    for candidate in candidates:
        candidate.block_length = max(1, constants.BLOCK_NANOSECONDS // nanoseconds)
    blocks = zip(*mcmc.advance_chains(candidates, record_mask, bar), strict=True)
    for candidate, parts in zip(candidates, blocks, strict=True):
        candidate.draws = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
    scores = map_parallel(_score_candidate, [(c,) for c in candidates])
    for candidate, score in zip(candidates, scores, strict=True):
        candidate.score = score


def _restart_candidate(candidate: CandidateChain, best: CandidateChain) -> None:
    """Continue from the state of `best`, with one subtype reinitialized."""
    rng, sampler = candidate.rng, candidate.sampler
    state, initial = copy_state(best.state), sampler.create_state(rng)
    weights = 1 / (state.subtype_proportions + constants.RESTART_PROPORTION_OFFSET)
    subtype = rng.choice(sampler.subtype_count, p=weights / weights.sum())
    # Half of the restarts duplicate another subtype, so that the two can split its people.
    source = rng.choice(np.delete(np.arange(sampler.subtype_count), subtype))
    state.orders[subtype] = state.orders[source] if rng.random() < 0.5 else initial.orders[subtype]
    state.subtype_proportions[:] = initial.subtype_proportions
    state.stage_frequencies[:] = initial.stage_frequencies
    candidate.state = state


def _sort_by_score(pools: Sequence[list[CandidateChain]]) -> None:
    for pool in pools:
        pool.sort(key=lambda candidate: -candidate.score)


def find_modes(
    samplers: Sequence[EventSampler], rng: Generator, bar: Any, max_sweeps: float = np.inf
) -> list[list[CandidateChain]]:
    """For each sampler, the chains that ended within MODE_MARGIN of its best, best first."""
    start_count = kept_count = constants.CANDIDATE_COUNT
    sweep_count = constants.CANDIDATE_SWEEPS
    if samplers[0].has_many_modes:
        fraction = min(1, max_sweeps / constants.FULL_SEARCH_SWEEPS)
        start_count = constants.ONE_ORDER_INITIALIZATION_COUNT
        if samplers[0].subtype_count > 1:
            start_count = constants.INITIALIZATION_COUNT
            kept_count = constants.SUBTYPE_CANDIDATE_COUNT
        start_count = max(int(start_count * fraction), kept_count)
        sweep_count = max(int(constants.SUBTYPE_CANDIDATE_SWEEPS * fraction), 2)
    pools = [[CandidateChain(s, stream) for stream in rng.spawn(start_count)] for s in samplers]
    if start_count > kept_count:
        run_candidates(pools, constants.INITIALIZATION_SWEEPS, bar, draw_count=1)
        _sort_by_score(pools)
        pools = [pool[:kept_count] for pool in pools]
    run_candidates(pools, sweep_count, bar)
    _sort_by_score(pools)
    for restart in range(max(2 * sampler.subtype_count - 2 for sampler in samplers)):
        active = [pool for pool in pools if restart < 2 * pool[0].sampler.subtype_count - 2]
        for best, *others in active:
            for candidate in others:
                if candidate.score < best.score - constants.MODE_MARGIN:
                    _restart_candidate(candidate, best)
        run_candidates(active, sweep_count, bar)
        _sort_by_score(active)
    return [[c for c in pool if c.score >= pool[0].score - constants.MODE_MARGIN] for pool in pools]
