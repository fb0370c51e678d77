"""Symptoms, ratings, z-scores and repeat visits, through the public calls."""

import numpy as np
import pandas as pd
import pytest

from clinbayes import ebm

SYMPTOMS = dict.fromkeys("abcde", (0.9, 0.85))
BINARY = ebm.simulate(400, order=list("abcde"), ratings=SYMPTOMS, seed=1)
ORDER = ["AB", "gait:1", "falls", "MMSE", "gait:2"]
RATINGS, NAMES = {"falls": [0.9, 0.8], "gait": [0.9, 0.8, 0.9]}, ["AB", "MMSE", "falls", "gait"]
DURATIONS, KEYS = [1, 1, 4, 2, 3], {"participant": "participant", "time": "time"}
VISITS = ebm.simulate(
    200, order=ORDER, ratings=RATINGS, visits=4, durations=DURATIONS, missing=0.1, seed=1
)
TABLE = VISITS.data.reset_index().sample(frac=0.8, random_state=1)  # one to four visits, shuffled
TRUE_STAGES = VISITS.stages.to_numpy()[TABLE.index]


@pytest.fixture(scope="module")
def visit_fit():
    return ebm.fit(TABLE, "diseased", NAMES, **KEYS, seed=1)


@pytest.fixture(scope="module")
def binary_fit():
    return ebm.fit(BINARY.data, "diseased", list(SYMPTOMS), seed=1)


def test_symptoms_recover_order_accuracies_and_stages(binary_fit):
    assert binary_fit.converged and binary_fit.order == BINARY.order
    np.testing.assert_allclose(binary_fit.accuracies["mean"], [0.9, 0.85] * 5, atol=0.1)
    staged = binary_fit.stage(BINARY.data)
    assert BINARY.stages.between(staged["low"], staged["high"]).mean() > 0.93
    assert binary_fit.check(BINARY.data, resamples=0).fits


def test_symptom_coding_does_not_change_the_fit(binary_fit, tmp_path):
    table = BINARY.data.assign(
        a=BINARY.data["a"] == 1,
        b=BINARY.data["b"].map({0: "no", 1: "yes"}),
        c=pd.Categorical.from_codes(BINARY.data["c"].astype(int), ["mild", "bad"], ordered=True),
        d=1 - BINARY.data["d"],
        e=pd.cut(BINARY.data["e"], [-1, 0, 1]),
    )
    fit = ebm.fit(table, "diseased", list(SYMPTOMS), seed=1)
    np.testing.assert_allclose(fit.positions, binary_fit.positions, atol=0.05)
    assert fit.summary()["direction"].tolist() == ["up", "up", "up", "down", "up"]
    assert fit.accuracies.loc["d"].index.tolist() == [1, 0]
    fit.save(tmp_path / "fit.npz")
    pd.testing.assert_frame_equal(ebm.load(tmp_path / "fit.npz").stage(table), fit.stage(table))
    replicate = fit.simulate_replicate(table, seed=1)
    assert set(replicate["b"]) == {"no", "yes"} and replicate["c"].dtype == table["c"].dtype
    assert replicate["d"][~table["diseased"]].mean() > 0.8


def test_unrelated_symptom_is_uninformative():
    table = BINARY.data.assign(e=np.random.default_rng(1).random(400) < 0.4)
    assert ebm.fit(table, "diseased", list(SYMPTOMS), seed=1).uninformative == ["e"]


def test_all_kinds_mix_in_subtypes(tmp_path):
    first, options = ["x:z1", *ORDER, "x:z3"], {"thresholds": {"x": [1, 3]}, "z_max": 5}
    second = ["MMSE", "falls", "x:z1", "x:z3", "gait:1", "gait:2", "AB"]
    cohort = ebm.simulate(
        500, order=[first, second], shares=[0.65, 0.35], ratings=RATINGS, **options, seed=1
    )
    fit = ebm.fit_subtypes(cohort.data, 2, [*NAMES, "x"], "diseased", **options, seed=1)
    for number, truth in cohort.order.items():
        assert np.triu(fit.precedence[number].loc[truth, truth]).sum() > 0.85 * 21
    assert list(fit.distributions.index) == ["AB", "MMSE"]
    assert len(ebm.plot_positions(fit, 1).get_yticks()) == 7
    fit.save(tmp_path / "fit.npz")
    people = cohort.data.head(20)
    pd.testing.assert_frame_equal(ebm.load(tmp_path / "fit.npz").stage(people), fit.stage(people))


def test_zscore_stage_frequencies_are_learned():
    options = {"thresholds": dict.fromkeys("abc", (1, 2, 3)), "z_max": 5}
    cohort = ebm.simulate(500, stage_shares=0.65 ** np.arange(10), **options, seed=1)
    fit = ebm.fit_subtypes(cohort.data, 1, list("abc"), **options, seed=1)
    mean_stages = fit.stage_probabilities(cohort.data) @ np.arange(10)
    assert abs((mean_stages - cohort.stages).mean()) < 0.2
    assert fit.check(cohort.data.drop(columns="diseased"), resamples=0).fits


def test_visits_recover_order_and_durations(visit_fit):
    assert visit_fit.converged and visit_fit.order == ORDER
    durations = visit_fit.durations.loc[1:]
    log_errors = np.log(durations["mean"] / DURATIONS[1:])
    assert (log_errors.abs() < np.log(durations["high"] / durations["low"])).all()  # four SDs
    assert (durations["high"] < 7 * durations["low"]).all()  # the prior spans a factor of 50


def test_visits_improve_stages_which_never_fall(visit_fit):
    staged, single = visit_fit.stage(TABLE), visit_fit.stage(TABLE.drop(columns="time"))
    assert staged.index.equals(TABLE.index)
    errors = [(table["stage"] - TRUE_STAGES).abs().mean() for table in (staged, single)]
    assert errors[0] < 0.75 * errors[1]
    by_person = staged["stage"].sort_index().groupby(TABLE["participant"])
    assert by_person.is_monotonic_increasing.all()


def test_visits_can_be_long_indexed_or_dated(visit_fit):
    people = VISITS.data.head(40)
    expected, long = visit_fit.stage_probabilities(people), VISITS.long().head(160)
    np.testing.assert_allclose(visit_fit.stage_probabilities(long), expected)
    dated = people.reset_index()
    dated["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(dated["time"] * 365.25, "D")
    np.testing.assert_allclose(visit_fit.stage_probabilities(dated), expected, atol=1e-6)
    replicate = visit_fit.simulate_replicate(long, seed=1)
    assert replicate["measurement"].isna().equals(long["measurement"].isna())


def test_visit_fit_is_saved_checked_and_replicated(visit_fit, tmp_path):
    visit_fit.save(tmp_path / "fit.npz")
    loaded = ebm.load(tmp_path / "fit.npz")
    pd.testing.assert_frame_equal(loaded.durations, visit_fit.durations)
    pd.testing.assert_frame_equal(loaded.stage(TABLE.head(50)), visit_fit.stage(TABLE.head(50)))
    replicate = visit_fit.simulate_replicate(VISITS.data, seed=1)
    check = visit_fit.check(replicate, resamples=2)
    assert check.fits and check.stability["unchanged"].mean() > 0.5
    changes = [t["MMSE"].groupby(level=0).diff().abs().mean() for t in (replicate, VISITS.data)]
    assert changes[0] == pytest.approx(changes[1], rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "options"),
    [(BINARY.data, {"biomarkers": list(SYMPTOMS)}), (TABLE, {"biomarkers": NAMES, **KEYS})],
)
def test_cross_validation_finds_one_subtype(table, options):
    result = ebm.cross_validate(table, [1, 2], diseased="diseased", folds=2, **options, seed=1)
    assert result.subtypes == 1


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {}, "'participant' .* has several rows"),
        (VISITS.data, {}, "'participant' 0 has several rows"),
        (TABLE.rename(columns={"participant": "RID"}), {}, "participant='RID'"),
        (TABLE, {"participant": "participant"}, "both participant= and time="),
        (TABLE.assign(time=1), KEYS, "has two rows at 'time' 1"),
        (TABLE.assign(time=TABLE["time"].where(TABLE.index != 9)), KEYS, "'time' is empty"),
        (TABLE, {**KEYS, "progression": "gradual"}, "repeat visits"),
    ],
)
def test_invalid_visits_are_rejected(table, options, message):
    with pytest.raises(ValueError, match=message):
        ebm.fit(table, "diseased", NAMES, **options)


def test_invalid_ratings_are_rejected(binary_fit):
    with pytest.raises(ValueError, match="'a' has no level 2"):
        binary_fit.stage(BINARY.data.assign(a=2))
    mistyped = BINARY.data.assign(a=BINARY.data["a"].where(BINARY.data.index != 5, 9999))
    with pytest.raises(ValueError, match="'a' holds 9999 once"):
        ebm.fit(mistyped, "diseased", list(SYMPTOMS))
    with pytest.raises(ValueError, match="'c' falls as the other ratings rise"):
        ebm.fit(BINARY.data.assign(c=1 - BINARY.data["c"]), biomarkers=list(SYMPTOMS))
    with pytest.raises(ValueError, match="participant= and time="):
        _ = binary_fit.durations
