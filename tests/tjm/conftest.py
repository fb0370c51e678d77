import numpy as np
import pandas as pd
import pytest

from clinbayes import tjm
from clinbayes.tjm import constants

VARIATES = {"score": tjm.Numeric(0, 5, 1)}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def table():
    """Synthetic patients with every kind of variate."""
    rng, rows = np.random.default_rng(1), 300
    ill = rng.random(rows) < 0.4
    grade = np.digitize(rng.normal(ill, 1), [0, 1])
    return pd.DataFrame(
        {
            "ill": np.where(ill, "yes", "no"),
            "blood": rng.choice(["A", "B", "O"], rows),
            "grade": pd.Categorical.from_codes(grade, ["mild", "fair", "severe"], ordered=True),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(70 + 5 * ill, 6).round(1)),
            "marker": rng.lognormal(ill, 0.6),
            "score": rng.binomial(5, 0.3 + 0.3 * ill),
            "seconds": np.minimum(rng.normal(80 + 20 * ill, 15), 100),
        }
    )


@pytest.fixture(scope="session")
def model(table):
    """The default model, which for this table has no linked variates."""
    return tjm.learn(table, seed=1, variates=VARIATES)


@pytest.fixture(scope="session")
def linked_model(table):
    """A model forced to link age and marker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "STRONG_LINK_GAIN", 0)
        return tjm.learn(table, seed=1, variates=VARIATES)


@pytest.fixture(scope="session", params=["model", "linked_model"])
def each_model(request):
    return request.getfixturevalue(request.param)
