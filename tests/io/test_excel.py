import zipfile

import openpyxl
import pandas as pd
import pytest

from clinbayes import read_table
from table_files import CLEAN, EXPECTED, get_values, write_workbook


def test_workbook_title_and_margin_are_skipped(tmp_path):
    rows = [[None, *get_values(row)] for row in EXPECTED.itertuples(index=False)]
    top = [[None, "Memory clinic"], [], [None, *EXPECTED]]
    path = write_workbook(tmp_path / "cohort.XLSX", Visits=top + rows)
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_decimal_option_preserves_stored_floats(tmp_path):
    path = write_workbook(tmp_path / "cohort.xlsx", Visits=[["a", "b"], [1.234, 1.234], ["2,5", 2]])
    assert read_table(path, decimal=",").to_numpy().tolist() == [[1.234, 1.234], [2.5, 2]]


def test_merged_cell_fills_rows_and_formula_requires_value(tmp_path):
    rows = [["Title"], ["n", "group"], [1, "Control"], [2], [3], [4, "Patient"], [5]]
    path = write_workbook(tmp_path / "cohort.xlsx", Visits=rows)
    workbook = openpyxl.load_workbook(path)
    for merged_range in ("A1:B1", "B3:B4", "B6:B7"):
        workbook["Visits"].merge_cells(merged_range)
    workbook.save(path)
    assert get_values(read_table(path)["group"]) == [
        "Control",
        "Control",
        None,
        "Patient",
        "Patient",
    ]

    workbook["Visits"]["A4"] = "=A3+1"
    workbook.save(path)
    with pytest.raises(ValueError, match="A4 has a formula"):
        read_table(path)


def test_multiple_sheets_require_option(tmp_path):
    path = write_workbook(tmp_path / "cohort.xlsx", Notes=[["Read me"]], Visits=[["a"], [1]])
    with pytest.raises(ValueError, match=r"'Notes', 'Visits'.*sheet="):
        read_table(path)
    with pytest.raises(ValueError, match="Did you mean 'Visits'"):
        read_table(path, sheet="visit")
    assert read_table(path, sheet="Visits")["a"].tolist() == [1]


def test_non_workbook_zip_raises(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    with pytest.raises(ValueError, match=r"not an \.xlsx workbook"):
        read_table(tmp_path / "a.xlsx")


def write_formula_workbook(path, cell_contents, calculation_attributes=""):
    """Write a workbook whose cells B2, B3, ... have this XML after the cell reference."""
    write_workbook(path, Visits=[["a", "b"], *([k, 12345] for k in range(len(cell_contents)))])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            for content in cell_contents:
                xml = xml.replace(' t="n"><v>12345</v>', content, 1)
            archive.writestr(name, xml.replace('fullCalcOnLoad="1"', calculation_attributes))
    return path


@pytest.mark.parametrize(
    ("content", "calculation_attributes"),
    [
        ('><f t="array" ref="B2">SUM(A2:A3)</f><v/>', ""),
        ('><f t="shared" si="0" ref="B2:B3">A2</f>', ""),
        ('><f t="shared" si="0"/><v></v>', ""),
        (' t="str"><f>A2</f>', ""),
        ("><f>A2+1</f><v>0</v>", 'fullCalcOnLoad="1"'),
        (' t="str"><f>A2+1</f><v></v>', 'fullCalcOnLoad="true"'),
    ],
)
def test_uncalculated_formula_raises(tmp_path, content, calculation_attributes):
    path = write_formula_workbook(tmp_path / "a.xlsx", [content], calculation_attributes)
    with pytest.raises(ValueError, match="B2 has a formula that was never calculated"):
        read_table(path)


@pytest.mark.parametrize(
    ("contents", "calculation_attributes", "expected"),
    [
        (["><f>A2</f><v>0</v>", ' t="str"><f>""</f><v></v>'], "", [0, None]),
        (["><f>A2</f><v>0</v>", "><f>A3</f><v>1</v>"], 'fullCalcOnLoad="1"', [0, 1]),
    ],
)
def test_calculated_formula_is_read(tmp_path, contents, calculation_attributes, expected):
    path = write_formula_workbook(tmp_path / "a.xlsx", contents, calculation_attributes)
    assert get_values(read_table(path)["b"]) == expected
