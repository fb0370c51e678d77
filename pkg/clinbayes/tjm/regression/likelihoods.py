"""The log-likelihood of a regression's parameters, with its gradient and Fisher information.

The parameters are a vector: the coefficients of the location, those of the log scale, and then
any of the outcome's shape. See `distributions` for the two models.
"""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.special import softmax

from clinbayes._core.jit import jit_fastmath
from clinbayes.tjm.constants import MAX_STANDARD_VALUE, MIN_EXPONENT, STANDARD_SD, TINY
from clinbayes.tjm.preprocessing.cells import Intervals
from clinbayes.tjm.preprocessing.encoders import NumericEncoder, OrdinalEncoder
from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.constants import Term
from clinbayes.tjm.regression.distributions import widen_points


@jit_fastmath
def _differentiate_softmax(logits: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[row] the log probability of the level in `codes`, and its derivatives in `logits`."""
    logs, residuals = np.empty(len(codes)), np.empty(logits.shape)
    for i in range(len(codes)):
        maximum, total = -np.inf, 0.0
        for level in range(len(logits)):
            maximum = max(maximum, logits[level, i])
        for level in range(len(logits)):
            residuals[level, i] = math.exp(logits[level, i] - maximum)
            total += residuals[level, i]
        logs[i] = logits[codes[i], i] - maximum - math.log(total)
        for level in range(len(logits)):
            residuals[level, i] = (level == codes[i]) - residuals[level, i] / total
    return logs, residuals


class CategoricalLikelihood(NamedTuple):
    """The logits are contrasts' (coefficients . design) / scale."""

    design: np.ndarray  # [term, row]
    scale_design: np.ndarray  # [term, row]
    contrasts: np.ndarray  # [output, level]
    codes: np.ndarray  # [row] the observed level

    def _differentiate(self, parameters: np.ndarray) -> tuple[np.ndarray, ...]:
        """`_differentiate_softmax`'s results, the logits [level, row], and 1 / scale [row]."""
        count = len(self.contrasts) * len(self.design)
        precision = np.exp(-parameters[count:] @ self.scale_design)
        logits = self.contrasts.T @ (parameters[:count].reshape(-1, len(self.design)) @ self.design)
        logits *= precision
        return *_differentiate_softmax(logits, self.codes), logits, precision

    def evaluate(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[row] the log-likelihoods, and the gradient of their sum."""
        logs, residuals, logits, precision = self._differentiate(parameters)
        location = self.contrasts @ residuals * precision @ self.design.T
        log_scale = self.scale_design @ -(residuals * logits).sum(axis=0)
        return logs, np.concatenate([location.ravel(), log_scale])

    def compute_information(self, parameters: np.ndarray) -> list[np.ndarray]:
        """The diagonal blocks, one an output, so that the cost is linear in the levels."""
        *_, logits, precision = self._differentiate(parameters)
        probabilities = softmax(logits, axis=0)
        weights = self.contrasts @ np.sqrt(probabilities * (1 - probabilities)) * precision
        deviations = logits - (probabilities * logits).sum(axis=0)
        scale_scores = self.scale_design * np.sqrt((probabilities * deviations**2).sum(axis=0))
        blocks = [(scores := self.design * weight) @ scores.T for weight in weights]
        return [*blocks, scale_scores @ scale_scores.T]


class Shape(NamedTuple):
    """The prior of h. Its log slope in each segment is a sum of basis functions."""

    nodes: np.ndarray  # [segment + 1]
    functions: np.ndarray  # [function, segment]
    kinds: list[Term]  # these two are for the log frailty variance, and then each function
    prior_sds: list[float]

    @classmethod
    def from_cell(cls, encoder: NumericEncoder | OrdinalEncoder, cell: Intervals) -> Shape:
        """An outcome with knots has a node at each, and any other has evenly spaced nodes."""
        if len(nodes := np.array(encoder.knots)) < 2:
            ends = np.append(np.array(cell)[np.isfinite(cell)] / STANDARD_SD, [-1, 1])
            low, high = np.floor(ends.min()), np.ceil(ends.max())  # so as to reveal neither
            nodes = STANDARD_SD * np.linspace(low, high, constants.SEGMENT_COUNT + 1)
        count, orders = len(nodes) - 1, np.arange(1, constants.COSINE_COUNT + 1)[:, None]
        cosines = np.cos(np.pi * orders * (np.arange(count) + 0.5) / count) / orders
        values = (
            encoder.scale.inverse_transform(nodes) if isinstance(encoder, NumericEncoder) else nodes
        )
        log_jacobian = np.log((np.diff(values) / np.diff(nodes)).clip(TINY))
        log_jacobian -= log_jacobian[np.abs(nodes[1:]).argmin()]
        steps = np.eye(count)[: len(encoder.knots)]
        kinds = [Term.FIXED] * 3 + [Term.SHAPE] * len(cosines) + [Term.HEAPING] * len(steps)
        sds = [constants.LOG_FRAILTY_PRIOR[1], constants.LOG_SLOPE_SD, constants.JACOBIAN_SD]
        sds += [constants.SHAPE_SD] * (len(cosines) + len(steps))
        return cls(nodes, np.vstack([np.ones(count), log_jacobian, cosines, steps]), kinds, sds)

    def compute_ramps(self, z: np.ndarray) -> np.ndarray:
        """[..., segment] each segment's signed length from 0 to `z`. h(z) is slopes . ramps."""
        edges = np.r_[-MAX_STANDARD_VALUE, self.nodes[1:-1], MAX_STANDARD_VALUE]
        return np.clip(z[..., None], edges[:-1], edges[1:]) - np.clip(0, edges[:-1], edges[1:])

    def unpack(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log frailty variance and the slopes [..., segment], from the last `parameters`."""
        own = parameters[..., -len(self.kinds) :]
        slopes = constants.INITIAL_SLOPE * np.exp(own[..., 1:] @ self.functions)
        return constants.LOG_FRAILTY_PRIOR[0] + own[..., 0], slopes


@jit_fastmath
def _differentiate_intervals(
    residuals: np.ndarray, log_scale: np.ndarray, log_frailty: float
) -> np.ndarray:
    """[4 + end, row] log-likelihoods, and their derivatives in location, log scale, log v and h.

    `residuals` [end, row] is h less the location. With cumulative hazards H at those ends, a row's
    likelihood is (exp(-H[0]) - exp(-H[1])) / exp(-H[2]).
    """
    (end_count, row_count), inverse_frailty = residuals.shape, math.exp(-log_frailty)
    terms, hazard, cumulative = np.zeros((4 + end_count, row_count)), np.zeros(3), np.zeros(3)
    for i in range(row_count):
        precision = math.exp(-log_scale[i])
        for end in range(end_count):
            shifted = residuals[end, i] * precision + log_frailty
            tail = math.exp(max(-abs(shifted), MIN_EXPONENT))
            cumulative[end] = inverse_frailty * (max(shifted, 0.0) + math.log1p(tail))
            hazard[end] = inverse_frailty * (1.0 if shifted > 0 else tail) / (1 + tail)
        increase = max(cumulative[1] - cumulative[0], TINY)
        odds = 1 / math.expm1(increase) if increase < -MIN_EXPONENT else 0.0
        terms[0, i] = cumulative[2] - cumulative[0] - math.log1p(odds)
        for end in range(end_count):
            by_cumulative = (-1 - odds, odds, 1.0)[end]
            terms[4 + end, i] = by_height = by_cumulative * hazard[end] * precision
            terms[1, i] -= by_height
            terms[2, i] -= by_height * residuals[end, i]
            terms[3, i] += by_cumulative * (hazard[end] - cumulative[end])
    return terms


class TransformationLikelihood(NamedTuple):
    """The mass of each row's interval, over the probability of surviving to its entry time."""

    design: np.ndarray  # [term, row]
    scale_design: np.ndarray  # [term, row]
    shape: Shape
    ramps: np.ndarray  # [end, row, segment] at the low end, the high end, and any entry time

    @classmethod
    def from_cell(
        cls, designs: list[np.ndarray], shape: Shape, cell: Intervals, entry: np.ndarray | None
    ) -> TransformationLikelihood:
        ends = widen_points(cell)
        if entry is not None:
            ends = np.vstack([ends, np.minimum(entry.clip(-MAX_STANDARD_VALUE), ends[0])])
        return cls(designs[0], designs[1], shape, shape.compute_ramps(ends))

    def _differentiate(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`_differentiate_intervals`'s result, and the slopes of h."""
        (log_frailty, slopes), count = self.shape.unpack(parameters), len(self.design)
        log_scale = parameters[count : count + len(self.scale_design)] @ self.scale_design
        residuals = self.ramps @ slopes - parameters[:count] @ self.design
        return _differentiate_intervals(residuals, log_scale, float(log_frailty)), slopes

    def evaluate(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[row] the log-likelihoods, and the gradient of their sum."""
        terms, slopes = self._differentiate(parameters)
        by_slope = terms[4:].ravel() @ self.ramps.reshape(-1, len(slopes))
        parts = self.design @ terms[1], self.scale_design @ terms[2], [terms[3].sum()]
        return terms[0], np.concatenate([*parts, self.shape.functions @ (by_slope * slopes)])

    def compute_information(self, parameters: np.ndarray) -> list[np.ndarray]:
        """One block: the sum of the outer products of the rows' scores."""
        terms, slopes = self._differentiate(parameters)
        shape = self.shape.functions * slopes @ np.einsum("ei,eis->si", terms[4:], self.ramps)
        scores = np.vstack([self.design * terms[1], self.scale_design * terms[2], terms[3], shape])
        return [scores @ scores.T]


type Likelihood = CategoricalLikelihood | TransformationLikelihood
