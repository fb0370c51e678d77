import numpy as np
import pandas as pd
import pytest

from clinbayes import datasets, signals
from naive import signals as naive


@pytest.mark.parametrize("seed", range(6))
def test_merge_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    lists = [list(rng.permutation(list("abcdefg"))[: rng.integers(3, 7)]) for _ in range(4)]
    rankings = {k: pd.DataFrame({"exposure": "x", "event": names}) for k, names in enumerate(lists)}
    merged = signals.merge(rankings, top=3)
    best = naive.minimize_footrule(lists, 3)
    assert (
        naive.compute_footrule(merged["event"].tolist(), lists, 3)
        == merged.attrs["distance"]
        == best
    )


def create_ranking(exposure, events):
    return pd.DataFrame({"exposure": exposure, "event": events})


def test_merge_matches_variant_spellings():
    first = create_ranking("Aspirin", ["Crohn's", "Rash"])
    second = create_ranking("ASPIRIN ", ["rash.", "CROHN^S"])
    merged = signals.merge({"a": first, "b": second, "c": first})
    assert merged.to_numpy().tolist() == [
        ["Aspirin", "Crohn's", 1, 2, 1],
        ["Aspirin", "Rash", 2, 1, 2],
    ]
    assert second["event"].tolist() == ["rash.", "CROHN^S"]


def test_merge_distinguishes_case_sensitive_abbreviations():
    rankings = {name: create_ranking(name, ["Rash"]) for name in ("DTaP", "dTap")}
    assert len(signals.merge(rankings)) == 2


def test_merge_rejects_pair_listed_in_two_spellings():
    with pytest.raises(ValueError, match=r"Ranking 'a' lists .*Aspirin.* twice"):
        signals.merge({"a": create_ranking("Aspirin", ["Rash", "rash"])})


def test_consensus_lists_only_pairs_that_all_four_flag():
    counts = signals.Counts.from_matrix(datasets.faers("statins"))
    merged = signals.consensus(counts, top=1000)
    flagged = [
        set(map(tuple, rank(counts).query("signal")[["exposure", "event"]].to_numpy()))
        for rank in (signals.bcpnn, signals.prr, signals.ror, signals.gps)
    ]
    assert set(zip(merged["exposure"], merged["event"], strict=True)) == set.intersection(*flagged)
