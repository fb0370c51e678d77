"""Fit each outcome's regression, with missing predictors filled in from the mixture."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from clinbayes._core import mcmc
from clinbayes._core.validation import create_rng
from clinbayes.tjm.constants import TINY
from clinbayes.tjm.options import SamplingOptions
from clinbayes.tjm.preprocessing.cells import Cells
from clinbayes.tjm.queries.outcome_posterior import OutcomePosterior
from clinbayes.tjm.queries.particles import Particles
from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.features import Basis
from clinbayes.tjm.regression.fitting import fit_regression
from clinbayes.tjm.regression.model import Regression


def _compute_expected_design(
    posterior: OutcomePosterior, basis: Basis, cells: Cells, row_count: int
) -> np.ndarray:
    """[term, row] the mean of the features, given each row's predictors and earlier outcomes."""

    def average(particles: Particles, rows: np.ndarray) -> tuple[np.ndarray]:
        design = np.empty((len(rows), len(basis.is_input)))
        for terms, values in basis.build_features(particles.values, float):
            if values.shape[-1] > 1:
                weights = np.broadcast_to(particles.weights.clip(TINY), values.shape[1:])
                values = (values * weights).sum(axis=(2, 3)) / weights.sum(axis=(1, 2))
            design[:, terms] = values.reshape(values.shape[:2]).T
        return (design,)

    count = constants.IMPUTATION_DRAW_COUNT
    source = replace(posterior.select_draws(np.arange(count) / count), rng=create_rng(0))
    return source.map_particles(average, cells, row_count, len(source.regressions), basis)[
        0
    ].T.copy()


def fit_regressions(
    posterior: OutcomePosterior, cells: Cells, entry: Hashable | None, options: SamplingOptions
) -> tuple[tuple[Regression, ...], list[mcmc.SamplingResult]]:
    """`posterior` has the mixture alone. The cells of `entry` belong to the first outcome."""
    draw_count = constants.DRAWS_PER_MIXTURE_DRAW * int(np.ceil(options.ess / options.chains))
    config = mcmc.SamplerConfig(
        chains=options.chains,
        warmup=constants.WARMUP_ITERATIONS,
        warmup_fraction=0,
        min_sweeps=constants.WARMUP_ITERATIONS + draw_count,
        max_sweeps=options.max_sweeps or constants.MAX_ITERATIONS + draw_count,
        max_draws=2 * draw_count,
        ess=options.ess,
    )
    schema, results = posterior.schema, []
    regressions: list[Regression] = []
    for name in schema.outcomes:
        regression, result = fit_regression(
            schema[name],
            schema.list_predictors(name),
            cells,
            None if entry is None or regressions else cells[entry][0],
            partial(
                _compute_expected_design, replace(posterior, all_regressions=tuple(regressions))
            ),
            partial(options.run, config=config, label="Regressing"),
            create_rng(options.seed),
        )
        count = options.chains * min(draw_count, result.draws["monitored"].shape[1])
        regressions.append(regression.select_draws((np.arange(count) + 0.5) / count))
        results.append(result)
    return tuple(regressions), results
