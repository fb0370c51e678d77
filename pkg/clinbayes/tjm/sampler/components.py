"""The updates of the components and of their learned prior, given the sufficient statistics.

The chain magnifies any rounding difference, so whatever enters the state is computed strictly.
"""

import math

import numpy as np

from clinbayes._core.jit import jit, jit_fastmath, jit_inline
from clinbayes._core.normal import compute_log_masses
from clinbayes._core.random import sample_categorical_logits
from clinbayes._core.special import fast_log
from clinbayes.tjm.sampler import regression
from clinbayes.tjm.sampler.state import (
    BROAD_CHANCE,
    BROAD_VARIANCE,
    CONCENTRATION_POWER,
    REACH_SCALE,
    SHAPES,
    SPREAD_SD,
    TYPICAL_VARIANCE_BARRIER,
    TYPICAL_VARIANCE_MEAN,
    UNIT_VARIANCE,
    Data,
    State,
    Tally,
)

Generator = np.random.Generator


@jit
def leap(size: float, rng: Generator) -> float:
    """A ratio whose log is symmetric about 0, made without exp, on which platforms differ."""
    step = 0.5 * size * rng.standard_normal()
    return (step + math.sqrt(step * step + 1)) ** 2


@jit
def update_concentration(data: Data, state: State, size: np.ndarray, rng: Generator) -> None:
    """A Metropolis step on log alpha, with the weights integrated out."""
    old = state.concentration[0]
    new = old * leap(0.4, rng)
    if new > data.max_concentration:
        return
    gain = CONCENTRATION_POWER * math.log(new / old)
    for sign, alpha in ((1.0, new), (-1.0, old)):
        share = alpha / data.max_components
        gain += sign * (math.lgamma(alpha) - math.lgamma(alpha + len(state.label)))
        gain -= sign * len(size) * math.lgamma(share)
        for rows in size:
            gain += sign * math.lgamma(rows + share)
    if gain > -rng.standard_exponential():
        state.concentration[0] = new


@jit
def fit_loadings(state: State, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """The posterior of each variate's loadings, with the means integrated out.

    A component's average is then N(loading . factor, spread^2 + variance / n).
    """
    count, total, variance = tally.number, tally.total, state.variance
    weight, pull = np.empty(count.shape[::-1]), np.empty(count.shape[::-1])
    for v in range(len(count)):
        between = state.spread[v] ** 2
        for k in range(count.shape[1]):
            inverse = 1 / (count[v, k] * between + variance[v, k])
            weight[k, v], pull[k, v] = count[v, k] * inverse, total[v, k] * inverse
    return regression.fit(state.factor.T.copy(), weight, pull, state.reach)


@jit
def update_factors(state: State, tally: Tally, rng: Generator) -> None:
    """Factors given loadings, then loadings given factors, with the means integrated out."""
    count, total, variance, loading = tally.number, tally.total, state.variance, state.loading
    (variates, occupied), factors = count.shape, len(state.factor) - 1
    weight, pull = np.empty((variates, occupied)), np.empty((variates, occupied))
    for v in range(variates):
        between, centre = state.spread[v] ** 2, loading[v, factors]
        for k in range(occupied):
            inverse = 1 / (count[v, k] * between + variance[v, k])
            weight[v, k] = count[v, k] * inverse
            pull[v, k] = (total[v, k] - count[v, k] * centre) * inverse
    regression.redraw(*regression.fit(loading, weight, pull, np.ones(factors)), state.factor, rng)
    transposed = loading.T.copy()  # one layout for both calls, so one compilation
    regression.redraw(*fit_loadings(state, tally), transposed, rng)
    for f in range(factors + 1):
        for v in range(variates):
            loading[v, f] = transposed[f, v]


@jit
def prior_means(state: State, first: int, last: int) -> np.ndarray:
    """[v, k] loading . factor, for a run of components."""
    centres = np.zeros((len(state.loading), last - first))
    for f in range(len(state.factor)):
        factor = state.factor[f, first:last]
        for v in range(len(centres)):
            loading = state.loading[v, f]
            for k in range(last - first):
                centres[v, k] += loading * factor[k]
    return centres


@jit_inline
def _leaders(data: Data, variates: int) -> range:
    """The linked variates share a spread, shape and variance, for which the last one stands."""
    return range(max(data.linked_count - 1, 0), variates)


@jit_inline
def _led_by(data: Data, leader: int) -> range:
    return range(0 if leader < data.linked_count else leader, leader + 1)


@jit_inline
def _spread_prior_gain(old: float, new: float) -> float:
    """The log ratio of the half-normal prior, as a density in log spread."""
    return math.log(new / old) - (new**2 - old**2) / (2 * SPREAD_SD**2)


@jit_fastmath
def update_spreads(
    data: Data, state: State, tally: Tally, centres: np.ndarray, rng: Generator
) -> None:
    """A Metropolis step on each log spread, with the means still integrated out."""
    count, total, variance = tally.number, tally.total, state.variance
    for leader in _leaders(data, len(count)):
        old = state.spread[leader]
        new = old * leap(0.7, rng)
        gain, growth = _spread_prior_gain(old, new), new**2 - old**2
        for v in _led_by(data, leader):
            for k in range(count.shape[1]):
                n = count[v, k]
                before, after = n * old**2 + variance[v, k], n * new**2 + variance[v, k]
                misfit = (total[v, k] - n * centres[v, k]) ** 2 * growth / (before * after)
                gain += 0.5 * (fast_log(before / after) + misfit)
        if gain > -rng.standard_exponential():
            for v in _led_by(data, leader):
                state.spread[v] = new


@jit
def update_reaches(state: State, rng: Generator) -> None:
    """reach^2 | loadings is inverse gamma. A factor that is not needed shrinks to little."""
    loading = state.loading
    for f in range(loading.shape[1] - 1):
        rate = REACH_SCALE**2
        for v in range(len(loading)):
            rate += loading[v, f] ** 2 / 2
        state.reach[f] = math.sqrt(rate / rng.standard_gamma(1 + len(loading) / 2))


@jit
def recentre_factors(state: State, occupied: int, rng: Generator) -> None:
    """Shift and then rescale each factor, with loadings that undo it, by exact draws.

    The components cannot tell the difference, so the other updates only creep this way.
    """
    factor, loading, centre = state.factor, state.loading, len(state.factor) - 1
    for f in range(centre):
        precision, pull = float(occupied), 0.0
        for k in range(occupied):
            pull -= factor[f, k]
        for v in range(len(loading)):
            precision += (loading[v, f] / state.reach[centre]) ** 2
            pull += loading[v, f] * loading[v, centre] / state.reach[centre] ** 2
        shift = pull / precision + rng.standard_normal() / math.sqrt(precision)
        rate = (REACH_SCALE / state.reach[f]) ** 2
        for k in range(occupied):
            rate += (factor[f, k] + shift) ** 2 / 2
        stretch = math.sqrt(rng.standard_gamma(1 + occupied / 2) / rate)
        for k in range(occupied):
            factor[f, k] = (factor[f, k] + shift) * stretch
        for v in range(len(loading)):
            loading[v, centre] -= loading[v, f] * shift
            loading[v, f] /= stretch
        state.reach[f] /= stretch


@jit
def _scatter(number: float, total: float, squares: float, mean: float) -> float:
    """The sum of squared distances from a mean."""
    return max(squares - 2 * mean * total + number * mean * mean, 0.0)


@jit
def update_normals(
    data: Data, state: State, tally: Tally, centres: np.ndarray, rng: Generator
) -> None:
    """mean | variance is normal, and variance | mean is inverse gamma."""
    count, total, squares = tally.number, tally.total, tally.squares
    mean, variance, occupied = state.mean, state.variance, len(tally.size)
    for v in range(len(mean)):
        prior = 1 / state.spread[v] ** 2
        for k in range(occupied):
            mean[v, k] = rng.standard_normal()
        for k in range(occupied):
            share = 1 / (prior * variance[v, k] + count[v, k])
            best = (prior * variance[v, k] * centres[v, k] + total[v, k]) * share
            mean[v, k] = best + mean[v, k] * math.sqrt(variance[v, k] * share)
    for leader in _leaders(data, data.numeric_count):
        shape, rate = state.shape[leader], state.shape[leader] * state.typical[leader]
        for k in range(occupied):
            n, scatter = 0.0, 0.0
            for v in _led_by(data, leader):
                n += count[v, k]
                scatter += _scatter(count[v, k], total[v, k], squares[v, k], mean[v, k])
            gamma = max(rng.standard_gamma(shape + n / 2), 1e-12)
            drawn = (rate * state.dilation[k] + scatter / 2) / gamma
            for v in _led_by(data, leader):
                variance[v, k] = drawn


@jit
def redraw_empty(data: Data, state: State, first: int, last: int, rng: Generator) -> None:
    """Draw a run of empty components from the learned prior."""
    mean, variance = state.mean, state.variance
    for f in range(len(state.factor) - 1):
        for k in range(first, last):
            state.factor[f, k] = rng.standard_normal()
    for k in range(first, last):
        state.dilation[k] = BROAD_VARIANCE if rng.random() < BROAD_CHANCE else 1.0
    centres = prior_means(state, first, last)
    for v in range(len(mean)):
        for k in range(first, last):
            mean[v, k] = centres[v, k - first] + state.spread[v] * rng.standard_normal()
    for leader in _leaders(data, data.numeric_count):
        shape, rate = state.shape[leader], state.shape[leader] * state.typical[leader]
        for k in range(first, last):
            drawn = rate * state.dilation[k] / max(rng.standard_gamma(shape), 1e-12)
            for v in _led_by(data, leader):
                variance[v, k] = drawn


@jit
def update_variance_priors(data: Data, state: State, occupied: int, rng: Generator) -> None:
    """Shape on its grid, then the typical variance from its gamma, if the barrier allows."""
    variance, scores = state.variance, np.empty(len(SHAPES))
    for v in _leaders(data, data.numeric_count):
        precisions, logs, multiple = 0.0, 0.0, 2.0 if v < data.linked_count else 1.0
        for k in range(occupied):
            precisions += state.dilation[k] / variance[v, k]
            logs += fast_log(variance[v, k] / state.dilation[k])
        for index, shape in enumerate(SHAPES):
            shape *= multiple
            rate = shape * state.typical[v]
            normaliser = shape * fast_log(rate) - math.lgamma(shape)
            scores[index] = occupied * normaliser - shape * logs - rate * precisions
        shape = state.shape[v] = multiple * SHAPES[sample_categorical_logits(scores, rng.random())]
        rate = 1 / TYPICAL_VARIANCE_MEAN + shape * precisions
        proposal = rng.standard_gamma(1 + occupied * shape) / rate
        loss = TYPICAL_VARIANCE_BARRIER * (1 / proposal - 1 / state.typical[v])
        if loss < rng.standard_exponential() and v >= data.linked_count:
            state.typical[v] = proposal


@jit
def stretch_variances(data: Data, state: State, tally: Tally, rng: Generator) -> None:
    """Stretch a variate's typical variance and all its variances together.

    Under a large shape each pins the others. The proposal is the likelihood of the stretch, so the
    prior alone decides whether to accept it.
    """
    count, total, squares = tally.number, tally.total, tally.squares
    mean, variance = state.mean, state.variance
    for v in range(data.linked_count, data.numeric_count):
        values, misfit = 0.0, 0.0
        for k in range(count.shape[1]):
            values += count[v, k]
            misfit += _scatter(count[v, k], total[v, k], squares[v, k], mean[v, k]) / variance[v, k]
        if values < 3:  # too few for that likelihood to be a density
            continue
        stretch = misfit / 2 / rng.standard_gamma(values / 2 - 1)
        old = state.typical[v]
        loss = (stretch - 1) * old / TYPICAL_VARIANCE_MEAN
        loss += (1 / stretch - 1) * TYPICAL_VARIANCE_BARRIER / old
        if loss < rng.standard_exponential():
            state.typical[v] *= stretch
            for k in range(count.shape[1]):
                variance[v, k] *= stretch


@jit
def update_dilations(data: Data, state: State, tally: Tally, rng: Generator) -> None:
    """A Metropolis step from ordinary to broad or back, with all a component's variances."""
    count, total, squares = tally.number, tally.total, tally.squares
    mean, variance = state.mean, state.variance
    for k in range(len(tally.size)):
        values, misfit = 0.0, 0.0
        for v in range(data.numeric_count):
            values += count[v, k]
            misfit += _scatter(count[v, k], total[v, k], squares[v, k], mean[v, k]) / variance[v, k]
        new, sign = (BROAD_VARIANCE, 1) if state.dilation[k] == 1 else (1.0, -1)
        stretch = new / state.dilation[k]
        odds = math.log(BROAD_CHANCE / (1 - BROAD_CHANCE)) - values / 2 * math.log(BROAD_VARIANCE)
        if sign * odds + misfit / 2 * (1 - 1 / stretch) > -rng.standard_exponential():
            state.dilation[k] = new
            for v in range(data.numeric_count):
                variance[v, k] *= stretch


@jit
def stretch_forks(data: Data, state: State, parts: np.ndarray, rng: Generator) -> None:
    """A Metropolis step that stretches a fork's spread, loadings and means together.

    When components agree on a fork almost to a row, its latent values pin the means wherever they
    happen to be. This step integrates the latent values out.
    """
    occupied = parts.shape[1]
    sd, logs = np.full(occupied, math.sqrt(UNIT_VARIANCE)), np.empty(occupied)
    proposal = np.empty(occupied)
    for fork in range(data.node_count):
        v, stretch = data.numeric_count + fork, leap(0.2, rng)
        mean, loading = state.mean[v], state.loading[v]
        gain = _spread_prior_gain(state.spread[v], stretch * state.spread[v])
        for f in range(len(loading)):
            gain += math.log(stretch) + 0.5 * (1 - stretch**2) * (loading[f] / state.reach[f]) ** 2
        for k in range(occupied):
            proposal[k] = stretch * mean[k]
        for p in range(2 * fork, 2 * fork + 2):
            for sign, means in ((1.0, proposal), (-1.0, mean)):
                compute_log_masses(
                    data.interval_bounds[p, 0], data.interval_bounds[p, 1], means, sd, logs
                )
                for k in range(occupied):
                    gain += sign * parts[p, k] * logs[k]
        if gain > -rng.standard_exponential():
            state.spread[v] *= stretch
            for f in range(len(loading)):
                loading[f] *= stretch
            for k in range(occupied):
                mean[k] = proposal[k]
