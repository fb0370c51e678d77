"""Learn the coefficients' prior variances by maximizing the evidence, in a Laplace approximation.

A coefficient's variance is its base variance, times a factor for its kind of term, times a factor
for its predictor's relevance. This is MacKay's automatic relevance determination, with an
inverse-gamma hyperprior on each factor.
"""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy import linalg, optimize

from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.constants import Term
from clinbayes.tjm.regression.likelihoods import Likelihood


class Prior(NamedTuple):
    """Independent normal priors with mean zero. Each array has one entry a parameter."""

    base_sd: np.ndarray
    kind: np.ndarray  # a `Term`
    predictor: np.ndarray  # its index, or -1


class Approximation(NamedTuple):
    """Coordinates in which the posterior is near a standard normal: centre + factor @ position."""

    likelihood: Likelihood
    variance: np.ndarray  # [parameter] of the prior
    centre: np.ndarray
    factors: list[tuple[slice, np.ndarray]]  # the diagonal blocks

    @classmethod
    def from_centre(
        cls, likelihood: Likelihood, variance: np.ndarray, centre: np.ndarray
    ) -> Approximation:
        factors, start = [], 0
        for information in filter(len, likelihood.compute_information(centre)):
            block = slice(start, start := start + len(information))
            sd = np.sqrt(variance[block, None])
            upper = linalg.cholesky(information * sd * sd.T + np.eye(len(sd)))
            factors.append((block, sd * linalg.lapack.dtrtri(upper)[0]))
        return cls(likelihood, variance, centre, factors)

    def get_parameters(self, position: np.ndarray) -> np.ndarray:
        offsets = [factor @ position[block] for block, factor in self.factors]
        return self.centre + np.concatenate(offsets)

    def compute_energy(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the exact log posterior, up to a constant, and its gradient."""
        parameters = self.get_parameters(position)
        logs, gradient = self.likelihood.evaluate(parameters)
        prior_gradient = parameters / self.variance
        energy, gradient = parameters @ prior_gradient / 2 - logs.sum(), prior_gradient - gradient
        parts = [gradient[block] @ factor for block, factor in self.factors]
        return energy if math.isfinite(energy) else np.inf, np.concatenate(parts)

    @np.errstate(all="ignore")  # a step that overflows is rejected
    def find_mode(self) -> np.ndarray:
        options = {"maxiter": constants.OPTIMIZER_ITERATIONS}
        start = np.zeros(len(self.centre))
        result = optimize.minimize(
            self.compute_energy, start, jac=True, method="L-BFGS-B", options=options
        )
        return self.get_parameters(result.x)


def maximize_evidence(likelihood: Likelihood, prior: Prior, tolerance: float) -> Approximation:
    """Alternate between the posterior mode and MacKay's fixed-point update of each factor.

    It stops when no prior variance changes by more than `tolerance` on the log scale.
    """
    groupings = (
        (prior.kind - Term.FIXED, constants.TERM_DEGREES_OF_FREEDOM),
        (prior.predictor + 1, constants.RELEVANCE_DEGREES_OF_FREEDOM),
    )
    mode, factors = np.zeros(len(prior.kind)), np.ones((len(groupings), len(prior.kind)))
    for _ in range(constants.MAX_EVIDENCE_ITERATIONS):
        approximation = Approximation.from_centre(
            likelihood, prior.base_sd**2 * factors.prod(0), mode
        )
        mode = approximation.find_mode()
        posterior_variance = np.concatenate([(f**2).sum(axis=1) for _, f in approximation.factors])
        effective_counts = 1 - posterior_variance / approximation.variance
        for factor, (groups, degrees_of_freedom) in zip(factors, groupings, strict=True):
            squares = np.bincount(groups, factor * mode**2 / prior.base_sd**2 / factors.prod(0))
            counts = np.bincount(groups, effective_counts)
            updated = (squares + degrees_of_freedom) / (counts + degrees_of_freedom)
            factor[:] = np.where(groups > 0, updated[groups], 1.0)
        variance = prior.base_sd**2 * factors.prod(axis=0)
        if np.abs(np.log(variance / approximation.variance)).max() < tolerance:
            break
    mode = Approximation.from_centre(likelihood, variance, mode).find_mode()
    return Approximation.from_centre(likelihood, variance, mode)
