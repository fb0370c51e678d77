import numpy as np
import pandas as pd
import pytest

from clinbayes import signals
from signals.helpers import STRATA, create_small_table


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([create_small_table().head(0)], {}, "empty"),
        (
            [create_small_table(event=["x", None, " "])],
            {},
            "'event' of the events is empty in 2 of 3",
        ),
        ([create_small_table(report=[1, 2, 2.5])], {}, "'report' holds '2.5'"),
        (
            [create_small_table(), create_small_table(report=["1", "2", "x"])],
            {},
            "'report' holds 'x'",
        ),
        ([create_small_table(), create_small_table(report=[7, 8, 9])], {}, "ids match"),
        ([create_small_table(date="01/02/2024")], {}, "'date' holds '01/02/2024'"),
        ([create_small_table(date=45322)], {}, "'date' holds '45322'.*origin='1899-12-30'"),
        ([create_small_table(date=45322.5)], {}, "'date' holds '45322.5'.*origin="),
        ([create_small_table(date=pd.to_datetime(45322))], {}, "plain number.*origin="),
        ([create_small_table(date=pd.to_datetime(20240131))], {}, "plain number"),
        ([create_small_table(serious=[1, 2, 1])], {}, "'serious' holds '2'"),
        (
            [create_small_table(report=1, age=[1, 2, 2])],
            {"details": ["age"]},
            "Report 1 has rows that disagree",
        ),
        ([create_small_table()], {"exposure": "exposures"}, "Did you mean 'exposure'"),
        ([create_small_table()], {"memory": "plenty"}, "memory must be"),
        (["reports.csv"], {}, "read_table"),
    ],
)
def test_invalid_tables_raise(tables, options, message):
    with pytest.raises(ValueError, match=message):
        signals.read_reports(*tables, **options)


def test_parquet_text_ids_and_one_joined_table_give_the_same_counts(long_tables, reports, tmp_path):
    exposures, events, details = long_tables
    for name, table in zip("xyd", long_tables, strict=True):
        table.to_parquet(tmp_path / f"it's {name}.parquet")
    texts = [table.assign(report="r" + table["report"].astype(str)) for table in long_tables]
    joined = exposures.merge(events).merge(details).sample(frac=1, random_state=1)
    for other in (
        signals.read_reports(*(tmp_path / f"it's {name}.parquet" for name in "xyd")),
        signals.read_reports(*texts),
        signals.read_reports(joined, details=STRATA),
    ):
        pd.testing.assert_frame_equal(other.count(STRATA).table(), reports.count(STRATA).table())


def test_ledger_covers_every_row():
    details = pd.DataFrame({"report": [1, 1, 9], "sex": ["F", "F", "M"]})
    reports = signals.read_reports(create_small_table(), create_small_table().head(2), details)
    assert reports.count("sex").strata["sex"].isna().tolist() == [False, True]
    assert reports.ledger.query("action != 'read'").to_numpy().tolist() == [
        ["details", "merged", "a copy of another row", 1, 1],
        ["details", "left out", "its report is not in exposures or events", 1, 9],
        ["details", "added", "a report with unknown details", 1, 2],
        ["exposures", "left out", "its report is not in events or details", 1, 3],
    ]


@pytest.mark.parametrize(
    "dates",
    [
        "2024-01-31",
        "2024-01-31T23:30:00-05:00",
        20240131,
        pd.to_datetime(45322, unit="D", origin="1899-12-30"),
        pd.Timestamp("2024-01-31 23:30", tz="America/New_York"),
    ],
)
def test_date_formats_preserve_local_date(dates):
    reports = signals.read_reports(create_small_table(received=dates), date="received")
    assert len(reports.select(start="2024-01-31", end="2024-01-31")) == 3


def create_reports_table(ids, **columns):
    return pd.DataFrame({"report": ids, "exposure": "A", "event": "x"} | columns)


@pytest.mark.parametrize(
    ("ids", "match_count"), [(range(500, 600), 0), (range(70, 170), 30), (range(3), 3)]
)
def test_details_matching_few_reports_raise(ids, match_count):
    details = pd.DataFrame({"report": ids, "sex": "F"})
    with pytest.raises(ValueError, match=f"'report' of the details matches only {match_count} of"):
        signals.read_reports(create_reports_table(range(100)), details=details)


@pytest.mark.parametrize("ids", [range(30), range(10_000)])
def test_details_may_be_subset_or_superset_of_reports(ids):
    details = pd.DataFrame({"report": ids, "sex": "F"})
    reports = signals.read_reports(create_reports_table(range(100)), details=details)
    assert len(reports.select(where={"sex": "F"})) == min(len(ids), 100)


def test_events_matching_few_exposures_raise():
    with pytest.raises(ValueError, match="of the events matches only 2 of 100"):
        signals.read_reports(create_reports_table(range(100)), create_reports_table(range(98, 198)))


def test_parquet_glob_unifies_types_and_columns(tmp_path):
    first = create_reports_table([1, 2], age=[1, 2], state=np.nan)
    second = create_reports_table(["03", "04"], age=[0.6, 1.5], state="OH", sex="F")
    first.to_parquet(tmp_path / "1.parquet")
    second.iloc[:, ::-1].to_parquet(tmp_path / "2.parquet")
    events = create_reports_table(["1", "2", "3", "4"])
    path = tmp_path / "*.parquet"
    reports = signals.read_reports(path, events, ["age", "sex", "state"])
    assert reports.count("age").strata["age"].tolist() == [0.6, 1, 1.5, 2]
    assert len(reports.select(where={"sex": "F", "state": "OH"})) == 2
    create_reports_table([5], age="1").to_parquet(tmp_path / "3.parquet")
    with pytest.raises(ValueError, match=r"'age' is text in .*3\.parquet.*2\.parquet"):
        signals.read_reports(path, details=["age"])


MONTHS = pd.Series(pd.PeriodIndex(["2024-02", "2024-10", "2024-02", None], freq="M"))

BANDS = pd.cut(pd.Series([5, 70, 6, None]), [0, 9, 18, 100])


@pytest.mark.parametrize(
    "column",
    [
        BANDS,
        BANDS.astype(object),
        BANDS.astype("interval"),
        MONTHS,
        MONTHS.astype(object),
        MONTHS.astype("category"),
        MONTHS.dt.to_timestamp().astype("category"),
        MONTHS.dt.to_timestamp().dt.date,
        pd.Series(pd.to_timedelta([1, 2, 1, None], unit="D")),
        pd.Series(pd.Categorical(["low", "high", "low", None], ["low", "high"], ordered=True)),
        pd.Series([False, True, False, None], dtype="boolean"),
        pd.Series([False, True, False, None], dtype="category"),
        *(
            pd.Series([2, 10, 2, None], dtype=dtype)
            for dtype in ("category", "Int8", "float16", "Sparse[float]", "int64[pyarrow]")
        ),
    ],
    ids=lambda column: str(column.dtype),
)
def test_pandas_dtypes_serve_as_strata(column):
    table = create_reports_table(range(4), band=column, date="2024-01-01")
    reports = signals.read_reports(table, details=["band"])
    pair_counts = signals.Counts.from_pairs(table.assign(count=1), strata=["band"])
    for counts in (reports.count(["band"]), pair_counts):
        assert counts.margins.total.tolist() == [2, 1, 1]
        assert counts.strata["band"][1] in (column[1], pd.Timestamp(2024, 10, 1))
    assert len(reports.select(where={"band": reports.count("band").strata["band"][0]})) == 2
    assert len(reports.select(where={"band": None})) == 1
    assert signals.explain(reports, "A", "x", strata=["band"]).strata["total"].tolist() == [2, 1, 1]
    assert len(signals.scan(reports, strata=["band"]).alerts) == 1


def test_categorical_ids_and_daily_periods_are_accepted():
    days = pd.period_range("2024-01-30", periods=3, freq="D")
    reports = signals.read_reports(create_small_table(report=pd.Categorical([1, 2, 3]), date=days))
    assert len(reports.select(end="2024-01", ids=[2, 3])) == 1
