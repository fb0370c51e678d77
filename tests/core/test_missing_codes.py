import numpy as np
import pytest

from clinbayes import datasets
from clinbayes._core.missing_codes import find_missing_codes

COLUMNS = {
    "glucose": lambda rng: rng.normal(5.8, 0.6, 200).round(1),
    "age": lambda rng: rng.integers(40, 90, 200),
    "cholesterol": lambda rng: rng.lognormal(5.3, 0.2, 200).round(),
    "cd4": lambda rng: rng.gamma(4, 120, 200).round(),
    "rating": lambda rng: rng.integers(1, 6, 200),
    "symptom": lambda rng: rng.integers(0, 2, 200),
    "visits": lambda rng: rng.negative_binomial(1, 0.25, 200),
    "zero_spike": lambda rng: rng.normal(100, 2, 200) * (rng.random(200) < 0.7),
    "ceiling": lambda rng: rng.lognormal(4.7, 0.6, 200).round().clip(max=300),
    "half_limit": lambda rng: np.where((x := rng.lognormal(4, 1, 200)) < 50, 25, x),
    "percent": lambda rng: (100 * rng.beta(12, 1, 200)).round(),
    "heaped": lambda rng: rng.choice([30, 45, 60, 80, 99], 200),
    "dose": lambda rng: rng.choice([0, 0.1, 1, 10, 100], 200),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_clean_column_and_single_outlier_have_no_codes(name):
    for seed in range(50):
        values = COLUMNS[name](np.random.default_rng(seed)).astype(float)
        assert find_missing_codes(values) == {}
        assert find_missing_codes(np.append(values, [-999, 9999, np.nan])) == {}


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        *((name, [code]) for name in COLUMNS for code in (-999, 9999, 999_999.5)),
        ("glucose", [-1]),
        ("glucose", [99.9]),
        ("glucose", [-999, 999]),
        ("age", [-1, -4]),
        ("cholesterol", [888, 999]),
        ("rating", [9]),
        ("rating", [97, 98, 99]),
        ("symptom", [9]),
    ],
)
def test_planted_codes_are_found(name, codes):
    for seed in range(10):
        values = COLUMNS[name](np.random.default_rng(seed)).astype(float)
        values[: 10 * len(codes)] = np.repeat(codes, 10)
        assert find_missing_codes(values) == dict.fromkeys(codes, 10)


def test_bundled_tables_have_no_codes():
    for table in (datasets.csf(), datasets.pbc(), datasets.synthetic_mci()):
        for _, column in table.select_dtypes("number").items():
            assert find_missing_codes(column.to_numpy(float, na_value=np.nan)) == {}
