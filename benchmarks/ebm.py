"""The event-based model beside pysaebm and bebms: `python benchmarks/ebm.py [part ...]`.

The parts are `orders`, `subtypes`, `symptoms`, `symptom-subtypes`, `visits`, `regions` and `scale`;
all run by default. `subtypes` needs pySuStaIn's cohorts, in the directory CLINBAYES_SUBTYPES.
CLINBAYES_COHORT_SEED picks other simulated cohorts. Fits use default settings and seed=1. Times
are CPU seconds over all threads, without compilation; beside a peer's, ours include staging.
"""

import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import _ebm_peers as peers
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from clinbayes import ebm, show
from clinbayes.ebm.preprocessing.columns import LONG_COLUMNS, ColumnSpec
from clinbayes.ebm.preprocessing.prepare import PreparedCohort
from clinbayes.ebm.sampler.factory import create_samplers

COHORT_SEED = int(os.environ.get("CLINBAYES_COHORT_SEED", 1))
Z_EVENTS = {"thresholds": [1, 2, 3], "z_max": 5}


def compute_tau(order, truth):
    """The normalized Kendall tau distance: the proportion of discordant pairs."""
    positions = np.array([truth.index(name) for name in order])
    return (positions[:, None] > positions)[np.triu_indices(len(positions), 1)].mean()


def compute_matched_tau(orders, truths):
    distances = np.array([[compute_tau(order, truth) for truth in truths] for order in orders])
    return distances[linear_sum_assignment(distances)].mean()


def time_call(function, *arguments, **options):
    start_time = time.process_time()
    return function(*arguments, **options), time.process_time() - start_time


def fit_and_stage(function, table, *arguments, **options):
    fit = function(table, *arguments, seed=1, **options)
    return fit, fit.stage(table)


def warm_up():
    for width in (0, 0.5):
        fit_and_stage(ebm.fit, ebm.simulate(width=width, seed=1).data, "diseased")
    scores = ebm.simulate(50, thresholds={"a": [1, 2, 3], "b": [1, 2, 3]}, z_max=5, seed=1).data
    fit_and_stage(ebm.fit_subtypes, scores, 1, ["a", "b"], **Z_EVENTS)


def benchmark_orders():
    rows, cells = [], []
    for design in peers.DESIGN:
        cohort = peers.load_cohort(*design, COHORT_SEED)
        peer_order, peer_stages, peer_seconds = peers.run_pysaebm(*design, COHORT_SEED)
        (fit, staged), seconds = time_call(fit_and_stage, ebm.fit, cohort.table, "diseased")
        summary, truth = fit.summary().loc[cohort.order], np.arange(1, len(cohort.order) + 1)
        rows.append(
            {
                "experiment": design[0],
                "people": design[1],
                "tau": compute_tau(fit.order, cohort.order),
                "pysaebm tau": compute_tau(peer_order, cohort.order),
                "stage error": np.abs(staged["stage"] - cohort.stages).mean(),
                "pysaebm stage error": np.abs(peer_stages - cohort.stages).mean(),
                "CPU s": seconds,
                "pysaebm CPU s": peer_seconds,
                "coverage": ((summary["low"] <= truth) & (truth <= summary["high"])).mean(),
                "width": (summary["high"] - summary["low"] + 1).mean(),
                "stage coverage": (
                    (staged["low"] <= cohort.stages) & (cohort.stages <= staged["high"])
                ).mean(),
                "gradual": fit.progression == "gradual",
                "converged": fit.converged,
            }
        )
        stated = fit.positions.loc[cohort.order].to_numpy().ravel()
        cells.append(pd.DataFrame({"stated": stated, "true": np.eye(len(truth)).ravel()}))
    table = pd.DataFrame(rows)
    for by, other in (("experiment", "people"), ("people", "experiment")):
        print(show(table.drop(columns=other).groupby(by).mean(), 3), end="\n\n")
    print(
        show(
            table.nlargest(5, "CPU s")[["experiment", "people", "CPU s", "converged"]], index=False
        )
    )
    means = table.iloc[:, 2:].mean()
    print(show(means.rename("all"), 3), end="\n\n")
    print(f"Tau ratio {means['tau'] / means['pysaebm tau']:.2f} (target 0.65)")
    print(
        f"Stage error ratio {means['stage error'] / means['pysaebm stage error']:.2f} (target 0.75)"
    )
    total_seconds, peer_total_seconds = table["CPU s"].sum(), table["pysaebm CPU s"].sum()
    print(f"CPU {total_seconds:.1f} s against {peer_total_seconds:.0f} s:", end=" ")
    print(f"{peer_total_seconds / total_seconds:.1f} times less (target 20)\n")
    pooled = pd.concat(cells)
    bins = pd.cut(pooled["stated"], [0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1], include_lowest=True)
    calibration = pooled.groupby(bins.rename("bin"), observed=True)
    print(show(calibration.mean().assign(cells=calibration.size()), 3), end="\n\n")


def benchmark_subtypes():
    directory = os.environ.get("CLINBAYES_SUBTYPES")
    if not directory:
        print("Skipping subtypes: CLINBAYES_SUBTYPES does not name pySuStaIn's cohorts.\n")
        return
    for name in ("mixture_M800_B10", "zscore_M500_B5"):
        table = pd.read_csv(Path(directory, f"{name}.csv"))
        truth = json.loads(Path(directory, f"{name}_truth.json").read_text())
        markers, patients = list(table)[2:], table["diseased"] == 1
        true_subtypes = np.array(truth["subtypes"])[patients]
        if name.startswith("zscore"):
            true_orders, options, model = truth["sequences_named"], Z_EVENTS, Z_EVENTS
        else:
            true_orders = [[markers[b] for b in order] for order in truth["sequences"]]
            known = pd.DataFrame(
                {"normal_mean": 0, "normal_sd": 0.25, "abnormal_mean": 1.5}, markers
            )
            options = {"diseased": "diseased"}
            model = {"parameters": known.assign(abnormal_sd=truth["abnormal"]["sd"])}
            peer_orders, assigned, seconds = peers.run_bebms(table, 3)
            distance = compute_matched_tau(peer_orders, true_orders)
            rand = adjusted_rand_score(true_subtypes, assigned[patients])
            print(f"bebms: tau {distance:.3f}, Rand {rand:.3f}, {seconds:.0f} s")
        at_truth = ebm.log_likelihood(table, true_orders, shares=truth["fractions"], **model)
        print(f"{name}: true log-likelihood off by {abs(at_truth - truth['loglik_true']):.0e}")
        for count in (1, 2, 3):
            (fit, _), seconds = time_call(
                fit_and_stage, ebm.fit_subtypes, table, count, markers, **options
            )
            print(f"  {seconds:.2f} s: {fit}")
        subtypes = fit.subtype_probabilities(table).idxmax(axis=1)
        rand = adjusted_rand_score(true_subtypes, subtypes[patients])
        improvement = (
            ebm.log_likelihood(table, fit.order, shares=truth["fractions"], **model) - at_truth
        )
        distance = compute_matched_tau(fit.order.values(), true_orders)
        print(
            f"  tau {distance:.3f}, Rand {rand:.3f}, {improvement:+.1f} log-likelihood over truth"
        )
        chosen, seconds = time_call(
            ebm.cross_validate, table, [1, 2, 3, 4], markers, seed=1, **options
        )
        print(f"{show(chosen.table, 1)}\n{chosen} {seconds:.1f} s\n")


def simulate_symptoms(copy):
    """Eight symptoms with 10% false positives, in about 100 controls and 300 patients.

    Sensitivities are 85% in even copies, and from 50% to 95% in odd ones.
    """
    rng = np.random.default_rng([COHORT_SEED, 18, copy])
    sensitivities = rng.uniform(0.5, 0.95, 8) if copy % 2 else np.full(8, 0.85)
    ratings = {f"s{index}": [0.9, value] for index, value in enumerate(sensitivities)}
    seed = int(rng.integers(2**31))
    return ebm.simulate(400, ratings=ratings, stage_shares=[8 / 3] + [1] * 8, seed=seed)


def benchmark_symptoms():
    rows, pairs = [], []
    for copy in range(20):
        cohort = simulate_symptoms(copy)
        fit, seconds = time_call(ebm.fit, cohort.data, "diseased", cohort.order, seed=1)
        staged = fit.stage(cohort.data)
        rows.append(
            {
                "varied sensitivity": bool(copy % 2),
                "tau": compute_tau(fit.order, cohort.order),
                "stage coverage": cohort.stages.between(staged["low"], staged["high"]).mean(),
                "converged": fit.converged,
                "CPU s": seconds,
            }
        )
        precedence = fit.precedence.loc[cohort.order, cohort.order].to_numpy()
        pairs += list(precedence[np.triu_indices(8, 1)])
    summary = pd.DataFrame(rows).groupby("varied sensitivity").agg(["mean", "min"])
    print(summary.round(3).to_string(), end="\n\n")
    correct = np.array(pairs)
    table = pd.DataFrame({"stated": np.maximum(correct, 1 - correct), "true": correct > 0.5})
    calibration = table.groupby(pd.cut(table["stated"], [0.49, 0.7, 0.9, 0.99, 1]).rename("bin"))
    print(show(calibration.mean().assign(pairs=calibration.size()), 3), end="\n\n")


def benchmark_symptom_subtypes():
    for copy in range(20):
        cohort = simulate_symptoms(copy)
        chosen = ebm.cross_validate(cohort.data, [1, 2, 3], cohort.order, "diseased", seed=1)
        print(f"Cohort {copy}, with one order: {chosen}", flush=True)


def benchmark_visits():
    rows, ratings = [], {"falls": [0.9, 0.85], "tremor": [0.9, 0.7], "gait": [0.9, 0.8, 0.9]}
    parameters = ebm.default_parameters().loc[["P-Tau", "AVLT-Sum", "PCC-FCI"]]
    for copy in range(16):
        rng = np.random.default_rng([COHORT_SEED, 19, copy])
        durations, seed = rng.uniform(1, 4, 7), int(rng.integers(2**31))
        options = {"parameters": parameters, "ratings": ratings, "durations": durations}
        cohort = ebm.simulate(200, visits=4, missing=0.1, seed=seed, **options)
        data, keys = cohort.data, {"participant": "participant", "time": "time"}
        fit, seconds = time_call(ebm.fit, data, "diseased", list(data)[1:], seed=1, **keys)
        staged, single = fit.stage(data), fit.stage(data.reset_index(drop=True))
        is_covered = (fit.durations["low"] <= durations) & (durations <= fit.durations["high"])
        rows.append(
            {
                "stage error": (staged["stage"] - cohort.stages).abs().mean(),
                "staged singly": (single["stage"] - cohort.stages.to_numpy()).abs().mean(),
                "stage coverage": cohort.stages.between(staged["low"], staged["high"]).mean(),
                "duration coverage": is_covered[1:].mean(),  # no patient is at stage 0
                "converged": fit.converged,
                "CPU s": seconds,
            }
        )
    print(show(pd.DataFrame(rows).mean().rename("mean"), 3), end="\n\n")


def benchmark_regions():
    events = {"thresholds": {f"r{index}": [1, 2, 3] for index in range(40)}, "z_max": 5}
    for count in (2, 3):
        cohort = ebm.simulate(1000, subtypes=count, seed=100 + COHORT_SEED, **events)
        table = cohort.data.drop(columns="diseased")
        fit, seconds = time_call(ebm.fit_subtypes, table, count, seed=1, **events)
        distance = compute_matched_tau(fit.order.values(), cohort.order.values())
        print(f"{seconds:.0f} CPU s, tau {distance:.3f}: {fit}", flush=True)


def benchmark_largest():
    import resource

    warm_up()
    parameters = pd.concat([ebm.default_parameters()] * 10).set_axis([f"b{k}" for k in range(100)])
    cohort, start_time = ebm.simulate(10_000, parameters=parameters, seed=1), time.perf_counter()
    (fit, _), seconds = time_call(fit_and_stage, ebm.fit, cohort.data, "diseased")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**30 if sys.platform == "darwin" else 2**20
    )
    return (
        f"100 biomarkers x 10,000 people: {seconds:.0f} CPU s, "
        f"{time.perf_counter() - start_time:.0f} s on the clock, {peak:.2f} GB at the peak, "
        f"tau {compute_tau(fit.order, cohort.order):.4f}. {fit.convergence}"
    )


def benchmark_scale():
    rows = {}
    for person_count in (1_000, 10_000, 100_000):
        data = ebm.simulate(person_count, seed=1).data
        prepared = PreparedCohort.from_table(
            *ColumnSpec.from_table(data, "diseased", None, None, None, LONG_COLUMNS)
        )
        rng, record_mask = np.random.default_rng(1), np.zeros(5_000_000 // person_count, bool)
        for progression in ("sudden", "gradual"):
            (sampler,) = create_samplers(prepared, 1, [progression])
            state, _ = sampler.advance(sampler.start(rng), rng, record_mask[:20])
            sampler.set_initial_states([state], rng)
            _, seconds = time_call(sampler.advance, state, rng, record_mask)
            rows.setdefault(person_count, {})[f"{progression}, ms a sweep"] = (
                1000 * seconds / len(record_mask)
            )
    print(show(pd.DataFrame(rows).T.rename_axis("people"), 2), end="\n\n")
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:  # so that the peak is its own
        print(executor.submit(benchmark_largest).result())


def main():
    parts = {
        "orders": benchmark_orders,
        "subtypes": benchmark_subtypes,
        "symptoms": benchmark_symptoms,
        "symptom-subtypes": benchmark_symptom_subtypes,
        "visits": benchmark_visits,
        "regions": benchmark_regions,
        "scale": benchmark_scale,
    }
    warm_up()
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
