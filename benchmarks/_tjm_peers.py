"""Each method as a function from a training table and a test table to P(outcome = 1)."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from uv import find_uv_bin

from clinbayes import tjm

Prediction = tuple[np.ndarray, float]  # probabilities, and the CPU seconds that fitting took
Method = Callable[[pd.DataFrame, pd.DataFrame, int], Prediction]


def _run_sklearn(estimator: Any, train: pd.DataFrame, test: pd.DataFrame) -> Prediction:
    preprocessor = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    start_time = time.process_time()
    fit = make_pipeline(preprocessor, estimator).fit(train.drop(columns="outcome"), train.outcome)
    seconds = time.process_time() - start_time
    return fit.predict_proba(test.drop(columns="outcome"))[:, 1], seconds


def run_logistic(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Prediction:
    return _run_sklearn(LogisticRegression(max_iter=5000), train, test)


def run_forest(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Prediction:
    return _run_sklearn(RandomForestClassifier(500, random_state=seed), train, test)


def run_lace(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Prediction:
    """Binary columns are passed as categorical."""
    varying = train.columns[train.nunique() > 1]  # Lace rejects a constant column
    binary = train.columns[train.nunique() == 2]
    with TemporaryDirectory() as directory:
        for name, table in {"train": train[varying], "test": test[varying]}.items():
            numeric = table.select_dtypes("number").astype(float)
            text = numeric.filter(binary).map(str, na_action="ignore")
            converted = table.assign(**numeric).assign(**text).reset_index(names="ID")
            converted.astype({"ID": str}).to_parquet(Path(directory, f"{name}.parquet"))
        script = Path(__file__).with_name("_lace.py")
        command = [find_uv_bin(), "run", "--quiet", "--python=3.14", script, directory, str(seed)]
        probabilities, seconds = json.loads(subprocess.check_output(command))
    return np.array(probabilities), seconds


def run_tjm(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Prediction:
    """The model is not told which column is the outcome."""
    start_time = time.process_time()
    model = tjm.learn(train, seed=seed, progress=False)
    seconds = time.process_time() - start_time
    return model.predict("outcome", test)[1].to_numpy(), seconds
