import numpy as np
import pandas as pd
import pytest

from clinbayes import signals
from naive import signals as naive
from signals.helpers import STRATA, create_small_table


@pytest.mark.parametrize(("strata", "min_count"), [((), 1), (STRATA, 12)])
def test_quarterly_scan_matches_reference(reports, records, strata, min_count):
    result = signals.scan(reports, every="quarter", strata=strata, min_count=min_count)
    ends = pd.date_range("2020", "2025", freq="QE")
    received = [[r for r in records if r["date"] <= end] for end in ends]
    assert 0 < result.alerts["first_alert"].count() < len(result.alerts)
    for row in result.alerts.itertuples():
        cells = [naive.count_cells(subset, row.exposure, row.event, strata) for subset in received]
        n, expected = np.transpose([naive.compute_observed_expected(table) for table in cells])
        low = naive.compute_noren_ic(n, expected)[1]
        alerts = np.flatnonzero((low > 0) & (n >= min_count))
        history = result.history(row.exposure, row.event)
        assert history.index.equals(ends)
        assert history["ic025"].to_numpy() == pytest.approx(low)
        assert (row.observed, row.ic025) == pytest.approx((n[-1], low[-1]))
        if len(alerts):
            assert (row.first_alert, row.observed_then) == (ends[alerts[0]], n[alerts[0]])
        else:
            assert pd.isna(row.first_alert)


def test_scan_counts_undated_reports_and_keeps_empty_periods():
    reports = signals.read_reports(create_small_table(date=["2024-01-03", None, "2024-01-24"]))
    result = signals.scan(reports, every="week")
    assert (result.undated, len(result.alerts)) == (1, 2)
    assert result.history("A", "y")["new"].to_dict() == {
        pd.Timestamp(2024, 1, day): int(day == 28) for day in (7, 14, 21, 28)
    }
