"""The peers' features and models. Their settings were chosen on the tuning tables and texts, with seed 100."""

from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.optimize import minimize
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler, normalize

from experiments.labels.table_tasks import TEXT_COLUMN, Task, read

RUNS = Path(__file__).parents[2] / "runs"
TABLE_C, TEXT_C, LEAF_ROWS, BESIDE_TEXT = 1.0, 100.0, 5, 0.2


def encode(pool: pd.DataFrame, rows: pd.DataFrame, unskew: bool = False) -> np.ndarray:
    """`rows` as numbers: imputed with indicators, standardised and one-hot, all as the pool decides."""
    numbers = list(pool.select_dtypes("number"))
    scalers = [PowerTransformer()] if unskew else [StandardScaler()]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), *scalers), numbers),
        (MissingIndicator(error_on_new=False), numbers),
        remainder=OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
    )
    return encoder.fit(pool).transform(rows).astype(float)


def minilm(name: str, texts: pd.Series) -> np.ndarray:
    """The embeddings of these texts. Those of the whole table are computed once, and kept."""
    everything, path = read(name)[TEXT_COLUMN[name]].tolist(), RUNS / "minilm" / f"{name}.npy"
    if not path.exists():
        from ital_jax.features import sentence_features

        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, sentence_features(everything))
    return np.load(path)[texts.map({text: row for row, text in enumerate(everything)}).to_numpy()]


def text_products(name: str, task: Task, view: str) -> np.ndarray:
    """The dot products of the pool's rows and then the test rows with the pool's, in `MiniLM` or `TF-IDF`."""
    rows, column, size = pd.concat([task.pool, task.x_test]), TEXT_COLUMN[name], len(task.pool)
    if view == "MiniLM":
        x = minilm(name, rows[column])
        products = x @ x[:size].T
    else:
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True)
        x = normalize(make_union(words, characters).fit(task.pool[column]).transform(rows[column])).astype(np.float32)
        products = (x @ x[:size].T).toarray()
    if rows.shape[1] > 1:
        others = BESIDE_TEXT * encode(task.pool.drop(columns=column), rows.drop(columns=column), unskew=True)
        products = products + others @ others[:size].T
    return products


def in_span(products: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Coordinates in the span of the labelled rows. They leave logistic regression as it is, and make it quicker."""
    values, vectors = np.linalg.eigh(np.float64(products[np.ix_(rows, rows)]))
    kept = values > 1e-5
    return products[:, rows] @ (vectors[:, kept] / np.sqrt(values[kept]))


def _boosting(seed: int, labels: int) -> dict:
    """LightGBM's own settings allow no split under 40 labels, and few under 400."""
    leaves = {"num_leaves": 8, "min_child_samples": min(LEAF_ROWS, max(2, labels // 20)), "min_data_in_bin": 1}
    sampling = {"colsample_bytree": 0.7, "subsample": 0.8, "subsample_freq": 1, "random_state": seed}
    return {"max_bin": 63, "n_jobs": 1, "force_col_wise": True, "verbose": -1, **leaves, **sampling}


# Each makes a model from a seed and the number of labels.
MODELS = {
    "forest": lambda seed, labels: RandomForestClassifier(100, max_features=0.33, random_state=seed),
    "LightGBM": lambda seed, labels: LGBMClassifier(**_boosting(seed, labels)),
    "logistic regression": lambda seed, labels: LogisticRegression(C=TABLE_C, tol=1e-3, max_iter=300),
    "text": lambda seed, labels: LogisticRegression(C=TEXT_C, max_iter=300),
    "extra trees": lambda seed, labels: ExtraTreesRegressor(100, random_state=seed),
    "LightGBM regression": lambda seed, labels: LGBMRegressor(**_boosting(seed, labels)),
    "ridge": lambda seed, labels: RidgeCV(np.logspace(-2, 4, 19)),
}


class GrowingGP:
    """scikit-learn's GP with a Matérn, a linear and a noise kernel, for a run in which the labels grow.

    The kernel is optimised again whenever the labels have grown by 40%. The search starts halfway between the last
    optimum and the first guess, so that a column dismissed on few labels can come back.
    """

    def __init__(self, columns: int, scale_per_column: bool):
        scale = np.sqrt(columns)
        smooth = kernels.Matern(np.full(columns if scale_per_column else 1, scale), (scale / 30, scale * 100), nu=2.5)
        linear = kernels.ConstantKernel(0.1 / columns, (1e-5, 10)) * kernels.DotProduct(1, "fixed")
        self.kernel = kernels.ConstantKernel(1, (1e-2, 1e2)) * smooth + linear + kernels.WhiteKernel(0.1, (1e-3, 2))
        self.first_guess, self.optimised_at = self.kernel.theta, 0

    def _optimise(self, objective, last, bounds):
        start = (last + self.first_guess) / 2
        found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 15})
        return found.x, found.fun

    def fit(self, x: np.ndarray, y: np.ndarray) -> GaussianProcessRegressor:
        due = len(y) >= 1.4 * self.optimised_at
        model = GaussianProcessRegressor(self.kernel, optimizer=self._optimise if due else None, normalize_y=True)
        self.kernel, self.optimised_at = model.fit(x, y).kernel_, len(y) if due else self.optimised_at
        return model
