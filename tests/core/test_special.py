import numpy as np

from clinbayes._core import random, special


def test_elementary_functions_have_thirteen_digits():
    x = np.random.default_rng(1).uniform(-690, 690, 2000)
    np.testing.assert_allclose([special.fast_exp(v) for v in x], np.exp(x), rtol=1e-12)
    np.testing.assert_allclose([special.fast_log(v) for v in np.exp(x)], x, rtol=1e-12)


def test_indices_are_drawn_in_proportion():
    logs = np.log([1, 1e-300, 3, 6]) - 5000
    drawn = [random.sample_categorical_logits(logs.copy(), u) for u in (np.arange(100) + 0.5) / 100]
    assert np.bincount(drawn).tolist() == [10, 0, 30, 60]
