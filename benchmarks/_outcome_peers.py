# /// script
# requires-python = "==3.14.*"
# dependencies = ["catboost==1.2.10", "scikit-survival==0.28.0"]
# ///
"""The peers on one fold: `uv run _outcome_peers.py TASK.npz RESULT.npz`.

For each test row, each peer gives the probability of each level, the quantiles at the task's
`points`, or the risk of an event by those times. The peers have no build for Python 3.15.
"""

import sys
import warnings

import numpy as np
from catboost import CatBoost
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.util import Surv

TREE_COUNT, INNER_FOLD_COUNT = 300, 5
PENALTIES = np.logspace(-4, 4, 13)

task = np.load(sys.argv[1])
kind, y, points = str(task["kind"]), task["y"], task["points"]
scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(task["train"])
train, test = scaler.transform(task["train"]), scaler.transform(task["test"])


def fit_catboost(loss: str, labels: np.ndarray) -> CatBoost:
    """With as many trees as early stopping on every fifth row selects."""
    options = {"loss_function": loss, "verbose": 0, "thread_count": 1, "border_count": 64}
    options |= {"allow_writing_files": False, "learning_rate": 0.05}
    x, is_validation = task["train"], np.arange(len(labels)) % INNER_FOLD_COUNT == 0
    is_validation[np.unique(labels, return_index=True)[1][: len(points)]] = False
    pilot = CatBoost(options | {"early_stopping_rounds": 40}).fit(
        x[~is_validation],
        labels[~is_validation],
        eval_set=(x[is_validation], labels[is_validation]),
    )
    return CatBoost(options | {"iterations": pilot.tree_count_}).fit(x, labels)


def predict_levels() -> list[np.ndarray]:
    linear = LogisticRegressionCV(Cs=PENALTIES, scoring="neg_log_loss", max_iter=1000)
    forest = RandomForestClassifier(TREE_COUNT, min_samples_leaf=2, random_state=0)
    boosted = fit_catboost("MultiClass" if len(points) > 2 else "Logloss", y)
    return [
        *(model.fit(train, y).predict_proba(test) for model in (linear, forest)),
        boosted.predict(task["test"], prediction_type="Probability"),
    ]


def predict_quantiles() -> list[np.ndarray]:
    """Ridge with its leave-one-out residuals, a quantile forest, and boosted quantiles."""
    apply_link, invert_link = (np.log1p, np.expm1) if kind == "count" else (np.array, np.array)
    ridge = RidgeCV(PENALTIES, store_cv_results=True, scoring="neg_mean_squared_error")
    ridge.fit(train, apply_link(y))
    residuals = apply_link(y) - ridge.cv_results_[:, np.searchsorted(PENALTIES, ridge.alpha_)]
    linear = invert_link(ridge.predict(test)[:, None] + np.quantile(residuals, points))
    forest = RandomForestRegressor(
        TREE_COUNT, min_samples_leaf=5, max_features=1 / 3, random_state=0
    )
    train_leaves = forest.fit(train, y).apply(train)
    matches = (leaves == train_leaves for leaves in forest.apply(test))
    weights = ((match / match.sum(axis=0)).sum(axis=1) for match in matches)
    quantiles = [np.quantile(y, points, weights=w, method="inverted_cdf") for w in weights]
    boosted = fit_catboost(f"MultiQuantile:alpha={','.join(map(str, points))}", y)
    return [linear, np.array(quantiles), np.sort(boosted.predict(task["test"]))]


def predict_risks() -> list[np.ndarray]:
    """Cox with the penalty of the best concordance, a survival forest, and boosted Cox."""
    event, target = task["event"], Surv.from_arrays(task["event"], y)
    cox = GridSearchCV(CoxPHSurvivalAnalysis(), {"alpha": np.logspace(-1, 2, 4)}).fit(train, target)
    forest = RandomSurvivalForest(TREE_COUNT // 3, min_samples_leaf=10, random_state=0)
    boosted = fit_catboost("Cox", np.where(event, y + 1, -y - 1))
    baseline = BreslowEstimator().fit(boosted.predict(task["train"]), event, y)
    curves = (
        cox.best_estimator_.predict_survival_function(test),
        forest.fit(train, target).predict_survival_function(test),
        baseline.get_survival_function(boosted.predict(task["test"])),
    )
    return [1 - np.array([curve(points) for curve in peer]) for peer in curves]


warnings.simplefilter("ignore")
predictors = {"binary": predict_levels, "multi-level": predict_levels, "censored": predict_risks}
results = predictors.get(kind, predict_quantiles)()
np.savez(sys.argv[2], **dict(zip(("Linear", "Forest", "CatBoost"), results, strict=True)))
