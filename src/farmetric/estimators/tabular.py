"""What the estimators for raw tables, `FARMClassifier` and `FARMSelector`, share."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from farmetric.arrays import Array
from farmetric.estimators.checks import checked_parameters, draw_seed, encode_labels, unboxed
from farmetric.tables import (
    Encoding,
    Schema,
    Table,
    TableWarning,
    as_table,
    fit_encoding,
    infer_schema,
)
from farmetric.training.copies import distinct_rows
from farmetric.training.folds import MOST_ROWS, automatic_folds, sample
from farmetric.training.trials import Candidate
from farmetric.training.triplets import Recipe
from farmetric.training.tuning import Tuned, Tuner
from farmetric.wording import quoted

# A wide neighbourhood, which averages over noisy labels, and the narrow one of `FARM`.
_NEIGHBOURHOODS = (14, 6)
# Ramps quadruple the inputs, and among so many columns they only add noise.
_MOST_PIECEWISE_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Study:
    """A labelled table, and the encodings and neighbourhoods that may suit it."""

    table: Table
    schema: Schema
    classes: Array
    codes: Array
    class_weights: Array
    seed: int
    # The rows that tuning looks at, and its folds within those.
    rows: Array
    folds: list[tuple[Array, Array]]
    options: list[tuple[Encoding, Recipe]]
    # How often a row occurs on average, if copies were kept out of those rows; otherwise 1.
    repeats: float

    @property
    def n_tasks(self) -> int:
        """How often `tune` reports progress."""
        encodings = len({id(encoding) for encoding, _ in self.options})
        trials = encodings + len(self.options) // encodings - 1
        return len(self.folds) * (trials + (trials > 1))

    def candidate(
        self, choice: int, max_features: int | None, rows: Any = slice(None)
    ) -> Candidate:
        encoding, recipe = self.options[choice]
        inputs, codes = encoding.transform(self.table.take(rows), quiet=True), self.codes[rows]
        weights, max_features = self.class_weights, unboxed(max_features)
        return Candidate(inputs, codes, encoding.groups, recipe, weights, max_features, self.seed)

    def tune(
        self,
        max_features: int | None,
        n_jobs: int | None,
        done: Callable[[], None],
        n_neighbors: int | str = "auto",
    ) -> Tuned:
        candidates: list[Candidate] = []
        for choice, (encoding, recipe) in enumerate(self.options):
            if choice and encoding is self.options[choice - 1][0]:
                candidates.append(replace(candidates[-1], recipe=recipe))
            else:
                candidates.append(self.candidate(choice, max_features, self.rows))
        return Tuner(self.folds, n_jobs, done, unboxed(n_neighbors)).tune(candidates)


class TableEstimator(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that decides what each column is, and reports by the user's column names."""

    encoding: str
    random_state: Any
    feature_importances_: Array
    _schema: Schema
    # The positions of the kept columns, ascending.
    _kept: Array

    def get_support(self, indices: bool = False) -> Array:
        """Return the columns that are kept.

        Parameters
        ----------
        indices : bool, default=False
            Return their positions instead of a mask.

        Returns
        -------
        ndarray
        """
        check_is_fitted(self)
        return self._kept.copy() if indices else np.isin(range(self.n_features_in_), self._kept)

    @property
    def columns_(self) -> pd.DataFrame:
        kept, schema = self.get_support(), self._schema
        facts = {"kind": schema.kinds, "kept": kept, "importance": self.feature_importances_}
        return pd.DataFrame(facts | {"note": schema.notes}, pd.Index(schema.names, name="column"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_kept")

    def _study(self, X: Any, y: Any, class_weight: Any = None) -> Study:
        parameters = checked_parameters(self)
        table = as_table(X)
        classes, codes = encode_labels(y, table.n_rows, type(self).__name__)
        schema = infer_schema(table, codes)
        if schema.leaks:
            warnings.warn(
                f"The target can be read off {quoted([schema.names[i] for i in schema.leaks])}. "
                "If that will not be known for new rows, drop it: the scores are too good.",
                TableWarning,
                stacklevel=3,
            )
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        sampled, encodings = sample(codes, MOST_ROWS, rng), self._encodings(table, schema)
        inputs = encodings[0].transform(table.take(sampled), quiet=True)
        rows = sampled[distinct_rows(inputs, codes[sampled], encodings[0].groups)]
        # The encoder has scaled each column as a whole, which its inputs must not undo.
        recipe = Recipe.of(parameters, standardize=False)
        sizes = _NEIGHBOURHOODS if isinstance(recipe.n_targets, str) else _NEIGHBOURHOODS[:1]
        options = [
            (encoding, replace(recipe, neighbours=size)) for encoding in encodings for size in sizes
        ]
        weights = _class_weights(class_weight, classes, codes)
        folds, repeats = automatic_folds(codes[rows], rng), len(sampled) / len(rows)
        return Study(table, schema, classes, codes, weights, seed, rows, folds, options, repeats)

    def _encodings(self, table: Table, schema: Schema) -> list[Encoding]:
        if self.encoding == "piecewise" and table.is_sparse:
            raise ValueError("encoding='piecewise' would fill a sparse matrix; use 'plain'.")
        if self.encoding != "auto":
            return [fit_encoding(table, schema, self.encoding == "piecewise")]
        plain = fit_encoding(table, schema)
        if table.is_sparse or len(schema.used) > _MOST_PIECEWISE_COLUMNS:
            return [plain]
        piecewise = fit_encoding(table, schema, piecewise=True)
        return [plain, piecewise] if len(piecewise.groups) > len(plain.groups) else [plain]

    def _adopt(self, study: Study, kept: Array, importances: Array) -> None:
        self._schema, self._kept, self.feature_importances_ = study.schema, kept, importances
        self.n_features_in_ = len(study.table.names)
        self.__dict__.pop("feature_names_in_", None)
        if study.table.named:
            self.feature_names_in_ = np.array(study.table.names, dtype=object)


def _class_weights(class_weight: Any, classes: Array, codes: Array) -> Array:
    if isinstance(class_weight, dict):
        known = classes.tolist()
        if unknown := [str(label) for label in class_weight if label not in known]:
            raise ValueError(f"class_weight names labels that y lacks: {quoted(unknown)}.")
        given = [class_weight.get(label, 1) for label in known]
        weights = np.array([each if isinstance(each, Real) else np.nan for each in given], float)
    else:
        weights = compute_class_weight(class_weight, classes=np.arange(len(classes)), y=codes)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("class_weight must hold finite weights from 0 up, and not only zeros.")
    return np.asarray(weights / weights[codes].mean())
