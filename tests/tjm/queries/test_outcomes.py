"""A model with regressed outcomes is one joint distribution, whichever way it is asked."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from clinbayes import tjm

TOLERANCE = 0.01  # of a simulated probability
PATIENT = {"blood": "A", "grade": "fair", "age": 72.0, "marker": 1.5, "score": 2, "seconds": 90.0}


@pytest.fixture(scope="module")
def model(table):
    """A nominal outcome that depends on a continuous one."""
    return tjm.learn(table, outcome=["marker", "ill"], seed=1)


@pytest.fixture(scope="module")
def samples(model):
    return model.sample(20_000, seed=1)


def get_probability(model, event, given=None):
    return model.probability(event, given).value


def test_complete_patient_obeys_the_product_rule_exactly(model):
    given = {name: value for name, value in PATIENT.items() if name != "marker"}
    joint = get_probability(model, {"marker": 1.5, "ill": "yes"}, given)
    marginal = get_probability(model, {"marker": 1.5}, given)
    assert joint == approx(marginal * get_probability(model, {"ill": "yes"}, PATIENT), rel=1e-9)
    median = model.quantiles("marker", [0.5], given).item()
    assert get_probability(model, {"marker": tjm.above(median)}, given) == approx(0.5, abs=1e-4)


@pytest.mark.parametrize("event", [{"grade": "severe"}, {"age": tjm.above(75)}, {"score": 3}])
@pytest.mark.parametrize("outcome", [{"ill": "yes"}, {"marker": tjm.between(1, 2)}])
def test_both_factorizations_agree(model, event, outcome):
    joint = get_probability(model, event | outcome)
    for first, second in (event, outcome), (outcome, event):
        product = get_probability(model, first) * get_probability(model, second, first)
        assert product == approx(joint, abs=TOLERANCE / 3)


def test_omitted_predictor_is_summed_out(model):
    given = {name: value for name, value in PATIENT.items() if name != "grade"}
    grades = model.predict("grade", given)
    risks = [get_probability(model, {"ill": "yes"}, given | {"grade": g}) for g in grades.index]
    assert get_probability(model, {"ill": "yes"}, given) == approx(grades @ risks, abs=TOLERANCE)


def test_own_base_rate_and_likelihoods_give_the_direct_answer(model):
    patient, base_rates = {"age": 80.0, "score": 4}, model.predict("ill")
    direct = model.predict("ill", patient)
    assert model.probability({"ill": "yes"}, patient, base_rates).value == approx(direct["yes"])
    joint = model.likelihood("ill", patient) * base_rates
    np.testing.assert_allclose(joint, direct * get_probability(model, patient))


def test_queries_match_samples(model, samples):
    ill = samples[samples.ill == "yes"]
    assert len(ill) / len(samples) == approx(get_probability(model, {"ill": "yes"}), abs=0.015)
    assert model.mean("marker").value == approx(samples.marker.mean(), rel=0.03)
    assert model.mean("age", {"ill": "yes"}).value == approx(ill.age.mean(), abs=0.4)
    quantiles = model.quantiles("age", [0.1, 0.9], {"ill": "yes"})
    np.testing.assert_allclose(quantiles, ill.age.quantile([0.1, 0.9]), atol=0.7)
    conditioned = model.sample(3_000, {"ill": "yes"}, seed=2)
    assert (conditioned.ill == "yes").all()
    assert conditioned.seconds.mean() == approx(ill.seconds.mean(), abs=1)


def test_information_matches_enumeration(model):
    grades = model.predict("grade")
    conditional = model.predict("ill", grades.index.to_frame()).to_numpy()
    joint = grades.to_numpy()[:, None] * conditional
    expected = (joint * np.log2(conditional / joint.sum(axis=0))).sum()
    estimate = model.mutual_information("ill", "grade", samples=8_000)
    assert estimate.value == approx(expected, abs=0.02) and estimate.error < 0.01


def test_interval_of_a_base_rate_is_binomial(model, table):
    low, high = model.probability({"ill": "yes"}).interval()
    proportion = (table.ill == "yes").mean()
    assert high - low == approx(3.2 * np.sqrt(proportion * (1 - proportion) / len(table)), rel=0.25)


def test_row_gives_the_same_answer_alone_and_in_a_table(model, table):
    risks = model.predict("ill", table[:40])["yes"]
    for row in table.age[:40].isna().idxmax(), table.age.first_valid_index():
        assert model.predict("ill", table.loc[row])["yes"] == approx(risks[row], abs=1e-5)


def test_imputation_fills_outcomes_and_predictors(model, table):
    incomplete = table[:30].mask(np.random.default_rng(1).random((30, 7)) < 0.2)
    for completed in model.impute(incomplete), *model.impute(incomplete, copies=2, seed=1):
        assert completed.notna().all(axis=None)
        pd.testing.assert_frame_equal(
            completed.mask(incomplete.isna()), incomplete, check_dtype=False
        )


def test_saved_and_pickled_models_give_the_same_answers(model, table, tmp_path):
    model.save(tmp_path / "model.tjm")
    for loaded in tjm.load(tmp_path / "model.tjm"), pickle.loads(pickle.dumps(model)):
        assert loaded.outcomes == ["marker", "ill"]
        assert loaded.predict("ill", table[:9]).equals(model.predict("ill", table[:9]))
