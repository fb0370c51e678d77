"""The base class that adapts each event type's kernels to `mcmc.run_chains`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from clinbayes._core.mcmc import Draws
from clinbayes.ebm.posterior import Posterior


def copy_state(state: Any) -> Any:
    return type(state)(*map(np.copy, state))


def compute_positions(orders: np.ndarray) -> np.ndarray:
    """Each event's position, from 1, given the event at each position on the last axis."""
    return (np.argsort(orders, axis=-1) + 1).astype(np.int16)


def compute_draw_indices(record_mask: np.ndarray) -> np.ndarray:
    """For each sweep, the index at which its draw is recorded, or -1 if it is not."""
    return np.where(record_mask, record_mask.cumsum() - 1, -1)


@dataclass
class EventSampler(ABC):
    """A sampler for one cohort. A chain's state is a named tuple of arrays."""

    events: Sequence[str]
    subtype_count: int
    values: np.ndarray  # (biomarker, person)
    groups: np.ndarray  # (person,)
    initial_states: list[Any] = field(default_factory=list, kw_only=True)

    @abstractmethod
    def create_state(self, rng: Generator) -> Any:
        """A random starting state."""

    @abstractmethod
    def sample(self, state: Any, rng: Generator, record_mask: np.ndarray) -> Draws:
        """Update `state` in place, with one sweep for each entry of `record_mask`.

        The draws include "log_likelihood", "positions" and "subtype_proportions". With continuous
        biomarkers, they also include "parameters" [draw, biomarker, 4]: the normal mean
        and SD, then the abnormal ones.
        """

    @abstractmethod
    def create_posterior(self, draws: Draws) -> Posterior:
        """The posterior that `draws` represent."""

    def compute_score(self, draws: Draws) -> float:
        """The mean log-likelihood of `draws`, on a scale that the competing samplers share."""
        return self.create_posterior(draws).compute_mean_log_likelihood(self.values, self.groups)

    @property
    def monitored(self) -> list[str]:
        """With subtypes, only quantities that are invariant to label switching."""
        if self.subtype_count == 1:
            return ["log-likelihood", *(f"position of {name}" for name in self.events)]
        weights = [f"share of subtype {index + 1}" for index in range(self.subtype_count)]
        return ["log-likelihood", *(f"mean position of {name}" for name in self.events), *weights]

    @property
    def has_many_modes(self) -> bool:
        """Whether the search for modes should screen many short runs."""
        return self.subtype_count > 1

    @property
    def sweep_nanoseconds(self) -> int:
        """The approximate duration of a sweep, which sets the block size in initialization."""
        return 20 * self.subtype_count * len(self.events) * (len(self.groups) + 100)

    def set_initial_states(self, states: list[Any], rng: Generator) -> None:
        """Start later chains from `states`. A subclass may also tune its proposals there."""
        self.initial_states = states

    def start(self, rng: Generator) -> Any:
        if not self.initial_states:
            return self.create_state(rng)
        # Each chain takes a different state, so that R-hat compares all the modes.
        chain = sum(rng.bit_generator.seed_seq.spawn_key)  # type: ignore[attr-defined]
        return copy_state(self.initial_states[chain % len(self.initial_states)])

    def advance(self, state: Any, rng: Generator, record_mask: np.ndarray) -> tuple[Any, Draws]:
        state = copy_state(state)  # a cluster may supply read-only arrays
        draws = self.sample(state, rng, record_mask)
        proportions = draws["subtype_proportions"]
        mean_positions = np.einsum("dc,dce->de", proportions, draws["positions"])
        monitored = [draws.pop("log_likelihood"), mean_positions]
        if self.subtype_count > 1:
            monitored.append(-np.sort(-proportions))
        if "durations" in draws:
            monitored.append(np.einsum("dc,dck->dk", proportions, draws["durations"]))
        return state, {**draws, "monitored": np.column_stack(monitored)}
