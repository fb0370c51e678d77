import numpy as np
import pytest

from clinbayes import tjm

estimator_checks = pytest.importorskip("sklearn.utils.estimator_checks")

pytestmark = [
    pytest.mark.filterwarnings("ignore::clinbayes.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::clinbayes.tjm.ComponentWarning"),
    pytest.mark.filterwarnings("ignore::clinbayes.tjm.UnusualPatientWarning"),
]


def create_classifier():
    return tjm.Classifier(seed=1, components=8, max_sweeps=40)


@estimator_checks.parametrize_with_checks([create_classifier()])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("row_count", "label_count"), [(119, 120), (120, 119)])
@pytest.mark.parametrize("convert", [np.asarray, lambda values: values])
def test_fit_rejects_mismatched_lengths(table, row_count, label_count, convert):
    X, y = table[["marker"]][:row_count], table.ill[:label_count]
    with pytest.raises(ValueError, match=rf"\[{row_count}, {label_count}\]"):
        create_classifier().fit(convert(X), convert(y))


def test_fit_and_score_reject_conflicting_indexes(table):
    X, y = table[["marker"]], table.ill
    fitted = create_classifier().fit(X, y)
    for method in (create_classifier().fit, fitted.score):
        for inputs in ((X, y[::-1]), (X[1:], y[:-1])):
            with pytest.raises(ValueError, match=r"different indexes.*y\.loc\[X\.index\]"):
                method(*inputs)
    unrelated_index = X.rename(index="patient {}".format)
    assert fitted.score(unrelated_index, y) == fitted.score(X, y)


@pytest.mark.parametrize("dtype", ["str", "category", "string", object])
def test_fit_rejects_missing_label(table, dtype):
    with pytest.raises(ValueError, match="NaN at position 7"):
        create_classifier().fit(table[["marker"]], table.ill.mask(table.index == 7).astype(dtype))


def test_fit_accepts_text_categories_and_missing_cells(table):
    X = table.drop(columns="ill").assign(blood=table.blood.mask(table.index % 9 == 0))
    assert create_classifier().fit(X, table.ill).score(X, table.ill) > 0.85


def test_cross_validation_and_array_input(table):
    selection = pytest.importorskip("sklearn.model_selection")
    X, y = table[["marker", "grade", "age"]], table.ill
    scores = selection.cross_val_score(tjm.Classifier(seed=1), X, y, cv=2, scoring="roc_auc")
    assert scores.min() > 0.85
    plain = tjm.Classifier(seed=1).fit(X[["marker"]].to_numpy(), y)
    assert plain.predict([[0.5], [6.0]]).tolist() == ["no", "yes"]
