import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clinbayes import datasets, signals
from clinbayes.signals.measures.fisher import compute_log_p_values
from naive import signals as naive

PRIOR = signals.GammaMixture(0.2, 0.1, 2, 4, 1 / 3)

MEASURES = {
    "bate": signals.bcpnn,
    "noren": lambda *arguments: signals.bcpnn(*arguments, method="noren"),
    "dirichlet": lambda *arguments: signals.bcpnn(*arguments, method="dirichlet"),
    "prr": signals.prr,
    "ror": signals.ror,
    "fisher": signals.fisher,
    "gps": lambda *arguments: signals.gps(*arguments, prior=PRIOR),
}

IC = ["ic", "ic025", "ic975"]

TABLES = np.floor(10 ** (np.random.default_rng(1).random((12, 4)) * [2, 3, 3, 5])).astype(int)

TABLES = [tuple(table) for table in TABLES.tolist()]


def apply_measure(name, a, b, c, d):
    matrix = pd.DataFrame([[a, c], [b, d]], ["event", "Other"], ["drug", "Other"])
    return MEASURES[name](signals.Counts.from_matrix(matrix), 0, 0).iloc[0]


def to_cells(n, ni, nj, total):
    return n, ni - n, nj - n, total - ni - nj + n


def get_interval(row, name):
    return [row[name], row[f"{name}025"], row[f"{name}975"]]


@pytest.mark.parametrize(
    ("margins", "published"),
    [((161, 8943, 353), 6.1227389315902689), ((125, 14005, 158), 5.9146861811596798)],
)
def test_bate_matches_rankv(margins, published):
    row = apply_measure("bate", *to_cells(*margins, 3_424_353))
    assert row["ic025"] == pytest.approx(published, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "column", "published"),
    [
        ("noren", "ic", [1.396696, -0.340062, 2.476426]),
        ("prr", "prr", [6.385965, 1.554483, 26.23416]),
        ("ror", "ror", [7.822222, 1.588901, 38.50912]),
    ],
)
def test_measures_match_pvda(name, column, published):
    row = apply_measure(name, *to_cells(4, 19, 7, 110))
    assert get_interval(row, column) == pytest.approx(published, rel=2e-6)


def test_ic_matches_published_values():
    row = apply_measure("noren", *to_cells(1, 10, 10, 100))
    assert list(row[IC]) == pytest.approx([0, -3.797227268361, 1.63975752112], abs=1e-10)
    row = apply_measure("dirichlet", *to_cells(10, 1000, 500, 100_000))
    assert row["ic025"] == pytest.approx(-0.085, abs=0.003)


@pytest.mark.parametrize("table", TABLES)
def test_closed_forms_match_reference(table):
    assert list(apply_measure("bate", *table)[IC]) == pytest.approx(
        naive.compute_bate_ic(*table), abs=1e-11
    )
    expected = naive.compute_noren_ic(*naive.compute_observed_expected([table]))
    assert list(apply_measure("noren", *table)[IC]) == pytest.approx(expected, abs=1e-11)
    for name in ("prr", "ror"):
        expected = naive.compute_mantel_haenszel([table], odds=name == "ror")
        assert get_interval(apply_measure(name, *table), name) == pytest.approx(expected, rel=1e-11)
    exact = naive.compute_fisher_p(*table)
    log10 = math.log10(exact.numerator) - math.log10(exact.denominator)
    assert apply_measure("fisher", *table)["log10_p"] == pytest.approx(log10, abs=1e-10)


def test_fisher_is_exact_on_every_small_table():
    tables = np.array(list(itertools.product(range(5), repeat=4))[1:])
    a, b, c, d = tables.T.astype(float)
    exact = [float(naive.compute_fisher_p(*table)) for table in tables.tolist()]
    assert np.exp(compute_log_p_values(a, a + b, a + c, a + b + c + d)) == pytest.approx(
        exact, rel=1e-11
    )


@pytest.mark.parametrize(
    "table", [*TABLES[:8], (0, 5, 8, 5000), (1, 0, 0, 900), (30, 20, 0, 50), (1, 2, 1, 3)]
)
def test_dirichlet_limits_match_simulation(table):
    row, draws = apply_measure("dirichlet", *table), naive.sample_dirichlet_ic(*table, power=18)
    assert list(row[IC]) == pytest.approx(
        [draws.mean(), *np.quantile(draws, [0.025, 0.975])], abs=0.01
    )
    assert row["p0"] == pytest.approx((draws <= 0).mean(), abs=0.002)


@pytest.mark.parametrize("name", MEASURES)
def test_extreme_counts_give_ordered_limits_without_nan(name):
    for table in list(itertools.product([0, 3, 4_000_000_000], repeat=4))[1:]:
        row = apply_measure(name, *table)
        assert not row.isna().any(), table
        if name != "fisher":
            low, high = row.iloc[5], row.iloc[6]
            assert low <= high, table
        a, b, c, d = table
        if a * d <= b * c:
            assert not row["signal"], table


def test_large_counts_converge_to_unshrunk_ratios():
    table = (3 * 10**9, 10**10, 2 * 10**10, 4 * 10**11)
    n, expected = naive.compute_observed_expected([table])
    for name in ("bate", "noren", "dirichlet"):
        assert list(apply_measure(name, *table)[IC]) == pytest.approx(
            [math.log2(n / expected)] * 3, abs=1e-4
        )
    assert apply_measure("ror", *table)["ror"] == pytest.approx(6)
    row = apply_measure("gps", *table)
    assert row["ebgm"] == pytest.approx(n / expected, rel=1e-8)
    assert row["eb95"] / row["ebgm"] - 1 == pytest.approx(1.644854 / math.sqrt(n), rel=1e-3)
    # With this many reports the hypergeometric is normal, and its sd is sqrt(N) / 4.
    cell, excess = 10**10, 10**5
    row = apply_measure("fisher", cell + excess, cell - excess, cell - excess, cell + excess)
    assert row["p"] == pytest.approx(stats.norm.sf((excess - 0.5) / math.sqrt(cell / 4)), rel=1e-7)


@pytest.mark.parametrize("name", ["prr", "ror"])
def test_zero_cell_uses_haldane_correction(name):
    low = naive.compute_mantel_haenszel([(5.5, 20.5, 0.5, 900.5)], name == "ror")[1]
    assert get_interval(apply_measure(name, 5, 20, 0, 900), name) == pytest.approx(
        [np.inf, low, np.inf]
    )
    high = naive.compute_mantel_haenszel([(0.5, 20.5, 5.5, 900.5)], name == "ror")[2]
    assert get_interval(apply_measure(name, 0, 20, 5, 900), name) == pytest.approx([0, 0, high])
    assert get_interval(apply_measure(name, 5, 20, 0, 0), name) == [1, 0, np.inf]


@pytest.mark.parametrize("name", MEASURES)
def test_ranking_is_invariant_to_row_and_column_order(name):
    matrix = datasets.faers("statins")
    shuffled = matrix.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=1)
    first, second = (MEASURES[name](signals.Counts.from_matrix(m)) for m in (matrix, shuffled))
    pd.testing.assert_frame_equal(first, second)
    assert first.attrs["unit"] in ("bits", "ratio", "probability")


@pytest.mark.parametrize("rank", [*MEASURES.values(), signals.gps, signals.consensus])
def test_unreachable_min_count_gives_empty_ranking(rank):
    assert rank(signals.Counts.from_matrix(datasets.faers("statins")), 10**9).empty


def test_false_discovery_rates():
    counts = signals.Counts.from_matrix(datasets.faers("statins"))
    ranking = signals.bcpnn(counts)
    assert ranking["fdr"].to_numpy() == pytest.approx(ranking["p0"].expanding().mean())
    assert (ranking["signal"] == (ranking["p0"] < 0.025)).all()
    tests = signals.fisher(counts, min_count=0)
    assert tests["fdr"].to_numpy() == pytest.approx(stats.false_discovery_control(tests["p"]))
    listed = signals.fisher(counts, min_count=10)
    padded = np.pad(listed["p"], (0, len(tests) - len(listed)), constant_values=1)
    expected = stats.false_discovery_control(padded)[: len(listed)]
    assert listed["fdr"].to_numpy() == pytest.approx(expected, rel=1e-12)


def test_stratified_counts_default_to_noren_and_crude_measures_raise():
    counts = signals.simulate(500, seed=1).reports.count(strata="age")
    assert set(signals.bcpnn(counts)["method"]) == {"noren"}
    for crude_measure in (
        MEASURES["dirichlet"],
        signals.fisher,
        lambda c: signals.bcpnn(c, method="bate"),
    ):
        with pytest.raises(ValueError, match="adjusted counts"):
            crude_measure(counts)
    with pytest.raises(ValueError, match="Did you mean 'noren'"):
        signals.bcpnn(counts, method="norén")


@pytest.mark.parametrize("name", ["prr", "ror"])
@pytest.mark.parametrize(("report_count", "expected"), [(1, False), (2, False), (3, True)])
def test_ratio_signal_requires_three_reports(name, report_count, expected):
    result = apply_measure(name, report_count, 5, 5, 5000)
    assert result[f"{name}025"] > 1
    assert result["signal"] == expected
