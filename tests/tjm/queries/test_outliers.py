import numpy as np
import pandas as pd
import pytest

from clinbayes import tjm


@pytest.mark.parametrize(
    "given", [{"age": 900}, {"marker": -1}, {"marker": 1e300}, {"seconds": 6e3}]
)
def test_extreme_value_is_flagged_and_evaluated(each_model, given):
    with pytest.warns(tjm.UnusualPatientWarning, match=next(iter(given))):
        p = each_model.probability({"ill": "yes"}, given)
    assert p.unusual and 0 <= p.value <= 1


def test_quantiles_in_range_beyond_outer_cutpoint():
    counts = pd.DataFrame({"count": np.random.default_rng(1).poisson(2, 400)})
    model = tjm.learn(counts, variates={"count": tjm.Numeric(0, 10_000, 1)}, seed=1)
    with pytest.warns(tjm.UnusualPatientWarning):
        result = model.quantiles("count", given={"count": tjm.at_least(3000)})
    assert (result >= 3000).all()


def test_learning_rows_are_not_flagged(each_model, table):
    assert not each_model.probability({"ill": "yes"}, table).unusual.any()
