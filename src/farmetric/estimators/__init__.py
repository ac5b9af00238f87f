"""The estimators give the library scikit-learn's interface.

An estimator checks its arguments, hands the work to a lower package, and keeps the result. That
result is one frozen *record*, which is also what a model file holds. The public fitted attributes
are derived from it, so a model that was fitted, loaded or edited looks the same.

`FARM` and `FARMCV` take numbers, and share `linear`. The estimators for raw tables share `tabular`.
Among those, `FARMClassifier` and `FARMRegressor` store their rows and predict, and share
`predictor`. `FARMMetric`, `FARMSelector`, `FARMAdapter` and `CompactModel` have a module each.
Read `farm` first for the paper's method, or `predictor` for the fit of a table.

`parameters` checks what the constructors take, and `checks` what `fit` takes. `editing` and `refit`
add rows to a fitted model or remove them. The functions that take a fitted estimator, such as
`explain`, are in `questions`.
"""
