"""Paired arguments are matched by label."""

import copy
import pickle

import pandas as pd
import pytest

from clinbayes import case_study, decision, synthetic

UTILITIES = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])


def test_weights_are_matched_by_label():
    frequencies = pd.DataFrame({"ill": [0.1, 0.5], "well": [0.9, 0.5]})
    weights = pd.Series([0.8, 0.2])
    result = decision.chance_of_being_best(UTILITIES, frequencies, weights[::-1])
    assert result["wait"] == pytest.approx(0.8)
    with pytest.raises(ValueError, match="weights lacks the label 0"):
        decision.chance_of_being_best(UTILITIES, frequencies, weights.set_axis([1, 2]))


def test_outcomes_are_matched_by_label():
    risks, observed = pd.DataFrame({"model": [0.9, 0.1]}, ["a", "b"]), pd.Series({"b": 0, "a": 1})
    for outcomes in (observed, [True, False]):
        assert decision.net_benefit(outcomes, risks, at=0.5).at[0.5, "model"] == 0.5
    with pytest.raises(ValueError, match="happened has 1 entries for the 2 of risks"):
        decision.net_benefit(observed[:1], risks, at=[0.5])
    with pytest.raises(ValueError, match="the label 'a' is repeated"):
        decision.net_benefit(observed.set_axis(["a", "a"]), risks, at=[0.5])


def test_repeated_labels_are_rejected():
    arguments = synthetic.Population(), case_study.utilities("Olivia"), "conversion"
    with pytest.raises(ValueError, match="'age' appears more than once"):
        decision.rank_tests(*arguments, pd.Series([70, 80], ["age", "age"]))
    with pytest.raises(ValueError, match="'age' more than once"):
        decision.rank_tests(*arguments, {}, costs=pd.Series([1, 2], ["age", "age"]))


def test_results_survive_pickle_and_deepcopy():
    probabilities = {"well": 0.7, "ill": 0.3}
    scan = pd.DataFrame({"well": [0.8, 0.2], "ill": [0.1, 0.9]})
    results = (
        decision.decide(UTILITIES, probabilities),
        decision.value_of_test(UTILITIES, probabilities, scan),
    )
    assert (
        repr(pickle.loads(pickle.dumps(results))) == repr(copy.deepcopy(results)) == repr(results)
    )
