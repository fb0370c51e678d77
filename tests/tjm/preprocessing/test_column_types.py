import numpy as np
import pandas as pd
import pytest
from pytest import approx

from clinbayes import tjm

rng = np.random.default_rng(1)


COUNTS = rng.poisson(40, 200)


COLUMNS = {
    "boolean": (COUNTS > 40, "binary", None),
    "zero or one": (1 * (COUNTS > 40), "binary", None),
    "text": (rng.choice(["A", "B", "O"], 200), "nominal", None),
    "category of numbers": (pd.Categorical(COUNTS % 4), "nominal", None),
    "ordered category": (pd.cut(COUNTS, 3), "ordinal", None),
    "integer": (COUNTS, "integer", 1),
    "nullable integer": (pd.array(COUNTS, "Int64"), "integer", 1),
    "numbers as text": (COUNTS.astype(str), "integer", 1),
    "tenths in float32": ((COUNTS / 10).astype(np.float32), "rounded", 0.1),
    "fives": (5 * COUNTS, "rounded", 5),
    "inches in centimetres": (2.54 * COUNTS + 0.3, "rounded", 2.54),
    "tiny unit": (1e-12 * COUNTS, "rounded", 1e-12),
    "continuous": (rng.normal(size=200), "continuous", None),
    "constant": (np.full(200, 3.5), "constant", None),
}


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("name", COLUMNS)
def test_type_and_step_are_inferred(name, has_missing):
    values, kind, step = COLUMNS[name]
    column = pd.Series(values).reindex(range(200 + has_missing))
    result = tjm.describe(column.to_frame("x")).loc["x"]
    assert result["kind"] == kind
    assert result["step"] == approx(step or np.nan, nan_ok=True, abs=0, rel=1e-6)


def test_declarations_override_inference(table):
    result = tjm.describe(table, {"age": tjm.Numeric(18, 110, 0), "score": "ordinal"})
    assert result.loc["seconds", "high"] == 100 and result.loc["marker", "low"] == 0
    assert result.loc["age", ["kind", "low", "high"]].tolist() == ["continuous", 18, 110]
    assert result.loc["score", "levels"] == "0 < 1 < 2 < 3 < 4 < 5"


@pytest.mark.parametrize(
    ("values", "declared", "message"),
    [
        (np.arange(200), None, "an id"),
        ([f"P{i}" for i in range(200)], None, "an id"),
        (pd.Timestamp("2020") + pd.to_timedelta(COUNTS, "D"), None, "dates"),
        ([f"{i % 28 + 1:02}/03/2024" for i in COUNTS], None, "dates"),
        ([f"felt dizzy for {i} minutes today" for i in range(100)] * 2, None, "free text"),
        (pd.to_timedelta(COUNTS, "D"), None, "durations"),
        ([np.nan] * 5, None, "only missing"),
        ([*COUNTS, "<0.5"], None, "<0.5"),
        ([*COUNTS, np.inf], None, "inf"),
        (COUNTS, tjm.Numeric(high=45), "outside its declared range"),
        (COUNTS, tjm.Numeric(5, 1), "low < high"),
        (["a", "b"], tjm.Nominal(["a"]), "no level 'b'"),
        (COUNTS, "interger", "Did you mean 'integer'"),
    ],
)
def test_invalid_column_is_rejected(values, declared, message):
    with pytest.raises(ValueError, match=f"'x'.*{message}"):
        tjm.learn(pd.DataFrame({"x": values}), variates=declared and {"x": declared})
