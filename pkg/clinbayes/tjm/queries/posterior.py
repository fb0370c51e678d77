"""Averages over the posterior draws, with their Monte Carlo errors. All queries build on these."""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clinbayes._core.diagnostics import compute_monte_carlo_error
from clinbayes._core.parallel import map_parallel
from clinbayes.tjm.constants import BLOCK_ELEMENTS, POOLED_DRAW_COUNT, TINY
from clinbayes.tjm.preprocessing.cells import (
    Cells,
    find_impossible_rows,
    group_by_condition,
    intersect_conditions,
    repeat_first_row,
    split_rows,
    take_rows,
)
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.conditions import Conditions, build_conditions
from clinbayes.tjm.queries.frequencies import (
    Targets,
    compute_frequencies,
    compute_log_frequencies,
    compute_log_kernels,
)
from clinbayes.tjm.queries.mixture import Mixture, invert_cdf, normalize_log_weights
from clinbayes.tjm.queries.outliers import MahalanobisDetector, flag_outliers
from clinbayes.tjm.queries.patients import Patients
from clinbayes.tjm.queries.sampling import Values, create_random_scores, sample_values
from clinbayes.tjm.results import Estimate, WeightedDraws


class Expectations(NamedTuple):
    """What each draw gives to rows x."""

    log_frequencies: np.ndarray  # [row, draw] log F(x)
    means: np.ndarray  # [row, draw, target] conditional on x
    new_component_probability: np.ndarray  # [row] that x belongs to an empty component

    @classmethod
    def from_frequencies(cls, log_frequencies: np.ndarray, means: np.ndarray) -> Expectations:
        """The last target of `means` must be `Mixture.is_empty`."""
        probability = (normalize_log_weights(log_frequencies) * means[..., -1]).sum(axis=1)
        return cls(log_frequencies, means[..., :-1], probability)


class Evaluation(NamedTuple):
    """One quantity, evaluated for a block of rows."""

    draws: np.ndarray  # [row, draw]
    weights: np.ndarray  # [row, draw]
    value: np.ndarray  # [row]
    influence_values: np.ndarray  # [row, draw] each draw's linearized effect on the value
    new_component_probability: np.ndarray  # [row]

    @classmethod
    def from_draws(cls, draws: np.ndarray, expectations: Expectations) -> Evaluation:
        """The mean of `draws` weighted by F(x): a ratio estimator."""
        weights = normalize_log_weights(expectations.log_frequencies)
        value = (draws * weights).sum(axis=-1)
        influence_values = (draws - value[..., None]) * weights * weights.shape[-1]
        return cls(draws, weights, value, influence_values, expectations.new_component_probability)


type Evaluator = Callable[[np.ndarray], Evaluation]  # takes row indices


def map_blocks(function: Callable[[np.ndarray], Any], blocks: list[np.ndarray]) -> list[np.ndarray]:
    """Call `function` on each block of rows in parallel, and concatenate each of its results."""
    results = map_parallel(function, zip(blocks)) if len(blocks) > 1 else [function(blocks[0])]
    return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


@dataclass(frozen=True)
class Posterior:
    """A model's draws. Methods use `mixture`, which by default is Rao-Blackwellized."""

    schema: Schema
    mixture: Mixture
    posterior_draws: Mixture
    chain_count: int
    detector: MahalanobisDetector
    outlier_threshold: float | None

    @property
    def draw_count(self) -> int:
        return self.mixture.draw_count

    @property
    def marginal(self) -> Posterior:
        """The posterior of the variates in the mixture."""
        return self

    def use_joint_frequencies(self) -> Posterior:
        """A copy whose log frequencies are those of whole rows, not just proportional to them."""
        return self

    def select_draws(self, fractions: np.ndarray) -> Posterior:
        """A copy with only the draws at these `fractions` of the run."""
        draws = (fractions * self.mixture.draw_count).astype(int)
        return replace(self, mixture=self.mixture.take_draws(draws))

    def use_posterior_draws(self, row_count: int = 1) -> Posterior:
        """A copy whose `mixture` is the full posterior draws, for `row_count` intervals."""
        return replace(self, mixture=self.posterior_draws)

    def exclude_variates(
        self, cells: Cells, row_count: int, queried: Collection[Hashable]
    ) -> Conditions:
        """The conditions that `cells` put on all but the `queried` variates."""
        others = {name: cell for name, cell in cells.items() if name not in queried}
        return build_conditions(self.schema, others, row_count, queried)

    def compute_error(self, influence_values: np.ndarray) -> np.ndarray:
        """The Monte Carlo standard error by the delta method, over the last axis."""
        scale = np.maximum(np.abs(influence_values).max(axis=-1), TINY)
        traces = (influence_values / scale[..., None]).reshape(*scale.shape, self.chain_count, -1)
        return scale * compute_monte_carlo_error(traces)

    def flag_outliers(self, patients: Patients, new_component_probability: Any) -> np.ndarray:
        threshold = self.outlier_threshold
        return flag_outliers(self.detector, threshold, patients, new_component_probability)

    def build_targets(self, mixture: Mixture, events: Cells, event_count: int) -> Targets:
        """Each event's probability or standard density. At most one variate may be linked."""
        unlinked = {name: cell for name, cell in events.items() if name not in self.schema.linked}
        logs = compute_log_kernels(mixture, build_conditions(self.schema, unlinked, event_count))[0]
        logs[find_impossible_rows(events, event_count)] = -np.inf
        bounds = [np.column_stack(events[name]) for name in events.keys() - unlinked.keys()]
        # Sorting makes an empty interval valid. Its value is zero already.
        return Targets(np.exp(logs, out=logs), *map(np.sort, bounds))

    def compute_expectations(
        self, cells: Cells, row_count: int, events: Cells, event_count: int, pooled: bool = False
    ) -> Expectations:
        """F(each event | x). If `events` has one variate, a row's cell for it is a part of x."""
        name, *others = events
        if others or name not in cells:
            return self._compute_marginal(cells, row_count, events, event_count, pooled)
        groups, results = group_by_condition(cells, name, row_count), []
        for rows, condition in groups:
            group = take_rows(cells, rows), len(rows)
            if not condition:
                results.append(self._compute_marginal(*group, events, event_count, pooled))
                continue
            # The last event is the condition itself, whose probability normalizes the others.
            repeated = repeat_first_row(condition, event_count + 1)
            joint = intersect_conditions({name: events[name].append_missing()}, repeated)
            logs, means, probability = self._compute_marginal(
                *group, joint, event_count + 1, pooled
            )
            mass = np.maximum(means[..., -1:], TINY)
            logs = logs + np.log(mass[..., 0])
            results.append(Expectations(logs, means[..., :-1] / mass, probability))
        order = np.argsort(np.concatenate([rows for rows, _ in groups]))
        return Expectations(*(np.concatenate(item)[order] for item in zip(*results, strict=True)))

    def _compute_marginal(
        self, cells: Cells, row_count: int, events: Cells, event_count: int, pooled: bool
    ) -> Expectations:
        """`compute_expectations`, ignoring the rows' cells for the variates in `events`."""
        conditions, results = self.exclude_variates(cells, row_count, events), []
        for block in self.mixture.split_draws(BLOCK_ELEMENTS // (event_count + 1)):
            targets = self.build_targets(block, events, event_count)
            targets = targets._replace(values=np.vstack([targets.values, block.is_empty]))
            results.append(compute_frequencies(block, conditions, targets, pooled))
        return Expectations.from_frequencies(*map(np.hstack, zip(*results, strict=True)))

    def compute_conditionals(
        self, given: Cells, joint: Cells, row_count: int, names: Collection[Hashable]
    ) -> Expectations:
        """F(joint) / F(given) as the one target, where `joint` adds conditions on `names`."""
        denominator = build_conditions(self.schema, given, row_count, given.keys() & names)
        numerator = build_conditions(self.schema, joint, row_count, names)
        result = Expectations.from_frequencies(
            *compute_frequencies(self.mixture, denominator, Targets(self.mixture.is_empty[None]))
        )
        logs = compute_log_frequencies(self.mixture, numerator) - result.log_frequencies
        return result._replace(means=np.exp(logs)[..., None])

    def compute_component_weights(self, cells: Cells, row_count: int) -> np.ndarray:
        """[row, c] the probability of each component of each draw, given the row."""
        logs = compute_log_kernels(self.mixture, build_conditions(self.schema, cells, row_count))[0]
        return normalize_log_weights(np.add(logs, self.mixture.log_weight, out=logs))

    def compute_new_component_probability(self, cells: Cells, row_count: int) -> np.ndarray:
        """[row] the probability that the row belongs to an empty component."""
        conditions = build_conditions(self.schema, cells, row_count)
        results = compute_frequencies(
            self.mixture, conditions, Targets(self.mixture.is_empty[None]), True
        )
        return Expectations.from_frequencies(*results).new_component_probability

    def compute_log_evidence(self, cells: Cells, row_count: int) -> np.ndarray:
        """[row] the log of F(x) summed over draws."""
        logs = compute_log_frequencies(
            self.mixture, build_conditions(self.schema, cells, row_count)
        )
        return np.asarray(np.logaddexp.reduce(logs, axis=1))

    def sample(
        self,
        cells: Cells,
        row_count: int,
        names: Collection[Hashable],
        count: int,
        rng: np.random.Generator,
    ) -> Values:
        """[row, count] joint draws of the variates `names`, given each row's `cells`."""
        uniforms = rng.random((row_count, count))

        def sample_components(rows: np.ndarray) -> tuple[np.ndarray]:
            weights = self.compute_component_weights(take_rows(cells, rows), len(rows))
            return (np.array(list(map(invert_cdf, weights, uniforms[rows], strict=True))),)

        blocks = split_rows(row_count, len(self.mixture.log_weight))
        (components,) = map_blocks(sample_components, blocks)
        get_scores = create_random_scores(self.schema, components.shape, rng)
        return sample_values(self.schema, self.mixture, components, names, cells, get_scores)

    def compute_probabilities(
        self, patients: Patients, events: Cells, event_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """[row, event] P(event | x), and [row] the log of F(x) summed over draws."""

        def average(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            cells = take_rows(patients.cells, rows)
            result = self.compute_expectations(cells, len(rows), events, event_count, pooled=True)
            logs = result.log_frequencies
            values = np.einsum("id,idt->it", normalize_log_weights(logs), result.means)
            return values, np.logaddexp.reduce(logs, axis=1), result.new_component_probability

        pooled_count = self.draw_count * (event_count + 2) // POOLED_DRAW_COUNT
        values, logs, probability = map_blocks(average, split_rows(len(patients), pooled_count))
        self.flag_outliers(patients, probability)
        return values, logs

    def estimate(
        self,
        patients: Patients,
        create_evaluator: Callable[[Posterior], Evaluator],
        quantity: str,
        target_count: int = 1,
    ) -> Estimate:
        """Evaluate the Rao-Blackwellized draws now, and the full draws if an interval is needed."""
        blocks = split_rows(len(patients), self.draw_count * (target_count + 4))
        evaluate = create_evaluator(self)

        def summarize(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            result = evaluate(rows)
            error = self.compute_error(result.influence_values)
            return result.value, error, result.new_component_probability

        def iterate_draws() -> Iterator[WeightedDraws]:
            results = map(create_evaluator(self.use_posterior_draws(len(patients))), blocks)
            return ((result.draws, result.weights) for result in results)

        value, error, new_component_probability = map_blocks(summarize, blocks)
        is_outlier = self.flag_outliers(patients, new_component_probability)
        return Estimate(
            patients.to_series(value, quantity),
            patients.to_series(error, "error"),
            patients.to_series(is_outlier, "unusual"),
            quantity,
            iterate_draws,
            hash(self.posterior_draws.log_weight.sum()),
        )
