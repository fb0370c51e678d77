"""The likelihoods against SciPy and finite differences, and the sampler against quadrature."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from clinbayes._core import mcmc
from clinbayes.tjm.preprocessing.cells import Intervals
from clinbayes.tjm.preprocessing.encoders import OrdinalEncoder
from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.distributions import Transformation, get_contrasts
from clinbayes.tjm.regression.evidence import Approximation, Prior, maximize_evidence
from clinbayes.tjm.regression.hmc import HamiltonianSampler
from clinbayes.tjm.regression.likelihoods import (
    CategoricalLikelihood,
    Shape,
    TransformationLikelihood,
)

CELLS = Intervals(np.array([-np.inf, -1, 0.5, 2, -4]), np.array([-2, 1, 0.5, np.inf, 5]))
ENTRY = np.array([-np.inf, -3, 0, 2, -5])


def create_ordered_likelihood(rng, entry):
    shape = Shape.from_cell(OrdinalEncoder("y", tuple("abcd"), (-2.0, 0.0, 3.0)), CELLS)
    designs = [rng.normal(size=(3, 5)), rng.normal(size=(2, 5))]
    parameters = rng.normal(0, 0.3, 5 + len(shape.kinds))
    return TransformationLikelihood.from_cell(designs, shape, CELLS, entry), parameters


def create_nominal_likelihood(rng, level_count):
    contrasts, codes = get_contrasts(level_count), rng.integers(level_count, size=9)
    designs = rng.normal(size=(3, 9)), rng.normal(size=(2, 9))
    return CategoricalLikelihood(*designs, contrasts, codes), rng.normal(
        size=3 * len(contrasts) + 2
    )


@pytest.mark.parametrize(
    ("create", "argument"),
    [
        (create_ordered_likelihood, None),
        (create_ordered_likelihood, ENTRY),
        (create_nominal_likelihood, 2),
        (create_nominal_likelihood, 4),
    ],
)
def test_gradient_matches_finite_differences(create, argument, rng):
    likelihood, parameters = create(rng, argument)
    expected = optimize.approx_fprime(parameters, lambda p: likelihood.evaluate(p)[0].sum(), 1e-6)
    np.testing.assert_allclose(likelihood.evaluate(parameters)[1], expected, rtol=1e-3, atol=1e-4)


def test_likelihood_and_queries_match_burr_distribution(rng):
    likelihood, parameters = create_ordered_likelihood(rng, ENTRY)
    shape = likelihood.shape
    log_frailty, slopes = shape.unpack(parameters)
    location = parameters[:3] @ likelihood.design
    scale = np.exp(parameters[3:5] @ likelihood.scale_design)
    burr = stats.burr12(1, np.exp(-log_frailty))

    def compute_survival(z):
        heights = np.where(z < 0, slopes[0], slopes[1]) * z
        return burr.sf(np.exp(log_frailty + (heights - location) / scale))

    margins = constants.POINT_HALF_WIDTH * (CELLS.low == CELLS.high)
    masses = compute_survival(CELLS.low - margins) - compute_survival(CELLS.high + margins)
    np.testing.assert_allclose(
        np.exp(likelihood.evaluate(parameters)[0]), masses / compute_survival(ENTRY)
    )

    heights, frailty = shape.compute_ramps(shape.nodes) @ slopes[:, None], np.exp([log_frailty])
    distribution = Transformation(
        location[:, None, None], scale[:, None, None], shape.nodes, heights, frailty
    )
    expected = masses / np.where(margins, 2 * margins, 1)
    np.testing.assert_allclose(distribution.compute_masses(CELLS).ravel(), expected)
    z = distribution.compute_quantiles(CELLS, np.array([[0.3]])).ravel()
    np.testing.assert_allclose(
        compute_survival(CELLS.low) - compute_survival(z),
        0.3 * masses * ~margins.astype(bool),
        atol=1e-9,
    )


def test_draws_match_quadrature_on_separable_data():
    x, variance = np.array([-2.0, -1, -0.5, 1, 1.5, 3]), np.array([4.0, 9.0])
    design, codes = np.array([np.ones(6), x]), (x > 0).astype(np.int64)
    likelihood = CategoricalLikelihood(design, np.empty((0, 6)), get_contrasts(2), codes)
    sampler = HamiltonianSampler(
        Approximation.from_centre(likelihood, variance, np.array([0, 2.0])), [0], ["row"]
    )
    config = mcmc.SamplerConfig(min_sweeps=1_500, max_draws=2_000)
    result = mcmc.run_chains(sampler, config, seed=1, label="", progress=False)
    draws = np.concatenate(result.draws["parameters"])

    grid = np.stack(np.meshgrid(*[np.linspace(-16, 16, 161)] * 2), axis=-1).reshape(-1, 2)
    logs = (
        special.log_expit(grid @ design * np.sign(x)).sum(axis=1) - (grid**2 / variance).sum(1) / 2
    )
    weights = special.softmax(logs)
    np.testing.assert_allclose(draws.mean(axis=0), weights @ grid, atol=0.12)
    np.testing.assert_allclose(np.cov(draws.T), np.cov(grid.T, aweights=weights), atol=0.3)


@pytest.mark.parametrize("sd", [0.1, 0.8])
def test_evidence_recovers_the_coefficients_variance(sd, rng):
    design, coefficients = rng.normal(size=(40, 3_000)), rng.normal(0, sd, 40)
    codes = (rng.random(3_000) < special.expit(coefficients @ design)).astype(np.int64)
    likelihood = CategoricalLikelihood(design, np.empty((0, 3_000)), get_contrasts(2), codes)
    prior = Prior(np.full(40, 0.3), np.full(40, constants.Term.LINEAR), np.full(40, -1))
    variance = maximize_evidence(likelihood, prior, 0.01).variance
    np.testing.assert_allclose(np.sqrt(variance), np.sqrt(np.mean(coefficients**2)), rtol=0.25)
