import csv

import pytest

from clinbayes import read_table, tables
from table_files import write_workbook


def test_repeated_names_are_all_numbered(read):
    table = read("Record ID,Weight,Complete?,Weight,Complete?\n1,70,Complete,72,Incomplete\n")
    assert list(table)[1:] == ["Weight (1)", "Complete? (1)", "Weight (2)", "Complete? (2)"]
    assert table.iloc[0].tolist() == [1, 70, "Complete", 72, "Incomplete"]
    with pytest.raises(ValueError, match=r"no column 'Weight'.*'Weight \(2\)'"):
        tables.check_table(table, ["Weight"])


@pytest.mark.parametrize("header", [None, 3])
def test_title_and_final_sentences_are_skipped(read, tmp_path, header):
    text = "Memory clinic\n\nid,age,sex\n1,70,F\n2,81,M\n\nAges in years\nSource: the clinic\n"
    rows = [[None, *row] for row in csv.reader(text.splitlines())]
    path = write_workbook(tmp_path / "a.xlsx", Visits=rows)
    for table in (read(text, header=header), read_table(path, header=header)):
        assert table.to_dict("list") == {"id": [1, 2], "age": [70, 81], "sex": ["F", "M"]}


def test_unnamed_index_header_before_blank_row(read):
    assert read(",sex\n\nP1,F\nP2,M\n")["sex"].to_dict() == {"P1": "F", "P2": "M"}
