import pandas as pd
import pytest

from clinbayes import datasets, synthetic


def test_csf_has_ages_in_years_and_no_missing_values():
    csf = datasets.csf()
    assert csf.shape == (333, 131)
    assert csf.notna().all(axis=None)
    assert (csf["age"].min(), csf["age"].max()) == (60.2, 97.0)
    assert csf["sex"].value_counts().to_dict() == {"female": 204, "male": 129}


def test_pbcseq_first_visits_match_pbc():
    first, pbc = datasets.pbcseq().query("day == 0").reset_index(), datasets.pbc().head(312)
    for name in ("treatment", "sex", "ascites", "bilirubin"):
        assert (first[name] == pbc[name]).mean() > 0.98, name


def test_pbc_arm_sizes_match_trial():
    pbc = datasets.pbc()
    assert pbc.shape == (418, 19)
    assert pbc["treatment"].value_counts().to_dict() == {"penicillamine": 158, "placebo": 154}
    assert pbc["treatment"][312:].isna().all()
    assert pbc["oedema"].notna().all()


@pytest.mark.parametrize(
    ("name", "shape", "drug", "published_total"),
    [
        ("statins", (50, 7), "Atorvastatin", 197_390),
        ("beta-blockers", (501, 9), "Bisoprolol", 134_297),
        ("sedatives", (1001, 11), "Diazepam", 74_859),
    ],
)
def test_faers_margins_match_published_totals(name, shape, drug, published_total):
    counts = datasets.faers(name)
    assert counts.shape == shape
    assert counts.index[-1] == counts.columns[-1] == "Other"
    assert counts[drug].sum() == published_total


def test_bundled_cohort_matches_generator():
    pd.testing.assert_frame_equal(datasets.synthetic_mci(), synthetic.cohort(seed=1))


def test_unknown_name_raises_with_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'statins'"):
        datasets.faers("statin")
    with pytest.raises(ValueError, match="no bundled table"):
        datasets.path("../pbc")
