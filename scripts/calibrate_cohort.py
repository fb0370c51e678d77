"""Fit the synthetic population's parameters to the published figures, and print them.

`python scripts/calibrate_cohort.py` starts from the values in pkg/clinbayes/synthetic.py. It uses
only the population's distribution, never a cohort that the book fits a model to.
"""

import numpy as np
from scipy.optimize import least_squares

from clinbayes import case_study, synthetic

DRAW_COUNT = 30_000
# Tolerances, which scale the residuals.
MAX_INFORMATION_TOLERANCE = 0.004  # the paper's largest numerical error, in shannons
INFORMATION_TOLERANCE_FACTOR = 0.01  # Monte Carlo error grows as the information's square root
RISK_TOLERANCE = 0.002  # keeps the patients' risks correct to two decimal places
BASE_RATE_TOLERANCE = 0.0001  # keeps the base rate correct to the three published decimal places

STRUCTURAL_PARAMETERS = ("correlation", "intercept", "memory_effect", "speed_effect", "ceiling")
INITIAL_POPULATION = synthetic.Population()
SAMPLE_CODES = synthetic.encode(INITIAL_POPULATION.sample(DRAW_COUNT, seed=2))
PROPOSAL_PROBABILITIES = INITIAL_POPULATION.joint(SAMPLE_CODES, DRAW_COUNT).sum(axis=1)
PATIENTS = case_study.patients().loc[["Olivia", "Curtis"]]


def build_population(parameters: np.ndarray) -> synthetic.Population:
    loadings = dict(
        zip(INITIAL_POPULATION.loadings, parameters[len(STRUCTURAL_PARAMETERS) :], strict=True)
    )
    return synthetic.Population(loadings, *parameters[: len(STRUCTURAL_PARAMETERS)])


def compute_mutual_information(population: synthetic.Population) -> np.ndarray:
    """One value per predictor set. Importance sampling with fixed draws keeps it smooth."""
    weights = population.joint(SAMPLE_CODES, DRAW_COUNT).sum(axis=1) / PROPOSAL_PROBABILITIES
    values = []
    for names in case_study.predictor_sets().values():
        if len(names) == 1:
            size = len(synthetic.DISCRETIZATIONS[names[0]].values)
            joint = population.joint({names[0]: np.arange(size)}, size)
            joint = joint[joint.min(axis=1) > 0]
            values.append(population.information_gains(joint) @ joint.sum(axis=1))
        else:
            joint = population.joint({name: SAMPLE_CODES[name] for name in names}, DRAW_COUNT)
            values.append(np.average(population.information_gains(joint), weights=weights))
    return np.array(values)


def compute_residuals(parameters: np.ndarray) -> np.ndarray:
    """The differences from the published figures, each divided by its tolerance."""
    population, target = build_population(parameters), case_study.published_information().to_numpy()
    risks = population.predict("conversion", PATIENTS)["yes"]
    tolerances = np.minimum(
        INFORMATION_TOLERANCE_FACTOR * np.sqrt(target), MAX_INFORMATION_TOLERANCE
    )
    return np.r_[
        (compute_mutual_information(population) - target) / tolerances,
        (risks - case_study.published()["direct"][PATIENTS.index]) / RISK_TOLERANCE,
        (population.base_rate["yes"] - case_study.BASE_RATE) / BASE_RATE_TOLERANCE,
    ]


if __name__ == "__main__":
    initial_values = [
        *(getattr(INITIAL_POPULATION, name) for name in STRUCTURAL_PARAMETERS),
        *INITIAL_POPULATION.loadings.values(),
    ]
    # The factors correlate positively, every predictor has noise, and no effect changes sign.
    bounds = [(0.2, 0.9), (-5, 5), (-5, 0), (-5, 0), (0, 1)]
    bounds += [
        (0, 0.95) if loading > 0 else (-0.95, 0) for loading in INITIAL_POPULATION.loadings.values()
    ]
    fit = least_squares(
        compute_residuals, initial_values, bounds=np.transpose(bounds), ftol=0.01, max_nfev=10
    )
    for name, value in zip(
        [*STRUCTURAL_PARAMETERS, *INITIAL_POPULATION.loadings], fit.x, strict=True
    ):
        print(f"{name}: {value:.3f}")
    print("Residuals:", fit.fun.round(1))
