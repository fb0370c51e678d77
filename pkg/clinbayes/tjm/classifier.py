"""The machine as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from clinbayes.tjm.learning import learn
from clinbayes.tjm.variates import Declarations, Nominal

_OUTCOME = "(outcome)"


def _check_indexes(X: Any, y: Any, name: str = "y") -> None:
    """Reject pandas inputs whose labels contradict scikit-learn's pairing by position."""
    if not (isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)):
        return
    row_labels, target_labels = X.index.tolist(), y.index.tolist()
    if X.index.equals(y.index) or set(row_labels).isdisjoint(target_labels):
        return
    for row, (row_label, target_label) in enumerate(zip(row_labels, target_labels, strict=False)):
        if row_label != target_label:
            raise ValueError(
                f"X and {name} have different indexes: row {row} is labelled {row_label!r} in X "
                f"and {target_label!r} in {name}. Pass {name}.loc[X.index] to pair them by label, "
                f"or {name}.to_numpy() to pair them by position."
            )


class Classifier(ClassifierMixin, BaseEstimator):
    """`learn` and `Model.predict`, for scikit-learn's cross-validation and calibration tools.

    Text, categories and missing values need no preprocessing. Give a column with rare levels the
    category dtype, so that every fold knows them all. The parameters are those of `learn`.

    Examples
    --------
    >>> X = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50})
    >>> y = ["ill"] * 40 + ["well"] * 60
    >>> Classifier(seed=1).fit(X, y).score(X, y)
    0.9
    """

    def __init__(
        self,
        variates: Declarations | None = None,
        seed: int | None = None,
        components: int | None = None,
        max_sweeps: int | None = None,
    ) -> None:
        self.variates = variates
        self.seed = seed
        self.components = components
        self.max_sweeps = max_sweeps

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _to_table(self, X: Any, reset: bool) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        checked = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame,
            dtype=None,
            ensure_all_finite="allow-nan",
        )
        table = pd.DataFrame(checked).set_axis(
            getattr(self, "feature_names_in_", range(self.n_features_in_)), axis="columns"
        )
        for name, column in table.items():
            if column.dtype == object and any(isinstance(cell, Mapping) for cell in column):
                raise TypeError(
                    f"Column {name!r} holds a dict. Each cell of the X argument must be a string, "
                    "a number or a range."
                )
        return table

    def fit(self, X: Any, y: Any) -> Self:
        """Learn predictors and outcome together; the result is kept as `model_`.

        Parameters
        ----------
        X
            The predictors: a DataFrame or an array, with a row a patient.
        y
            Each row's class.

        Returns
        -------
        Classifier
            This object, fitted.

        Examples
        --------
        >>> X = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50})
        >>> y = ["ill"] * 40 + ["well"] * 60
        >>> Classifier(seed=1).fit(X, y).model_.rows
        100
        """
        table, targets = self._to_table(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(table, targets)
        _check_indexes(X, y)
        if (missing := pd.isna(targets)).any():
            raise ValueError(
                f"Input y contains NaN at position {missing.argmax()}. Drop that row from X and y."
            )
        check_classification_targets(targets)
        self.classes_, codes = np.unique(targets, return_inverse=True)
        self.model_ = learn(
            pd.concat([table.reset_index(drop=True), pd.Series(codes, name=_OUTCOME)], axis=1),
            variates={**(self.variates or {}), _OUTCOME: Nominal(range(len(self.classes_)))},
            outcome=_OUTCOME,
            seed=self.seed,
            components=self.components,
            max_sweeps=self.max_sweeps,
            progress=False,
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`.

        Parameters
        ----------
        X
            The predictors: a DataFrame or an array, with a row a patient.

        Returns
        -------
        ndarray
            A row a patient and a column a class.

        Examples
        --------
        >>> X = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50})
        >>> y = ["ill"] * 40 + ["well"] * 60
        >>> Classifier(seed=1).fit(X, y).predict_proba(X[:1]).round(1).tolist()
        [[0.8, 0.2]]
        """
        check_is_fitted(self)
        return self.model_.predict(_OUTCOME, self._to_table(X, reset=False)).to_numpy(copy=True)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class. For a decision, use the probabilities and `decision.decide`.

        Parameters
        ----------
        X
            The predictors: a DataFrame or an array, with a row a patient.

        Returns
        -------
        ndarray
            A class for each row.

        Examples
        --------
        >>> X = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50})
        >>> y = ["ill"] * 40 + ["well"] * 60
        >>> Classifier(seed=1).fit(X, y).predict(X[49:51]).tolist()
        ['ill', 'well']
        """
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`.

        Parameters
        ----------
        X
            The predictors: a DataFrame or an array, with a row a patient.
        y
            Each row's class.
        sample_weight
            Each row's weight. By default, equal.

        Returns
        -------
        float
            The proportion of rows classified correctly.

        Examples
        --------
        >>> X = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50})
        >>> y = ["ill"] * 40 + ["well"] * 60
        >>> Classifier(seed=1).fit(X, y).score(X, y)
        0.9
        """
        _check_indexes(X, y)
        _check_indexes(X, sample_weight, "sample_weight")
        return super().score(X, y, sample_weight)
