import duckdb
import pandas as pd
import pytest

from clinbayes import read_table
from table_files import CLEAN, EXPECTED, get_values

SEMICOLONS = CLEAN.replace(",", ";").replace("Leeds;", "Leeds,").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


EQUIVALENT_FILES = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN.replace("id", '"id"'),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t").replace("Leeds\t", "Leeds,"),
    "decimal commas": SEMICOLONS,
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , ").replace("Leeds , ", "Leeds,").replace('" ,', '",'),
    "title": "Memory clinic, 2024\n\n" + CLEAN,
    "padded title": "Memory clinic,,,,,,\nExported:,2024-05-01,,,,,\n" + CLEAN,
    "empty rows": "\n" + HEADER + "\n,,,,,,\n".join(ROWS) + " \n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "footnote": CLEAN + "\nSource: the clinic's records\n",
    "missing spellings": CLEAN.replace(",,,", ",NA,#N/A,"),
    "thousands": CLEAN.replace("1234", '"1,234"').replace("250000", "250 000"),
    "typeset minus": CLEAN.replace("-0.5", "−5e-1"),
    "capital booleans": CLEAN.replace("true", "TRUE"),
    "day first": CLEAN.replace("2024-01-02", "2/1/2024")
    .replace("2024-03-15", "15.03.2024")
    .replace("2023-11-30", "30/11/2023"),
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_equivalent_files_give_same_table(read, variant):
    pd.testing.assert_frame_equal(read(EQUIVALENT_FILES[variant]), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "file is empty"),
        (HEADER, "no rows below its header"),
        ("".join(ROWS), "Row 1 holds numbers such as '007'"),
        ("a,a (1), a\n1,2,3\n", r"'a \(1\)' appears more than once"),
        (CLEAN + "011,2024-01-01\n", "Row 5, which starts '011', has 2 of the 7"),
        (CLEAN.replace("5.25", "5,25"), "Row 2 has 'true' in column 8"),
        (CLEAN.replace("sex", ""), "Row 2 has 'F' in column 3, which has no name"),
        (CLEAN.replace('UK"', "UK"), "quotation mark"),
        (CLEAN.replace('UK"', 'U"K'), "quotation mark"),
        ("v1,v1,v2,v2\na,b,a,b\n1,2,3,4\n", "Row 2 holds 'a'.*header=2"),
        ("id,age\n,years\nP1,70\n", "Row 2 holds 'years'.*units"),
        ("id,age,tau\nname,(y),pg/mL\nP1,70,5\n", "Row 2 .*units"),
        ("id,age\n,-\nP1,70\n", "Row 2 holds '-'.*units"),
        (CLEAN + CLEAN, "Row 5 repeats the header"),
        ("a,b \n1,2\na,b \n", "Row 3 repeats the header"),
        ("a;b\n1.234;1\n2.500;2\n", "'a' holds '1.234'.*1234.*decimal="),
        ("a;b\n1.234;1,5\n2.500;2\n", "'a' holds '1.234'"),
        ('a,b\n"1,234",1\n987,2\n', "'a' holds '1,234'"),
        ("a,region\n1,EU\n2,NA\n", "'region' holds 'NA'.*missing="),
    ],
)
def test_malformed_or_ambiguous_file_raises(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_parquet_path_is_not_a_glob_or_partition(tmp_path):
    directory = tmp_path / "site=Leeds"
    directory.mkdir()
    duckdb.from_df(EXPECTED).write_parquet(str(directory / "it's 1.parquet"))
    (directory / "it's 1.parquet").rename(directory / "it's [1].parquet")
    duckdb.from_df(EXPECTED[:1]).write_parquet(str(directory / "it's 1.parquet"))
    pd.testing.assert_frame_equal(read_table(directory / "it's [1].parquet"), EXPECTED)


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(1, 4, name="person"), pd.Index([5, 2, 9]), pd.RangeIndex(3)]
)
def test_parquet_preserves_pandas_index(tmp_path, index):
    EXPECTED.set_axis(index).to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.parquet"), EXPECTED.set_axis(index))


def test_parquet_preserves_nullable_integers(tmp_path):
    rows = duckdb.sql("FROM (VALUES (9007199254740993, true), (NULL, NULL)) AS t(id, diseased)")
    rows.write_parquet(str(tmp_path / "a.parquet"))
    table = read_table(tmp_path / "a.parquet")
    assert (get_values(table["id"]), table["diseased"].dtype) == (
        [9007199254740993, None],
        "boolean",
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {}, "damaged"),
        ("a.parquet", {}, "as Parquet"),
        ("a.xls", {}, "Save a.xls as .xlsx"),
        ("a.csv", {"sheet": "Visits"}, "no sheet"),
        ("a.csv", {"header": 0}, "header=0.*first is 1"),
        ("a.csv", {"decimal": ";"}, "decimal must be"),
    ],
)
def test_wrong_format_or_option_raises(read, name, options, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, name, **options)


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("io.raw.MAX_BYTES", "a.csv"),
        ("io.raw.MAX_CELLS", "a.csv"),
        ("io.reader.MAX_PARQUET_CELLS", "a.parquet"),
    ],
)
def test_size_limit_raises(tmp_path, monkeypatch, limit, name):
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    duckdb.from_df(EXPECTED).write_parquet(str(tmp_path / "a.parquet"))
    monkeypatch.setattr(f"clinbayes.{limit}", 20)
    with pytest.raises(ValueError, match=r"Too many.*limit is 20"):
        read_table(tmp_path / name)


def test_missing_option_applies_to_parquet(tmp_path):
    table = pd.DataFrame({"a": [-999, 3], "b": pd.Categorical(["unknown", "x"]), "c": [1, 2]})
    table.to_parquet(tmp_path / "a.parquet")
    result = read_table(tmp_path / "a.parquet", missing=[-999, "unknown"])
    assert [get_values(result[name]) for name in result] == [[None, 3], [None, "x"], [1, 2]]
    assert list(result["b"].cat.categories) == ["x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "ansi-unknown"}, "not a known text encoding.*cp1252"),
        ({"encoding": "hex"}, "not a known text encoding"),
        ({"encoding": 1252}, "not a known text encoding"),
        ({"missing": {"tau": [-999]}}, "missing must be a list"),
        ({"missing": [[-999]]}, "missing must be a list"),
        ({"header": [1, 2]}, "is no row"),
    ],
)
def test_invalid_option_raises(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **options)


def test_directory_and_utf16_without_bom_raise(read, tmp_path):
    with pytest.raises(ValueError, match="is a directory"):
        read_table(tmp_path)
    with pytest.raises(ValueError, match="utf-16"):
        read("a,b\n1,2\n".encode("utf-16-le"))
