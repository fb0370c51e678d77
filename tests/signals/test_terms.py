"""Which spellings are one product or event, through every way of supplying names."""

import pandas as pd
import pytest

from clinbayes import signals


def count_pairs(names):
    return signals.Counts.from_pairs(pd.DataFrame({"exposure": names, "event": "x", "count": 1}))


def count_categories(names):
    return count_pairs(pd.Categorical(names))


def count_reports(names):
    table = pd.DataFrame({"report": range(len(names)), "exposure": names, "event": "x"})
    return signals.read_reports(table).count()


@pytest.mark.parametrize("count", [count_pairs, count_categories, count_reports])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Crohn's", "CROHN^S", "Crohn’s", "Crohn`s", "Crohn´s"], {"Crohn's": 5}),
        (["Crohn's", "Crohn's", "CROHN^S"], {"Crohn's": 3}),
        (["10^6 CFU", "Bell’s palsy"], {"10^6 CFU": 1, "Bell’s palsy": 1}),
        (["DTaP/IPV", "dTap/IPV", "dTap/ipv ", "dTap/IPV"], {"DTaP/IPV": 1, "dTap/IPV": 3}),
        (["DTaP", "dTap", "dTaP", "MMR"], {"DTaP": 1, "dTap": 1, "dTaP": 1, "MMR": 1}),
        (["DTaP/IPV", "DTaP/IPV", "DTAP/IPV"], {"DTaP/IPV": 3}),
        (["Blood pH low", "Blood pH low", "BLOOD PH LOW"], {"Blood pH low": 3}),
    ],
)
def test_spellings_merge_unless_case_is_significant(count, names, expected):
    assert count(names).table().set_index("exposure")["observed"].to_dict() == expected


@pytest.mark.parametrize("names", [["DTaP/IPV", "dTap/IPV", "DTAP/IPV"], ["DT/IPV", "dT/IPV"]])
def test_ambiguous_case_raises(names):
    with pytest.raises(ValueError, match=r"'exposure' holds .*differ only by case"):
        count_pairs(names)


def test_lookup_follows_same_rules():
    counts = count_pairs(["CROHN^S", "DTaP/IPV", "dTap/IPV", "DTaP/Hib"])
    assert counts.two_by_two("Crohn’s", "x").index[0] == "CROHN^S"
    assert counts.two_by_two("dTap/ipv", "x").index[0] == "dTap/IPV"
    for name in ("dtap/ipv", "dTap/Hib"):
        with pytest.raises(ValueError, match="Did you mean"):
            counts.two_by_two(name, "x")
