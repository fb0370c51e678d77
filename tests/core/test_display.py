import numpy as np
import pandas as pd
import pytest

from clinbayes import show


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ([1234567, 1234568], ["1234567", "1234568"]),
        ([1234567.0, 1234568.0], ["1234567", "1234568"]),
        ([2**62, 2**62 + 1], [str(2**62), str(2**62 + 1)]),
        ([123456.71, 123456.72], ["123456.71", "123456.72"]),
        ([0.1 + 0.2, np.inf], ["0.3", "inf"]),
        (np.float32([0.1, 2]), ["0.1", "2"]),
    ],
)
def test_show_keeps_every_digit_of_row_labels(index, expected):
    rows = show(pd.Series([1, 2], index=index)).text.splitlines()[2:]
    assert [row.split("|")[1].strip() for row in rows] == expected


def test_general_format_keeps_every_digit_of_whole_numbers():
    table = pd.DataFrame({"id": [1234567], "code": [1234568.0], "value": [1 / 3]})
    assert show(table, digits="g", index=False).text.endswith("| 1234567 | 1234568 | 0.333333 |")
