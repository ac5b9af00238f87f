"""This package holds the table model behind `FARMClassifier` and `FARMRegressor`.

The model is a stacked ensemble. Several predictors each estimate the target in their own way, and
weights that were fitted to their out-of-fold predictions combine them. One of the predictors is
kriging over the nearest training rows under a learned metric, so the model stores those rows.

The concepts
------------
`Model` (in `model`) is the fitted record that a model file stores. It holds the encodings of the
columns, the metric, the stored rows, their `Target`, and an `Ensemble`.

`Target` (in `targets`) holds the rows' labels or numbers, and their weights. It owns whatever
differs between classification and regression, so that the other classes need not know which it is.

`Query` (in `query`) is a block of rows to predict: encoded, projected by the metric, and with their
nearest stored rows found. It is the only input of a part, and it caches each part's output.

`Part` (in `parts`) is one base predictor: the neighbours, the additive column effects, the boosted
trees, or the trend in time. It maps a query to a `PartOutput`, whose *terms* are log probabilities
or estimates.

`Stack` (in `stack`) is the meta-learner. It takes a weighted sum of all the parts' terms, and turns
that into probabilities, or into an estimate and its range, which is a prediction interval.

`Shift` (in `shifts`) is a distribution shift, such as rows that are dated after training. It pairs
a `Condition`, which recognises such rows, with a second stack that was calibrated on them.

`Ensemble` (in `ensemble`) holds the parts, the usual stack and the shifts. All its stacks weigh the
same parts, so a shift costs no further search and no further forest.

The path of one prediction
--------------------------
1. `Model.queries` reads the table in blocks, and `columns` warns if its columns have drifted.
2. Each block is encoded twice: as *inputs* for the metric, in which a category is one-hot, and as
   *values* for the parts, in which a category is the index of its level.
3. `Neighbourhood.query` projects the inputs to *points*, finds the nearest stored rows, and returns
   the `Query`.
4. `Ensemble.predict` gets each part's output for the query, and the usual stack combines them.
5. For a row that meets a shift's condition, the prediction moves towards that of the shift's stack.
6. If the row equals stored rows, `duplicates` averages their targets into the prediction.

`Ensemble.ranges` takes the same path to a number's range, and the module `ranges` widens that for
cells which are unexpectedly missing or new.

Read `ensemble` first, then `query` and `parts`. The package `fitting` builds a model, and
`provenance` holds what the model remembers of that fit.
"""
