"""Draws from the posterior predictive distribution, given one patient."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.validation import check_integer, create_rng
from clinbayes.tjm.constants import GHK_REPLICATES, MAX_CELLS, NEGLIGIBLE_ROUNDING_WIDTH
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets
from clinbayes.tjm.preprocessing.encoders import NominalEncoder
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.conditions import build_conditions
from clinbayes.tjm.queries.follow_up import censor_at_follow_up
from clinbayes.tjm.queries.frequencies import compute_log_kernels
from clinbayes.tjm.queries.ghk import GIVEN, POINT, QUERIED
from clinbayes.tjm.queries.mixture import Mixture, normalize_log_weights
from clinbayes.tjm.queries.patients import Given, Patients, read_given
from clinbayes.tjm.queries.posterior import Posterior
from clinbayes.tjm.queries.sampling import Values, create_random_scores, sample_values


def condition_mixture(
    schema: Schema, mixture: Mixture, cells: Cells, replicate_count: int = GHK_REPLICATES
) -> Mixture:
    """The mixture given one row: reweighted, with conditional normals for linked variates.

    A linked variate in a range is fixed at a simulated value, so each component then becomes
    `replicate_count` components with different values.
    """
    cells = {name: cell for name, cell in cells.items() if cell.is_known[0]}
    unobserved = schema.linked.keys() - cells.keys()
    if len(unobserved) == len(schema.linked):
        logs = compute_log_kernels(mixture, build_conditions(schema, cells, 1))[0]
        return mixture._replace(log_weight=mixture.log_weight + logs[0])
    conditions = build_conditions(schema, cells, 1, unobserved)
    (role,), (bounds,), quantization_variance = conditions.linked
    points, others = np.split(np.argsort(role, kind="stable"), [(role == POINT).sum()])
    copies = replicate_count if GIVEN in role else 1
    conditions, offsets = conditions.take_rows(np.zeros(copies, int)), np.arange(copies) / copies
    logs, moments = compute_log_kernels(mixture, conditions, len(others), offsets)
    mixture = mixture.repeat_components(copies)
    mean, sd = mixture.mean, mixture.sd
    if len(others):
        mean[others], sd[others] = moments.swapaxes(2, 3).reshape(2, len(others), -1)
    fixed, covariance = np.flatnonzero(role != QUERIED), mixture.covariance
    mean[points], sd[fixed] = bounds[points].mean(axis=1, keepdims=True), 0.0
    noise = np.diag((quantization_variance * (role == POINT))[fixed])
    coefficients = np.linalg.solve(covariance[:, fixed][:, :, fixed] + noise, covariance[:, fixed])
    schur = covariance - covariance[:, :, fixed] @ coefficients
    schur[:, fixed], schur[:, :, fixed], schur[:, fixed, fixed] = 0.0, 0.0, 1.0
    return mixture._replace(log_weight=mixture.log_weight + logs.T.ravel(), covariance=schur)


def read_one_patient(schema: Schema, given: Given) -> Patients:
    if len(patients := read_given(schema, given)) != 1:
        raise ValueError("Give one patient here, as a dict. For a table, call once a row.")
    return patients


def condition_on_patient(
    posterior: Posterior, given: Given
) -> tuple[Patients, Mixture, np.ndarray]:
    """The one patient in `given`, the mixture given that patient, and its normalized weights."""
    patients = read_one_patient(posterior.schema, given)
    mixture = condition_mixture(posterior.schema, posterior.mixture, patients.cells)
    weights = normalize_log_weights(mixture.log_weight)
    posterior.flag_outliers(patients, weights @ mixture.is_empty)
    return patients, mixture, weights


def sample_components(
    schema: Schema,
    mixture: Mixture,
    components: np.ndarray,
    names: Collection[Hashable],
    condition: Cells,
    rng: np.random.Generator,
) -> Values:
    """One value of each of `names` from each of `components`, after `condition_mixture`."""
    unlinked = {name: cell for name, cell in condition.items() if name not in schema.linked}
    get_scores = create_random_scores(schema, (1, len(components)), rng)
    values = sample_values(schema, mixture, components[None], names, unlinked, get_scores)
    return {name: value[0] for name, value in values.items()}


def to_cells(
    schema: Schema, values: dict[Hashable, np.ndarray], predictors: Collection[Hashable]
) -> Cells:
    """`sample_values`'s result as it would be recorded, with finely rounded predictors exact."""
    cells: Cells = {}
    for name, column in values.items():
        if isinstance(encoder := schema[name], NominalEncoder):
            cells[name] = LevelSets(column, [(level,) for level in range(len(encoder.levels))])
            continue
        low, high = encoder.discretize(column)
        is_point = high - low < NEGLIGIBLE_ROUNDING_WIDTH
        is_point &= name in predictors and not encoder.knots and name not in schema.linked
        cells[name] = Intervals(*np.where(is_point, column, [low, high]))
    return cells


def sample_rows(posterior: Posterior, count: int, given: Given, seed: int | None) -> pd.DataFrame:
    """Synthetic rows, each from its own draw of the posterior."""
    schema, count = posterior.schema, check_integer(count, "rows", 1)
    tables.check_size("synthetic cells", count * len(schema.encoders), MAX_CELLS)
    patient = read_one_patient(schema, given)
    posterior.flag_outliers(patient, posterior.compute_new_component_probability(patient.cells, 1))
    values = posterior.sample(patient.cells, 1, schema.encoders, count, create_rng(seed))
    return pd.DataFrame(
        {
            name: censor_at_follow_up(schema[name], schema[name].decode(column[0]))
            for name, column in values.items()
        }
    )
