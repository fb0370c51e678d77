"""Score tests on ranks: whether a numeric covariate is a code, and whether the groups differ."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
lazy from scipy import special

from clinbayes.ebm import constants


def _compute_normal_scores(values: np.ndarray) -> np.ndarray:
    """The standard normal quantile of each value's rank, which bounds an outlier's influence."""
    return special.ndtri((pd.Series(values).rank().to_numpy() - 0.5) / len(values))


def _compute_residuals(targets: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Least-squares residuals of `targets` (..., person) on `design` (term, person)."""
    terms = (design - design.mean(axis=1, keepdims=True)).T
    terms = np.column_stack([np.ones(len(terms)), terms / np.maximum(terms.std(axis=0), 1e-300)])
    return targets - (terms @ np.linalg.lstsq(terms, targets.T)[0]).T


def is_coded(name: Hashable, covariate: np.ndarray, values: np.ndarray, design: np.ndarray) -> bool:
    """Whether a numeric covariate needs a coefficient for each value, by a lack-of-fit test.

    `values` (biomarker, person) are NaN except in controls, and `design` includes `covariate`.
    """
    levels, codes = np.unique(covariate, return_inverse=True)
    is_measured = ~np.isnan(values)
    counts = np.array([np.bincount(codes[mask], minlength=len(levels)) for mask in is_measured])
    per_term = constants.MIN_CONTROLS_PER_COEFFICIENT
    if len(levels) < 3 or counts.sum(axis=1).max() < 2 * len(levels):
        return False
    is_estimable = (
        counts.min() >= constants.MIN_GROUP_SIZE
        and counts.sum(axis=1).min() >= per_term * (len(design) + len(levels) - 1)
        and len(levels) <= constants.MAX_COVARIATE_LEVELS
    )
    # A few estimable levels cost little. Otherwise, require a large effect that no curve fits.
    significance, min_effect = constants.SIGNIFICANCE_LEVEL, 0.0
    if not is_estimable or len(levels) > constants.MAX_FEW_LEVELS:
        significance, min_effect = constants.STRICT_SIGNIFICANCE_LEVEL, constants.MIN_EFFECT_SIZE
        powers = np.arange(2, min(constants.SMOOTH_DEGREE, len(levels) // 3) + 1)
        design = np.vstack([design, (codes / len(levels)) ** powers[:, None]])
    for row, mask, count in zip(values, is_measured, counts, strict=True):
        if (degrees := np.count_nonzero(count) - 2) < 1 or np.ptp(row[mask]) == 0:
            continue
        residuals = _compute_residuals(_compute_normal_scores(row[mask]), design[:, mask])
        sums = np.bincount(codes[mask], residuals, len(levels))
        statistic = (sums**2 / np.maximum(count, 1)).sum() / (residuals.var() + 1e-12)
        is_significant = special.chdtrc(degrees, statistic) < significance / len(values)
        if is_significant and statistic - degrees > min_effect**2 * mask.sum():
            if is_estimable:
                return True
            raise ValueError(
                f"The covariate {name!r} has a nonlinear effect, and too many values "
                f"({len(levels)}) or too few controls to assume that each is a level: the value "
                f"{levels[counts.min(axis=0).argmin()]:g} has {counts.min()}. For codes, merge the "
                "rare ones or use column.astype('category'). For a quantity, bin it with pd.cut."
            )
    return False


def compute_difference_p_value(
    values: np.ndarray, design: np.ndarray, is_control: np.ndarray, known: np.ndarray
) -> float | None:
    """The p-value of no difference from the controls in any biomarker's location or spread.

    Where controls are few, the reference is the normal mean and SD in `known`, if it has them.
    Squared z statistics are summed, and their null distribution is the scaled chi-squared whose
    mean and variance match, given the correlations between biomarkers. None if no biomarker has
    a reference.
    """
    is_measured = ~np.isnan(values)
    has_controls = is_measured[:, is_control].sum(axis=1) >= constants.MIN_GROUP_SIZE
    is_testable = (has_controls | ~np.isnan(known[:, 0])) & is_measured[:, ~is_control].any(axis=1)
    if not is_testable.any():
        return None
    values, known = values[is_testable], known[is_testable]
    scores, z = np.zeros((len(values), 2, len(is_control))), np.zeros((len(values), 2))
    for marker, row in enumerate(values):
        mask = ~np.isnan(row)
        if np.isnan(known[marker, 0]) or is_control[mask].sum() >= constants.MIN_CHECK_SIZE:
            location, terms = _compute_normal_scores(row[mask]), design[:, mask]
            features = _compute_residuals(np.array([location, location**2]), terms)
            contrast = _compute_residuals(1.0 * is_control[mask], terms)
        else:
            location = (row[mask] - known[marker, 0]) / known[marker, 1]
            location = np.clip(location, -constants.CLIP_SDS, constants.CLIP_SDS)
            features = np.array([location, np.abs(location) - np.sqrt(2 / np.pi)])  # null means 0
            contrast = 1.0 * ~is_control[mask]
        features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-6
        scores[marker][:, mask] = features
        z[marker] = features @ contrast / np.sqrt(np.mean(contrast**2) + 1e-12)
    rows = scores.reshape(z.size, -1)
    correlations = rows @ rows.T
    # The second term removes the part of the squared correlations that is sampling noise.
    mean = correlations.trace() + 1e-12
    scale = max((correlations**2).sum() / mean - mean / len(is_control), 1)
    return float(special.chdtrc(mean / scale, (z**2).sum() / scale))
