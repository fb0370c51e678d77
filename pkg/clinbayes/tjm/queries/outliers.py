"""Flag patients who are outliers relative to the learning data."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clinbayes._core.exceptions import UnusualPatientWarning
from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.cells import Cells, Intervals
from clinbayes.tjm.preprocessing.encoders import NumericEncoder
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.mixture import Mixture, normalize_log_weights
from clinbayes.tjm.queries.patients import Patients
from clinbayes.tjm.ranges import read_numeric


@dataclass(frozen=True)
class MahalanobisDetector:
    """The population's mean and covariance on the standard scale."""

    schema: Schema
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def from_mixture(cls, schema: Schema, mixture: Mixture) -> MahalanobisDetector:
        count, linked_count = constants.OUTLIER_DRAW_COUNT, len(schema.linked)
        mixture = mixture.take_draws(np.arange(count) * mixture.draw_count // count)
        weights = normalize_log_weights(mixture.log_weight)
        mean = mixture.mean @ weights
        deviations = mixture.mean - mean[:, None]
        within = np.diag(mixture.sd**2 @ weights)
        if linked_count:
            first_variance = np.add.reduceat(weights * mixture.sd[0] ** 2, mixture.starts[:-1])
            multiples = first_variance / mixture.covariance[:, 0, 0]
            within[:linked_count, :linked_count] = np.tensordot(multiples, mixture.covariance, 1)
        return cls(schema, mean, within + (deviations * weights) @ deviations.T)

    def compute_squared_distances(self, cells: Cells, row_count: int) -> np.ndarray:
        """[row] squared Mahalanobis distances, over each row's narrow cells."""
        offsets = np.full((row_count, len(self.mean)), np.nan)
        for v, encoder in enumerate(self.schema.numeric):
            if isinstance(cell := cells.get(encoder.name), Intervals) and not encoder.knots:
                offsets[:, v] = np.where(cell.is_narrow, cell.midpoints, np.nan)
        limit = constants.MAX_STANDARD_VALUE
        offsets = (offsets - self.mean).clip(-limit, limit)
        patterns, codes = np.unique(np.isfinite(offsets), axis=0, return_inverse=True)
        groups = np.split(np.argsort(codes), np.cumsum(np.bincount(codes))[:-1])
        distances = np.empty(row_count)
        for is_observed, rows in zip(patterns, groups, strict=True):
            observed = offsets[np.ix_(rows, is_observed)].T
            solved = np.linalg.solve(self.covariance[np.ix_(is_observed, is_observed)], observed)
            distances[rows] = (observed * solved).sum(axis=0)
        return distances

    def compute_threshold(self, cells: Cells, row_count: int) -> float:
        """A squared distance well beyond those of these rows, rounded so as not to reveal one."""
        resolution = constants.OUTLIER_DISTANCE_RESOLUTION
        steps = np.ceil(self.compute_squared_distances(cells, row_count).max() / resolution + 0.1)
        return float(constants.OUTLIER_DISTANCE_MARGIN * resolution * steps)


def _describe_extreme_values(schema: Schema, patients: Patients) -> np.ndarray:
    """For each row, a description of a value beyond a bound or the usual range, or None."""
    reasons = np.full(len(patients), None, object)
    for name, column in patients.columns.items():
        if isinstance(encoder := schema[name], NumericEncoder):
            (values, ends, _), (low, high) = read_numeric(column), encoder.usual_range
            is_extreme = (np.fmin(values, ends[1]) < low) | (np.fmax(values, ends[0]) > high)
            for row in np.flatnonzero(np.broadcast_to(is_extreme, reasons.shape)):
                reasons[row] = f"{name!r} is {column.iloc[row % len(column)]}"
            # `encode` moves these values to the bound, which must never happen silently.
            clipped = np.clip(values, encoder.low, encoder.high)
            tolerance = constants.GRID_TOLERANCE * encoder.step
            tolerance = tolerance or constants.BOUND_TOLERANCE * np.abs(clipped)
            is_clipped = np.abs(values - clipped) > tolerance
            for row in np.flatnonzero(np.broadcast_to(is_clipped, reasons.shape)):
                index = row % len(column)
                reasons[row] = (
                    f"{name!r} is {column.iloc[index]}, and is read as its inferred bound "
                    f"{clipped[index]:g} (variates= can declare a wider range)"
                )
    return reasons


def flag_outliers(
    detector: MahalanobisDetector,
    threshold: float | None,
    patients: Patients,
    new_component_probability: np.ndarray,
) -> np.ndarray:
    """Warn of extreme values, distant rows and rows that only an empty component explains.

    Returns the mask of such rows. The prior has no `threshold`, and only its values are checked.
    """
    reasons = _describe_extreme_values(detector.schema, patients)
    is_outlier = reasons.astype(bool)
    if threshold is not None:
        is_outlier |= new_component_probability > constants.MAX_NEW_COMPONENT_PROBABILITY
        is_outlier |= detector.compute_squared_distances(patients.cells, len(patients)) > threshold
    if is_outlier.any():
        row = is_outlier.argmax()
        subject, location = "This patient is", ""
        if not patients.is_single:
            subject = f"{is_outlier.sum()} of {len(patients)} patients are"
            location = f"in row {patients.index[row]}, "
        warnings.warn(
            f"{subject} unlike anyone in the learning data: {location}"
            f"{reasons[row] or 'the values do not go together'}. Check values and units.",
            UnusualPatientWarning,
            skip_file_prefixes=(str(Path(__file__).parents[2]),),
        )
    return is_outlier
