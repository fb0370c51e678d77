"""The stability of a fit's order, from short refits to bootstrap resamples of a cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from clinbayes._core.progress import create_progress_bar
from clinbayes.ebm import constants
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.preprocessing.columns import CONTROL
from clinbayes.ebm.preprocessing.prepare import PreparedCohort
from clinbayes.ebm.sampler.factory import create_samplers
from clinbayes.ebm.sampler.initialization import CandidateChain, find_modes, run_candidates


def _fix_parameters(cohort: PreparedCohort, posterior: Posterior) -> PreparedCohort:
    """`cohort` with the fit's directions and known distributions."""
    if "parameters" not in posterior.draws:
        return cohort
    draws = posterior.draws["parameters"]
    medians, is_known = np.median(draws, axis=0), np.ptp(draws, axis=0) == 0
    control_counts = (~np.isnan(cohort.values[:, cohort.groups == CONTROL])).sum(axis=1)
    is_known[control_counts < constants.MIN_GROUP_SIZE, :2] = True
    known, signs = np.where(is_known, medians, np.nan), np.sign(medians[:, 2] - medians[:, 0])
    return replace(cohort, known=known, directions=signs)


def resample_positions(
    cohort: PreparedCohort, posterior: Posterior, resample_count: int, rng: Generator
) -> np.ndarray:
    """Each event's rank from 1, shaped (resample, subtype, event). Groups keep their sizes."""
    fitted, ranks = posterior.draws["positions"], []
    cohort, firsts = _fix_parameters(cohort, posterior), np.flatnonzero(np.isnan(cohort.gaps))
    visits_by_person, groups = (
        np.split(np.arange(len(cohort.gaps)), firsts[1:]),
        cohort.groups[firsts],
    )
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    with create_progress_bar("Resampling", " sweeps") as bar:
        for _ in range(resample_count):
            people = np.concatenate([rng.choice(indices, len(indices)) for indices in members])
            visits = np.concatenate([visits_by_person[person] for person in people])
            try:
                (sampler,) = create_samplers(
                    cohort, fitted.shape[1], [posterior.progression], visits
                )
            except ValueError:  # the resample has too few values of a biomarker, or too many cells
                continue
            if sampler.subtype_count == 1:
                chain = find_modes([sampler], rng, bar)[0][0]
            else:  # starting at a fitted draw keeps the subtypes' numbering
                chain = CandidateChain(sampler, rng)
                chain.state = sampler.create_state(rng)
                chain.state.orders[:] = np.argsort(rng.choice(fitted))
            run_candidates([[chain]], constants.FOLD_SWEEPS, bar, constants.FOLD_DRAW_COUNT)
            ranks.append(chain.draws["positions"].mean(axis=0).argsort().argsort() + 1)
    return np.reshape(ranks, (-1, *fitted.shape[1:]))


def summarize_ranks(ranks: np.ndarray, events: pd.Index) -> pd.DataFrame:
    """One subtype's `Check.stability`, from `ranks` (resample, event) in the fit's order."""
    refits, positions = pd.DataFrame(ranks, columns=events), np.arange(1, len(events) + 1)
    columns = {"position": positions, "low": refits.min(), "high": refits.max()}
    return pd.DataFrame(columns).assign(unchanged=refits.eq(positions).mean()).dropna()
