"""Credible limits of the information component under a Dirichlet posterior, by quadrature.

If the cells of a 2x2 table are Dirichlet(a, b, c, d), then three probabilities are independent:

    U = P(event | product) ~ Beta(a, b)
    V = P(event | no product) ~ Beta(c, d)
    W = P(product) ~ Beta(a + b, c + d)

The ratio R = 2^IC = U / (U W + V (1 - W)) is at most r when r (U W + V (1 - W)) - U >= 0, which
is linear in each of the three. The dominant one, which contributes most to the variance of R, is
integrated out through its CDF. The integrand is then smooth in the other two, so the trapezoid
rule converges fast. The grid is refined until the limits converge.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import digamma

from clinbayes._core.jit import jit
from clinbayes._core.parallel import map_parallel
from clinbayes.signals import constants
from clinbayes.signals.constants import CDF_TABLE_STEP, PSEUDOCOUNT, SINH_SCALE
from clinbayes.signals.counts import Pairs

_TOLERANCE = constants.QUADRATURE_TOLERANCE_BITS * np.log(2)
_U, _V, _W = range(3)


class _Beta(NamedTuple):
    """Beta(a, b) on the scale t, from low to high: logit = centre + scale sinh(t / SINH_SCALE)."""

    a: float
    b: float
    centre: float
    scale: float
    centre_log_density: float
    low: float
    high: float


class _Grid(NamedTuple):
    """The dominant variable with its CDF table, and the nodes of the other two in U, V, W order."""

    dominant: int
    beta: _Beta
    cdf_table: np.ndarray
    outer_nodes: np.ndarray
    inner_nodes: np.ndarray


def compute_dirichlet_ic(pairs: Pairs) -> dict[str, np.ndarray]:
    """The posterior mean, the 95% limits and P(IC <= 0) under the prior of Norén (2006)."""
    n, (ni, nj, total) = pairs.observed, pairs.get_crude_margins()
    odds_i, odds_j = ((total - m + PSEUDOCOUNT) / (m + PSEUDOCOUNT) for m in (ni, nj))
    a, b, c = n + PSEUDOCOUNT, ni - n + odds_j * PSEUDOCOUNT, nj - n + odds_i * PSEUDOCOUNT
    d = total - ni - nj + n + odds_i * odds_j * PSEUDOCOUNT
    mean = digamma(a) - digamma(a + b) - digamma(a + c) + digamma(a + b + c + d)
    boundaries = range(constants.TABLES_PER_JOB, len(n), constants.TABLES_PER_JOB)
    blocks = np.split(np.column_stack([a, b, c, d, mean]), boundaries)
    if boundaries:
        low, high, p0 = np.concatenate(map_parallel(_summarize_tables, zip(blocks))).T
    else:
        low, high, p0 = _summarize_tables(blocks[0]).T
    # A term on nearly every report can put R just above 1 although n <= E, which is no signal.
    low = np.minimum(np.where(n * total <= ni * nj, np.minimum(low, 0), low), high)
    return {"ic": mean / np.log(2), "ic025": low / np.log(2), "ic975": high / np.log(2), "p0": p0}


@jit
def _compute_log_density(a: float, b: float, logit: float) -> float:
    """The unnormalized log density of the logit of a Beta(a, b) variable."""
    softplus = np.log1p(np.exp(-abs(logit)))
    return -a * (softplus + max(-logit, 0.0)) - b * (softplus + max(logit, 0.0))


@jit
def _evaluate_node(beta: _Beta, t: float) -> tuple[float, float]:
    """The logit at t, and the unnormalized density of t, which includes the Jacobian."""
    exp_t = np.exp(t / SINH_SCALE)
    logit = beta.centre + beta.scale * (exp_t - 1 / exp_t) / 2
    density = np.exp(_compute_log_density(beta.a, beta.b, logit) - beta.centre_log_density)
    return logit, density * (exp_t + 1 / exp_t) / 2


@jit
def _find_bound(beta: _Beta, direction: float) -> float:
    """The first t in `direction` (-1 or 1) at which the density is negligible, by stepping out."""
    t, max_density = 3 * direction, 1.0
    while True:
        _, density = _evaluate_node(beta, t)
        if not density > constants.NEGLIGIBLE_DENSITY * max_density:
            return t
        t, max_density = t + direction / 2, max(max_density, density)


@jit
def _create_beta(a: float, b: float) -> _Beta:
    """Beta(a, b), centred and scaled by the Laplace approximation to its logit."""
    clipped_a, clipped_b = max(a, 1.0), max(b, 1.0)
    centre = np.log(clipped_a / clipped_b)
    scale = SINH_SCALE * np.sqrt(1 / clipped_a + 1 / clipped_b)
    log_density = _compute_log_density(a, b, centre)
    beta = _Beta(a, b, centre, scale, log_density, 0.0, 0.0)
    return _Beta(a, b, centre, scale, log_density, _find_bound(beta, -1.0), _find_bound(beta, 1.0))


@jit
def _create_nodes(beta: _Beta, step: float) -> np.ndarray:
    """The values and normalized weights of the trapezoid rule, shaped (node, 2)."""
    start = np.ceil(beta.low / step)
    nodes = np.empty((int(beta.high / step - start) + 1, 2))
    total = 0.0
    for k in range(len(nodes)):
        logit, nodes[k, 1] = _evaluate_node(beta, (start + k) * step)
        nodes[k, 0] = 1 / (1 + np.exp(-logit))
        total += nodes[k, 1]
    for k in range(len(nodes)):
        nodes[k, 1] /= total
    return nodes


@jit
def _tabulate_cdf(beta: _Beta) -> np.ndarray:
    """The CDF and its slope at equal steps of t, shaped (knot, 2), by four-point quadrature."""
    size = int((beta.high - beta.low) / CDF_TABLE_STEP) + 1
    table = np.zeros((size, 2))
    for k in range(size):
        table[k, 1] = _evaluate_node(beta, beta.low + k * CDF_TABLE_STEP)[1]
    for k in range(1, size):
        inner = table[k - 1, 1] + table[k, 1]
        outer = table[max(k - 2, 0), 1] + table[min(k + 1, size - 1), 1]
        table[k, 0] = table[k - 1, 0] + (13 * inner - outer) / 24
    total = table[size - 1, 0]
    for k in range(size):
        table[k, 0] /= total
        table[k, 1] /= total
    return table


@jit
def _interpolate_cdf(beta: _Beta, table: np.ndarray, logit: float) -> float:
    """The CDF at `logit`, by cubic Hermite interpolation in `table`, shaped (knot, 2)."""
    z = (logit - beta.centre) / beta.scale
    t = np.copysign(SINH_SCALE * np.log(abs(z) + np.sqrt(z * z + 1)), z)
    position = (t - beta.low) / CDF_TABLE_STEP
    if not 0 < position < len(table) - 1:
        return 1.0 if position > 0 else 0.0
    k = int(position)
    fraction, secant = position - k, table[k + 1, 0] - table[k, 0]
    correction = (1 - fraction) * (table[k, 1] - secant) - fraction * (table[k + 1, 1] - secant)
    return table[k, 0] + fraction * (secant + (1 - fraction) * correction)


@jit
def _integrate_ratio_cdf(grid: _Grid, log_ratio: float) -> float:
    """P(R <= r) by the trapezoid rule, from the linear form at a dominant variable of 0 and 1."""
    r, total = np.exp(log_ratio), 0.0
    for i in range(len(grid.outer_nodes)):
        for j in range(len(grid.inner_nodes)):
            x, y = grid.outer_nodes[i, 0], grid.inner_nodes[j, 0]
            weight = grid.outer_nodes[i, 1] * grid.inner_nodes[j, 1]
            if weight < 1e-7:  # the corners of the grid are negligible
                continue
            if grid.dominant == _U:
                at_zero = r * x * (1 - y)
                at_one = at_zero + r * y - 1
            elif grid.dominant == _V:
                at_zero = x * (r * y - 1)
                at_one = at_zero + r * (1 - y)
            else:
                at_zero, at_one = r * y - x, (r - 1) * x
            if (at_zero >= 0) != (at_one >= 0):
                cdf = _interpolate_cdf(grid.beta, grid.cdf_table, np.log(abs(at_zero / at_one)))
                total += weight * (cdf if at_zero >= 0 else 1 - cdf)
            elif at_zero >= 0:
                total += weight
    return min(max(total, 0.0), 1.0)


@jit
def _find_limit(grid: _Grid, sign: float, initial: float, sd: float) -> float:
    """The 2.5% (`sign` -1) or 97.5% (`sign` 1) quantile of log R.

    The secant method on the log tail probability, which is nearly linear, safeguarded by bisection.
    """
    x, slope = sign * initial, -2.34 / sd  # the slope of a normal log tail at 2.5%
    low, high, previous_x, previous_residual = -np.inf, np.inf, np.nan, np.nan
    for _ in range(200):
        cdf = _integrate_ratio_cdf(grid, sign * x)
        residual = np.log(max(cdf if sign < 0 else 1 - cdf, 1e-12) / constants.TAIL_PROBABILITY)
        low, high = (x, high) if residual > 0 else (low, x)
        secant = (residual - previous_residual) / (x - previous_x)
        slope = secant if secant < 0 else slope / (1.0 if np.isnan(secant) else 2.0)
        previous_x, previous_residual = x, residual
        x -= min(max(residual / slope, -4.0), 4.0)
        if not low <= x <= high:
            x = (low + high) / 2
        has_converged = abs(residual) < 0.02 and abs(x - previous_x) < _TOLERANCE
        if has_converged or high - low < _TOLERANCE / 100:
            break
    return sign * x


@jit
def _integrate_null_probability(u: _Beta, v: _Beta) -> float:
    """P(R <= 1) = P(U <= V): the wider variable's CDF, averaged over the narrower one."""
    is_u_wider = u.scale * (u.high - u.low) > v.scale * (v.high - v.low)
    wide, narrow = (u, v) if is_u_wider else (v, u)
    table, integral, total = _tabulate_cdf(wide), 0.0, 0.0
    for t in np.arange(narrow.low, narrow.high, 2 * CDF_TABLE_STEP):
        logit, weight = _evaluate_node(narrow, t)
        integral, total = integral + weight * _interpolate_cdf(wide, table, logit), total + weight
    return min(max(integral / total if is_u_wider else 1 - integral / total, 0.0), 1.0)


@jit
def _summarize_table(
    a: float, b: float, c: float, d: float, mean: float
) -> tuple[float, float, float]:
    """The 95% limits of log R, whose mean is `mean`, and P(R <= 1), by grid refinement."""
    # The delta method gives the contributions of U, V and W to the standard deviation of log R.
    u, v, w = a / (a + b), c / (c + d), (a + b) / (a + b + c + d)
    event_probability = u * w + v * (1 - w)
    sd_u = (1 - w) * v / (event_probability * u) * np.sqrt(u * (1 - u) / (a + b + 1))
    sd_v = (1 - w) / event_probability * np.sqrt(v * (1 - v) / (c + d + 1))
    sd_w = abs(u - v) / event_probability * np.sqrt(w * (1 - w) / (a + b + c + d + 1))
    sd = np.sqrt(sd_u**2 + sd_v**2 + sd_w**2) + 1e-9
    dominant = _W if sd_w > max(sd_u, sd_v) else _V if sd_v > sd_u else _U
    betas = (_create_beta(a, b), _create_beta(c, d), _create_beta(a + b, c + d))
    outer, inner = betas[_V if dominant == _U else _U], betas[_V if dominant == _W else _W]
    beta = betas[dominant]
    table = _tabulate_cdf(beta)
    # With small counts the integrand is not smooth, and two coarse grids can agree by chance.
    initial_step = constants.COARSE_STEP if min(b, d) >= 10 else constants.FINE_STEP
    low, high, step = mean - 2 * sd, mean + 2 * sd, initial_step
    while True:
        grid = _Grid(dominant, beta, table, _create_nodes(outer, step), _create_nodes(inner, step))
        new_low, new_high = _find_limit(grid, -1.0, low, sd), _find_limit(grid, 1.0, high, sd)
        change = max(abs(new_low - low), abs(new_high - high))
        if (change < _TOLERANCE and step < initial_step) or step < constants.MIN_STEP:
            return new_low, new_high, _integrate_null_probability(betas[_U], betas[_V])
        low, high, step = new_low, new_high, step / 1.6


@jit
def _summarize_tables(parameters: np.ndarray) -> np.ndarray:
    """`_summarize_table` for each row of `parameters`, (pair, 5). The result is (pair, 3)."""
    results = np.empty((len(parameters), 3))
    for k in range(len(parameters)):
        a, b, c, d, mean = parameters[k]
        results[k, 0], results[k, 1], results[k, 2] = _summarize_table(a, b, c, d, mean)
    return results
