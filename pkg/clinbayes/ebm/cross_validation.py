"""Choose the number of subtypes by cross-validation."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinbayes._core.display import show
from clinbayes._core.parallel import map_parallel
from clinbayes._core.progress import create_progress_bar
from clinbayes._core.validation import check_integer, create_rng
from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing.columns import CONTROL, LONG_COLUMNS, ColumnSpec
from clinbayes.ebm.preprocessing.options import Thresholds, ZMax
from clinbayes.ebm.preprocessing.prepare import PreparedCohort
from clinbayes.ebm.sampler.factory import create_samplers
from clinbayes.ebm.sampler.initialization import CandidateChain, find_modes, run_candidates


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """How well each number of subtypes predicts people left out of the fit.

    Attributes
    ----------
    table
        For each number, how far its held-out log-likelihood falls `behind` the best, and the
        standard `error` of that difference, from its pointwise terms.
    """

    table: pd.DataFrame

    @property
    def subtypes(self) -> int:
        """The fewest subtypes within one standard error of the best."""
        return int((self.table["behind"] <= self.table["error"]).idxmax())

    def __repr__(self) -> str:
        return f"Cross-validation chooses {self.subtypes} subtype{'s' * (self.subtypes > 1)}."

    def _repr_markdown_(self) -> str:
        return f"{show(self.table, digits=1)}\n\n{self!r}"


def _score_held_out(
    pool: list[CandidateChain], cohort: PreparedCohort, visits: np.ndarray
) -> np.ndarray:
    held_out = cohort.values[:, visits], cohort.groups[visits], cohort.gaps[visits]
    log_densities = [chain.create_posterior().compute_log_predictive(*held_out) for chain in pool]
    return np.logaddexp.reduce(log_densities) - np.log(len(log_densities))


def cross_validate(
    table: pd.DataFrame,
    subtypes: Iterable[int] = (1, 2, 3, 4),
    biomarkers: Iterable[Hashable] | None = None,
    diseased: Hashable | None = None,
    *,
    folds: int = 5,
    thresholds: Thresholds | None = None,
    z_max: ZMax | None = None,
    healthy: Hashable | None = None,
    covariates: Iterable[Hashable] | None = None,
    known: pd.DataFrame | None = None,
    directions: Mapping[Hashable, str] | None = None,
    participant: Hashable | None = None,
    time: Hashable | None = None,
    long: Sequence[Hashable] = LONG_COLUMNS,
    allow_extremes: Iterable[Hashable] | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> CrossValidation:
    """Compare counts of subtypes, with the folds in parallel. Other arguments are `fit_subtypes`'s.

    Each patient is held out once, with all their visits. Controls do not inform the order, so they
    stay in every fit. Each fit is a search for modes and then a short run of fixed length, which is
    enough to rank the candidates. Fit the winner with `fit_subtypes`.

    Parameters
    ----------
    subtypes
        The numbers to compare.
    folds
        How many parts the patients are split into.

    Returns
    -------
    CrossValidation
        The chosen number of `subtypes`, and the `table` behind the choice.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> orders = [["AB", "ADAS", "MMSE"], ["MMSE", "ADAS", "AB"]]
    >>> cohort = ebm.simulate(participants=200, order=orders, seed=1)
    >>> ebm.cross_validate(cohort.data, subtypes=[1, 2], diseased="diseased", seed=1)
    Cross-validation chooses 2 subtypes.
    """
    requested = list(subtypes) if isinstance(subtypes, Iterable) else []
    counts = sorted(
        {check_integer(count, "subtypes", 1, constants.MAX_SUBTYPES) for count in requested}
    )
    if len(counts) < 2:
        raise ValueError("subtypes lists two or more numbers to compare, such as [1, 2, 3].")
    columns, wide = ColumnSpec.from_table(
        table, diseased, healthy, biomarkers, covariates, long, allow_extremes, participant, time
    )
    cohort = PreparedCohort.from_table(columns, wide, known, directions, thresholds, z_max)
    is_first = np.isnan(cohort.gaps)
    staged_count = int((cohort.groups[is_first] != CONTROL).sum())
    folds = check_integer(folds, "folds", 2, min(staged_count, constants.MAX_FOLDS))
    rng = create_rng(seed)
    person_folds = np.full(is_first.sum(), -1)
    person_folds[:staged_count] = rng.permutation(staged_count) % folds
    visit_folds = person_folds[is_first.cumsum() - 1]

    log_densities = np.empty((len(counts), staged_count))
    with create_progress_bar("Cross-validating", " sweeps", progress) as bar:
        for row, count in reversed(list(enumerate(counts))):  # the largest may exceed a limit
            samplers = [
                create_samplers(cohort, count, visits=visit_folds != fold)[0]
                for fold in range(folds)
            ]
            pools = [pool[: constants.FOLD_CHAIN_COUNT] for pool in find_modes(samplers, rng, bar)]
            run_candidates(pools, constants.FOLD_SWEEPS, bar, constants.FOLD_DRAW_COUNT)
            jobs = [(pool, cohort, visit_folds == fold) for fold, pool in enumerate(pools)]
            for fold, scores in enumerate(map_parallel(_score_held_out, jobs)):
                log_densities[row, person_folds[:staged_count] == fold] = scores
    differences = log_densities[log_densities.sum(axis=1).argmax()] - log_densities
    summary = {
        "behind": differences.sum(axis=1),
        "error": differences.std(axis=1, ddof=1) * np.sqrt(staged_count),
    }
    return CrossValidation(pd.DataFrame(summary, pd.Index(counts, name="subtypes")))
