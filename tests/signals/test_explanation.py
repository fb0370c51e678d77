import pandas as pd
import pytest

from clinbayes import signals
from naive import signals as naive
from signals.helpers import STRATA, create_small_table


def test_explanation_matches_reference(reports, records):
    pair = "Drug 2", "Event 1"
    result = signals.explain(reports, *pair, strata=STRATA)

    def assert_matches_reference(row, subset, strata=STRATA):
        n, expected = naive.compute_observed_expected(naive.count_cells(subset, *pair, strata))
        assert list(row["observed":]) == pytest.approx(
            [n, expected, *naive.compute_noren_ic(n, expected)]
        )

    assert result.table.to_numpy().ravel().tolist() == naive.count_cells(records, *pair)[0]
    assert_matches_reference(result.summary.loc["crude"], records, ())
    assert_matches_reference(result.summary.loc["adjusted"], records)
    assert_matches_reference(
        result.summary.loc["alone"],
        [r for r in records if pair[0] not in r["exposures"] or len(r["exposures"]) == 1],
    )
    assert_matches_reference(
        result.strata.loc["child", "F"],
        [r for r in records if (r["age"], r["sex"]) == ("child", "F")],
    )
    assert len(result.companions) > 1
    for other, row in result.companions.iterrows():
        assert_matches_reference(row, [r for r in records if other not in r["exposures"]])
        assert row["together"] == sum(
            {other, pair[0]} <= r["exposures"] and pair[1] in r["events"] for r in records
        )
    pd.testing.assert_frame_equal(
        result.history, signals.scan(reports, strata=STRATA).history(*pair)
    )


def test_explanation_without_dates_concomitants_or_cases():
    result = signals.explain(signals.read_reports(create_small_table()), "B", "x")
    assert (result.history, len(result.companions)) == (None, 0)
    assert result.table.to_numpy().tolist() == [[0, 1], [1, 1]]
