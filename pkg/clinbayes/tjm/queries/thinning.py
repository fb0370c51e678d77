"""Keep only as many draws as queries need, since every query visits them all."""

import numpy as np
lazy from scipy.special import ndtr

from clinbayes._core.mcmc import ESS_TARGET
from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.conditions import Conditions, build_conditions
from clinbayes.tjm.queries.frequencies import Targets, compute_frequencies, compute_log_frequencies
from clinbayes.tjm.queries.mixture import Mixture, normalize_log_weights, resample_systematically
from clinbayes.tjm.queries.predictive import sample_components, to_cells


def _compute_draw_variance(mixture: Mixture, patients: Conditions, variate_count: int) -> float:
    """The variance that one draw contributes to a probability, averaged over patients and variates.

    The events are each nominal level, and each ordered variate's lying above or below its centre.
    """
    # The influence values are weight x (mean - pooled mean), so their squares expand into sums.
    size = constants.BLOCK_ELEMENTS // (len(mixture.mean) + len(mixture.level_probability))
    blocks = list(mixture.split_draws(size))
    weights = normalize_log_weights(compute_log_frequencies(mixture, patients))
    pooled = first = second = np.zeros(())
    splits = np.cumsum([block.draw_count for block in blocks])[:-1]
    for block, weight in zip(blocks, np.split(weights[..., None], splits, axis=1), strict=True):
        events = np.vstack([ndtr(block.mean / block.sd), block.level_probability / np.sqrt(2)])
        terms = weight * compute_frequencies(block, patients, Targets(events))[1]
        pooled, first = pooled + terms.sum(axis=1), first + (weight * terms).sum(axis=1)
        second = second + (terms**2).sum(axis=1)
    squares = second - 2 * pooled * first + pooled**2 * (weights**2).sum(axis=1, keepdims=True)
    total = squares.sum() * mixture.draw_count
    return float(total / patients.row_count / variate_count)


def select_draw_count(
    schema: Schema, mixture: Mixture, chain_count: int, ess: float, rng: np.random.Generator
) -> int:
    """How many draws keep the error that thinning adds to a probability within its tolerance.

    The error is measured on synthetic patients: every draw fits the learning rows unusually well.
    """
    count = constants.THINNING_PATIENT_COUNT
    components = resample_systematically(np.exp(mixture.log_weight), count)
    values = sample_components(schema, mixture, components, schema.encoders, {}, rng)
    patients = build_conditions(schema, to_cells(schema, values, schema.encoders), count)
    tolerated_variance = constants.THINNING_ERROR**2 * ESS_TARGET / ess
    draw_count = int(ess)
    while draw_count < mixture.draw_count:
        subset = mixture.thin(chain_count, draw_count)
        variance = _compute_draw_variance(subset, patients, len(schema.encoders))
        required = 1 / (tolerated_variance / max(variance, constants.TINY) + 1 / mixture.draw_count)
        if required <= draw_count:
            break
        # Coarse steps, so that rounding differences between processors cannot change the count.
        draw_count = int(np.ceil(required / ess * 2) * ess / 2)
    return draw_count
