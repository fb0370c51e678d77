import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from clinbayes import tables

NAN = np.nan


def create_column(values, dtype=None):
    return pd.Series(values, dtype=dtype, name="x")


def to_values(series):
    return [None if pd.isna(value) else value for value in series]


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ("cohort.csv", [], "not str.*read_table"),
        (pd.DataFrame({"age": []}), [], "empty"),
        (pd.DataFrame([[1, 2]], columns=["age", "age"]), [], "'age' appears more than once"),
        (pd.DataFrame({("tau", "mean"): [1]}), [], "several rows of column names"),
        (pd.DataFrame({"Age ": [1]}), ["age"], "no column 'age'. Did you mean 'Age '"),
        (pd.DataFrame({"tau": [1], 7: [2]}), ["sex"], "choices are 'tau', 7"),
        (pd.DataFrame({"age": [1]}), [["age"]], "one column, not a list"),
    ],
)
def test_check_table_rejects_invalid_table(table, columns, message):
    with pytest.raises(ValueError, match=message):
        tables.check_table(table, columns)


def test_check_size_limit_is_inclusive():
    tables.check_size("rows", 1000, 1000)
    with pytest.raises(ValueError, match="rows: 1,001, and the limit is 1,000"):
        tables.check_size("rows", 1001, 1000)


@pytest.mark.parametrize("missing_values", [[NAN, NAN], [None, pd.NA], ["", " "], ["n/a", None]])
def test_check_observed_rejects_all_missing_column(missing_values):
    tables.check_observed(create_column([*missing_values, 0]))
    with pytest.raises(ValueError, match="'x' has only missing values"):
        tables.check_observed(create_column(missing_values))


@pytest.mark.parametrize(
    "values",
    [
        create_column([1, -2, NAN]),
        create_column([1, -2, None], "Int64"),
        create_column([1, -2, None], "Float32"),
        create_column([1, -2, None], "category"),
        create_column([1, -2.0, pd.NA], object),
        create_column([Decimal(1), Decimal(-2), None]),
        create_column(["1", " -2.0 ", ""]),
        create_column(["1e0", "−2", "n/a"], "string"),
        create_column([1, "-2", "NA"]),
    ],
)
def test_to_float_array_accepts_any_dtype(values):
    np.testing.assert_array_equal(tables.to_float_array(values), [1, -2, NAN])


def test_to_float_array_returns_copy():
    values = create_column([1.0, 2.0])
    tables.to_float_array(values)[0] = 9
    assert values[0] == 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.inf], "'inf' in row 1"),
        (["1", "-inf"], "'-inf' in row 1"),
        (["1", "<0.5", "<0.5"], "'<0.5' in row 1.*one of 2.*limit"),
        (["1", "1,5"], "'1,5' in row 1.*decimal"),
        (["1", "1_0"], "'1_0' in row 1"),
        (["1", "none"], "'none' in row 1"),
        (["F", "M"], "'F' in row 0.*holds labels"),
        ([1, 2j], "not a finite number"),
        (pd.to_datetime(["2024-01-02"]), "2024-01-02.*dates"),
        (pd.to_datetime(["2024-01-02"], utc=True), "dates"),
        ([1.5, datetime.date(2024, 1, 2)], "row 1.*dates"),
        (pd.to_timedelta([3], "D"), "3 days.*unit"),
        ([[1], [2]], "one value"),
    ],
)
def test_to_float_array_rejects_non_numeric_values(values, message):
    with pytest.raises(ValueError, match=f"'x'.*{message}"):
        tables.to_float_array(create_column(values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (create_column([1, None], "Int8"), True),
        (create_column([1.5, None], object), True),
        (create_column(["1.2", "3.4", "<0.5"]), True),
        (create_column(["1.2"] + ["<0.5"] * 9), True),
        (create_column(["1.2"] + ["n/a"] * 9), True),
        (create_column(["1.2", "3.4"] + ["not done"] * 9), True),
        (create_column(["0", "1"] * 9 + ["refused", "lost", "unsure"]), True),
        (create_column(["1,2", "3,4", "1.234,5"]), True),
        (create_column(["0"] * 9 + ["1-3", ">3"]), False),
        (create_column(["<50", ">=50"]), False),
        (create_column(["01.02.2024", "2024-01-02"]), False),
        (create_column([True, False, None]), False),
        (create_column([True, None], "boolean"), False),
        (create_column([1, 2], "category"), False),
        (create_column(pd.to_datetime(["2024-01-02"])), False),
        (create_column(pd.to_timedelta([3], "D")), False),
        (create_column([None, None]), False),
    ],
)
def test_is_numeric_column(values, expected):
    assert tables.is_numeric_column(values) is expected


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", range(100, 140), True),
        ("x", [f"P{i}" for i in range(40)], True),
        ("x", [f"{7 * i:03}" for i in range(40)], True),
        ("PatientID", [17 * (i // 2) for i in range(40)], True),
        ("Patient No.", [17 * i for i in range(40)], True),
        ("subject", [17 * (i // 2) for i in range(40)], True),
        ("days_as_patient", [17 * i for i in range(40)], False),
        ("visits per participant", [i % 13 for i in range(40)], False),
        ("lipid", [17 * i for i in range(40)], False),
        ("x", [i + 0.5 for i in range(40)], False),
        ("age", [60 + i // 2 for i in range(40)], False),
        ("site_id", [1, 2, 3, 4] * 10, False),
    ],
)
def test_is_identifier_column(name, values, expected):
    assert tables.is_identifier_column(pd.Series(values, name=name)) is expected


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (["Yes", "yes ", "YES", " Yes", "no", "No", "No"], ["Yes"] * 4 + ["No"] * 3),
        (["mild", "mild", "mild.", "ｍｉｌｄ"], ["mild"] * 4),
        (["m", "M", "M", "F"], ["M", "M", "M", "F"]),
        (["Mild  AD", "Mild\xa0AD", "mild ad"], ["Mild AD"] * 3),
        (["caf\xe9", "cafe\u0301\u200b"], ["caf\xe9"] * 2),
        (["NA", "None", "", "  ", None], ["NA", "None", None, None, None]),
    ],
)
def test_to_categorical_merges_spellings(raw, expected, dtype):
    merged = tables.to_categorical(create_column(raw, dtype))
    assert to_values(merged) == expected
    assert set(merged.cat.categories) == set(expected) - {None}
    codes = tables.encode_levels(create_column(raw, dtype), merged.cat.categories)
    np.testing.assert_array_equal(codes, merged.cat.codes)


@pytest.mark.parametrize(
    "values", [["AA", "Aa", "aa"], ["A/a", "a/a"], ["C", "c"], ["anti-E", "anti-e"], ["cDE", "CDe"]]
)
def test_significant_case_differences_are_rejected(values):
    with pytest.raises(ValueError, match=f"'x' holds .*{values[0]}.*only by case"):
        tables.to_categorical(create_column(values))
    assert tables.encode_levels(create_column(values), values).tolist() == list(range(len(values)))
    with pytest.raises(ValueError, match="no level"):
        tables.encode_levels(create_column(values), values[:1])


def test_to_categorical_preserves_order_unused_levels_and_genotypes():
    grades = pd.CategoricalDtype(["low", "Low ", "medium", "high"], ordered=True)
    merged = tables.to_categorical(create_column(["high", "low", "low", "Low "], grades))
    assert merged.dtype == pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
    assert to_values(tables.to_categorical(create_column(["AA", "Aa", "aa "], "category"))) == [
        "AA",
        "Aa",
        "aa",
    ]


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (create_column([10.0, 2.0, NAN]), "[2, 10]"),
        (create_column([10, 2, None], "Int64"), "[2, 10]"),
        (create_column([True, 1.0, "1", 0, False]), "[0, 1]"),
        (create_column([True, False, None]), "[False, True]"),
        (create_column([True, "TRUE", False]), "[False, True]"),
        (create_column([True, False, None], "boolean"), "[False, True]"),
        (create_column(["B", 2, "a", 1.5]), "[1.5, 2, 'a', 'B']"),
        (create_column(["yes", "Yes"]), "['Yes']"),
    ],
)
def test_levels_are_invariant_to_dtype_and_row_order(values, levels):
    for rows in (values, values[::-1]):
        merged = tables.to_categorical(rows)
        assert repr(merged.cat.categories.tolist()) == levels
        assert merged.index.equals(rows.index)


def test_encode_levels_matches_across_types():
    assert tables.encode_levels(create_column([True, 0.0, "1", None]), [0, 1]).tolist() == [
        1,
        0,
        1,
        -1,
    ]
    assert tables.encode_levels(create_column([1, "false"]), [False, True]).tolist() == [1, 0]
    assert tables.encode_levels(create_column([2.0, NAN]), ["1", "2", "3a"]).tolist() == [1, -1]
    assert tables.encode_levels(create_column(["no", "odd"], "category")[:1], ["no"]).tolist() == [
        0
    ]
    assert tables.encode_levels(create_column([]), ["no"]).tolist() == []


def test_unknown_level_raises_with_suggestion():
    with pytest.raises(ValueError, match=r"'x' has no level 'contrl'. Did you mean 'Control'\?"):
        tables.encode_levels(create_column(["AD", "contrl"]), ["AD", "Control"])
