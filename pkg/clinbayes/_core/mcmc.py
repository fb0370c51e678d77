"""Run Markov chains in parallel until they converge, for every sampler."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from clinbayes._core.diagnostics import compute_diagnostics
from clinbayes._core.exceptions import ConvergenceWarning
from clinbayes._core.parallel import map_parallel
from clinbayes._core.progress import create_progress_bar
from clinbayes._core.validation import check_integer, create_rng

RHAT_LIMIT = 1.01  # this and the next are the recommendations of Vehtari et al. (2021)
ESS_TARGET = 400
_BLOCK_SECONDS = 0.5  # Ctrl-C and the progress bar act between blocks of about this length

type Draws = dict[str, np.ndarray]


class Sampler(Protocol):
    """What a model gives `run_chains`. It must pickle, so that a cluster can take it."""

    @property
    def monitored(self) -> Sequence[str]:
        """Names of the quantities on which convergence is judged."""

    def start(self, rng: np.random.Generator) -> Any:
        """A chain's first state."""

    def advance(
        self, state: Any, rng: np.random.Generator, record_mask: np.ndarray
    ) -> tuple[Any, Draws]:
        """Do one sweep for each entry of `record_mask`, and record the state where it is true.

        Each recorded array has one row a draw; "monitored" has one column a monitored quantity.
        The chain must not depend on how its sweeps are split between calls.
        """


@dataclass(frozen=True)
class SamplerConfig:
    """How long each chain runs, in sweeps.

    The first `warmup` sweeps are discarded, or the first `warmup_fraction` of all if that is more.
    Convergence is checked after `min_sweeps` and then as the run grows. One sweep in `thin` is
    recorded, and `thin` doubles whenever a chain would hold more than `max_draws`.
    """

    chains: int = 4
    warmup: int = 100
    warmup_fraction: float = 0.2
    min_sweeps: int = 500
    max_sweeps: int = 50_000
    thin: int = 1
    max_draws: int = 1_000
    ess: float = ESS_TARGET

    def __post_init__(self) -> None:
        check_integer(self.chains, "chains", 2)
        check_integer(self.max_sweeps, "max_sweeps", 20)
        if not ESS_TARGET <= self.ess <= 100_000:
            raise ValueError(f"ess must be from {ESS_TARGET} to 100,000, not {self.ess!r}.")


@dataclass(frozen=True)
class Convergence:
    """R-hat and effective sample size (ESS) of each monitored quantity, after `sweeps` a chain."""

    quantities: list[str]
    rhat: list[float]
    ess: list[float]
    sweeps: int
    chains: int
    ess_target: float = ESS_TARGET

    @property
    def converged(self) -> bool:
        return max(self.rhat) <= RHAT_LIMIT and min(self.ess) >= self.ess_target

    def warn_if_unconverged(self) -> None:
        """Issue a `ConvergenceWarning`, attributed to the first caller outside the package."""
        if not self.converged:
            warnings.warn(
                f"{self} The targets are R-hat {RHAT_LIMIT} and ESS {self.ess_target:,.0f}, so the "
                "results are not reliable: fit with a larger max_sweeps, and see diagnostics().",
                ConvergenceWarning,
                skip_file_prefixes=(str(Path(__file__).parents[1]),),
            )

    def table(self) -> pd.DataFrame:
        index = pd.Index(self.quantities, name="quantity")
        return pd.DataFrame({"rhat": self.rhat, "ess": self.ess}, index=index)

    def __str__(self) -> str:
        status = "converged" if self.converged else "have NOT converged"
        return (
            f"{self.chains} chains {status} after {self.sweeps:,} sweeps each "
            f"(largest R-hat {max(self.rhat):.3f}, smallest ESS {min(self.ess):,.0f})."
        )


@dataclass(frozen=True)
class SamplingResult:
    """Recorded arrays shaped (chain, draw, ...), each chain's last state, and the diagnostics."""

    draws: Draws
    states: list[Any]
    convergence: Convergence


@dataclass
class Chain:
    """One chain. `block_length` is the number of sweeps that take about `_BLOCK_SECONDS`."""

    sampler: Sampler
    rng: np.random.Generator
    state: Any = None
    block_length: int = 1


def _advance_chain(
    sampler: Sampler, state: Any, rng: np.random.Generator, record_mask: np.ndarray
) -> tuple[Any, np.random.Generator, Draws]:
    state, draws = sampler.advance(sampler.start(rng) if state is None else state, rng, record_mask)
    return state, rng, draws


def advance_chains(
    chains: Sequence[Chain], record_mask: np.ndarray, bar: Any
) -> Iterator[list[Draws]]:
    """Run `chains` in parallel, a sweep for each entry of `record_mask`, in short blocks.

    Yields each block's draws, by chain.
    """
    while len(record_mask):
        mask, record_mask = np.split(record_mask, [min(chain.block_length for chain in chains)])
        start_time = time.perf_counter()
        results = map_parallel(_advance_chain, [(c.sampler, c.state, c.rng, mask) for c in chains])
        sweeps_per_second = len(mask) / (time.perf_counter() - start_time)
        for chain, (state, rng, _) in zip(chains, results, strict=True):
            chain.state, chain.rng = state, rng
            chain.block_length = max(1, int(sweeps_per_second * _BLOCK_SECONDS))
        bar.update(len(mask))
        yield [draws for *_, draws in results]


class _Run:
    """Chains of one sampler, and the draws recorded so far."""

    def __init__(self, sampler: Sampler, chain_count: int, seed: int | None) -> None:
        self.chains = [Chain(sampler, rng) for rng in create_rng(seed).spawn(chain_count)]
        self.sweep_count = 0
        self.recorded_sweeps = np.empty(0, int)
        self.draws: Draws = {}

    def extend(self, total: int, requested: np.ndarray, bar: Any) -> None:
        """Run up to `total` sweeps, and hold the draws of the `requested` sweeps alone."""
        is_requested = np.isin(self.recorded_sweeps, requested)
        parts = {name: [values[:, is_requested]] for name, values in self.draws.items()}
        self.draws = {}
        record_mask = np.isin(np.arange(self.sweep_count, total) + 1, requested)
        for block in advance_chains(self.chains, record_mask, bar):
            for name in block[0]:
                parts.setdefault(name, []).append(np.stack([draws[name] for draws in block]))
        self.sweep_count, self.recorded_sweeps = total, requested
        self.draws = {name: np.concatenate(parts.pop(name), axis=1) for name in list(parts)}


def run_chains(
    sampler: Sampler,
    config: SamplerConfig,
    *,
    seed: int | None,
    label: str,
    progress: bool = True,
    warn: bool = True,
) -> SamplingResult:
    """Sample until the chains agree, or warn when the budget of sweeps ends first.

    Each chain has its own stream of random numbers and checks fall at fixed sweeps, so the
    result depends on the seed and never on threads or timing.
    """
    run = _Run(sampler, config.chains, seed)
    total = min(config.min_sweeps, config.max_sweeps)
    warmup = min(config.warmup, total // 2)
    thin = min(config.thin, max(1, total // 20))
    with create_progress_bar(label, " sweeps", progress) as bar:
        while True:
            discarded = max(warmup, int(total * config.warmup_fraction))
            while (total - discarded) // thin > config.max_draws:
                thin *= 2
            bar.total = total
            run.extend(total, np.arange((discarded // thin + 1) * thin, total + 1, thin), bar)
            rhat, ess = compute_diagnostics(run.draws["monitored"])
            shortfall = max((rhat.max() - 1) / (RHAT_LIMIT - 1), config.ess / max(ess.min(), 1))
            if shortfall <= 1 or total >= config.max_sweeps:
                break
            bar.set_postfix_str(f"R-hat {rhat.max():.3f}, ESS {ess.min():.0f}")
            # Coarse steps, so that rounding differences between processors cannot move a check.
            total = min(total * 2 if shortfall > 2 else total * 4 // 3, config.max_sweeps)
    convergence = Convergence(
        list(sampler.monitored), rhat.tolist(), ess.tolist(), total, config.chains, config.ess
    )
    if warn:
        convergence.warn_if_unconverged()
    return SamplingResult(run.draws, [chain.state for chain in run.chains], convergence)
