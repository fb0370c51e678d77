"""Standardize each biomarker: remove covariate effects, correct skew, and center and scale."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import least_squares

from clinbayes._core.disclosure import quantize
from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing.columns import ColumnSpec

_NORMAL_IQR = 1.349
_IDENTITY = (0.0, 1.0, 0.0)  # the center, unit and curvature that change nothing


def trim_extremes(values: np.ndarray) -> np.ndarray:
    """The sorted, measured `values`, without extremes, such as 9999, that would set the scale."""
    values = np.sort(values[~np.isnan(values)])
    if len(values) < constants.MIN_QUANTILE_SAMPLE_SIZE:
        return values
    count = max(1, len(values) // constants.TRIM_DIVISOR)
    low, high = values[count], values[-1 - count]
    margin = constants.TRIM_RANGE_MULTIPLE * (high - low)
    return values if low == high else values[(values >= low - margin) & (values <= high + margin)]


def shifted_log(z: np.ndarray, curvature: float) -> np.ndarray:
    """log(1 + curvature * z) / curvature, extended linearly for arguments below LOG_KNOT."""
    if curvature == 0:
        return z
    argument, knot = 1 + curvature * z, constants.LOG_KNOT
    return (np.log(np.maximum(argument, knot)) + np.minimum(argument / knot - 1, 0)) / curvature


def _compute_log_jacobian(z: np.ndarray, curvature: float) -> float:
    return -np.log(np.maximum(1 + curvature * z, constants.LOG_KNOT)).sum()


def _score_mixtures(controls: np.ndarray, others: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """For each curvature, the log-likelihood of a two-component normal mixture fitted by EM.

    The controls all belong to the first component.
    """
    z = np.concatenate([controls, others])
    transformed = np.array([shifted_log(z, curvature) for curvature in curvatures])
    may_be_abnormal = np.arange(len(z)) >= len(controls)
    # Responsibilities start near 1 beyond two SDs, and near 0 within.
    abnormal = np.tile(may_be_abnormal * (0.01 + 0.98 * (np.abs(z) > 2)), (len(curvatures), 1))
    prior_variance = transformed[:, : len(controls)].var(axis=1, keepdims=True)
    for _ in range(constants.SKEW_EM_ITERATIONS):
        proportion = (
            (abnormal.sum(axis=1, keepdims=True) + 0.5) / (len(others) + 1) * may_be_abnormal
        )
        densities = []
        for weights, prior in ((1 - abnormal, 1 - proportion), (abnormal, proportion)):
            count = weights.sum(axis=1, keepdims=True) + 1e-9
            squares = (
                transformed - (weights * transformed).sum(axis=1, keepdims=True) / count
            ) ** 2
            variance = ((weights * squares).sum(axis=1, keepdims=True) + prior_variance) / (
                count + 1
            )
            exponent = np.minimum(squares / variance, constants.MAX_SQUARED_Z)
            densities.append(prior * np.exp(-0.5 * exponent) / variance**0.5)
        total = densities[0] + densities[1]
        abnormal = densities[1] / total
    return np.log(total).sum(axis=1) + [_compute_log_jacobian(z, c) for c in curvatures]


def _fit_shifted_log(controls: np.ndarray, others: np.ndarray) -> tuple[float, float, float]:
    """The center, unit and curvature by profile likelihood, or the identity without clear skew."""
    controls, others = trim_extremes(controls), trim_extremes(others)
    quantiles = np.quantile(controls, [0.25, 0.45, 0.55, 0.75])
    if len(controls) < constants.MIN_QUANTILE_SAMPLE_SIZE or np.ptp(quantiles) == 0:
        return _IDENTITY
    # The center and unit are saved, and an exact quantile can be one person's value.
    resolution = constants.QUANTILE_RESOLUTION * np.ptp(quantiles)
    low, below, above, high = quantize(quantiles, controls, resolution)
    center, unit = (below + above) / 2, (high - low) / _NORMAL_IQR
    z, other_z = (controls - center) / unit, (others - center) / unit
    ends = np.quantile(np.concatenate([z, other_z]), constants.DOMAIN_QUANTILES)
    curvatures = np.r_[constants.LOG_CURVATURES, np.negative(constants.LOG_CURVATURES[1:])]
    curvatures = curvatures[
        np.outer(curvatures, ends).min(axis=1) > constants.MIN_LOG_ARGUMENT_OFFSET
    ]
    scores = np.array(
        [_compute_log_jacobian(z, c) - len(z) * np.log(shifted_log(z, c).std()) for c in curvatures]
    )
    threshold = constants.SKEW_LOG_LIKELIHOOD_RATIO
    if len(z) < constants.SMALL_CONTROL_COUNT and scores.max() - scores[0] < threshold:
        # Few controls may not show their skew, but a long tail of patients on one side does.
        curvatures = curvatures[curvatures * other_z.mean() >= 0]
        scores = _score_mixtures(z, other_z, curvatures)
        threshold = constants.MIXTURE_SKEW_LOG_LIKELIHOOD_RATIO
    if scores.max() - scores[0] < threshold:
        return _IDENTITY
    return center, unit, curvatures[scores.argmax()]


def _fit_slopes(
    values: np.ndarray, design: np.ndarray, name: Hashable, columns: ColumnSpec
) -> np.ndarray:
    """Huber regression of one biomarker on the covariates, among the controls."""
    is_usable = np.isin(values, trim_extremes(values))
    y, terms = values[is_usable], design[:, is_usable]
    required_count = constants.MIN_CONTROLS_PER_COEFFICIENT * (len(terms) + 1)
    if len(y) < required_count:
        raise ValueError(
            f"Only {len(y)} controls have a value of {name!r}, and adjusting for these covariates "
            f"requires {required_count}. Use fewer covariates."
        )
    sds = terms.std(axis=1)
    if (np.ptp(terms, axis=1) == 0).any():
        raise ValueError(
            f"The covariate {columns.get_term_names()[sds.argmin()]!r} does not vary enough among "
            f"the controls with a value of {name!r} to estimate its effect. Drop it, or merge "
            "levels."
        )
    if np.ptp(y) == 0:
        return np.zeros(len(terms))
    x = np.column_stack([np.ones(len(y)), (terms.T - terms.mean(axis=1)) / sds])
    target = (y - y.mean()) / y.std()  # so that the solver's tolerances are independent of units
    coefficients = np.linalg.lstsq(x, target)[0]
    for _ in range(constants.HUBER_SCALE_UPDATES):
        threshold = constants.HUBER_THRESHOLD * np.median(np.abs(target - x @ coefficients)) + 1e-9
        coefficients = least_squares(
            lambda c: x @ c - target,
            coefficients,
            lambda _: x.copy(),
            loss="huber",
            f_scale=threshold,
        ).x
    return coefficients[1:] * y.std() / sds


class Standardizer(NamedTuple):
    """(shifted_log((adjusted - log_center) / log_unit, curvature) - mean) / sd, by biomarker."""

    slopes: np.ndarray  # (biomarker, term)
    design_means: np.ndarray  # (term,), among the controls
    log_center: np.ndarray  # (biomarker,), as are the rest
    log_unit: np.ndarray
    curvature: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    quantization_variance: np.ndarray

    @classmethod
    def create_identity(cls, marker_count: int) -> Standardizer:
        vectors = (np.full(marker_count, value) for value in (*_IDENTITY, 0.0, 1.0, 0.0))
        return cls(np.zeros((marker_count, 0)), np.zeros(0), *vectors)

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        design: np.ndarray,
        is_control: np.ndarray,
        is_known: np.ndarray,
        is_continuous: np.ndarray,
        columns: ColumnSpec,
    ) -> Standardizer:
        """Only continuous biomarkers are changed. Those with a known distribution stay linear."""
        result, names = cls.create_identity(len(values)), columns.biomarkers
        for name, row in zip(names, values, strict=True):
            magnitude = np.abs(trim_extremes(row)).max() or 1
            if not 1 / constants.MAX_MAGNITUDE < magnitude < constants.MAX_MAGNITUDE:
                raise ValueError(
                    f"Column {name!r} is too large or too small to square. Change its unit."
                )
        if len(design):
            terms = design[:, is_control]
            slopes = np.zeros((len(values), len(design)))
            for marker in np.flatnonzero(is_continuous).tolist():
                row = values[marker, is_control]
                slopes[marker] = _fit_slopes(row, terms, names[marker], columns)
            result = result._replace(slopes=slopes, design_means=terms.mean(axis=1))
        for marker, adjusted in enumerate(result.adjust(values, design)):
            distinct = np.unique(trim_extremes(values[marker]))
            if len(distinct) < 2:
                raise ValueError(
                    f"Column {names[marker]!r} is the same for everyone, so it cannot be ordered. "
                    "Drop it."
                )
            if not is_continuous[marker]:
                continue
            center, unit, curvature = _IDENTITY
            if not is_known[marker]:
                center, unit, curvature = _fit_shifted_log(
                    adjusted[is_control], adjusted[~is_control]
                )
            result.log_center[marker], result.log_unit[marker] = center, unit
            result.curvature[marker] = curvature
            transformed = trim_extremes(shifted_log((adjusted - center) / unit, curvature))
            result.mean[marker], result.sd[marker] = transformed.mean(), transformed.std()
            if not is_known[marker]:
                step = np.median(np.diff(distinct)) / unit / result.sd[marker]
                bounds = np.square(constants.QUANTIZATION_SD_RANGE)
                result.quantization_variance[marker] = np.clip(step**2 / 12, *bounds)
        return result

    def adjust(self, values: np.ndarray, design: np.ndarray) -> np.ndarray:
        """`values` (biomarker, person) as they would be at the controls' mean covariates."""
        return values - self.slopes @ (design - self.design_means[:, None])

    def transform(self, adjusted: np.ndarray) -> np.ndarray:
        adjusted = np.clip(adjusted, -constants.MAX_RAW_VALUE, constants.MAX_RAW_VALUE)
        z = (adjusted - self.log_center[:, None]) / self.log_unit[:, None]
        logs = np.array([shifted_log(row, c) for row, c in zip(z, self.curvature, strict=True)])
        limit = constants.MAX_STANDARDIZED_VALUE
        return np.clip((logs - self.mean[:, None]) / self.sd[:, None], -limit, limit)

    def inverse_transform(self, standardized: np.ndarray) -> np.ndarray:
        """Convert values shaped (biomarker, any) to the user's units."""
        z, knot = standardized * self.sd[:, None] + self.mean[:, None], constants.LOG_KNOT
        for marker in np.flatnonzero(self.curvature):
            excess = self.curvature[marker] * z[marker] - np.log(knot)
            argument = knot * (np.exp(np.maximum(excess, 0)) + np.minimum(excess, 0))
            z[marker] = (argument - 1) / self.curvature[marker]
        return z * self.log_unit[:, None] + self.log_center[:, None]
