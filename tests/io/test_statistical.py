import datetime
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from clinbayes import read_table
from table_files import get_values

WRITERS = {
    "dta": pyreadstat.write_dta,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
    "sav": pyreadstat.write_sav,
    "zsav": lambda *arguments, **options: pyreadstat.write_sav(
        *arguments, compress=True, **options
    ),
    "por": pyreadstat.write_por,
}
COHORT = pd.DataFrame(
    {
        "ID": ["007", "008", None] * 100,
        "AGE": [70, 81, 68] * 100,
        "TAU": [5.25, np.nan, -999] * 100,
        "VISIT": [datetime.date(2024, 1, 2), None, datetime.date(1950, 3, 4)] * 100,
    }
)


@pytest.fixture(params=WRITERS)
def cohort_path(request, tmp_path):
    path = tmp_path / f"cohort.{request.param}"
    WRITERS[request.param](COHORT, path)
    return path


def test_values_and_types_round_trip(cohort_path):
    expected = COHORT.astype({"VISIT": "datetime64[us]"})
    pd.testing.assert_frame_equal(read_table(cohort_path), expected)
    assert get_values(read_table(cohort_path, missing=[-999])["TAU"][:3]) == [5.25, None, None]


@pytest.mark.parametrize("retained_proportion", [0, 0.01, 0.83])
def test_truncated_file_raises(cohort_path, retained_proportion):
    content = cohort_path.read_bytes()
    cohort_path.write_bytes(content[: int(len(content) * retained_proportion)])
    with pytest.raises(ValueError, match=f"{cohort_path.name}.*damaged"):
        read_table(cohort_path)


def test_stata_file_truncated_in_labels_raises(tmp_path):
    path = tmp_path / "a.dta"
    pd.DataFrame({"a": pd.Categorical(["é", "b"])}).to_stata(path, version=117)
    assert read_table(path, encoding="latin-1")["a"].tolist() == ["é", "b"]
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


def test_cell_limit_raises(cohort_path, monkeypatch):
    monkeypatch.setattr("clinbayes.io.raw.MAX_CELLS", 20)
    with pytest.raises(ValueError, match=r"Too many cells.*limit is 20"):
        read_table(cohort_path)


def test_absent_library_raises(cohort_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ValueError, match="pip install pyreadstat"):
        read_table(cohort_path)


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({1: "Mild", 2: "Bad", 3: "None"}, ["Mild", "Bad", "None"]),
        ({1: "Mild", 2: "Bad"}, ["Mild", "Bad", "3"]),
        ({1: "Other", 2: "Other", 3: "Bad"}, ["Other (1)", "Other (2)", "Bad"]),
        ({1: "No pain", 10: "Worst pain"}, [1, 2, 3]),
    ],
)
def test_value_labels_keep_codes_distinct(tmp_path, suffix, labels, expected):
    path = tmp_path / f"a.{suffix}"
    table = pd.DataFrame({"a": [1, 2, 3, np.nan]})
    WRITERS[suffix](table, path, variable_value_labels={"a": labels})
    result = read_table(path)
    assert get_values(result["a"]) == [*expected, None]
    assert result.attrs["value_labels"] == {"a": labels}


def test_spss_missing_values_and_ordinal_measure(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"grade": [2, 1, 9], "age": [70, 998, 999], "site": ["a", "b", "X"]}),
        tmp_path / "a.sav",
        variable_value_labels={"grade": {1: "Mild", 2: "Bad", 9: "Refused"}},
        missing_ranges={"grade": [9], "age": [{"lo": 990, "hi": 999}], "site": ["X"]},
        variable_measure={"grade": "ordinal"},
    )
    table = read_table(tmp_path / "a.sav")
    assert table["grade"].dtype == pd.CategoricalDtype(["Mild", "Bad"], ordered=True)
    assert table.count().tolist() == [2, 1, 2]
    assert read_table(tmp_path / "a.sav", missing=["Bad"])["grade"].count() == 1


def test_stata_extended_missing_values_and_float32(tmp_path):
    table = pd.DataFrame({"a": [1, "a", 3]})
    pyreadstat.write_dta(table, tmp_path / "a.dta", missing_user_values={"a": ["a"]})
    assert get_values(read_table(tmp_path / "a.dta")["a"]) == [1, None, 3]
    pd.DataFrame({"a": np.float32([5.1, np.nan])}).to_stata(tmp_path / "a.dta")
    assert get_values(read_table(tmp_path / "a.dta")["a"]) == [5.1, None]


def test_sas_catalog_supplies_value_labels(tmp_path, monkeypatch):
    path = tmp_path / "a.sas7bdat"
    pyreadstat.write_sas7bdat(pd.DataFrame({"a": [1, 2]}), path, variable_format={"a": "SEX"})
    # pyreadstat cannot write a catalog, so its reader is mocked.
    (tmp_path / "formats.sas7bcat").touch()
    catalog = pyreadstat.metadata_container(value_labels={"SEX": {1.0: "F", 2.0: "M"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path: (None, catalog))
    assert read_table(path)["a"].tolist() == ["F", "M"]
