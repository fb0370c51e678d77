"""A file as people save it gives every model the same answer as the clean table, or an error."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from clinbayes import read_table
from users import study

pytestmark = pytest.mark.filterwarnings(study.IGNORE_CONVERGENCE_WARNING)
CLEAN = study.create_cohort()


def typed_by_hand():
    table = CLEAN.astype({"tau": object}).rename(columns={"tau": " tau "})
    table.loc[[3, 17], " tau "] = ["n/a", "-"]
    for name in ("diagnosis", "sex", "drug", "event"):
        table.loc[::7, name] = table[name].str.lower() + " "
        table.loc[1::11, name] = " " + table[name].str.upper()
    return table


def european_export(folder):
    lines = CLEAN.to_csv(sep=";", decimal=",", index=False, na_rep="NA").splitlines()
    lines = ["Mémoire clinic;;;;;;;", "", *lines[:20], ";;;;;;;", *lines[20:], ""]
    (folder / "a.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    return read_table(folder / "a.csv")


def workbook(folder):
    typed_by_hand().to_excel(folder / "a.xlsx", index=False, startrow=2, startcol=1)
    return read_table(folder / "a.xlsx")


def parquet(folder):
    duckdb.from_df(CLEAN).write_parquet(str(folder / "a.parquet"))
    return read_table(folder / "a.parquet")


def frame_of_text(folder):
    return typed_by_hand().rename(columns=str.strip).map(str, na_action="ignore")


def nullable_types(folder):
    return CLEAN.convert_dtypes().astype({"drug": "category", "diagnosis": "category"})


@pytest.mark.parametrize("analysis", study.ANALYSES)
def test_every_form_of_a_table_gives_the_same_answer(analysis, tmp_path):
    expected = analysis(CLEAN)
    for form in (european_export, workbook, parquet, frame_of_text, nullable_types):
        table = form(tmp_path)
        before = table.copy()
        pd.testing.assert_frame_equal(analysis(table), expected, obj=form.__name__)
        pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("analysis", [study.compute_stages, study.compute_risks])
@pytest.mark.parametrize("cell", ["<0.5", "#DIV/0!", "inf", "2024-01-02"])
def test_one_bad_cell_in_a_file_is_named(analysis, cell, tmp_path):
    table = CLEAN.astype({"tau": object})
    table.loc[8, "tau"] = cell
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match=f"'tau' holds '{cell}' in row 8"):
        analysis(read_table(tmp_path / "a.csv"))


@pytest.mark.parametrize(
    ("analysis", "name"),
    [
        (study.compute_stages, "tau"),
        (study.compute_subtypes, "tau"),
        (study.compute_risks, "tau"),
        (study.compute_ranking, "drug"),
    ],
)
def test_a_broken_table_is_named(analysis, name):
    with pytest.raises(ValueError, match="empty"):
        analysis(CLEAN[:0])
    with pytest.raises(ValueError, match=f"'{name}' appears more than once"):
        analysis(pd.concat([CLEAN, CLEAN[name]], axis=1))
    with pytest.raises(ValueError, match=f"'{name}'.*(missing|empty)"):
        analysis(CLEAN.assign(**{name: np.nan}))


def test_a_misspelt_column_is_never_taken_for_a_missing_one():
    misspelt = CLEAN.rename(columns={"tau": "Tau", "drug": "Drug"})
    with pytest.raises(ValueError, match="Did you mean 'Tau'"):
        study.fit(CLEAN).stage(misspelt)
    with pytest.raises(ValueError, match="Did you mean 'tau'"):
        study.learn(CLEAN).predict("diagnosis", misspelt[["Tau"]])
    with pytest.raises(ValueError, match="Did you mean 'Drug'"):
        study.compute_ranking(misspelt)
