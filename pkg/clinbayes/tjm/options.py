"""The arguments of `learn` that every sampler shares."""

from dataclasses import dataclass

from clinbayes._core import mcmc


@dataclass(frozen=True)
class SamplingOptions:
    seed: int | None
    chains: int
    ess: float
    max_sweeps: int | None
    progress: bool

    def __post_init__(self) -> None:
        mcmc.SamplerConfig(chains=self.chains, ess=self.ess)  # validates both

    def run(
        self, sampler: mcmc.Sampler, config: mcmc.SamplerConfig, label: str
    ) -> mcmc.SamplingResult:
        """`learn` gives one warning for all its samplers."""
        return mcmc.run_chains(
            sampler, config, seed=self.seed, label=label, progress=self.progress, warn=False
        )
