"""A sample table and helpers for the tests of `read_table`."""

import numpy as np
import openpyxl
import pandas as pd

CLEAN = """id,visit,sex,site,tau,platelets,treated
007,2024-01-02,F,Zürich,5.25,1234,true
008,2024-03-15,F,"Leeds, UK",-0.5,250000,false
010,2023-11-30,F,,,987,true
"""
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "010"],
        "visit": pd.to_datetime(["2024-01-02", "2024-03-15", "2023-11-30"]),
        "sex": ["F", "F", "F"],
        "site": ["Zürich", "Leeds, UK", None],
        "tau": [5.25, -0.5, np.nan],
        "platelets": [1234, 250000, 987],
        "treated": [True, False, True],
    }
)


def get_values(column):
    return [None if pd.isna(value) else value for value in column]


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path
