import numpy as np
import pandas as pd
import pytest

from clinbayes import datasets, signals
from clinbayes.signals import Counts
from naive import signals as naive


def create_pair_table(*rows, extra=()):
    return pd.DataFrame(rows, columns=["exposure", "event", "count", *extra])


@pytest.mark.parametrize("name", ["statins", "beta-blockers", "sedatives"])
def test_background_counts_in_margins_but_is_not_ranked(name):
    matrix = datasets.faers(name)
    melted = matrix.reset_index().melt("event", var_name="exposure", value_name="count")
    forms = Counts.from_matrix(matrix.T, exposures="index"), Counts.from_pairs(melted)
    for counts in (Counts.from_matrix(matrix), *forms):
        ranking = signals.bcpnn(counts, min_count=0)
        assert len(ranking) == (matrix.shape[0] - 1) * (matrix.shape[1] - 1)
        assert "Other" not in {*ranking["exposure"], *ranking["event"]}
        assert counts.total == matrix.to_numpy().sum()
        assert "never ranked: 'Other'" in repr(counts)


def test_background_can_be_overridden_or_disabled():
    matrix = pd.DataFrame({"A": [1, 2], "Rest": [3, 4]}, ["x", "Other"])
    assert len(Counts.from_matrix(matrix, background=()).table()) == 4
    assert Counts.from_matrix(matrix, background=["Rest", "Other"]).table()["observed"].item() == 1
    with pytest.raises(ValueError, match="Did you mean 'Rest'"):
        Counts.from_matrix(matrix, background="Rests")


def test_min_margin_iterates_and_min_count_only_filters():
    # Dropping z puts C below min_margin, and dropping C then does the same to y.
    table = create_pair_table(
        ("A", "x", 20), ("B", "x", 12), ("B", "y", 4), ("C", "y", 7), ("C", "z", 5)
    )
    result = Counts.from_pairs(table).table(min_count=15, min_margin=10)
    assert result.to_numpy().tolist() == [["A", "x", 20, 20.0, 20, 32, 32]]


def test_duplicate_pairs_and_spellings_are_summed():
    table = create_pair_table(
        ("Aspirin", "x", 1), ("Aspirin", "x", 2), (" aspirin", "x", 4), ("B", "NA", 0)
    )
    before = table.copy()
    counts = Counts.from_pairs(table)
    assert counts.two_by_two("Aspirin", "x").to_numpy().tolist() == [[7, 0], [0, 0]]
    assert (list(counts.exposures), list(counts.events)) == (["Aspirin", "B"], ["NA", "x"])
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("dtype", [str, object, "string", "category"])
def test_name_order_is_independent_of_dtype(dtype):
    table = create_pair_table(("b", "x", 1), ("C.", "x", 2), ("A|a", "y", 4), ("C.", "y", 4))
    assert list(Counts.from_pairs(table.astype({"exposure": dtype})).exposures) == [
        "A|a",
        "b",
        "C.",
    ]


def test_stratified_pair_table_matches_reference():
    rng = np.random.default_rng(1)
    grid = rng.poisson(1.5, (3, 4, 5)) + (np.arange(3) == 0)[:, None, None]
    rows = [(i, j, grid[s, i, j], ["old", "young", None][s]) for s, i, j in np.ndindex(grid.shape)]
    counts = Counts.from_pairs(create_pair_table(*rows, extra=["age"]), strata=["age"])
    for name in ("prr", "ror"):
        for row in getattr(signals, name)(counts).itertuples(index=False):
            a, ni, nj = grid[:, row[0], row[1]], grid[:, row[0]].sum(1), grid[..., row[1]].sum(1)
            cells = np.column_stack([a, ni - a, nj - a, grid.sum((1, 2)) - ni - nj + a])
            assert row[2:4] == pytest.approx(naive.compute_observed_expected(cells))
            assert row[4:7] == pytest.approx(naive.compute_mantel_haenszel(cells, name == "ror"))


def test_given_expected_counts_are_used_or_rejected():
    counts = Counts.from_pairs(
        create_pair_table(("B", "x", 3, 0.5), ("A", "x", 1, 2), extra="E"), expected="E"
    )
    assert signals.bcpnn(counts)["ic"].tolist() == pytest.approx(np.log2([3.5, 0.6]))
    with pytest.raises(ValueError, match="PRR cannot use"):
        signals.prr(counts)


@pytest.mark.parametrize("count", [-1, 2.5, np.nan, None, np.inf, "many"])
def test_invalid_count_error_names_column_and_row(count):
    with pytest.raises(ValueError, match=r"Column 'count' holds .* in row 1"):
        Counts.from_pairs(create_pair_table(("A", "x", 1), ("B", "x", count)))
    with pytest.raises(ValueError, match="Column 'B' holds"):
        Counts.from_matrix(pd.DataFrame({"A": [1, 2], "B": [3, count]}))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Counts.from_pairs(create_pair_table()), "empty"),
        (lambda: Counts.from_pairs(create_pair_table(("A", "x", 0))), "Every count is zero"),
        (lambda: Counts.from_pairs(create_pair_table(("A", "x", 1e16))), "Too many"),
        (
            lambda: Counts.from_pairs(create_pair_table((None, "x", 1))),
            "'exposure' has no name in row 0",
        ),
        (
            lambda: Counts.from_pairs(create_pair_table((" ", "x", 1))),
            "'exposure' has no name in row 0",
        ),
        (
            lambda: Counts.from_pairs(create_pair_table(("A", "x", 1)), event="evnt"),
            "Did you mean 'event'",
        ),
        (
            lambda: Counts.from_pairs(create_pair_table(("A", "x", 1)), event="exposure"),
            "two parameters",
        ),
        (
            lambda: Counts.from_pairs(create_pair_table(("A", "x", 1))).table(min_count=-1),
            "min_count",
        ),
        (
            lambda: Counts.from_pairs(create_pair_table(("A", "x", 1))).table(min_margin=5),
            "Lower it",
        ),
        (lambda: Counts.from_matrix(create_pair_table(("A", "x", 1))), "set_index"),
        (lambda: Counts.from_matrix(pd.DataFrame({"A": [1], "Total": [1]})), "looks like a total"),
        (lambda: Counts.from_matrix(pd.DataFrame({"A": [1, 1]}, ["x", "x"])), "more than once"),
        (lambda: signals.bcpnn(create_pair_table(("A", "x", 1))), "Counts.from_pairs"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_too_many_strata_raise():
    table = pd.DataFrame({"exposure": range(6000), "event": range(6000), "count": 1})
    with pytest.raises(ValueError, match="into bands"):
        Counts.from_pairs(table.assign(age=range(6000)), strata="age")
