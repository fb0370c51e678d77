"""From encoded learning rows to the posterior draws of one outcome's regression."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes._core import mcmc
from clinbayes.tables import check_size
from clinbayes.tjm.constants import MONITORED_ROW_COUNT
from clinbayes.tjm.preprocessing.cells import Cells, take_rows
from clinbayes.tjm.preprocessing.encoders import ColumnEncoder, NominalEncoder
from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.constants import Term
from clinbayes.tjm.regression.distributions import get_contrasts
from clinbayes.tjm.regression.evidence import Approximation, Prior, maximize_evidence
from clinbayes.tjm.regression.features import Basis
from clinbayes.tjm.regression.hmc import HamiltonianSampler
from clinbayes.tjm.regression.likelihoods import (
    CategoricalLikelihood,
    Likelihood,
    Shape,
    TransformationLikelihood,
)
from clinbayes.tjm.regression.model import Regression

# Gives [term, row] the expected features of a basis, in the rows with these cells.
type DesignBuilder = Callable[[Basis, Cells, int], np.ndarray]


def _create_prior(base_sds: Any, kinds: Any, predictors: Any = -1) -> np.ndarray:
    return np.array(np.broadcast_arrays(base_sds, kinds, predictors), float)


def _create_location_prior(basis: Basis) -> np.ndarray:
    """Each kind of term has a fixed total variance, however many predictors share it."""
    (kinds, predictors), count = basis.layout, max(len(basis.encoders), 1)
    sds = np.full(len(Term), constants.LINEAR_SD / np.sqrt(2 * count))
    sds[Term.FIXED] = constants.INTERCEPT_SD
    sds[Term.SMOOTH] = constants.NONLINEAR_SD / np.sqrt(count)
    sds[Term.INTERACTION] = constants.NONLINEAR_SD / np.sqrt(constants.FREQUENCY_COUNT)
    return _create_prior(sds[kinds], kinds, predictors)


def _approximate_posterior(
    outcome: ColumnEncoder,
    basis: Basis,
    design: np.ndarray,
    cells: Any,
    entry: np.ndarray | None,
    tolerance: float,
) -> Approximation:
    """A row that lacks a predictor has its expected features, and extra noise in its scale."""
    cell = cells[outcome.name]
    is_inexact = [~basis.is_exact(name, cells[name]) for name in basis.tables]
    patterns = np.unique(np.reshape(is_inexact, (-1, design.shape[1])), axis=0)
    patterns = patterns[patterns.any(axis=1)].astype(float)
    noise = _create_prior(constants.INCOMPLETE_LOG_SCALE_SD, np.full(len(patterns), Term.FIXED))
    likelihood: Likelihood
    if isinstance(outcome, NominalEncoder):
        contrasts = get_contrasts(len(outcome.levels))
        likelihood = CategoricalLikelihood(design, patterns, contrasts, cell.codes.astype(np.int64))
        priors = [_create_location_prior(basis)] * len(contrasts) + [noise]
    else:
        shape, inputs = Shape.from_cell(outcome, cell), design[basis.is_input]
        designs = [design, np.vstack([inputs, patterns])]
        likelihood = TransformationLikelihood.from_cell(designs, shape, cell, entry)
        scale_sd = constants.LOG_SCALE_SD / np.sqrt(max(len(basis.encoders), 1))
        # Not learned: the scale trades off against the slope of h, and a wide prior stalls HMC.
        log_scale = _create_prior(scale_sd, np.full(len(inputs), Term.FIXED))
        shape_prior = _create_prior(shape.prior_sds, shape.kinds)
        priors = [_create_location_prior(basis), log_scale, noise, shape_prior]
    base_sds, kinds, predictors = np.hstack(priors)
    prior = Prior(base_sds, kinds.astype(int), predictors.astype(int))
    return maximize_evidence(likelihood, prior, tolerance)


def _add_interactions(
    basis: Basis, additive: Approximation, output_count: int, rng: np.random.Generator
) -> Basis:
    """Random Fourier features of a Gaussian process, mostly along predictors with main effects."""
    design, predictors = additive.likelihood.design, basis.layout[1]
    coefficients = additive.centre[: output_count * len(design)].reshape(output_count, -1)
    terms = predictors == np.arange(len(basis.encoders))[:, None]
    effects = np.sqrt([(coefficients[:, own] @ design[own]).var(axis=1).sum() for own in terms])
    relevance = effects + constants.MIN_RELEVANCE * effects.mean() + 1e-9
    lengths = np.sqrt(relevance / relevance.sum())[predictors[basis.is_input]]
    normals = rng.standard_normal((constants.FREQUENCY_COUNT, len(lengths)))
    return replace(basis, frequencies=normals * lengths)


def _to_regression(
    outcome: ColumnEncoder, basis: Basis, likelihood: Likelihood, draws: np.ndarray
) -> Regression:
    """Unpack `draws` [draw, parameter], without the extra noise of incomplete learning rows."""
    term_count, draw_count = len(likelihood.design), len(draws)
    if isinstance(likelihood, CategoricalLikelihood):
        location = draws.T[: len(likelihood.contrasts) * term_count].reshape(
            -1, term_count, draw_count
        )
        unused = np.empty((1, 0, draw_count)), np.empty((0, draw_count)), np.ones(draw_count)
        return Regression(outcome, basis, np.empty(0), location.astype(np.float32, "C"), *unused)
    location, log_scale, _ = np.split(
        draws.T[None], np.cumsum([term_count, basis.is_input.sum()]), 1
    )
    shape = likelihood.shape
    log_frailty, slopes = shape.unpack(draws)
    coefficients = location.astype(np.float32, "C"), log_scale.astype(np.float32, "C")
    heights = shape.compute_ramps(shape.nodes) @ slopes.T
    return Regression(outcome, basis, shape.nodes, *coefficients, heights, np.exp(log_frailty))


def fit_regression(
    outcome: ColumnEncoder,
    predictors: Sequence[ColumnEncoder],
    cells: Cells,
    entry: np.ndarray | None,
    build_design: DesignBuilder,
    run_sampler: Callable[[mcmc.Sampler], mcmc.SamplingResult],
    rng: np.random.Generator,
) -> tuple[Regression, mcmc.SamplingResult]:
    """Fit the rows whose outcome is known. `entry` [row] is on the outcome's standard scale."""
    basis, is_known = Basis.from_cells(predictors, cells), cells[outcome.name].is_known
    cells, row_count = take_rows(cells, is_known), int(is_known.sum())
    output_count = (
        len(get_contrasts(len(outcome.levels))) if isinstance(outcome, NominalEncoder) else 1
    )

    def approximate(basis: Basis, tolerance: float) -> Approximation:
        check_size(
            f"coefficients for {outcome.name!r}",
            output_count * len(basis.is_input),
            constants.MAX_COEFFICIENTS,
        )
        design = build_design(basis, cells, row_count)
        entries = None if entry is None else entry[is_known]
        return _approximate_posterior(outcome, basis, design, cells, entries, tolerance)

    if len(predictors) > 1:
        additive = approximate(basis, constants.PILOT_TOLERANCE)
        basis = _add_interactions(basis, additive, output_count, rng)
    approximation = approximate(basis, constants.EVIDENCE_TOLERANCE)
    rows = ((np.arange(MONITORED_ROW_COUNT) + 0.5) * row_count / MONITORED_ROW_COUNT).astype(int)
    names = [f"log F({outcome.name} | patient {index + 1})" for index in range(len(rows))]
    result = run_sampler(HamiltonianSampler(approximation, rows, names))
    draws = np.concatenate(result.draws.pop("parameters"))
    return _to_regression(outcome, basis, approximation.likelihood, draws), result
