"""Distillation teaches boosted trees, the *student*, to answer as a full model, the *teacher*.

The result is a compact model. It holds no training row, predicts without a neighbour search, has
exact Shapley values, and can be exported as SQL or ONNX. The same trees give the fast explanations
of a full model.

This folder holds what predicts. Read `model` first: its `Compact` is the fitted record. That has a
`student`, whose trees split on the binned `features` of a row. Trees are flat past the last
training date, so `forecast` adds the full model's trend by a formula.

`fitting` holds what learns, and is not needed to predict.
"""
