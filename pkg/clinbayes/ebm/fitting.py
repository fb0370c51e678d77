"""Fit one order, or several."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
lazy from scipy.optimize import linear_sum_assignment

from clinbayes._core import mcmc
from clinbayes._core.progress import create_progress_bar
from clinbayes._core.validation import check_integer, create_rng
from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing.columns import LONG_COLUMNS, ColumnSpec
from clinbayes.ebm.preprocessing.options import Thresholds, ZMax
from clinbayes.ebm.preprocessing.prepare import PreparedCohort
from clinbayes.ebm.results import EventFit, Fit, SubtypeFit
from clinbayes.ebm.sampler.base import EventSampler
from clinbayes.ebm.sampler.factory import SAMPLER_CLASSES, create_samplers
from clinbayes.ebm.sampler.initialization import CandidateChain, find_modes, run_candidates
from clinbayes.ebm.sampler.sigmoid.sweep import SigmoidSampler
from clinbayes.ebm.sampler.step.independence import fit_kde_proposal
from clinbayes.ebm.sampler.step.sweep import StepSampler


def fit(
    table: pd.DataFrame,
    diseased: Hashable | None = None,
    biomarkers: Iterable[Hashable] | None = None,
    *,
    healthy: Hashable | None = None,
    covariates: Iterable[Hashable] | None = None,
    known: pd.DataFrame | None = None,
    directions: Mapping[Hashable, str] | None = None,
    progression: str = "auto",
    participant: Hashable | None = None,
    time: Hashable | None = None,
    long: Sequence[Hashable] = LONG_COLUMNS,
    allow_extremes: Iterable[Hashable] | None = None,
    chains: int = 4,
    max_sweeps: int = 50_000,
    seed: int | None = None,
    progress: bool = True,
) -> Fit:
    """Learn the order in which biomarkers turn abnormal, together with their distributions.

    Parameters
    ----------
    table
        One row a visit, or one row a measurement (see `long`). Values may be missing. At most
        200 events, and 5 million visits x events.
    diseased
        The column of diagnoses: 0/1, booleans or two labels, empty where unknown.
    biomarkers
        The columns to order. By default, all that have no other role. A column that is binary, an
        ordered categorical, or numeric with at most five values is ordinal: it has an event for
        each level but the normal one, and learned error rates.
    healthy
        The controls' label, when the diagnoses are not 0/1 or booleans.
    covariates
        Columns such as age and sex, whose linear effect among the controls is removed. Numbers
        whose effect shows them to be codes, such as sites 1 to 4, are treated as levels. Ordinal
        biomarkers are not adjusted.
    known
        Distributions to hold fixed: a row a biomarker, with `normal_mean` and `normal_sd`, or
        `abnormal_mean` and `abnormal_sd`, or all four. A known normal one needs no controls.
    directions
        "up" or "down" for any biomarker whose direction of abnormality should not be learned.
    progression
        "sudden" for two-state events, "gradual" for sigmoid curves, or "auto" for whichever
        describes the data better. Ordinal biomarkers and repeat visits have sudden events.
    participant, time
        For repeat visits: the columns or index levels of each row's person and time. The fit then
        has `durations` in the unit of `time`, or in years if it holds dates.
    long
        A table that has these three columns (person, biomarker, value) is read as long.
    allow_extremes
        Columns in which a repeated value far from all others, such as 999, is a measurement.
        Elsewhere it is taken for a missing-value code, and is an error.
    chains, max_sweeps
        Sampling ends when the chains agree, or with a `ConvergenceWarning` at `max_sweeps` each.
        Shorter pilot runs, which are discarded if they fail, do not count towards it.
    seed
        Makes the result repeatable, whatever the number of threads.
    progress
        Whether to show a progress bar in terminals and notebooks.

    Returns
    -------
    Fit
        The order with its uncertainty, which can stage people.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> cohort = ebm.simulate(participants=300, order=["AB", "ADAS", "MMSE"], seed=1)
    >>> ebm.fit(cohort.data, diseased="diseased", seed=1).order
    ['AB', 'ADAS', 'MMSE']
    """
    if progression not in (choices := ("auto", *SAMPLER_CLASSES)):
        raise ValueError(f"progression is one of {choices}, not {progression!r}.")
    config = _create_config(chains, max_sweeps)
    columns, wide = ColumnSpec.from_table(
        table, diseased, healthy, biomarkers, covariates, long, allow_extremes, participant, time
    )
    cohort = PreparedCohort.from_table(columns, wide, known, directions)
    progressions = ["sudden", "gradual"] if progression == "auto" else [progression]
    if cohort.layout or not np.isnan(cohort.known[:, 2]).all():
        if "sudden" not in progressions:
            raise ValueError(
                "A known abnormal distribution needs progression='sudden', as do repeat visits and "
                f"ordinal biomarkers (here {list(cohort.columns.ordinal_levels)})."
            )
        progressions = ["sudden"]
    sampler = _select_sampler(create_samplers(cohort, 1, progressions), config, seed, progress)
    sample = partial(mcmc.run_chains, sampler, label="Ordering events", progress=progress)
    run = None
    if isinstance(sampler, StepSampler):
        run = _run_pilot_chains(sampler, sample, config, seed)
    return _summarize_run(Fit, cohort, sampler, run or sample(config, seed=seed))


def fit_subtypes(
    table: pd.DataFrame,
    subtypes: int,
    biomarkers: Iterable[Hashable] | None = None,
    diseased: Hashable | None = None,
    *,
    thresholds: Thresholds | None = None,
    z_max: ZMax | None = None,
    healthy: Hashable | None = None,
    covariates: Iterable[Hashable] | None = None,
    known: pd.DataFrame | None = None,
    directions: Mapping[Hashable, str] | None = None,
    participant: Hashable | None = None,
    time: Hashable | None = None,
    long: Sequence[Hashable] = LONG_COLUMNS,
    allow_extremes: Iterable[Hashable] | None = None,
    chains: int = 4,
    max_sweeps: int = 50_000,
    seed: int | None = None,
    progress: bool = True,
) -> SubtypeFit:
    """Learn several orders, and the proportion of patients who follow each.

    Events are sudden, unless `thresholds` is given. Other arguments are `fit`'s.

    Parameters
    ----------
    subtypes
        How many orders, from 1 to 10. `cross_validate` chooses.
    thresholds, z_max
        For z-scores that rise with disease: the levels that count as events, and the level reached
        at the end. Each is the same for all biomarkers that are not ordinal, or a dict by
        biomarker. A continuous biomarker that `thresholds` omits has a two-state event.
    chains
        The minimum number. Each start that the search keeps gets a chain, so up to eight run.
    max_sweeps
        As in `fit`. Below 1,000, it also shortens the search for modes in proportion.

    Returns
    -------
    SubtypeFit
        The orders and their proportions.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> orders = [["AB", "ADAS", "MMSE"], ["MMSE", "ADAS", "AB"]]
    >>> cohort = ebm.simulate(participants=400, order=orders, shares=[0.7, 0.3], seed=1)
    >>> ebm.fit_subtypes(cohort.data, subtypes=2, diseased="diseased", seed=1).order
    {1: ['AB', 'ADAS', 'MMSE'], 2: ['MMSE', 'ADAS', 'AB']}
    """
    subtypes = check_integer(subtypes, "subtypes", 1, constants.MAX_SUBTYPES)
    config = _create_config(chains, max_sweeps)
    columns, wide = ColumnSpec.from_table(
        table, diseased, healthy, biomarkers, covariates, long, allow_extremes, participant, time
    )
    cohort = PreparedCohort.from_table(columns, wide, known, directions, thresholds, z_max)
    sampler = _select_sampler(create_samplers(cohort, subtypes), config, seed, progress)
    # R-hat can compare only the modes from which a chain starts.
    config = replace(config, chains=max(config.chains, len(sampler.initial_states)))
    run = mcmc.run_chains(sampler, config, seed=seed, label="Ordering events", progress=progress)
    return _summarize_run(SubtypeFit, cohort, sampler, run)


def _create_config(chains: int, max_sweeps: int) -> mcmc.SamplerConfig:
    return mcmc.SamplerConfig(
        chains=chains,
        warmup=constants.WARMUP_SWEEPS,
        warmup_fraction=constants.WARMUP_FRACTION,
        max_sweeps=max_sweeps,
    )


def _compute_sigmoid_advantage(pools: list[list[CandidateChain]]) -> float:
    """The sigmoid model's log-likelihood advantage, less SIGMOID_MARGIN; -inf with one model."""
    step_score, *others = (float(np.mean([chain.score for chain in pool])) for pool in pools)
    return others[0] - step_score - constants.SIGMOID_MARGIN if others else -np.inf


def _select_sampler(
    samplers: list[EventSampler], config: mcmc.SamplerConfig, seed: int | None, progress: bool
) -> EventSampler:
    """The sampler whose event type fits best, with its initial states at the modes found."""
    # `mcmc.run_chains` spawns the chains' streams from the seed, so the search uses another.
    rng = create_rng(int(create_rng(seed).integers(2**63)))
    with create_progress_bar("Finding modes", " sweeps", progress) as bar:
        pools = find_modes(samplers, rng, bar, config.max_sweeps)
        for tolerance, sweeps in constants.MODEL_SELECTION_EXTENSIONS:
            if abs(_compute_sigmoid_advantage(pools)) < tolerance:
                run_candidates(pools, sweeps, bar, sweeps // constants.SWEEPS_PER_SCORED_DRAW)
        best = int(_compute_sigmoid_advantage(pools) > 0)
        sampler, pool = samplers[best], pools[best]
        if isinstance(sampler, SigmoidSampler):
            # The mass matrix is local, so estimate it again once HMC has reached the mode.
            sampler.set_initial_states([candidate.state for candidate in pool], rng)
            run_candidates([pool], constants.HMC_WARMUP_SWEEPS, bar)
    sampler.set_initial_states([candidate.state for candidate in pool], rng)
    return sampler


def _run_pilot_chains(
    sampler: StepSampler,
    sample: Callable[..., mcmc.SamplingResult],
    config: mcmc.SamplerConfig,
    seed: int | None,
) -> mcmc.SamplingResult | None:
    """The first pilot run that converges. Earlier ones are used only to fit the KDE proposal.

    No run adapts its own proposals, so each is a time-homogeneous Markov chain.
    """
    rng, pilot_draws = create_rng(seed), []
    rng.integers(2**63)  # skip the seed that `_select_sampler` took
    for sweeps in (length for length in constants.PILOT_SWEEPS if length < config.max_sweeps):
        pilot_seed = int(rng.integers(2**63))
        run = sample(replace(config, max_sweeps=sweeps), seed=pilot_seed, warn=False)
        if run.convergence.converged:
            return run
        pilot_draws.append(_pool_chains(run))
        draws = {name: np.concatenate([part[name] for part in pilot_draws]) for name in run.draws}
        sampler.kde, sampler.initial_states = fit_kde_proposal(sampler.data, draws), run.states
    return None


def _pool_chains(run: mcmc.SamplingResult) -> mcmc.Draws:
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in run.draws.items()}


def _relabel_subtypes(
    positions: np.ndarray, proportions: np.ndarray, reference_draw: int
) -> np.ndarray:
    """Undo label switching: each draw's subtypes, matched to a common numbering, largest first."""
    rows, reference = np.arange(len(proportions))[:, None], positions[reference_draw].astype(float)
    for _ in range(2):
        # An empty subtype's order is noise, so each order is weighted by its proportion.
        distances = np.abs(positions[:, None] - reference[None, :, None]).sum(axis=-1)
        costs = distances * proportions[:, None]
        matched = np.array([linear_sum_assignment(cost)[1] for cost in costs])
        reference = positions[rows, matched].mean(axis=0)
    return matched[:, np.argsort(-proportions[rows, matched].mean(axis=0))]


def _summarize_run[AnyFit: EventFit](
    result_class: type[AnyFit],
    cohort: PreparedCohort,
    sampler: EventSampler,
    run: mcmc.SamplingResult,
) -> AnyFit:
    draws = _pool_chains(run)
    log_likelihood = draws.pop("monitored")[:, 0]
    if sampler.subtype_count > 1:
        matched = _relabel_subtypes(
            draws["positions"], draws["subtype_proportions"], int(log_likelihood.argmax())
        )
        for name in {"positions", "subtype_proportions", "stage_frequencies", "durations"} & set(
            draws
        ):
            draws[name] = draws[name][np.arange(len(matched))[:, None], matched]
    positions, indices = draws["positions"], range(len(cohort.events))
    stored_count = min(constants.STORED_DRAW_COUNT, len(positions))
    stored = np.linspace(0, len(positions) - 1, stored_count).astype(int)
    result = result_class(
        cohort.columns,
        cohort.standardizer,
        cohort.events,
        sampler.create_posterior({name: values[stored] for name, values in draws.items()}),
        np.stack([(positions == k + 1).mean(axis=0) for k in indices], axis=-1),
        np.stack([(positions < positions[:, :, [k]]).mean(axis=0) for k in indices], axis=-1),
        draws["subtype_proportions"].mean(axis=0),
        run.convergence,
        run.draws["monitored"],
        cohort.disclosures,
        cohort.difference_p_value,
    )
    result._warn_if_no_difference()
    return result
