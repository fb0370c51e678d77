"""Compare a fit with a table: replicates of the table, and refits to resamples of it."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from clinbayes.ebm import constants
from clinbayes.ebm.predictive_check import Check, run_predictive_check
from clinbayes.ebm.preprocessing.prepare import PreparedCohort, sort_cohort
from clinbayes.ebm.sampler.mixed.events import clip_scores
from clinbayes.ebm.stability import resample_positions, summarize_ranks
from clinbayes.tables import check_table
lazy from clinbayes.ebm import results  # lazy, because it imports this module


def check_fit(
    fit: results.EventFit, table: pd.DataFrame, resample_count: int, rng: Generator
) -> Check:
    wide, values, groups = fit._standardize(table)
    rows, groups, gaps = sort_cohort(fit.columns, wide, values, groups)
    values, is_first, posterior = values[:, rows], np.isnan(gaps), fit.posterior
    summaries = run_predictive_check(
        posterior, values[:, is_first], groups[is_first], fit.columns.biomarkers, rng
    )
    cohort = PreparedCohort(
        fit.columns,
        fit.standardizer,
        fit.events,
        clip_scores(values, posterior.layout) if posterior.layout else values,
        groups,
        gaps,
        np.full((len(values), 4), np.nan),
        np.zeros(len(values)),
        posterior.layout,
    )
    ranks, parts = resample_positions(cohort, posterior, resample_count, rng), {}
    for subtype in range(ranks.shape[1]):
        order = fit._rank_events(subtype)
        parts[subtype + 1] = summarize_ranks(ranks[:, subtype, order], fit._create_index(order))
    return Check(*summaries, fit._join_subtypes(parts))


def replicate_table(fit: results.EventFit, table: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    check_table(table)
    wide, values, groups = fit._standardize(table)
    rows, groups, gaps = sort_cohort(fit.columns, wide, values[:0], groups)
    draw = int(rng.integers(len(fit.posterior)))
    for group in np.unique(groups):
        sample = fit.posterior.sample_group(draw, gaps[groups == group], group, rng)
        members = rows[groups == group]
        values[:, members] = sample + 0 * values[:, members]  # keeps NaN
    with np.errstate(over="ignore"):  # a Cauchy outlier may overflow the skew transform
        values = fit.standardizer.inverse_transform(values)
    values = np.clip(values, -constants.MAX_MAGNITUDE, constants.MAX_MAGNITUDE)
    values -= fit.standardizer.adjust(np.zeros_like(values), fit.columns.read_design(wide))
    return fit.columns.replace_values(table, wide, values)
