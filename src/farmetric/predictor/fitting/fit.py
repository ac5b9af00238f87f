"""Run the steps of a fit, from a `TrainingSet` to a `Model`. The package's docstring lists them."""

from dataclasses import replace
from functools import partial

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.notes import warn
from farmetric.data.tables import store_rows
from farmetric.predictor.columns.directions import find_directions
from farmetric.predictor.columns.drift import find_constants
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.fitting.column_path import column_path
from farmetric.predictor.fitting.cross_validation import Validation, cross_validate
from farmetric.predictor.fitting.importance import PermutationImportance
from farmetric.predictor.fitting.options import FitOptions
from farmetric.predictor.fitting.refit import (
    out_of_fold_predictions,
    refit_ensemble,
    usual_distances,
)
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.fitting.selection.correlated import find_correlated_columns
from farmetric.predictor.fitting.selection.screening import ColumnScreen, Screening
from farmetric.predictor.fitting.selection.short_list import ShortList
from farmetric.predictor.model import Model
from farmetric.predictor.provenance import TrainingLog


def fit_model(training_set: TrainingSet, options: FitOptions) -> Model:
    """Fit a classifier or a regressor to a training set. The caller adds the rows' ids."""
    if training_set.effort.selects_columns:
        validation = _validate_selected_columns(training_set, options)
    else:
        validation = _validate_all_columns(training_set, options)
    columns = describe_columns(training_set, validation, options)
    model = _finish_model(training_set, validation, columns, options)
    distances = usual_distances(model, training_set, validation, options.pool)
    return replace(model, held_out_distances=distances)


def _validate_all_columns(training_set: TrainingSet, options: FitOptions) -> Validation:
    """Cross-validate the parts on every usable column."""
    options.advance("learning", 1)
    encoding = training_set.metric_encoding(
        options.encoding, len(training_set.plain_encoding.sources)
    )
    return cross_validate(training_set, encoding, options)


def _validate_selected_columns(
    training_set: TrainingSet, options: FitOptions, *, max_tries: int = 3
) -> Validation:
    """Test the columns, and cross-validate the parts on those that pass.

    A single permutation test can miss a weak column, so borderline ones get up to ``max_tries``.
    """
    options.advance("choosing columns", 0)
    screening = ColumnScreen.of(training_set).run(training_set.seed, max_tries=max_tries)
    n_passed = int(screening.passed.sum())
    if not n_passed:
        warn(
            "No column is more informative about the target than shuffled columns, so only the "
            "strongest is kept. The columns may say nothing about it, or the rows may be too few "
            "to tell."
        )
    n_kept = max(n_passed, 1)
    if isinstance(options.max_features, int):
        n_kept = min(n_kept, options.max_features)
    options.advance("learning", 1)
    return validate_best_columns(training_set, screening, n_kept, options)


def validate_best_columns(
    training_set: TrainingSet, screening: Screening, n_kept: int, options: FitOptions
) -> Validation:
    """Cross-validate the parts on the best ``n_kept`` columns, or with "auto" on as few as do.

    If more columns passed the screening, a first fit to all of those ranks them by importance.
    """
    best = screening.ranked()[: max(n_kept, screening.passed.sum())]
    sources = np.sort(training_set.plain_encoding.sources[best])
    encoding = training_set.metric_encoding(options.encoding, len(sources))
    # The trial fits need no trees on all the rows of a long table, and complete no stage.
    examples_only = training_set
    if training_set.long_sample is not None:
        examples_only = replace(training_set, long_sample=None)
    quiet = replace(options, advance=lambda *_: options.advance("narrowing the columns", 0))

    def try_columns(chosen: Array) -> Validation:
        return cross_validate(examples_only, encoding.keep(chosen), quiet)

    measure = partial(PermutationImportance().measure, training_set, pool=options.pool)
    if options.max_features == "auto":
        sources = ShortList().search(try_columns(sources), try_columns, measure)
    elif len(sources) > n_kept:
        sources = np.sort(_by_importance(sources, measure(try_columns(sources)).shares)[:n_kept])
    return cross_validate(training_set, encoding.keep(sources), options)


def describe_columns(
    training_set: TrainingSet, validation: Validation, options: FitOptions
) -> Columns:
    """Measure the kept columns' importances and directions, and how few columns would do."""
    options.advance("measuring importance", 1)
    schema = training_set.schema
    encoding = validation.encoding
    sources = encoding.sources
    measured = PermutationImportance().measure(training_set, validation, options.pool)
    importances = measured.shares
    masks, scores = column_path(validation, importances, options.pool)

    def for_all_columns(values: Array) -> Array:
        """Expand the last axis from the kept columns to all the table's, with zeros."""
        expanded = np.zeros((*values.shape[:-1], encoding.n_columns))
        expanded[..., sources] = values
        return expanded

    path = {
        "score": scores,
        "n_features": masks.sum(axis=1).astype(float),
        "importances": for_all_columns(masks * importances / (masks @ importances)[:, None]),
        "chosen": masks.all(axis=1),
    }
    directions = find_directions(
        training_set.example_table.select(sources),
        sources,
        [schema.kinds[source] for source in sources],
        importances,
        training_set.example_target,
        dict(schema.special),
    )
    ranked = _by_importance(sources, importances)
    correlated = find_correlated_columns(
        training_set.example_table, training_set.plain_encoding, ranked
    )
    return Columns(
        schema,
        encoding,
        for_all_columns(importances),
        for_all_columns(measured.margins),
        correlated,
        directions,
        path,
        find_constants(training_set.table, schema),
        ShortList().estimate_count(validation, measured),
    )


def _by_importance(sources: Array, importances: Array) -> Array:
    """Sort columns from the most important to the least."""
    return np.asarray(sources[np.argsort(-importances, kind="stable")])


def _finish_model(
    training_set: TrainingSet, validation: Validation, columns: Columns, options: FitOptions
) -> Model:
    """Refit the parts and store the rows. The model still lacks its usual distances."""
    options.advance("storing the rows", 1)
    table = training_set.table
    # The saved metric is the mean of those that were validated, and is never learned again.
    metric = validation.neighbours.mean_metric()
    ensemble, points = refit_ensemble(training_set, validation, metric, options)

    stored = (
        slice(0, table.n_rows)
        if training_set.stored_positions is None
        else training_set.stored_positions
    )
    target = training_set.stored_target
    # The order breaks ties between equally near rows, so it is shuffled to favour no class.
    eligible = np.random.default_rng(0).permutation(np.flatnonzero(target.weights))
    model = Model(
        columns=columns,
        value_encoding=validation.examples.value_encoding,
        metric=metric,
        points=points,
        rows=store_rows(table.take(stored), validation.encoding.sources),
        ids=None,
        target=target,
        eligible=eligible,
        ensemble=ensemble,
        log=TrainingLog(validation.encoding.style, _logged_row_count(training_set)),
        held_out_distances=np.empty(0),
        out_of_fold=out_of_fold_predictions(training_set, validation),
        dependence=training_set.dependence.take(np.arange(table.n_rows)[stored]),
    )
    return model.with_profile()


def _logged_row_count(training_set: TrainingSet) -> int | None:
    """Return the number of training rows if the table is long or not stored whole, else None."""
    if training_set.long_sample is not None:
        return training_set.long_sample.n_rows
    if training_set.stored_positions is not None:
        return training_set.table.n_rows
    return None
