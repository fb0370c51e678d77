import numpy as np
import pandas as pd
import pytest
from pytest import approx

from clinbayes import decision, tjm
from naive import tjm as naive

PATIENT = {"age": 75.4, "marker": 2.0, "blood": ["A", "O"], "seconds": 100}


def test_probability_matches_the_naive_ratio_of_means(model):
    schema = model.schema

    def transform_values(name, *values):
        return schema.index[name], *schema[name].scale.transform(np.array(values))

    blood, ill = schema.get_level_slice("blood").start, schema.get_level_slice("ill").start
    known = {
        "intervals": [
            transform_values("age", 75.35, 75.45),
            transform_values("seconds", 100, np.inf),
        ],
        "points": [transform_values("marker", 2.0)],
    }
    p, either = model.probability({"ill": "yes"}, PATIENT), [blood, blood + 2]

    def compute_frequencies(mixture):
        sets = [either], [either, [ill + 1]]
        return (
            np.exp(naive.compute_log_frequency(mixture, **known, sets=levels)) for levels in sets
        )

    given, joint = compute_frequencies(model.rao_blackwellized_draws)
    assert p.value == approx(joint.mean() / given.mean(), rel=1e-8)
    given, joint = compute_frequencies(model.posterior_draws)
    np.testing.assert_allclose(p.draws, joint / given, rtol=1e-7)
    assert p.draws @ p.weights == approx(p.value, abs=0.005)
    low, high = p.interval(0.89)
    assert p.weights[(low <= p.draws) & (p.draws <= high)].sum() == approx(0.89, abs=0.01)
    assert 0 < p.error < (high - low) / 20


def test_probability_predict_and_distribution_agree(each_model, table):
    rows = table.iloc[:20].set_axis(list("abcdefghijklmnopqrst"))
    predicted = each_model.predict("ill", rows)
    assert predicted.index.equals(rows.index)
    np.testing.assert_allclose(predicted.sum(axis=1), 1)
    total = each_model.probability({"ill": "yes"}, rows)
    np.testing.assert_allclose(total.value, predicted["yes"])
    one = each_model.probability({"ill": "yes"}, rows.loc["c"])
    assert (one.value, one.error, *one.interval()) == approx(tuple(total.table().loc["c"]))
    observed = each_model.probability(rows[["ill"]], rows).value
    np.testing.assert_allclose(
        observed, np.where(rows.ill == "yes", predicted["yes"], predicted["no"])
    )
    assert each_model.distribution("ill", rows.loc["c"]).value["yes"] == approx(one.value)


def test_prior_is_updated_by_likelihoods(each_model):
    direct = each_model.probability({"ill": "yes"}, PATIENT).value
    base_rates = each_model.predict("ill").to_dict()
    assert each_model.probability({"ill": "yes"}, PATIENT, prior=base_rates).value == approx(direct)
    prior, likelihood = {"yes": 0.65, "no": 0.35}, each_model.likelihood("ill", PATIENT)
    assert likelihood["no"] == approx(each_model.probability(PATIENT, {"ill": "no"}).value)
    expected = decision.update(prior=prior, likelihood=likelihood)["yes"]
    assert each_model.probability({"ill": "yes"}, PATIENT, prior=prior).value == approx(expected)
    assert each_model.predict("ill", PATIENT, prior=prior)["yes"] == approx(expected)
    assert each_model.probability({"ill": "yes"}, prior=prior).interval() == approx((0.65, 0.65))


def test_range_probabilities_are_additive(each_model):
    def get_probability(name, value, **given):
        return each_model.probability({name: value}, given).value

    ages = each_model.distribution("age", values=np.arange(700, 751) / 10).value
    assert (
        get_probability("age", tjm.between(70, 75))
        == get_probability("age", (70, 75))
        == approx(ages.sum())
    )
    assert get_probability("age", tjm.below(70)) + ages.sum() + get_probability(
        "age", tjm.above(75)
    ) == approx(1)
    assert get_probability("grade", tjm.at_least("fair")) == approx(
        1 - get_probability("grade", "mild")
    )
    assert get_probability("score", tjm.at_most(5)) == approx(1)
    assert (
        get_probability("score", 2.5)
        == get_probability("score", tjm.above(5))
        == get_probability("seconds", tjm.above(100))
        == 0
    )
    assert get_probability("marker", tjm.at_most(0)) == get_probability("ill", "yes", ill="no") == 0
    later = get_probability("marker", tjm.above(3)) / get_probability("marker", tjm.above(1))
    assert get_probability("marker", tjm.above(3), marker=tjm.above(1)) == approx(later)
    assert each_model.survival(
        "marker", [0.5, 3], {"marker": tjm.above(1)}
    ).value.tolist() == approx([1, later])
    assert get_probability("blood", ["A", "B"], blood=["B", "O"]) == approx(
        get_probability("blood", "B") / (1 - get_probability("blood", "A"))
    )


@pytest.mark.parametrize(("name", "low", "high"), [("marker", 0.5, 4), ("seconds", 50, 99)])
def test_density_integrates_to_probability(each_model, name, low, high):
    density = each_model.distribution(name, {"ill": "yes"}, np.linspace(low, high, 200)).value
    mass = each_model.probability({name: (low, high)}, {"ill": "yes"}).value
    assert np.trapezoid(density, density.index) == approx(mass, rel=1e-3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"blood": "Z"}, "'blood' has no level 'Z'"),
        ({"age": np.inf}, "'age' holds 'inf'"),
        ({"score": 7}, "'score' is 7 .* outside its declared range"),
        ({"agee": 70}, "no variate 'agee'. Did you mean 'age'"),
        (pd.DataFrame({"agee": [70]}), "no variate 'agee'"),
        ({"age": (80, 70)}, r"'age' holds \(80, 70\)"),
        ({"score": (1.2, 1.8)}, "No possible value of 'score'"),
        ({"blood": tjm.above("A")}, "'blood' has no order"),
        ({"ill": "no"}, "cannot also be given"),
    ],
)
def test_invalid_condition_is_rejected(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.predict("ill", given)


@pytest.mark.parametrize("prior", [{"yes": 1.0}, {"yes": 0.7, "no": 0.7}, {"yes": 2, "no": -1}])
def test_invalid_prior_is_rejected(model, prior):
    with pytest.raises(ValueError, match="prior"):
        model.probability({"ill": "yes"}, prior=prior)


def test_prior_is_matched_by_label(model):
    expected = model.predict("ill", PATIENT, prior={"no": 0.3, "yes": 0.7})
    assert model.predict("ill", PATIENT, prior=pd.Series({"yes": 0.7, "no": 0.3})).equals(expected)
